import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveola.domain.layers import Boundary, Layer
from foveola.lab.evaluation import Errors, compare

# Eight layers of 10 rows each, in two B-scans of 100 A-scans.
FLAT = np.broadcast_to(50.0 + 10 * np.arange(9)[:, None, None], (9, 2, 100))


def moved(boundary, by, where=np.s_[:]):
    rows = FLAT.copy()
    rows[boundary, :, where] += by
    return rows


def test_a_parallel_shift_gives_the_papers_shares_and_equal_measures():
    errors = compare(moved(Boundary.RNFL_GCL, 2), FLAT, axial_um=4)
    expected = dict.fromkeys(Layer, 0) | {Layer.RNFL: 2 / 22, Layer.GCIPL: 2 / 18, Layer.TOTAL: 2 / 80}
    assert errors.e_b == pytest.approx(expected)
    assert errors.e_ldev == pytest.approx(expected)
    assert errors.mean_signed_um[Boundary.RNFL_GCL] == 8
    assert errors.overall_um == pytest.approx(8 / 9)


def test_a_narrow_jump_counts_for_more_in_the_layer_deviation():
    errors = compare(moved(Boundary.ELM, 8, np.s_[:4]), FLAT, axial_um=4)
    assert errors.e_b[Layer.TOTAL] == pytest.approx(4 * 8 / (80 * 100))
    assert errors.e_ldev[Layer.TOTAL] == pytest.approx(np.sqrt(100 * 4 * 8**2) / (80 * 100))


def test_the_total_is_scaled_to_nine_boundaries_when_fewer_are_traced_or_chosen():
    chosen = set(Boundary) - {Boundary.OS_RPE}
    errors = compare(FLAT + 1, moved(Boundary.ELM, np.nan), axial_um=4, boundaries=chosen)
    assert errors.e_b[Layer.TOTAL] == pytest.approx(7 / 80)
    assert errors.e_b_of_nine == pytest.approx(9 / 80)
    assert [layer for layer, share in errors.e_b.items() if np.isnan(share)] == ["ONL", "IS", "OS", "RPE"]
    assert errors.missed == 0


def test_points_without_a_value_are_counted_as_missed_and_not_as_right():
    ours = FLAT + 1
    ours[:, 0] = np.nan
    errors = compare(ours, FLAT, axial_um=4)
    assert (errors.missed, errors.overall_um) == (0.5, 4)
    assert errors.e_b[Layer.TOTAL] == pytest.approx(9 / 80)


@given(st.integers(0, 999))
def test_pooling_equals_comparing_at_once_and_the_deviation_is_never_the_smaller(seed):
    rng = np.random.default_rng(seed)
    ours = FLAT + rng.normal(0, 1, FLAT.shape)
    traced = np.where(rng.random(FLAT.shape) < 0.3, np.nan, FLAT)
    whole = compare(ours, traced, axial_um=4)
    pooled = Errors.pooled(compare(ours[:, [b]], traced[:, [b]], axial_um=4) for b in range(2))
    assert pooled.e_b == pytest.approx(whole.e_b)
    assert pooled.overall_um == pytest.approx(whole.overall_um)
    assert all(whole.e_ldev[layer] >= whole.e_b[layer] for layer in Layer)
