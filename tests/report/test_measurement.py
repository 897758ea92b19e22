import pickle
from dataclasses import replace

import numpy as np
import pytest

from foveola.domain.geometry import Affine
from foveola.domain.layers import Layer
from foveola.domain.options import Center, Temporal
from foveola.domain.quality import Flag, Verdict
from foveola.domain.regions import Region
from foveola.domain.scan import Eye
from foveola.domain.surfaces import Surfaces
from foveola.lab.phantom import swelling, thinning
from foveola.report.stage import measure
from tests.report.eyes import anatomy, raster, series, shifted, visit

GCIPL = (Layer.GCIPL, Region.ANNULUS)
SWOLLEN = [swelling(Layer.ONL, 300)]


def alone(center=Center.FOVEA, **options):
    return measure(series(visit(**options)), center=center).visits[0]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("eye", Eye)
def test_a_bump_shows_in_the_sector_of_its_side(eye, step):
    right, left = ("nasal", "temporal") if eye is Eye.OD else ("temporal", "nasal")
    places = {
        (2.2, 0): f"outer_{right}",
        (-1, 0): f"inner_{left}",
        (0, 2.2): "outer_superior",
        (0, -1): "inner_inferior",
        (1.3, 0.7): f"annulus_supero{right}",
        (-1.3, 0.7): f"annulus_supero{left}",
        (1.3, -0.7): f"annulus_infero{right}",
        (-1.3, -0.7): f"annulus_infero{left}",
    }
    plain = alone(eye=eye, geometry=raster(step=step))
    for place_mm, name in places.items():
        scanned = visit(eye=eye, geometry=raster(step=step))
        # Placed as the clinician sees the fundus, so that the phantom's own mirroring plays no part.
        scanned.surfaces.rows[-1] += np.linalg.norm(scanned.scan.geometry.points_mm - place_mm, axis=-1) < 0.3
        bumped = measure(series(scanned)).visits[0]
        rivals = [r for r in Region if r.startswith("annulus_" if "annulus" in name else ("inner", "outer"))]
        gains = {r: bumped.thickness_um(Layer.RPE, r) - plain.thickness_um(Layer.RPE, r) for r in rivals}
        assert [region for region, gain in gains.items() if gain > 0.1] == [name]
    assert plain.thickness_um(Layer.RNFL, Region.OUTER_NASAL) > 2 * plain.thickness_um(
        Layer.RNFL, Region.OUTER_TEMPORAL
    )


def test_a_decentred_scan_gives_the_true_mean_and_volume():
    points = np.random.default_rng(0).uniform(-2.4, 2.4, (200_000, 2))
    radius = np.hypot(points[:, 0] / 1.2, points[:, 1])
    true_um = anatomy(0).thickness_um(points[(radius > 0.5) & (radius < 2)])[1].mean()
    result = alone(pose=shifted(0.5, -0.6))
    assert result.thickness_um(*GCIPL) == pytest.approx(true_um, abs=0.15)
    assert result.volume_mm3(*GCIPL) == pytest.approx(true_um / 1000 * np.pi * 4.5, rel=0.003)
    assert result.single_visit_um(*GCIPL) == result.thickness_um(*GCIPL)
    assert result.change_um(*GCIPL) is None
    assert result.volume_mm3(Layer.TOTAL, Region.CENTER_POINT) is None


@pytest.mark.parametrize(("edge_mm", "share"), [(2.4, 0.98), (2.0, 0.9), (1.2, 0.74), (0.8, 0.66)])
def test_coverage_decides_what_is_partial_and_what_is_withheld(edge_mm, share):
    result = alone(hole=lambda x, y: x > edge_mm, geometry=raster(ascans=512))
    assert result.coverage(Region.SQUARE) == pytest.approx(share, abs=0.01)
    assert result.thickness.is_partial(Region.SQUARE) == (share < 0.95)
    assert (result.thickness_um(Layer.TOTAL, Region.SQUARE) is None) == (share < 0.7)
    assert bool(result.withheld(Region.SQUARE)) == (share < 0.7)
    assert result.coverage(Region.OUTER_TEMPORAL) == 1


def test_thinning_is_recovered_through_a_shift_a_turn_and_a_change_of_scale():
    pose = Affine.similarity(shift_mm=(0.7, -0.4), rotation_deg=9, scale=1.08)
    later = visit(days=365, pose=pose, changes=[thinning(Layer.GCIPL, 2)], geometry=raster(61, step=-1))
    first, second = measure(series(visit(pose=shifted(-0.2, 0.1)), later)).visits
    assert first.change_um(*GCIPL) == 0
    for region in (Region.ANNULUS, Region.ANNULUS_INFERONASAL, Region.OUTER_TEMPORAL):
        assert second.change_um(Layer.GCIPL, region) == pytest.approx(-2, abs=0.1)
    assert second.shift_mm == pytest.approx((0.9, -0.5), abs=0.02)


def test_missing_area_is_not_mistaken_for_change():
    first, second = measure(series(visit(), visit(days=99, hole=lambda x, y: x > 2.6))).visits
    where = (Layer.GCIPL, Region.OUTER_NASAL)
    assert second.thickness_um(*where) - first.thickness_um(*where) > 2
    assert second.change_um(*where) == pytest.approx(0, abs=0.001)


def test_the_visit_that_would_shrink_the_common_area_too_far_is_left_out_there():
    poor = visit(days=100, hole=lambda x, y: x > 1.2)
    good = [visit(days=days, hole=lambda x, y: x < -2.1) for days in (200, 300)]
    result = measure(series(visit(), poor, *good))
    assert [v.change_um(Layer.TOTAL, Region.SQUARE) for v in result.visits] == [0, None, 0, 0]
    assert result.visits[1].thickness_um(Layer.TOTAL, Region.SQUARE) is not None
    assert result.visits[1].change_um(Layer.TOTAL, Region.INNER_TEMPORAL) == 0


def test_a_region_that_the_baseline_lacks_has_no_change_but_still_a_trend():
    later = [visit(days=200 * n) for n in (1, 2, 3)]
    result = measure(series(visit(hole=lambda x, y: x > 2), *later))
    assert [v.change_um(Layer.RNFL, Region.OUTER_NASAL) for v in result.visits] == [None] * 4
    assert result.trends[Layer.RNFL, Region.OUTER_NASAL].slope.um_per_year == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("center", Center)
@pytest.mark.parametrize("changes", [[], SWOLLEN])
def test_no_other_visit_changes_a_single_visit_value(center, changes):
    scanned = visit(days=100, pose=Affine.similarity(shift_mm=(0.4, 0.2), rotation_deg=7), changes=changes)
    joint = replace(scanned, surfaces=Surfaces(scanned.single.rows * 1.02, scanned.single.confidence))
    among = measure(series(visit(), joint, temporal=Temporal.PAPER), center=center).visits[1]
    by_itself = measure(series(scanned), center=center).visits[0]
    np.testing.assert_array_equal(among.single.um, by_itself.single.um)
    assert among.thickness_um(*GCIPL) != pytest.approx(among.single_visit_um(*GCIPL), abs=0.5)


def test_a_swollen_baseline_borrows_a_later_visits_fovea():
    visits = visit(pose=shifted(0.5, 0.3), changes=SWOLLEN), visit(days=90, pose=shifted(-0.3, 0))
    first, second = measure(series(*visits)).visits
    assert first.fovea_mm == pytest.approx((0.5, 0.3), abs=0.03)
    assert (first.quality.flags, second.quality.flags) == ((Flag.FOVEA_UNCERTAIN,), ())
    assert second.change_um(*GCIPL) == pytest.approx(0, abs=0.1)


def test_without_any_pit_the_grid_sits_on_the_scans_centre():
    result = alone(pose=shifted(0.5, 0.3), changes=SWOLLEN)
    assert result.fovea_mm == pytest.approx((0, 0))
    assert result.quality.verdict is Verdict.REVIEW


def test_a_grid_on_the_scans_centre_is_carried_from_the_baseline():
    visits = visit(pose=shifted(0.5, 0)), visit(days=90, pose=shifted(0.2, 0.1))
    first, second = measure(series(*visits), center=Center.SCAN).visits
    assert first.placement.offset_mm == pytest.approx((0, 0))
    assert second.placement.offset_mm == pytest.approx((-0.3, 0.1))
    assert first.fovea_mm == pytest.approx((0.5, 0), abs=0.03)


def test_an_unusable_scan_gives_no_value():
    result = alone(flags=[Flag.UNMEASURABLE])
    assert np.isnan([result.thickness.um, result.single.um, result.change.um]).all()
    assert result.volume_mm3(*GCIPL) is None


def test_a_result_is_small():
    assert len(pickle.dumps(measure(series(visit(), visit(days=90))))) < 100_000
