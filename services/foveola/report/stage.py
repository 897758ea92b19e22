"""The entry to the report stage: a series to its numbers, and those to pictures."""

from foveola.report.cohort import Cohort
from foveola.report.fellow import find_fellows
from foveola.report.measurement import measure
from foveola.report.overlay import OVERLAY_SUFFIX, render_overlay
from foveola.report.pdf.cohort import render_cohort_pdf
from foveola.report.pdf.document import render_pdf
from foveola.report.results import SeriesResult, VisitResult
from foveola.report.summary import eye_summary, visit_summary
from foveola.report.tables import thickness_csv, trends_csv

__all__ = [
    "OVERLAY_SUFFIX",
    "Cohort",
    "SeriesResult",
    "VisitResult",
    "eye_summary",
    "find_fellows",
    "measure",
    "render_cohort_pdf",
    "render_overlay",
    "render_pdf",
    "thickness_csv",
    "trends_csv",
    "visit_summary",
]
