"""One scan, from pixels to surfaces, against known answers."""

from dataclasses import replace

import numpy as np
import pytest

from foveola.domain.geometry import Affine, Geometry
from foveola.domain.layers import Boundary, Layer
from foveola.lab.phantom import Anatomy, Change, Disease, phantom_visit, swelling
from foveola.lab.phantom.render import Optics
from foveola.pipeline import segment_alone
from foveola.segment import paper
from foveola.segment.band import band_problem
from foveola.segment.cut import solve, solve_plain
from foveola.segment.problem import energy

CENTRAL = Geometry.raster(7, 512, axial_um=3.872, lateral_um=11.6, bscan_step_um=124)


def errors_um(phantom, model):
    scan = phantom.scan
    rows = segment_alone(scan.pixels, scan.geometry, model).surfaces.rows
    assert (np.diff(rows, axis=0) >= 0).all()
    return np.abs(rows - phantom.rows) * scan.geometry.axial_um


def test_every_boundary_of_an_unseen_phantom_is_found(phantom, single):
    surfaces = single.surfaces
    assert surfaces.rows.dtype == np.float32
    assert surfaces.rows.shape == surfaces.confidence.shape == phantom.rows.shape
    assert (np.abs(surfaces.rows - phantom.rows).mean(axis=(1, 2)) * 3.872 < 2).all()
    assert 0.9 < surfaces.confidence.mean() <= surfaces.confidence.max() <= 1


def test_surfaces_do_not_cling_to_whole_rows(single):
    # The outer boundaries are level in the flattened frame, so only the inner ones pass through every phase.
    counts = np.histogram(single.rows[: Boundary.ELM] % 1, bins=4, range=(0, 1))[0]
    assert counts.min() > 0.8 * counts.max()


@pytest.mark.parametrize(("axial_um", "lateral_um", "depth_px"), [(1.95, 11.7, 1024), (3.872, 5.8, 496)])
def test_other_pixel_sizes_give_the_same_accuracy(model, axial_um, lateral_um, depth_px):
    geometry = Geometry.raster(
        5, round(6000 / lateral_um), axial_um=axial_um, lateral_um=lateral_um, bscan_step_um=-200
    )
    phantom = phantom_visit(Anatomy(4), geometry=geometry, depth_px=depth_px, optics=Optics(speckle=25))
    assert errors_um(phantom, model).mean() < 2


@pytest.mark.parametrize("options", [{"tilt": 0.15}, {"motion_um": 90}])
def test_tilt_and_motion_do_no_harm(model, options):
    assert errors_um(phantom_visit(Anatomy(4), geometry=CENTRAL, **options), model).mean() < 2


def test_a_swollen_retina_is_followed(model):
    phantom = phantom_visit(Anatomy(4), geometry=CENTRAL, changes=[swelling(Layer.ONL, 500)])
    assert errors_um(phantom, model)[[Boundary.ILM, Boundary.BM]].mean() < 2


def test_a_steep_pit_with_vanishing_layers_is_admitted(model):
    def dig(points):
        return -150 * np.exp(-((np.linalg.norm(points, axis=-1) / 0.45) ** 6))

    changes = [Change(layer, dig) for layer in (Layer.RNFL, Layer.GCIPL, Layer.INL, Layer.OPL)]
    errors = errors_um(phantom_visit(Anatomy(4), geometry=CENTRAL, changes=changes), model)
    assert errors[Boundary.ILM, :, 200:312].mean() < 1.5 * CENTRAL.axial_um


def test_a_blank_bscan_has_no_surfaces_and_spoils_no_other(model):
    phantom = phantom_visit(Anatomy(4), geometry=CENTRAL)
    phantom.scan.pixels[3] = 0
    surfaces = segment_alone(phantom.scan.pixels, CENTRAL, model).surfaces
    assert np.isnan(surfaces.rows[:, 3]).all()
    assert not surfaces.confidence[:, 3].any()
    assert np.delete(np.abs(surfaces.rows - phantom.rows), 3, axis=1).mean() * 3.872 < 2


def test_surfaces_keep_the_stored_frame_order(model):
    scan = phantom_visit(Anatomy(4), geometry=CENTRAL).scan
    order = np.random.default_rng(0).permutation(CENTRAL.bscans)
    shuffled = segment_alone(scan.pixels[order], replace(CENTRAL, starts_mm=CENTRAL.starts_mm[order]), model)
    straight = segment_alone(scan.pixels, CENTRAL, model)
    np.testing.assert_allclose(shuffled.surfaces.rows, straight.surfaces.rows[:, order], atol=0.05)


def test_real_surfaces_never_cross(real_volumes, model):
    for scan in real_volumes.values():
        rows = segment_alone(scan.pixels, scan.geometry, model).surfaces.rows
        assert np.isfinite(rows).mean() > 0.95
        assert not (np.diff(rows, axis=0) < 0).any()


def test_the_tuned_solver_is_exact_on_real_evidence(model):
    poses = [Affine.identity(), Affine.similarity(shift_mm=(0.1, 0.05), rotation_deg=2)]
    scans = [phantom_visit(Anatomy(4), geometry=CENTRAL, pose=pose, seed=1).scan for pose in poses]
    visits = [segment_alone(scan.pixels, CENTRAL, model) for scan in scans]
    for problem in (band_problem(visits[0].band, visits[0].frame), paper.joint_problem(visits, poses)):
        assert energy(problem, solve(problem)) == energy(problem, solve_plain(problem)) < np.inf


@pytest.mark.parametrize(
    "disease",
    [
        Disease(edema_um=300),
        Disease(fluid_um=150),
        Disease(detachment_um=200, drusen=60),
        Disease(atrophy_mm=1.0),
        Disease(membrane=True),
    ],
    ids=["edema", "fluid", "detachment", "atrophy", "membrane"],
)
def test_disease_is_followed(model, disease):
    errors = errors_um(phantom_visit(Anatomy(4), geometry=CENTRAL, disease=disease), model)
    assert errors.mean() < 3
