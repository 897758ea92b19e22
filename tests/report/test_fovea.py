import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveola.domain.geometry import Affine
from foveola.domain.layers import Layer
from foveola.domain.scan import Eye
from foveola.lab.phantom import Change, swelling
from foveola.report.fovea import find_fovea
from tests.report.eyes import anatomy, raster, shifted, visit

TOLERANCE_MM = 0.05
INNER = (Layer.RNFL, Layer.GCIPL, Layer.INL, Layer.OPL)
CUP = [
    swelling(Layer.RNFL, 150, at_mm=(3.8, 0.3), radius_mm=1.3),
    *(swelling(layer, -900, at_mm=(3.8, 0.3), radius_mm=0.4) for layer in (*INNER, Layer.ONL)),
]
THIN_PERIPHERY = [
    Change(layer, lambda p: -25 * np.maximum(np.linalg.norm(p, axis=-1) - 2, 0))
    for layer in (Layer.GCIPL, Layer.INL, Layer.ONL)
]
INFERIOR_ATROPHY = Change(Layer.GCIPL, lambda p: -0.4 * anatomy(0).thickness_um(p)[1] * (p[..., 1] < 0))
CASES = {
    "healthy": {},
    "25 B-scans": {"geometry": raster(25, side_mm=5.9)},
    "stored from the top": {"geometry": raster(step=-1)},
    "shadow on the wall": {"hole": lambda x, y: np.hypot(x - 0.3, y - 0.2) < 0.3},
    "shadow on the floor": {"hole": lambda x, y: np.hypot(x, y) < 0.2},
    "blink": {"hole": lambda x, y: np.abs(y - 0.1) < 0.13},
    "thin periphery": {"geometry": raster(61, side_mm=9), "changes": THIN_PERIPHERY},
    "optic cup": {"geometry": raster(61, side_mm=9), "changes": CUP},
    "druse": {"changes": [swelling(Layer.RPE, 180, at_mm=(0.15, 0.1), radius_mm=0.4)]},
    "inferior atrophy": {"changes": [INFERIOR_ATROPHY]},
}


def found(scanned):
    return find_fovea(scanned.single.rows, scanned.scan.geometry)


@pytest.mark.parametrize("case", CASES)
def test_a_fovea_up_to_1_mm_off_centre_is_found(case):
    rng = np.random.default_rng(0)
    for seed, angle in enumerate(np.linspace(0, 2 * np.pi, 7)[1:]):
        fovea_mm = (1.0 if seed % 2 else rng.uniform()) * np.array([np.cos(angle), np.sin(angle)])
        scanned = visit(pose=shifted(*fovea_mm), seed=seed, eye=list(Eye)[seed // 3], **CASES[case])
        assert np.linalg.norm(found(scanned) - fovea_mm) < TOLERANCE_MM


@given(st.floats(-0.7, 0.7), st.floats(-0.7, 0.7), st.floats(-10, 10), st.integers(0, 999))
def test_noisy_lines_do_not_move_the_fovea(x, y, rotation_deg, seed):
    pose = Affine.similarity(shift_mm=(x, y), rotation_deg=rotation_deg)
    scanned = visit(pose=pose, geometry=raster(25), seed=seed)
    rows = scanned.single.rows
    rows += np.random.default_rng(seed).normal(0, 4 / scanned.scan.geometry.axial_um, rows.shape)
    assert np.linalg.norm(found(scanned) - (x, y)) < TOLERANCE_MM


@pytest.mark.parametrize("layer", [Layer.INL, Layer.ONL])
def test_a_swollen_fovea_has_no_pit(layer):
    assert found(visit(changes=[swelling(layer, 300)])) is None


def test_the_optic_cup_is_not_taken_for_a_missing_pit():
    assert found(visit(geometry=raster(61, side_mm=9), changes=[*CUP, swelling(Layer.INL, 300)])) is None


@pytest.mark.parametrize("radius_mm", [0.8, 99])
def test_a_hidden_pit_is_not_guessed(radius_mm):
    assert found(visit(hole=lambda x, y: np.hypot(x, y) < radius_mm)) is None
