import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from foveola.domain.errors import FoveolaError
from foveola.domain.flat import COST_PER_NAT
from foveola.domain.geometry import Affine, Geometry
from foveola.domain.layers import Boundary, Layer
from foveola.domain.options import Method
from foveola.ingest.image import read_image
from foveola.ingest.stage import read_scan
from foveola.lab.alter import dim
from foveola.lab.phantom import Anatomy, phantom_visit, swelling, thinning
from foveola.model.prior import apply_prior
from foveola.model.stage import load_model, weigh_evidence, weights_path
from foveola.model.statistical.bridge import bridge
from foveola.model.statistical.points import fit_points
from foveola.model.statistical.shape import Pose
from foveola.preprocess.stage import preprocess
from foveola.segment.single import segment_single

STACK = Geometry.raster(7, 512, axial_um=3.872, lateral_um=11.6, bscan_step_um=240)


def shadowed(changes=(), *, at_mm=0.0, seed=5, blood=True):
    """Under a shadow 1.6 mm wide: the truth, the shadow, and the evidence without and with the prior."""
    phantom = phantom_visit(Anatomy(seed), geometry=STACK, changes=changes)
    depth = np.exp(-((np.linalg.norm(STACK.points_mm - (at_mm, 0), axis=-1) / 0.8) ** 4))
    light, noise = (0.05, 10) if blood else (0.15, 25)
    pixels = dim(phantom.scan, 1 - (1 - light) * depth, noise=noise, rng=np.random.default_rng(0)).pixels
    lit = blood & (np.arange(pixels.shape[1])[:, None] < phantom.rows[Boundary.RNFL_GCL, :, None] + 2)
    plain = weigh_evidence(
        preprocess(np.where(lit, phantom.scan.pixels, pixels), STACK), load_model(prior=False)
    )
    return phantom.rows, depth > 0.5, plain, apply_prior(plain, load_model().shape)


def unusual(pixels, geometry):
    return weigh_evidence(preprocess(pixels, geometry), load_model()).unusual_shape


@pytest.fixture(scope="module")
def healthy():
    return [shadowed(at_mm=at_mm, seed=seed) for seed, at_mm in enumerate((0.0, 0.9, -1.3))]


def test_under_a_shadow_the_prior_lowers_the_error(healthy):
    errors = [
        [np.nanmean(np.abs(segment_single(one).surfaces.rows - truth)[:, shadow]) for one in evidence]
        for truth, shadow, *evidence in healthy
    ]
    without, with_prior = np.mean(errors, axis=0)
    assert with_prior < 0.95 * without


def test_confident_points_keep_their_evidence_and_no_row_gains_any(healthy):
    for _, _, plain, helped in healthy:
        probability = np.exp(-plain.costs.astype(float) / COST_PER_NAT)
        near = np.abs(np.arange(probability.shape[3]) - probability.argmax(axis=3)[..., None]) <= 2
        confident = (probability * near).sum(axis=3) > 0.801
        assert not helped.unusual_shape
        assert (helped.costs != plain.costs).any()
        assert (helped.costs >= plain.costs).all()
        np.testing.assert_array_equal(helped.costs[confident], plain.costs[confident])


def test_the_reported_confidence_in_a_shadow_does_not_rise(healthy):
    for _, shadow, *evidence in healthy:
        without, with_prior = (segment_single(one).surfaces.confidence[:, shadow].mean() for one in evidence)
        assert with_prior <= without + 0.002


@pytest.mark.parametrize("blood", [True, False])
@pytest.mark.parametrize(
    ("change", "sign", "at_mm"),
    [
        (swelling(Layer.ONL, 150), 1, 0.0),
        (swelling(Layer.INL, 40, at_mm=(1.2, 0)), 1, 1.2),
        (thinning(Layer.GCIPL, 30), -1, 1.2),
        (thinning(Layer.ONL, 25), -1, -1.2),
    ],
)
def test_a_diseased_layer_under_a_shadow_is_not_pulled_towards_normal(change, sign, at_mm, blood):
    truth, shadow, *evidence = shadowed([change], at_mm=at_mm, blood=blood)
    inner, outer = change.layer.boundaries
    errors = [(segment_single(one).surfaces.rows - truth) * STACK.axial_um for one in evidence]
    without, with_prior = (np.nanmean(sign * (um[inner] - um[outer])[shadow]) for um in errors)
    assert with_prior < max(without, 0) + 0.3  # the µm of the change that go unreported


def test_an_unclear_but_well_lit_retina_is_left_to_the_network():
    phantom = phantom_visit(Anatomy(5), geometry=STACK, changes=[thinning(Layer.GCIPL, 30)])
    plain = weigh_evidence(preprocess(phantom.scan.pixels, STACK), load_model(prior=False))
    costs = plain.costs.copy()
    costs[Boundary.IPL_INL, :, 115:140] = 100
    np.testing.assert_array_equal(
        apply_prior(replace(plain, costs=costs), load_model().shape).costs[:, :, 115:140],
        costs[:, :, 115:140],
    )


def test_without_any_confident_point_there_is_no_prior_and_no_flag(healthy):
    plain = healthy[0][2]
    result = apply_prior(replace(plain, costs=np.full_like(plain.costs, 100)), load_model().shape)
    assert (result.costs == 100).all()
    assert not result.unusual_shape


@pytest.mark.parametrize(
    ("ascans", "shift_mm", "turn_deg"),
    [
        (512, (1.5, 1.0), 0),
        (512, (-2.0, -1.0), 180),
        (512, (0, 0), 90),
        (1024, (0.5, 0), 8),
        (256, (0, 0), 0),
        (48, (0, 0), 0),
    ],
)
def test_healthy_phantoms_are_usual_at_any_pose_and_width(ascans, shift_mm, turn_deg):
    geometry = Geometry.raster(5, ascans, axial_um=3.872, lateral_um=11.6, bscan_step_um=1000)
    pose = Affine.similarity(shift_mm=shift_mm, rotation_deg=turn_deg)
    assert not unusual(
        phantom_visit(Anatomy(ascans % 100), geometry=geometry, pose=pose).scan.pixels, geometry
    )


def test_a_swollen_phantom_is_unusual():
    assert unusual(
        phantom_visit(Anatomy(5), geometry=STACK, changes=[swelling(Layer.ONL, 150)]).scan.pixels, STACK
    )


def test_real_holes_and_edema_are_unusual_and_a_healthy_volume_is_not(data):
    def flagged(paths, lateral_um):
        images = map(read_image, sorted(paths))
        return [
            unusual(i[None], Geometry.bscan(i.shape[1], axial_um=3.87, lateral_um=lateral_um)) for i in images
        ]

    assert flagged(data.glob("bscans/macular-hole/*.png"), 8.0) == [True] * 4
    assert [any(flagged(eye.glob("0[4-6].png"), 11.4)) for eye in data.glob("duke-dme/subject*")] == [
        True
    ] * 5
    scan = read_scan(data / "spectralis-xml" / "healthy")
    assert not unusual(scan.pixels, scan.geometry)


@pytest.mark.parametrize("side", [1.0, -1.0])
def test_a_shape_of_the_model_is_recovered_from_tilted_points_with_a_gap_and_outliers(side):
    shape, x_mm = load_model().shape, torch.linspace(-3, 3, 44)
    pose = Pose(torch.full((4,), 0.5), torch.full((4,), side))
    truth = shape.samples_um(shape.examples[-4:]) @ pose.basis(x_mm)
    seen, weight = truth + 300 + 20 * x_mm, torch.ones_like(truth)
    seen[:, Boundary.IPL_INL, 30:33] += 90
    seen[..., 8:16], weight[..., 8:16] = 0, 0
    assert (
        fit_points(shape, seen, weight, x_mm).depth_um - truth
    ).abs().mean() < 3  # of about 150 µm; the codes shrink a little


@given(seed=st.integers(0, 1000), start=st.integers(0, 25), width=st.integers(1, 14))
def test_bridging_keeps_each_layers_own_departure_across_any_gap(seed, start, width):
    values = np.random.default_rng(seed).normal(0, 20, (9, 2, 1)).repeat(40, axis=2)
    weight = np.ones_like(values)
    weight[..., start : start + width] = 0
    np.testing.assert_allclose(bridge(values * weight, weight), values, atol=0.01)


def test_a_hidden_boundary_follows_its_visible_neighbours():
    values = np.zeros((9, 1, 1)) + 10 * np.sin(np.linspace(0, np.pi, 40))
    weight = np.ones_like(values)
    weight[3, :, 5:35] = 0
    np.testing.assert_allclose(bridge(values * weight, weight), values, atol=0.3)


@pytest.fixture
def folder(tmp_path):
    shutil.copy(weights_path(Method.NETWORK), tmp_path)
    return tmp_path


def test_a_folder_with_only_a_network_uses_the_shipped_shapes(folder):
    assert load_model(folder=folder) is load_model()
    assert load_model(prior=False).shape is None
    assert load_model(prior=False).name != load_model().name


@pytest.mark.parametrize("changed", [Method.NETWORK, Method.STATISTICAL])
def test_a_retrained_folder_is_loaded_again_under_another_name(folder, changed):
    before = load_model(folder=folder).name
    tensors = load_file(weights_path(changed))
    save_file(
        {k: v + 1e-3 if v.is_floating_point() else v for k, v in tensors.items()},
        weights_path(changed, folder),
    )
    assert load_model(folder=folder).name != before


@pytest.mark.parametrize("method", [Method.NETWORK, Method.STATISTICAL])
@pytest.mark.parametrize("damage", ["cut", "foreign", "reshaped", "not a number"])
def test_a_damaged_shape_model_is_named_and_never_replaced_by_the_shipped_one(folder, method, damage):
    path, tensors = weights_path(Method.STATISTICAL, folder), load_file(weights_path(Method.STATISTICAL))
    examples = tensors["shape.examples"]
    spoiled = {"reshaped": examples[:, 1:].contiguous(), "not a number": examples * torch.nan}
    save_file(
        {"other": examples}
        if damage == "foreign"
        else tensors | {"shape.examples": spoiled.get(damage, examples)},
        path,
    )
    if damage == "cut":
        path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(FoveolaError, match=r"statistical\.safetensors is damaged"):
        load_model(method, folder=folder)
