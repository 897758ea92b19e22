import numpy as np

from foveola.segment.subpixel import without_jitter

COLUMNS = np.arange(-60, 61, dtype=np.float32)


def test_jitter_falls_and_the_mean_stays():
    rows = np.random.default_rng(0).normal(50, 0.15, (9, 5, 200)).astype(np.float32)
    steady = without_jitter(rows)
    assert steady.std() < 0.55 * rows.std()
    assert abs(steady.mean() - rows.mean()) < 0.002


def test_a_steep_pit_keeps_its_depth():
    pit = 40 * np.exp(-((COLUMNS / 12) ** 2))
    assert abs(without_jitter(pit)[60] - 40) < 0.1


def test_a_step_stays_sharp():
    step = 10 * (COLUMNS > 0).astype(np.float32)
    assert np.abs(without_jitter(step) - step).max() < 0.31
