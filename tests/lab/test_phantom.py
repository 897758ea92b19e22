from dataclasses import replace

import numpy as np
import pytest

from foveola.domain.geometry import Affine, Geometry
from foveola.domain.layers import Boundary, Layer
from foveola.domain.scan import Eye
from foveola.lab.alter import warp_in
from foveola.lab.phantom import Anatomy, phantom_visit, thinning, wedge
from foveola.lab.phantom.visit import INFO

SMALL = Geometry.raster(13, 128, axial_um=3.872, lateral_um=46, bscan_step_um=480)


def visit(**options):
    return phantom_visit(Anatomy(2), geometry=SMALL, **options)


def thickness_um(phantom):
    return np.diff(phantom.rows, axis=0) * SMALL.axial_um


@pytest.mark.parametrize(("eye", "nasal"), [(Eye.OD, -10), (Eye.OS, 10)])
def test_nerve_fibres_are_thickest_on_the_nasal_side(eye, nasal):
    rnfl = thickness_um(visit(info=replace(INFO, eye=eye)))[0, 6]
    assert rnfl[nasal] > 2 * rnfl[-nasal]


def test_the_pit_follows_the_pose():
    phantom = visit(pose=Affine.similarity(shift_mm=(0.9, -0.48), rotation_deg=8))
    inner = thickness_um(phantom)[:3].sum(axis=0)
    np.testing.assert_allclose(SMALL.points_mm.reshape(-1, 2)[inner.argmin()], [0.9, -0.48], atol=0.05)
    np.testing.assert_allclose(phantom.fovea_mm, [0.9, -0.48])


def test_a_change_touches_only_its_layer_and_sector():
    lost = thickness_um(visit()) - thickness_um(visit(changes=[wedge(Layer.GCIPL, 10, toward_deg=90)]))
    assert lost[1, -2, 64] == pytest.approx(10, abs=1e-3)
    assert np.abs(lost[1, :6]).max() < 1e-3
    assert np.abs(np.delete(lost, 1, axis=0)).max() < 1e-3


def test_a_seed_fixes_the_speckle():
    assert np.array_equal(visit(seed=1).scan.pixels, visit(seed=1).scan.pixels)
    assert not np.array_equal(visit(seed=1).scan.pixels, visit(seed=2).scan.pixels)


def test_warped_pixels_move_with_their_surfaces():
    phantom = visit()
    scan, rows = warp_in(phantom.scan, phantom.rows, [thinning(Layer.ONL, 20)], fovea_mm=np.zeros(2))
    np.testing.assert_allclose((rows - phantom.rows)[Boundary.ILM] * SMALL.axial_um, 20, atol=1e-3)
    ilm = np.rint(rows[Boundary.ILM]).astype(int)[:, None]
    above, below = (np.take_along_axis(scan.pixels, ilm + step, axis=1).mean() for step in (-3, 2))
    assert above < 30 < 130 < below
