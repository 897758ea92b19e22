import subprocess
import sys
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foveola.domain.layers import Layer
from foveola.domain.options import Temporal
from foveola.domain.regions import Region
from foveola.report.trends import NoSlope, Pattern, analyze_trends, noise_floor
from foveola.report.trends.noise import JOINT_EFFECTS

ANNULUS = Layer.GCIPL, Region.ANNULUS
SECTOR = Layer.GCIPL, Region.ANNULUS_INFEROTEMPORAL
CENTER = Layer.TOTAL, Region.CENTER
HALF_YEARLY = [0, 183, 365, 548, 730, 913]


def times(days):
    return [datetime(2021, 1, 1, 9) + timedelta(days=day, minutes=index) for index, day in enumerate(days)]


def thickness(change_um, measure=ANNULUS):
    values = np.full((len(change_um), len(Layer), len(Region)), 80.0)
    values[:, list(Layer).index(measure[0]), list(Region).index(measure[1])] += change_um
    return values


def analyze(days, change_um, measure=ANNULUS):
    values = thickness(change_um, measure)
    return analyze_trends(times(days), values, values, temporal=Temporal.OFF)


def width(trend):
    return trend.slope.high - trend.slope.low


def test_points_on_a_line_get_the_textbook_interval_of_the_noise_floor():
    years = np.array([0, 100, 730]) / 365.25
    trend = analyze([0, 100, 730], -2 * years)[ANNULUS]
    assert trend.slope.um_per_year == pytest.approx(-2)
    assert width(trend) == pytest.approx(2 * 1.96 * 1.16 / np.sqrt(3 * years.var()))


def test_scattered_points_widen_the_interval():
    quiet, noisy = (
        analyze(HALF_YEARLY, size * np.array([1, -1, 1, -1, 1, -1]))[ANNULUS] for size in (0.5, 4)
    )
    assert width(noisy) > 3 * width(quiet)


def test_repeats_do_not_average_away_the_variation_between_days():
    once = analyze([0, 200, 400], np.zeros(3))[ANNULUS]
    often = analyze(np.repeat([0, 200, 400], 10).tolist(), np.zeros(30))[ANNULUS]
    assert 0.9 < width(often) / width(once) < 0.95


@pytest.mark.parametrize(
    ("days", "reason"),
    [
        ([0], NoSlope.TOO_FEW_DAYS),
        ([0, 0, 400, 400], NoSlope.TOO_FEW_DAYS),
        ([0, 90, 180], NoSlope.TOO_SHORT),
        ([0, 90, 181], None),
    ],
)
def test_a_slope_needs_three_days_over_six_months(days, reason):
    trend = analyze(days, np.zeros(len(days)))[ANNULUS]
    assert trend.no_slope is reason
    assert (trend.slope is None) == (reason is not None)


def test_change_is_judged_against_noise_both_ways_and_more_tightly_on_the_same_day():
    trend = analyze([0, 0, 100, 200, 300], [0, 2, 2, 4, -4])[ANNULUS]
    assert trend.change_um == pytest.approx([0, 2, 2, 4, -4])
    assert trend.limit_um == pytest.approx([0, 1.38, 3.22, 3.22, 3.22], abs=0.01)
    assert trend.outside.tolist() == [False, True, False, True, True]


def test_a_region_without_the_first_visit_starts_at_its_own_baseline():
    trends = analyze(HALF_YEARLY, [np.nan, 0, 0, np.nan, -12, -12])
    trend = trends[ANNULUS]
    assert (trend.baseline, trends[CENTER].baseline) == (1, 0)
    np.testing.assert_array_equal(trend.change_um, [np.nan, 0, 0, np.nan, -12, -12])
    assert (trend.step.before, trend.step.after) == (2, 4)


def test_a_region_that_no_visit_covers_has_no_course():
    trend = analyze(HALF_YEARLY, np.full(6, np.nan))[ANNULUS]
    assert (trend.baseline, trend.slope, trend.pattern) == (None, None, Pattern.UNKNOWN)
    assert not trend.outside.any()


@pytest.mark.parametrize(
    ("change_um", "pattern", "size_um", "words"),
    [
        ([0, 0, -12, -12, -12, -12], Pattern.STEP, -12, "in a step between 2021-07-03 and 2022-01-01."),
        ([0, 0, 0, 0, 0, -12], Pattern.STEP, -12, "No later visit confirms"),
        ([0, 12, 12, 12, 12, 12], Pattern.STEP, 12, "Only the first day"),
        ([0, -3, -6, -9, -12, -15], Pattern.SLOPE, -15, "(-6.0 µm a year, 95% interval -7.1 to -4.9)"),
        ([0, -1, -2, -3, -4, -5], Pattern.STEP_OR_SLOPE, -5, "cannot tell a step from a gradual change"),
        ([0, 0, 150, 0, 0, 0], Pattern.TRANSIENT, 150, "150.0 µm thicker on 2022-01-01"),
        ([0, 150, 0, 120, 0, 0], Pattern.IRREGULAR, 150, "varied irregularly"),
    ],
)
def test_a_course_is_named_sized_and_worded(change_um, pattern, size_um, words):
    trends = analyze(HALF_YEARLY, change_um)
    (flag,) = trends.flags
    assert trends[ANNULUS].pattern is flag.pattern is pattern
    assert flag.size_um == pytest.approx(size_um, abs=0.05)
    assert words in flag.text
    assert trends[CENTER].pattern is Pattern.STABLE


def test_two_days_cannot_tell_a_step_from_a_slope():
    trends = analyze([0, 0, 400], [0, 0, -12])
    trend = trends[ANNULUS]
    assert trend.pattern is Pattern.STEP_OR_SLOPE
    assert (trend.step.size_um, trend.step.before, trend.step.after) == (pytest.approx(-12), 1, 2)
    assert "No later visit confirms" in trends.flags[0].text


def test_a_step_with_a_visit_halfway_lies_between_that_visits_neighbours():
    step = analyze([0, 200, 400, 410, 420, 620, 820], [0, 0, 0, -6, -12, -12, -12])[ANNULUS].step
    assert (step.before, step.after) == (2, 4)


@pytest.mark.parametrize("visits", [2, 3, 4, 6, 20])
@pytest.mark.parametrize(("measure", "size_um"), [(SECTOR, -10), (ANNULUS, -12), (CENTER, 150)])
def test_a_wedge_a_step_and_a_swelling_are_flagged_even_at_the_last_visit(visits, measure, size_um):
    (flag,) = analyze(range(0, 180 * visits, 180), [0] * (visits - 1) + [size_um], measure).flags
    assert (flag.layer, *flag.regions) == measure


def test_a_swelling_of_every_layer_does_not_pass_for_noise_and_gives_one_flag_a_layer():
    values = thickness(np.zeros(3))
    values[1] += 150
    flags = analyze_trends(times([0, 200, 400]), values, values, temporal=Temporal.OFF).flags
    assert sorted(flag.layer for flag in flags) == sorted(Layer)
    assert {flag.pattern for flag in flags} == {Pattern.TRANSIENT}


def test_a_visit_that_borrowed_from_the_others_counts_for_less():
    joint, single = thickness(np.zeros(3)), thickness([0, 0, 10])
    clean, weak = (
        analyze_trends(times([0, 200, 400]), joint, alone, temporal=Temporal.PRESERVE)[ANNULUS]
        for alone in (joint, single)
    )
    assert weak.slope.um_per_year == pytest.approx(0, abs=1e-9)
    assert width(weak) > 1.9 * width(clean)
    assert weak.limit_um[2] > 10


def test_a_mode_that_shrinks_change_does_not_shrink_the_slope():
    change_um = -4 * np.array(HALF_YEARLY) / 365.25
    joint, single = thickness(0.85 * change_um), thickness(change_um)
    trends = analyze_trends(times(HALF_YEARLY), joint, single, temporal=Temporal.PAPER)
    assert trends.from_single_visits
    assert trends[ANNULUS].slope.um_per_year == pytest.approx(-4)
    assert trends[ANNULUS].change_um == pytest.approx(0.85 * change_um)


def test_every_temporal_mode_has_its_effect_on_errors_stated():
    assert set(Temporal) <= set(JOINT_EFFECTS)


def test_a_floor_names_its_source_or_says_that_it_is_assumed():
    assert (noise_floor(*ANNULUS).source, noise_floor(*ANNULUS).assumed) == ("Mwanza 2011", False)
    unpublished = noise_floor(Layer.INL, Region.ETDRS)
    assert (unpublished.source, unpublished.assumed) == ("assumed", True)


@pytest.mark.parametrize(
    ("days", "change_um", "cause"),
    [
        ([], [], "one visit"),
        ([9, 0], [0, 0], "time order"),
        ([0], [0, 0], "shape"),
        ([0], [np.inf], "finite"),
    ],
)
def test_bad_input_is_refused_with_its_cause(days, change_um, cause):
    with pytest.raises(ValueError, match=cause):
        analyze(days, change_um)


@pytest.mark.filterwarnings("error")
@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from([0, 1, 30, 200, 4000]), st.floats(-70, 300), st.booleans()),
        min_size=1,
        max_size=8,
    )
)
def test_leaving_a_visit_out_of_a_region_equals_never_having_had_it(visits):
    gaps, change_um, kept = (np.array(column) for column in zip(*visits, strict=True))
    kept[-1] = True
    days = gaps.cumsum()
    masked = analyze(days.tolist(), np.where(kept, change_um, np.nan))[ANNULUS]
    removed = analyze(days[kept].tolist(), change_um[kept])[ANNULUS]
    assert (masked.pattern, masked.no_slope) == (removed.pattern, removed.no_slope)
    assert masked.limit_um[kept] == pytest.approx(removed.limit_um)
    if removed.slope:
        assert vars(masked.slope) == pytest.approx(vars(removed.slope), abs=1e-5)


def test_importing_trends_loads_no_heavy_library():
    code = "import sys, foveola.report.trends; print({'scipy.stats', 'torch', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
