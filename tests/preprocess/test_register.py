from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from foveola.domain.geometry import Geometry
from foveola.domain.layers import Boundary
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.preprocess.reduce import find_imaged_rows, reduce
from foveola.preprocess.register import Motion, find_motion
from foveola.preprocess.stage import preprocess

BSCANS = 9
GEOMETRY = Geometry.raster(BSCANS, 512, axial_um=3.87, lateral_um=11.6, bscan_step_um=120)
SPACING_MM = np.array([0.00387, 0.0116])
TOLERANCE = (0.002, 0.06, 0.006)  # radians, mm along the B-scan, mm in depth


@pytest.fixture(scope="module")
def still():
    return phantom_visit(Anatomy(1), geometry=GEOMETRY, motion_um=0)


def jitter():
    """Poses with no trend across the stack, as a trend cannot be told from the eye's shape."""
    poses = np.random.default_rng(0).normal(size=(BSCANS, 3)) * (0.015, 0.1, 0.08)
    basis = np.vander(np.arange(BSCANS), 3)
    return poses - basis @ np.linalg.lstsq(basis, poses)[0]


def moved(pixels, poses):
    middle = (np.array(pixels.shape[1:]) - 1) / 2
    bscans = []
    for bscan, (angle, along_mm, down_mm) in zip(pixels, poses, strict=True):
        back = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        matrix = back * SPACING_MM / SPACING_MM[:, None]
        offset = middle - matrix @ (middle + (down_mm, along_mm) / SPACING_MM)
        bscans.append(ndimage.affine_transform(bscan, matrix, offset, order=1, cval=14))
    return np.array(bscans)


def motion_of(pixels, geometry=GEOMETRY):
    return find_motion(reduce(pixels, geometry, find_imaged_rows(pixels)), geometry, np.ones(BSCANS, bool))


def test_known_shifts_and_turns_are_recovered_in_any_stored_order(still):
    order = np.random.default_rng(0).permutation(BSCANS)
    geometry = replace(GEOMETRY, starts_mm=GEOMETRY.starts_mm[order])
    error = motion_of(moved(still.scan.pixels, jitter())[order], geometry).poses - jitter()[order]
    np.testing.assert_array_less(np.abs(error).max(axis=0), TOLERANCE)


def test_the_bowl_and_slope_of_the_eye_are_not_taken_for_motion(still):
    across = np.linspace(-1, 1, BSCANS)
    bowl = np.outer(0.1 * across - 0.15 * across**2, (0, 0, 1))
    np.testing.assert_array_less(
        np.abs(motion_of(moved(still.scan.pixels, bowl)).poses).max(axis=0), TOLERANCE
    )


def test_values_are_missing_where_a_bscan_moved_away():
    stack = np.random.default_rng(0).random((1, 20, 30), np.float32)
    motion = Motion(poses=np.array([[0, 0.15, -0.02]]), spacing_mm=(0.01, 0.05))
    expected = np.full_like(stack, np.nan)
    expected[:, 2:, :-3] = stack[:, :-2, 3:]
    np.testing.assert_allclose(motion.undo(stack), expected, atol=1e-5)
    np.testing.assert_allclose(motion.redo(expected)[:, 1:-3, 4:-1], stack[:, 1:-3, 4:-1], atol=1e-5)


def test_neighbours_supply_an_ilm_that_one_bscan_hardly_shows():
    eye = phantom_visit(Anatomy(1), geometry=GEOMETRY, motion_um=80)
    pixels = eye.scan.pixels.copy()
    faded = (np.arange(496)[:, None] < eye.rows[Boundary.INL_OPL, 2]) & (np.abs(np.arange(512) - 120) < 40)
    pixels[2, faded] = np.random.default_rng(0).integers(0, 30, faded.sum())

    def error_px(register):
        flat = preprocess(pixels, GEOMETRY, register=register)
        return np.abs(flat.frame.to_native(flat.initial)[0] - eye.rows[Boundary.ILM])

    assert error_px(False)[2, 90:150].mean() > 10
    assert error_px(True)[2, 90:150].mean() < 2
    assert error_px(True).mean() < 1


def test_a_blink_stays_missing_and_does_not_disturb_its_neighbours(still):
    pixels = still.scan.pixels.copy()
    pixels[3] = 0
    flat = preprocess(pixels, GEOMETRY, register=True)
    assert flat.frame.visible.mean(axis=1).tolist() == [b != 3 for b in range(BSCANS)]
    error_px = flat.frame.to_native(flat.initial)[2] - still.rows[Boundary.BM]
    assert np.abs(np.delete(error_px, 3, axis=0)).max() < 3
