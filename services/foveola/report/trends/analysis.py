"""From an eye's thickness at each visit to its trends."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from foveola.domain.arrays import Floats, Ints
from foveola.domain.layers import Layer
from foveola.domain.options import Temporal
from foveola.domain.regions import Region
from foveola.report.trends.fit import DAYS_A_YEAR, Fit, fit_shapes
from foveola.report.trends.headlines import find_headlines
from foveola.report.trends.noise import FLOORS, JOINT_EFFECTS, MEASURES, error_covariance
from foveola.report.trends.pattern import find_courses
from foveola.report.trends.results import NoSlope, Slope, Trend, Trends

Z_95 = 1.96
MIN_DAYS = 3
MIN_SPAN_DAYS = 181  # the shortest six calendar months


def analyze_trends(
    acquired: Sequence[datetime], joint_um: Floats, single_um: Floats, *, temporal: Temporal
) -> Trends:
    """Slopes, changes from baseline, patterns and headline flags. See the package's docstring."""
    _check(acquired, joint_um, single_um)
    days = np.array([moment.toordinal() for moment in acquired])
    joint, single = (np.asarray(um, dtype=float).reshape(len(days), -1).T for um in (joint_um, single_um))

    effect = JOINT_EFFECTS[temporal]
    if effect.shrinks_change:  # joint minus single is then mostly lost change, not a sign of a weak scan
        covariance = error_covariance(days, correlation=effect.correlation)
        values, fit = single, fit_shapes(days, single, error_covariance(days))
    else:
        covariance = error_covariance(days, correlation=effect.correlation, borrowed_um=joint - single)
        values, fit = joint, fit_shapes(days, joint, covariance)

    seen = np.isfinite(values)
    span_days = np.where(seen, days, 0).max(axis=1) - days[seen.argmax(axis=1)]
    day_of_visit = np.where(seen, np.unique(days, return_inverse=True)[1], -1)
    courses = find_courses(fit, day_of_visit, (span_days / DAYS_A_YEAR).tolist())
    slopes = _slopes(fit, span_days)
    baselines, change_um, error_um = _changes(joint, covariance)
    limit_um = Z_95 * fit.eye_factor * error_um

    trends = [
        Trend(
            layer=layer,
            region=region,
            floor=FLOORS[index],
            baseline=baselines[index],
            change_um=change_um[index],
            limit_um=limit_um[index],
            slope=slope if isinstance(slope, Slope) else None,
            no_slope=slope if isinstance(slope, NoSlope) else None,
            pattern=course.pattern,
            size_um=course.size_um,
            step=course.step,
            excursion=course.excursion,
        )
        for index, ((layer, region), slope, course) in enumerate(zip(MEASURES, slopes, courses, strict=True))
    ]
    return Trends(
        measures=dict(zip(MEASURES, trends, strict=True)),
        flags=find_headlines(trends, fit.p, acquired),
        noise_factor=fit.eye_factor,
        from_single_visits=effect.shrinks_change,
    )


def _check(acquired: Sequence[datetime], joint_um: Floats, single_um: Floats) -> None:
    if not acquired or list(acquired) != sorted(acquired):
        raise ValueError("trends need one visit or more, in time order")
    shape = (len(acquired), len(Layer), len(Region))
    if joint_um.shape != shape or single_um.shape != shape:
        raise ValueError(f"thickness must have the shape {shape}, not {joint_um.shape} and {single_um.shape}")
    if np.isinf(joint_um).any() or np.isinf(single_um).any():
        raise ValueError("thickness must be finite, or NaN where a visit is left out")


def _slopes(fit: Fit, span_days: Ints) -> list[Slope | NoSlope]:
    line = fit.line
    columns = (fit.present.sum(axis=1), span_days, line.size[:, 0], (Z_95 * line.error * line.factor)[:, 0])
    slopes: list[Slope | NoSlope] = []
    for days, span, rate, reach in zip(*(column.tolist() for column in columns), strict=True):
        if days < MIN_DAYS:
            slopes.append(NoSlope.TOO_FEW_DAYS)
        elif span < MIN_SPAN_DAYS:
            slopes.append(NoSlope.TOO_SHORT)
        else:
            slopes.append(Slope(rate, rate - reach, rate + reach))
    return slopes


def _changes(values_um: Floats, covariance: Floats) -> tuple[list[int | None], Floats, Floats]:
    """Each measure's first visit, and every visit's change from it with the standard error."""
    seen = np.isfinite(values_um)
    first = np.arange(len(seen)), seen.argmax(axis=1)
    variance = np.diagonal(covariance, axis1=1, axis2=2)
    error_um = np.sqrt(variance + variance[first][:, None] - 2 * covariance[first])
    baselines = [row.index(True) if True in row else None for row in seen.tolist()]
    return baselines, values_um - values_um[first][:, None], np.where(seen, error_um, np.nan)
