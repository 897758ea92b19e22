"""Report versions and what they hold."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import BaseModel, BeforeValidator

from foveola.domain.layers import Layer
from foveola.domain.regions import Region
from foveola.domain.scan import Eye
from foveola.gateway.catalogue.tables import PatientRow, ReportRow
from foveola.gateway.rest.common import Call, Page, Paged, Reader, filtered, find
from foveola.gateway.rest.files import attachment
from foveola.gateway.rest.views import Report
from foveola.gateway.review.numbers import thickness_rows
from foveola.runtime.layout import ReportFiles

router = APIRouter(prefix="/reports", tags=["reports"])
_EMPTY_IS_NONE = BeforeValidator(lambda text: text if text != "" else None)


@router.get("")
def list_reports(
    call: Reader,
    paging: Paged,
    patient: str | None = None,
    eye: Eye | None = None,
    current: bool | None = None,
) -> Page[Report]:
    """Every version, newest first."""
    query = filtered(ReportRow, owner_id=patient, eye=eye, current=current)
    with call.hub.catalogue.read() as tx:
        owner = find(tx, PatientRow, patient).id if patient else None
        page = paging.of(tx, query, ReportRow.id, Report.of_all)
    call.saw(patient=owner)
    return page


def seen_report(call: Call, report_id: str) -> ReportRow:
    with call.hub.catalogue.read() as tx:
        report = find(tx, ReportRow, report_id)
    call.saw(report.id, report.owner_id)
    return report


@router.get("/{report_id}")
def read_report(call: Reader, report_id: str) -> Report:
    return Report.model_validate(seen_report(call, report_id))


class Measurement(BaseModel):
    scan: str
    acquired: Annotated[datetime | None, _EMPTY_IS_NONE]
    layer: Layer
    region: Region
    thickness_um: Annotated[float | None, _EMPTY_IS_NONE]
    single_visit_um: Annotated[float | None, _EMPTY_IS_NONE]
    change_um: Annotated[float | None, _EMPTY_IS_NONE]
    volume_mm3: Annotated[float | None, _EMPTY_IS_NONE]
    coverage: float
    quality: str


@router.get("/{report_id}/measurements")
def read_measurements(
    call: Reader, report_id: str, layer: Layer | None = None, region: Region | None = None
) -> list[Measurement]:
    """The rows of its thickness.csv. A withheld value is null."""
    return [
        Measurement.model_validate(row | {"scan": scan})
        for scan, rows in thickness_rows(call.hub.store, seen_report(call, report_id)).items()
        for row in rows
        if layer in (None, row["layer"]) and region in (None, row["region"])
    ]


@router.get("/{report_id}/trends")
def read_trends(call: Reader, report_id: str) -> Response:
    """Headlines, slopes and noise limits, as an eye in results.json has them, and each visit's alignment."""
    summary = call.hub.store.get(ReportFiles(seen_report(call, report_id).prefix).summary)
    return Response(summary, media_type="application/json")


@router.get("/{report_id}/report.pdf", response_class=Response)
def read_pdf(call: Reader, report_id: str) -> Response:
    files = ReportFiles(seen_report(call, report_id).prefix)
    return attachment(call.hub.store.get(files.pdf), f"report-{report_id}.pdf")


@router.get("/{report_id}/thickness.csv", response_class=Response)
def read_thickness(call: Reader, report_id: str) -> Response:
    files = ReportFiles(seen_report(call, report_id).prefix)
    return attachment(call.hub.store.get(files.thickness), f"thickness-{report_id}.csv")


@router.get("/{report_id}/trends.csv", response_class=Response)
def read_trend_table(call: Reader, report_id: str) -> Response:
    files = ReportFiles(seen_report(call, report_id).prefix)
    return attachment(call.hub.store.get(files.trends), f"trends-{report_id}.csv")
