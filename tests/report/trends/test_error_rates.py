from dataclasses import replace

import numpy as np
import pytest

from foveola.domain.layers import Layer
from foveola.domain.regions import Region
from foveola.lab import trend_simulation as sim
from foveola.report.trends import Pattern
from foveola.report.trends.noise import JOINT_EFFECTS

ANNULUS = Layer.GCIPL, Region.ANNULUS
SECTOR = Layer.GCIPL, Region.ANNULUS_INFEROTEMPORAL
CENTER = Layer.TOTAL, Region.CENTER
CLINIC = sim.Scenario(days=4, repeat_chance=0.3)


def test_the_simulator_has_the_published_scatter_between_days_and_in_one_sitting():
    rng = np.random.default_rng(0)
    acquired, _, single = sim.simulate(sim.Scenario(days=2000, repeat_chance=0.5), rng)
    values = single[:, list(Layer).index(Layer.GCIPL), list(Region).index(Region.ANNULUS)]
    repeat = np.diff([moment.toordinal() for moment in acquired]) == 0
    assert values.std() == pytest.approx(1.16, rel=0.05)
    assert np.diff(values)[repeat].std() / np.sqrt(2) == pytest.approx(0.5, rel=0.05)


@pytest.mark.parametrize("temporal", JOINT_EFFECTS)
@pytest.mark.parametrize("days", [3, 4, 6, 10, 20])
@pytest.mark.parametrize("repeat_chance", [0, 0.3])
def test_intervals_hold_the_true_slope_95_times_in_100(temporal, days, repeat_chance):
    scenario = sim.Scenario(days=days, temporal=temporal, repeat_chance=repeat_chance)
    assert 0.93 <= sim.coverage(scenario, -2.0, eyes=12) <= 0.97  # 2,052 series


@pytest.mark.parametrize("days", [3, 6])
@pytest.mark.parametrize("trouble", [{"noise": 2}, {"floater_chance": 0.3}])
def test_intervals_still_hold_in_an_eye_noisier_than_the_floor(days, trouble):
    assert 0.93 <= sim.coverage(replace(CLINIC, days=days, **trouble), -2.0, eyes=30) <= 0.97


@pytest.mark.parametrize("temporal", JOINT_EFFECTS)
def test_noise_alone_passes_the_limit_of_change_at_most_5_times_in_100(temporal):
    eyes = sim.simulated_trends(replace(CLINIC, temporal=temporal), eyes=30)
    outside = np.concatenate([trend.outside[1:] for trends in eyes for trend in trends.measures.values()])
    assert 0.02 < outside.mean() < 0.056


@pytest.mark.parametrize(("days", "region_correlation"), [(2, 0), (4, 0.9)])
def test_few_stable_eyes_get_any_flag(days, region_correlation):
    scenario = replace(CLINIC, days=days, region_correlation=region_correlation)
    assert sim.flag_rate(scenario, eyes=2000) <= 0.065


@pytest.mark.parametrize(
    ("course", "measure", "days", "power"),
    [
        (sim.step(-10, SECTOR), SECTOR, 4, 0.9),
        (sim.step(-12, ANNULUS), ANNULUS, 4, 0.99),
        (sim.swelling(150, CENTER), CENTER, 3, 1.0),
        (sim.linear(-1, ANNULUS), ANNULUS, 10, 0.8),
    ],
)
def test_real_change_is_flagged_through_the_noise(course, measure, days, power):
    assert sim.flag_rate(replace(CLINIC, course=course, days=days), measure, eyes=100) >= power


@pytest.mark.parametrize(
    ("course", "right", "wrong"),
    [
        (sim.step(-12, ANNULUS), Pattern.STEP, Pattern.SLOPE),
        (sim.linear(-4, ANNULUS), Pattern.SLOPE, Pattern.STEP),
    ],
)
def test_steps_and_slopes_are_seldom_taken_for_each_other(course, right, wrong):
    eyes = sim.simulated_trends(replace(CLINIC, course=course, days=6), eyes=100)
    patterns = [trends[ANNULUS].pattern for trends in eyes]
    assert patterns.count(right) >= 50
    assert patterns.count(wrong) <= 2
