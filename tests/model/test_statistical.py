from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from foveola.domain.errors import RefusedError
from foveola.domain.geometry import Affine, Geometry
from foveola.domain.layers import Boundary, Layer
from foveola.domain.options import Method
from foveola.domain.quality import Flag
from foveola.lab.evaluation import Errors, evaluate
from foveola.lab.phantom import Anatomy, phantom_visit, swelling
from foveola.lab.record import fingerprints, read_record
from foveola.lab.tracings import read_traced
from foveola.lab.training import statistical as training
from foveola.lab.training.examples import phantom_examples
from foveola.lab.training.network import Source
from foveola.lab.training.recipe import read_miami
from foveola.model.stage import Model, load_model, weigh_evidence, weights_path
from foveola.model.statistical import method, refine
from foveola.model.statistical.method import StatisticalModel, batches, scorer
from foveola.model.statistical.texture import Texture
from foveola.pipeline import prepare, segment_alone
from foveola.preprocess.stage import preprocess
from foveola.segment.single import segment_single

pytestmark = pytest.mark.usefixtures("one_thread")

CPU = torch.device("cpu")


def eye(*, ascans=512, bscans=3, **options):
    geometry = Geometry.raster(bscans, ascans, axial_um=3.872, lateral_um=11.6, bscan_step_um=700)
    return phantom_visit(Anatomy(7), geometry=geometry, **options)


def error_um(rows, phantom):
    return np.abs(rows - phantom.rows) * phantom.scan.geometry.axial_um


def segment(phantom, model=None):
    return segment_alone(phantom.scan.pixels, phantom.scan.geometry, model or load_model(Method.STATISTICAL))


@pytest.fixture(scope="module")
def shipped():
    return StatisticalModel.load(load_file(weights_path(Method.STATISTICAL)))


def both_stages(shipped, phantom):
    flat = preprocess(phantom.scan.pixels, phantom.scan.geometry)
    (bscans,) = batches(flat, CPU)
    return flat.frame, *shipped.segment(bscans)


def test_the_model_has_the_size_of_the_papers(shipped):
    assert shipped.shape.components.linear.shape == (12, 208)
    assert shipped.texture.components.linear.shape == (2, 32)
    assert len(shipped.ascan.pull) == 4
    assert weights_path(Method.STATISTICAL).stat().st_size <= 1.5e6


@pytest.mark.parametrize(("ascans", "shift_mm", "turn_deg"), [(512, 0, 0), (256, 0, 0), (760, 0.5, 180)])
def test_any_width_centre_and_side_is_segmented(ascans, shift_mm, turn_deg):
    phantom = eye(ascans=ascans, pose=Affine.similarity(shift_mm=(shift_mm, 0), rotation_deg=turn_deg))
    single = segment(phantom)
    macula = np.linalg.norm(phantom.scan.geometry.points_mm - phantom.fovea_mm, axis=-1) < 3
    assert error_um(single.surfaces.rows, phantom)[:, macula].mean() < 3.5
    assert Flag.WEAK_BOUNDARIES not in prepare(phantom.scan, single).quality.flags


def test_the_first_stage_finds_the_fovea_and_the_second_lowers_the_error(shipped):
    phantom = eye(pose=Affine.similarity(shift_mm=(0.8, 0)))
    frame, fit, refined = both_stages(shipped, phantom)
    first, second = (
        error_um(frame.to_native(x.rows.numpy().swapaxes(0, 1)), phantom) for x in (fit, refined)
    )
    assert second.mean() < 0.7 * first.mean()
    assert frame.geometry.points_mm[1, fit.from_fovea_mm[1].abs().argmin(), 0] == pytest.approx(0.8, abs=0.1)


def test_splitting_a_volume_into_batches_changes_nothing(monkeypatch):
    phantom = eye()
    whole = segment(phantom).rows
    monkeypatch.setattr(method, "BATCH_ASCANS", 600)
    assert np.abs(segment(phantom).rows - whole).mean() < 0.05


def test_a_shape_that_the_model_cannot_follow_raises_the_objective_and_is_not_trusted(shipped):
    healthy, swollen = eye(bscans=1), eye(bscans=1, changes=[swelling(Layer.INL, 250, radius_mm=0.8)])
    low, high = (both_stages(shipped, phantom)[1].objective.item() for phantom in (healthy, swollen))
    assert high > 1.5 * low
    assert Flag.WEAK_BOUNDARIES in prepare(swollen.scan, segment(swollen)).quality.flags


def test_a_band_without_layers_is_refused():
    scan = eye(bscans=1).scan
    flat = preprocess(scan.pixels, scan.geometry)
    noise = np.random.default_rng(0).normal(0.5, 0.1, flat.pixels.shape).astype(np.float32)
    single = segment_single(weigh_evidence(replace(flat, pixels=noise), load_model(Method.STATISTICAL)))
    with pytest.raises(RefusedError, match="no retinal layers"):
        prepare(scan, single)


def test_texture_features_measure_known_layers_whatever_the_gain():
    greys = torch.tensor([0.9, 0.5, 0.3, 0.6, 0.1, 0.2, 1.0, 0.8])
    image = torch.nn.functional.pad(greys.repeat_interleave(10), (20, 20))[None, :, None].expand(1, -1, 24)
    rows = (19.5 + 10 * torch.arange(9.0))[None, :, None].expand(1, -1, 4)
    plain, brighter = (Texture.of(i, i, torch.ones(1, 24)).features(rows) for i in (image, 2 * image))
    original, denoised, spread, edge = plain.view(4, 8)
    torch.testing.assert_close(original, (greys - greys.mean()) / greys.std(), atol=0.01, rtol=0)
    torch.testing.assert_close(denoised, original)
    assert spread.max() < 0.05
    assert edge.sign().tolist() == greys.diff(append=torch.zeros(1)).sign().tolist()
    torch.testing.assert_close(brighter, plain, atol=0.03, rtol=0)


def test_the_chain_weighs_offsets_as_summing_over_all_combinations_does(shipped, monkeypatch):
    monkeypatch.setattr(refine, "REACH_PX", 1)
    model, span = shipped.ascan, 2 * refine.FLANK_PX + 1
    profiles = torch.randn(9, 1, refine.TEXTURES, span + 2, generator=torch.Generator().manual_seed(0)) / 10
    probability, _ = model.weigh(profiles.flatten(2), 1)

    scores = torch.einsum("ktos,kts->ko", profiles[:, 0].unfold(2, span, 1), model.profile)
    offsets, paths = torch.tensor([-1.0, 0, 1]), torch.cartesian_prod(*[torch.arange(3)] * 10)
    weight = torch.ones(len(paths), dtype=torch.float64)
    for k in Boundary:
        student = torch.distributions.StudentT(refine.TAIL_FREEDOM, 0.0, model.spread_px[1, k])
        step = student.log_prob(offsets - model.follow[1, k] * offsets[:, None]).softmax(dim=1)
        weight *= step[paths[:, k], paths[:, k + 1]] * scores[k, paths[:, k + 1]].exp()
    summed = torch.stack([torch.bincount(paths[:, k + 1], weight) for k in Boundary]) / weight.sum()
    torch.testing.assert_close(probability[:, 0], summed.float(), atol=1e-4, rtol=0)


def test_partial_labels_are_learned_and_a_boundary_that_nobody_traced_is_less_trusted(monkeypatch):
    monkeypatch.setattr(training, "SHAPES", 200)
    monkeypatch.setattr(training, "IMAGES", 36)
    rng, examples = np.random.default_rng(0), []
    for example in phantom_examples(5):
        known = example.known & (rng.random((9, 1)) > 0.15)
        known[:, (start := rng.integers(240)) : start + 60] = False
        known[Boundary.INL_OPL] = False
        rows = example.rows.copy()
        rows[Boundary.INL_OPL] = rows[[Boundary.IPL_INL, Boundary.OPL_ONL]].mean(axis=0)
        examples.append(replace(example, rows=rows, known=known))
    tensors = training.train_statistical([Source(examples, 1.0), Source([], 0.5)])

    phantom = eye()
    surfaces = segment(phantom, Model(Method.STATISTICAL, "own", scorer(tensors, CPU))).surfaces
    traced = np.arange(9) != Boundary.INL_OPL
    assert error_um(surfaces.rows, phantom)[traced].mean() < 3.5
    assert surfaces.confidence[Boundary.INL_OPL].mean() < surfaces.confidence[traced].mean() - 0.1


def test_the_shipped_weights_record_the_real_scans_behind_them(data):
    assert fingerprints(one.pixels for one in read_miami(data)) <= read_record(
        weights_path(Method.STATISTICAL)
    )


def test_another_scanners_healthy_eyes_are_segmented(data):
    subjects = read_traced(data / "nr206-cirrus", axial_um=4.0, lateral_um=8.0)
    matching = set(Boundary) - {Boundary.OS_RPE}
    model = load_model(Method.STATISTICAL)
    errors = Errors.pooled(evaluate(one, model, boundaries=matching) for one in subjects)
    assert errors.missed < 0.01
    assert errors.e_b_of_nine < 0.161
