"""Series of thickness with a known course, for checking the trend statistics.

Errors are drawn cause by cause, as they arise. Only the published SDs are shared with the estimator,
and none of its covariance code.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from foveola.domain.arrays import Floats
from foveola.domain.layers import Layer
from foveola.domain.options import Temporal
from foveola.domain.regions import Region
from foveola.report.trends import Trends, analyze_trends, noise_floor
from foveola.report.trends.noise import JOINT_EFFECTS

FIRST_VISIT = datetime(2020, 1, 6, 9)
PAPER_KEEPS = 0.85  # of every change, with Lang's regulariser at a high weight
FLOATER_SD_UM = 5.0  # in one visit alone, on real repeats with floater shadows
FLOATER_KEPT = 0.54  # of that error after joint segmentation (Lang 2015)

_FLOORS = [[noise_floor(layer, region) for region in Region] for layer in Layer]
_BETWEEN_DAYS_UM = np.array([[floor.between_days_um for floor in row] for row in _FLOORS])
_SAME_DAY_UM = np.array([[floor.same_day_um for floor in row] for row in _FLOORS])

Course = Callable[[Floats], Floats]
"""From the visits' times in years to the true change in µm, as (visit, layer, region)."""


def change(profile: Callable[[Floats], Floats], *measures: tuple[Layer, Region]) -> Course:
    """A course that follows `profile` in the given measures, or in all of them if none is given."""
    where = np.array([[not measures or (layer, region) in measures for region in Region] for layer in Layer])
    return lambda years: profile(years)[:, None, None] * where


def linear(um_per_year: float, *measures: tuple[Layer, Region]) -> Course:
    return change(lambda years: um_per_year * years, *measures)


def step(size_um: float, *measures: tuple[Layer, Region]) -> Course:
    """A lasting change from the middle day on."""
    return change(lambda years: size_um * (years >= _middle_day(years)), *measures)


def swelling(size_um: float, *measures: tuple[Layer, Region]) -> Course:
    """A change on the middle day alone."""
    return change(lambda years: size_um * (years == _middle_day(years)), *measures)


def _middle_day(years: Floats) -> float:
    days = np.unique(years)
    return float(days[len(days) // 2])


STABLE = linear(0.0)


@dataclass(frozen=True, kw_only=True)
class Scenario:
    days: int  # of visits, 3 to 9 months apart at random
    course: Course = STABLE
    temporal: Temporal = Temporal.PRESERVE
    repeat_chance: float = 0.0  # that a day has two or three scans
    noise: float = 1.0  # in floors
    region_correlation: float = 0.0  # between the errors of a layer's regions
    layer_correlation: float = 0.0  # between layers; at most `region_correlation`
    floater_chance: float = 0.0  # for each visit


def simulate(scenario: Scenario, rng: np.random.Generator) -> tuple[list[datetime], Floats, Floats]:
    """One eye: the visits' times, and its joint and single-visit thickness."""
    offsets = np.cumsum([0, *rng.integers(91, 275, scenario.days - 1)])
    scans = np.where(rng.random(scenario.days) < scenario.repeat_chance, rng.integers(2, 4, scenario.days), 1)
    day = np.repeat(np.arange(scenario.days), scans)
    acquired = [FIRST_VISIT + timedelta(days=int(offsets[d]), minutes=visit) for visit, d in enumerate(day)]

    of_day = np.sqrt(_BETWEEN_DAYS_UM**2 - _SAME_DAY_UM**2) * _draw(scenario, scenario.days, rng)
    on_the_day = scenario.course(offsets[day] / 365.25) + of_day[day]
    of_scan = _SAME_DAY_UM * _draw(scenario, len(day), rng)
    floaters = FLOATER_SD_UM * rng.standard_normal(of_scan.shape)
    floaters[rng.random(len(day)) >= scenario.floater_chance] = 0
    single = on_the_day + of_scan + floaters

    carried = JOINT_EFFECTS[scenario.temporal].correlation
    for visit in range(1, len(day)):
        of_scan[visit] = carried * of_scan[visit - 1] + np.sqrt(1 - carried**2) * of_scan[visit]
    if scenario.temporal is Temporal.PAPER:
        on_the_day = PAPER_KEEPS * on_the_day + (1 - PAPER_KEEPS) * on_the_day.mean(axis=0)
    joint = on_the_day + of_scan + floaters * (1 if scenario.temporal is Temporal.OFF else FLOATER_KEPT)

    level_um = rng.uniform(30, 300, _SAME_DAY_UM.shape)
    return acquired, level_um + joint, level_um + single


def _draw(scenario: Scenario, count: int, rng: np.random.Generator) -> Floats:
    """(count, layer, region) errors in floors: a part for the eye, for the layer and for the region."""
    parts = (
        (scenario.layer_correlation, (count, 1, 1)),
        (scenario.region_correlation - scenario.layer_correlation, (count, len(Layer), 1)),
        (1 - scenario.region_correlation, (count, len(Layer), len(Region))),
    )
    return np.asarray(scenario.noise * sum(share**0.5 * rng.standard_normal(shape) for share, shape in parts))


def simulated_trends(scenario: Scenario, *, eyes: int, seed: int = 0) -> Iterator[Trends]:
    rng = np.random.default_rng(seed)
    for _ in range(eyes):
        yield analyze_trends(*simulate(scenario, rng), temporal=scenario.temporal)


def coverage(scenario: Scenario, um_per_year: float, *, eyes: int) -> float:
    """The share of intervals that hold the true slope. Each eye gives 171 series."""
    held = [
        trend.slope.low <= um_per_year <= trend.slope.high
        for trends in simulated_trends(replace(scenario, course=linear(um_per_year)), eyes=eyes)
        for trend in trends.measures.values()
        if trend.slope
    ]
    return float(np.mean(held))


def flag_rate(scenario: Scenario, measure: tuple[Layer, Region] | None = None, *, eyes: int) -> float:
    """The share of eyes with a headline flag for `measure`, or with any flag if it is None."""
    flagged = (
        {(flag.layer, region) for flag in trends.flags for region in flag.regions}
        for trends in simulated_trends(scenario, eyes=eyes)
    )
    return sum(measure in found if measure else bool(found) for found in flagged) / eyes
