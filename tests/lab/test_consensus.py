import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from foveola.lab.consensus import screen

TRUTH = np.broadcast_to(50 + 10 * np.arange(9.0)[:, None, None], (9, 3, 40))


def test_only_the_outlying_line_is_left_out():
    slipped = TRUTH + 2
    slipped[3, 1] += 10
    graders = screen({"a": TRUTH, "b": TRUTH + 1, "c": slipped}, axial_um=4)
    assert (graders.outlying, graders.lines["c"]) == ({"a": 0, "b": 0, "c": 1}, 27)
    expected = TRUTH + 1
    expected[3, 1] -= 0.5
    np.testing.assert_array_equal(graders.consensus, expected)


def test_of_two_who_disagree_neither_is_trusted_but_a_line_without_a_rival_stays():
    other = TRUTH.copy()
    other[0, 0] += 10
    other[8] = np.nan
    consensus = screen({"a": TRUTH, "b": other}, axial_um=4).consensus
    assert np.isnan(consensus[0, 0]).all()
    np.testing.assert_array_equal(consensus[1:], TRUTH[1:])


@given(st.integers(0, 999), st.integers(3, 6))
def test_the_consensus_beats_each_grader_whatever_their_order(seed, count):
    rng = np.random.default_rng(seed)
    tracings = {str(n): TRUTH + rng.normal(0, 1, TRUTH.shape) for n in range(count)}
    consensus = screen(tracings, axial_um=4).consensus
    np.testing.assert_array_equal(consensus, screen(dict(reversed(tracings.items())), axial_um=4).consensus)
    assert all(np.abs(consensus - TRUTH).mean() < np.abs(rows - TRUTH).mean() for rows in tracings.values())
