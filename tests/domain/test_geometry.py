import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveola.domain.errors import RefusedError
from foveola.domain.geometry import Affine, Geometry
from foveola.domain.resample import resample_columns

seeds = st.integers(0, 2**32)


def random_raster(rng):
    """At any angle, unevenly spaced, staggered and shuffled."""
    angle = rng.uniform(0, 2 * np.pi)
    along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    starts = np.outer(np.cumsum(rng.uniform(0.03, 0.4, 9)), across) + np.outer(rng.normal(0, 0.05, 9), along)
    return Geometry(
        axial_um=3.9, lateral_um=40, ascans=64, starts_mm=rng.permutation(starts), direction=tuple(along)
    )


@given(seeds)
def test_a_linear_map_is_sampled_exactly_on_any_raster(seed):
    rng = np.random.default_rng(seed)
    geometry, slope = random_raster(rng), rng.normal(size=2)
    points = geometry.center_mm + rng.uniform(-0.12, 0.12, (20, 2))
    sampled = geometry.locate(points).sample(geometry.points_mm @ slope)
    np.testing.assert_allclose(sampled, points @ slope, atol=1e-4)


def test_nothing_is_sampled_outside_the_scan_or_across_a_wide_gap():
    starts = np.array([[0, 0], [0, 0.2], [0, 2.0]])
    geometry = Geometry(axial_um=3.9, lateral_um=50, ascans=40, starts_mm=starts)
    points = np.array([[1, 0.1], [1, 1.0], [1, -0.2], [2.5, 0.1]])
    assert np.isfinite(geometry.locate(points).sample(np.ones((3, 40)))).tolist() == [True] + [False] * 3


@given(seeds, st.integers(8, 300))
def test_resampling_keeps_the_field_and_the_mean(seed, ascans):
    rng = np.random.default_rng(seed)
    geometry, values = random_raster(rng), rng.normal(size=(2, 512))
    np.testing.assert_allclose(geometry.resampled(ascans + 30, axial_um=3).center_mm, geometry.center_mm)
    np.testing.assert_allclose(resample_columns(values, ascans).mean(axis=1), values.mean(axis=1), atol=1e-5)


@given(st.floats(-90, 90), st.floats(0.5, 2))
def test_an_affine_map_reports_its_parts_and_inverts(rotation_deg, scale):
    pose = Affine.similarity(shift_mm=(0.3, -1), rotation_deg=rotation_deg, scale=scale)
    assert (pose.rotation_deg, pose.scale) == pytest.approx((rotation_deg, scale), abs=1e-9)
    np.testing.assert_allclose(pose.then(pose.inverse)(np.array([1.0, 2.0])), [1, 2])


@pytest.mark.parametrize(
    ("spacing", "cause"),
    [((0.0039, 11, 120), "axial"), ((3.9, 600, 120), "lateral"), ((3.9, 11, 6000), "more than an eye")],
)
def test_an_implausible_spacing_is_refused(spacing, cause):
    with pytest.raises(RefusedError, match=cause):
        Geometry.raster(49, 512, axial_um=spacing[0], lateral_um=spacing[1], bscan_step_um=spacing[2])
