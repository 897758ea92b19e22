"""Joint segmentation on interleaved real repeats, with known change and known nuisance put in."""

from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np
import pytest

from foveola.domain.geometry import Affine, Geometry
from foveola.domain.layers import Layer
from foveola.domain.options import Temporal
from foveola.domain.regions import Region
from foveola.lab.alter import DENSE_FLOATERS, add_floaters, dim, shade, show_henle, warp_in
from foveola.lab.longitudinal import ANNULUS, GCIPL, SECTORS, Trial, recovered, scatter_um
from foveola.lab.phantom import Anatomy, Disease, phantom_visit, swelling, thinning, wedge
from foveola.lab.phantom.visit import INFO
from foveola.lab.real_scans import interleaved_repeats
from foveola.report.grids import LAYER_INDEX, REGION_INDEX
from foveola.report.stage import measure
from foveola.segment import paper

OFF, PRESERVE = Temporal.OFF, Temporal.PRESERVE


@pytest.fixture(scope="module")
def repeats(data, model):
    return Trial.of(interleaved_repeats(data), model)


@pytest.fixture(scope="module")
def unchanged_um(repeats):
    return repeats.thickness_um(PRESERVE)


def test_clean_repeats_are_steady(repeats, unchanged_um):
    alone_um = repeats.thickness_um(OFF)
    assert scatter_um(unchanged_um[:, GCIPL, SECTORS]) <= 1.1 * scatter_um(alone_um[:, GCIPL, SECTORS])
    assert scatter_um(unchanged_um[:, GCIPL, ANNULUS]) <= 0.25


@pytest.mark.parametrize(
    ("change", "region"),
    [
        (lambda t: thinning(Layer.GCIPL, t), Region.ANNULUS),
        (lambda t: thinning(Layer.GCIPL, 12 * (t > 1)), Region.ANNULUS),
        (lambda t: wedge(Layer.GCIPL, 10 * (t > 1), toward_deg=210), Region.ANNULUS_INFEROTEMPORAL),
    ],
    ids=["slow", "step", "wedge"],
)
def test_known_thinning_is_reported_whole(repeats, unchanged_um, model, change, region):
    trial, true_um = repeats.changed([[change(t)] for t in range(4)], model)
    at = np.s_[:, GCIPL, REGION_INDEX[region]]
    assert 0.95 <= recovered((trial.thickness_um(PRESERVE) - unchanged_um)[at], true_um[at]) <= 1.05


def test_a_swelling_at_one_visit_is_reported_and_does_not_leak(repeats, unchanged_um, model):
    trial, true_um = repeats.changed([[swelling(Layer.ONL, 150 * (t == 2))] for t in range(4)], model)
    reported_um = trial.thickness_um(PRESERVE) - unchanged_um
    at = 2, LAYER_INDEX[Layer.TOTAL], REGION_INDEX[Region.CENTER]
    assert reported_um[at] == pytest.approx(true_um[at], rel=0.02)
    assert np.nanmax(np.abs(reported_um[[0, 1, 3], :, 1:])) < 0.5


def test_floaters_scatter_far_less_than_with_each_visit_alone(repeats, model):
    rng = np.random.default_rng(0)
    trials = [
        Trial.of([add_floaters(visit.scan, DENSE_FLOATERS, rng) for visit in repeats.series.visits], model)
        for _ in range(3)  # one placing may happen to spare the annulus
    ]
    alone, joint = (
        scatter_um(np.hstack([trial.thickness_um(mode)[:, GCIPL, SECTORS] for trial in trials]))
        for mode in (OFF, PRESERVE)
    )
    assert joint <= 0.54 * alone
    assert not any((np.diff(surfaces.rows, axis=0) < 0).any() for surfaces in trials[0].joint(PRESERVE))


@pytest.mark.parametrize("transmission", [0.75, 0.55, 0.3])
def test_focal_change_under_a_shadow_is_kept(repeats, model, transmission):
    first, second = repeats.series.visits[:2]
    fovea_mm = measure(repeats.series).visits[1].fovea_mm
    changes = [wedge(Layer.GCIPL, 10, toward_deg=210)]
    thinned, _ = warp_in(second.scan, second.single.rows, changes, fovea_mm=fovea_mm)
    shaded = shade(thinned, np.add(fovea_mm, (-1.2, -0.65)), 1.0, transmission, np.random.default_rng(0))
    trial, at = Trial.of([first.scan, shaded], model), REGION_INDEX[Region.ANNULUS_INFEROTEMPORAL]
    alone, joint = (np.ptp(trial.thickness_um(mode)[:, GCIPL, at]) for mode in (OFF, PRESERVE))
    assert joint > 0.93 * min(alone, 9.7)


def test_a_new_lesion_without_layers_is_not_filled_with_healthy_retina(phantom, model):
    later = phantom_visit(
        Anatomy(3), info=replace(INFO, acquired=datetime(2021, 1, 1)), disease=Disease(atrophy_mm=0.3), seed=1
    )
    trial = Trial.of([phantom.scan, later.scan], model)
    alone, joint = (trial.joint(mode)[1].thickness_um(3.872)[-1] for mode in (OFF, PRESERVE))
    assert np.array_equal(np.isnan(alone), np.isnan(joint))
    center = np.linalg.norm(later.scan.geometry.points_mm, axis=-1) < 0.5
    assert np.nanmean(np.abs(joint - alone)[center]) < 0.5


def test_henles_fibres_are_not_counted_as_opl(repeats, model):
    first, second = repeats.series.visits[:2]
    trial = Trial.of([first.scan, show_henle(second.scan, second.single.rows, side=1)], model)
    at = np.s_[:, LAYER_INDEX[Layer.OPL], REGION_INDEX[Region.INNER_NASAL]]
    assert np.ptp(trial.thickness_um(OFF)[at]) > 8
    assert np.ptp(trial.thickness_um(PRESERVE)[at]) < 2
    beside = np.s_[:, [LAYER_INDEX[Layer.INL], LAYER_INDEX[Layer.ONL]], REGION_INDEX[Region.INNER_NASAL]]
    assert (np.ptp(trial.thickness_um(PRESERVE)[beside], axis=0) < 3).all()


def test_the_papers_regulariser_pulls_visits_together(repeats, monkeypatch):
    def unevenness(mode):
        return scatter_um(repeats.thickness_um(mode)[:, :, SECTORS])

    usual = unevenness(Temporal.PAPER)
    monkeypatch.setattr(paper, "segment_jointly", partial(paper.segment_jointly, weight=1.0))
    assert unevenness(Temporal.PAPER) < usual < unevenness(OFF)


@pytest.fixture(scope="module")
def mixed(model):
    """Two protocols, two scans on one day, and an opaque spot over the edge of a step of 8 µm."""
    other = Geometry.raster(31, 768, axial_um=3.872, lateral_um=11.3, bscan_step_um=-240)
    days = datetime(2020, 1, 6, 9), datetime(2020, 1, 6, 10), datetime(2023, 5, 1)
    options = {}, {"geometry": other}, {"changes": [thinning(Layer.GCIPL, 8)]}
    phantoms = [
        phantom_visit(
            Anatomy(5),
            info=replace(INFO, acquired=day),
            pose=Affine.similarity(shift_mm=(0.1 * t, -0.07 * t), rotation_deg=2 * t),
            seed=t,
            **own,
        )
        for t, (day, own) in enumerate(zip(days, options, strict=True))
    ]
    scans = [phantom.scan for phantom in phantoms]
    hole = np.linalg.norm(scans[2].geometry.points_mm - (1.2, -0.1), axis=-1) < 0.3
    scans[2] = dim(scans[2], ~hole, noise=10, rng=np.random.default_rng(0))
    return Trial.of(scans, model), phantoms, hole


def test_change_is_kept_across_protocols_and_under_an_opaque_spot(mixed):
    trial, phantoms, hole = mixed
    thickness_um = trial.thickness_um(PRESERVE)[:, GCIPL, ANNULUS]
    np.testing.assert_allclose(thickness_um - thickness_um[0], [0, 0, -8], atol=0.5)
    alone, joint = trial.joint(OFF)[2], trial.joint(PRESERVE)[2]
    assert np.isnan(alone.rows[0, hole]).mean() > 0.7
    assert np.abs(joint.rows - phantoms[2].rows)[:, hole].mean() * 3.872 < 4
    assert not joint.confidence[:, np.isnan(alone.rows[0])].any()


def test_what_was_filled_in_does_not_count_as_covered(mixed):
    trial = mixed[0]
    visits = [replace(v, surfaces=s) for v, s in zip(trial.series.visits, trial.joint(PRESERVE), strict=True)]
    last = measure(replace(trial.series, visits=tuple(visits))).visits[2]
    assert 0.7 < last.coverage(Region.INNER_NASAL) < 0.95
    assert last.change.is_partial(Region.INNER_NASAL)
