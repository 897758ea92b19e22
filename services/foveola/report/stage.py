"""The entry to the report stage: a series to its numbers, and those to pictures."""

from foveola.report.measurement import measure
from foveola.report.overlay import OVERLAY_SUFFIX, render_overlay
from foveola.report.pdf.document import render_pdf
from foveola.report.results import SeriesResult, VisitResult

__all__ = ["OVERLAY_SUFFIX", "SeriesResult", "VisitResult", "measure", "render_overlay", "render_pdf"]
