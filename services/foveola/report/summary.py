"""The parts of results.json that come from the measurements. Nothing here is NaN."""

from typing import Any

from foveola.report.results import SeriesResult, VisitResult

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
    """How the series was measured. `fellow` is the same patient's other eye."""
    return {"model": result.model, "temporal": result.temporal.value, "center": result.center.value}


def rounded(value: float | None, digits: int = 2) -> float | None:
    """For JSON: a plain float that is never −0.0, or None in place of NaN."""
    return None if value is None or value != value else round(float(value), digits) + 0.0
