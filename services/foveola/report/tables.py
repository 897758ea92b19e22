"""The numbers as CSV text."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO

from foveola.domain.layers import Layer
from foveola.domain.quality import Verdict
from foveola.domain.regions import Region
from foveola.report.grids import FULL_COVERAGE, MIN_COVERAGE
from foveola.report.results import SeriesResult, VisitResult

THICKNESS_COLUMNS = (
    *("patient_id", "issuer", "eye", "acquired", "source", "scanner", "model", "layer", "region"),
    *("thickness_um", "single_visit_um", "change_um", "volume_mm3", "coverage", "quality"),
)

# Where a spreadsheet may start a cell: some split at semicolons or tabs, whatever the quoting.
_FORMULA_START = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=\s*[=+\-@])")


def thickness_csv(results: Iterable[SeriesResult]) -> str:
    """One row for each visit, layer and region."""
    rows = (row for result in results for visit in result.visits for row in _thickness_rows(visit, result))
    return _csv(THICKNESS_COLUMNS, rows)


def _thickness_rows(visit: VisitResult, result: SeriesResult) -> Iterator[Sequence[str]]:
    info = visit.info
    acquired = info.acquired.isoformat(timespec="seconds") if info.acquired else ""
    texts = (info.patient.id, info.patient.issuer, info.eye, acquired, info.source, info.scanner)
    scan = [_as_text(text) for text in (*texts, result.model)]
    standing = {region: _coverage_and_quality(visit, region) for region in Region}
    values = (visit.thickness_um, visit.single_visit_um, visit.change_um, visit.volume_mm3)
    for layer in Layer:
        for region in Region:
            yield [*scan, layer, region, *(_number(get(layer, region)) for get in values), *standing[region]]


def _coverage_and_quality(visit: VisitResult, region: Region) -> tuple[str, str]:
    coverage = visit.coverage(region)
    if reason := visit.withheld(region):
        return _fraction(coverage), f"withheld: {reason}"
    # The single-visit value has a grid of its own, and must not pass as complete when it is not.
    if visit.single.coverage(region) >= MIN_COVERAGE:
        coverage = min(coverage, visit.single.coverage(region))
    return _fraction(coverage), _quality(visit.quality.verdict, coverage)


def _quality(verdict: Verdict, coverage: float) -> str:
    if coverage >= FULL_COVERAGE:
        return verdict
    return "partial" if verdict is Verdict.GOOD else f"{verdict};partial"


def _csv(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    text = StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows(rows)
    return text.getvalue()


def _as_text(text: str) -> str:
    """Put an apostrophe before anything that a spreadsheet would run as a formula."""
    return _FORMULA_START.sub("'", text)


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:z.2f}"


def _fraction(coverage: float) -> str:
    """Rounded down, so that a value never seems to reach a limit that it missed."""
    return f"{math.floor(round(coverage * 100, 6)) / 100:.2f}"
