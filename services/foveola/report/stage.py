"""The entry to the report stage: a series to its numbers, and those to pictures and DICOM objects."""

from foveola.report.cohort import Cohort
from foveola.report.dicom.document import visit_pdf
from foveola.report.dicom.fields import encode
from foveola.report.dicom.issue import Issue, Kind, Reference, SignOff
from foveola.report.dicom.objects import refusal_objects, result_objects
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
    "Issue",
    "Kind",
    "Reference",
    "SeriesResult",
    "SignOff",
    "VisitResult",
    "encode",
    "eye_summary",
    "find_fellows",
    "measure",
    "refusal_objects",
    "render_cohort_pdf",
    "render_overlay",
    "render_pdf",
    "result_objects",
    "thickness_csv",
    "trends_csv",
    "visit_pdf",
    "visit_summary",
]
