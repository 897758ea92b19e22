import numpy as np
import pytest

from foveola.domain.errors import RefusedError
from foveola.lab.speckle import degrade, measure_levels
from foveola.lab.training.recipe import read_miami
from tests.lab.subjects import subject


@pytest.mark.parametrize("target_db", [20, 12])
def test_a_real_bscan_reaches_the_dynamic_range_asked_for(data, target_db):
    traced = read_miami(data)[1]
    image, (ilm, *_, bm) = traced.pixels[4], traced.rows[:, 4]
    noisy = degrade(image, measure_levels(image, traced.bscan_geometry), target_db, np.random.default_rng(0))
    # Measured apart from the module: along the traced lines, and not the thresholded ones.
    intensity, columns = (noisy / 255) ** 4, np.flatnonzero(np.isfinite(ilm + bm))
    band = max(intensity[bm[columns].astype(int) - px, columns].mean() for px in range(20))
    vitreous = np.mean([intensity[ilm[columns].astype(int) - px, columns] for px in range(15, 40)])
    assert 10 * np.log10(band / vitreous) == pytest.approx(target_db, abs=1.5)


def test_each_draw_is_new_and_a_worse_bscan_is_left_alone():
    traced, rng = subject(1), np.random.default_rng(0)
    image = traced.pixels[0]
    levels = measure_levels(image, traced.bscan_geometry)
    one, other = (degrade(image, levels, 12, rng)[:40].ravel() for _ in range(2))
    assert abs(np.corrcoef(one, other)[0, 1]) < 0.1
    np.testing.assert_array_equal(degrade(image, levels, levels.dynamic_range_db + 1, rng), image)


def test_a_bscan_without_background_is_refused():
    traced = subject(1)
    cleaned = traced.pixels[0] * (np.arange(288)[:, None] > traced.rows[0, 0] - 2)
    with pytest.raises(RefusedError, match="no background noise"):
        measure_levels(cleaned, traced.bscan_geometry)
