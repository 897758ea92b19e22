"""The parts of results.json that come from the measurements. Nothing here is NaN."""

import math
from dataclasses import asdict
from typing import Any

from foveola.report.fellow import EyeDifference, NoDifference, eye_difference
from foveola.report.grids import whole_percent
from foveola.report.results import SeriesResult, VisitResult
from foveola.report.trends import Excursion, Headline, Slope, Step, Trend

Json = dict[str, Any]


def visit_summary(visit: VisitResult) -> Json:
    """Where the fovea and the grids lie in one scan, and how it aligns with the baseline."""
    transform = visit.alignment.transform
    return {
        "fovea_mm": [rounded(mm, 3) for mm in visit.fovea_mm],
        "grid_center_mm": [rounded(mm, 3) for mm in visit.placement.offset_mm],
        "alignment": {
            "shift_mm": [rounded(mm, 3) for mm in visit.shift_mm],
            "rotation_deg": rounded(transform.rotation_deg),
            "scale": rounded(transform.scale, 4),
            "match": rounded(visit.alignment.match, 3),
        },
    }


def eye_summary(result: SeriesResult, fellow: SeriesResult | None = None) -> Json:
    """The series' trends, and its difference from `fellow`, the same patient's other eye.

    A visit is named by its place in the series, counted from 0.
    """
    trends, difference = result.trends, eye_difference(result, fellow)
    return {
        "model": result.model,
        "temporal": result.temporal.value,
        "center": result.center.value,
        "headlines": [_headline(flag) for flag in trends.flags],
        "noise_factor": rounded(trends.noise_factor),
        "trends": [_trend(trend, result) for trend in trends.measures.values() if len(result.visits) > 1],
        "eye_difference": _difference(difference) if isinstance(difference, EyeDifference) else None,
        "no_eye_difference": difference.value if isinstance(difference, NoDifference) else None,
    }


def _headline(flag: Headline) -> Json:
    return {
        "layer": flag.layer.value,
        "regions": [region.value for region in flag.regions],
        "pattern": flag.pattern.value,
        "size_um": rounded(flag.size_um),
        "text": flag.text,
    }


def _trend(trend: Trend, result: SeriesResult) -> Json:
    common = result.visits[trend.baseline or 0].change
    return {
        "layer": trend.layer.value,
        "region": trend.region.value,
        "coverage": whole_percent(common.coverage(trend.region)) / 100,
        "partial": common.is_partial(trend.region),
        "baseline": trend.baseline,
        "change_um": [rounded(um) for um in trend.change_um.tolist()],
        "noise_limit_um": [rounded(um) for um in trend.limit_um.tolist()],
        "slope": _fields(trend.slope),
        "no_slope": trend.no_slope.value if trend.no_slope else None,
        "pattern": trend.pattern.value,
        "step": _fields(trend.step),
        "excursion": _fields(trend.excursion),
        "noise_floor_um": trend.floor.between_days_um,
        "noise_source": trend.floor.source,
    }


def _fields(part: Slope | Step | Excursion | None) -> Json | None:
    if part is None:
        return None
    return {name: value if isinstance(value, int) else rounded(value) for name, value in asdict(part).items()}


def _difference(difference: EyeDifference) -> Json:
    return {
        "day": difference.day.isoformat(),
        "od_um": rounded(difference.od_um),
        "os_um": rounded(difference.os_um),
        "od_minus_os_um": rounded(difference.od_minus_os_um),
        "quality": difference.verdict.value,
    }


def rounded(value: float | None, digits: int = 2) -> float | None:
    """For JSON: a plain float that is never −0.0, or None in place of NaN."""
    return None if value is None or math.isnan(value) else round(float(value), digits) + 0.0
