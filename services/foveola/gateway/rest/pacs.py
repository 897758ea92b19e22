"""DICOMweb, and what operators do about a PACS."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from pydicom import Dataset, dcmread
from sqlalchemy import select
from starlette.concurrency import run_in_threadpool

from foveola.domain.errors import FoveolaError, RefusedError
from foveola.gateway.catalogue.audit import record
from foveola.gateway.catalogue.pacs_tables import DeliveryRow, History, Progress, Purpose, RouteRow, SurveyRow
from foveola.gateway.catalogue.tables import ScanRow, new_id
from foveola.gateway.intake import Origin
from foveola.gateway.jobs.queue import BACKFILL, enqueue
from foveola.gateway.pacs.arrivals import Stored, origin_of, take
from foveola.gateway.pacs.delivery import resend
from foveola.gateway.pacs.multipart import Parts, boundary_of
from foveola.gateway.pacs.web import FILES, JSON
from foveola.gateway.rest.common import Admin, Call, Page, Paged, Reader, Writer, filtered, find
from foveola.gateway.rest.views import View
from foveola.ingest.identity import SCAN_YEARS
from foveola.ingest.outcome import refusing
from foveola.report.dicom.fields import item
from foveola.report.dicom.issue import Kind
from foveola.report.dicom.source import text
from foveola.runtime.scratch import scratch_folder
from foveola.runtime.store import on_disk

OTHER_STUDY = 0xC409
router = APIRouter(tags=["pacs"])
_STOW: dict[str, Any] = {
    "response_class": Response,
    "openapi_extra": {"requestBody": {"required": True, "content": {FILES: {}}}},
    "responses": {202: {"description": "Some were not stored"}, 409: {"description": "None was stored"}},
}


@router.post("/dicomweb/studies", **_STOW)
async def store_instances(call: Writer, request: Request) -> Response:
    """STOW-RS. It counts as the source that lists the token, and else as an upload."""
    return await _stow(call, request, None)


@router.post("/dicomweb/studies/{study}", **_STOW)
async def store_in_study(call: Writer, request: Request, study: str) -> Response:
    """STOW-RS, for senders that name the study. An instance of another study is not stored."""
    return await _stow(call, request, study)


async def _stow(call: Call, request: Request, study: str | None) -> Response:
    if not (boundary := boundary_of(request.headers.get("content-type", ""))):
        raise HTTPException(415, f"send {FILES}, with a boundary")
    with scratch_folder() as folder, on_disk():
        try:
            with Parts(boundary, folder) as parts:
                async for chunk in request.stream():
                    parts.write(chunk)
        except RefusedError as error:
            raise HTTPException(400, str(error)) from None
        items = await run_in_threadpool(_take_all, call, parts.paths, study)
    failed = [one for one in items if "FailureReason" in one]
    stored = [one for one in items if "FailureReason" not in one]
    lists = {"ReferencedSOPSequence": stored, "FailedSOPSequence": failed}
    answer = item(**{keyword: some for keyword, some in lists.items() if some})
    is_down = any(one.FailureReason == Stored.OUT_OF_RESOURCES for one in failed)
    status = 503 if is_down else 409 if not stored else 202 if failed else 200
    return JSONResponse(answer.to_json_dict(), status, media_type=JSON)


def _take_all(call: Call, paths: Sequence[Path], study: str | None) -> list[Dataset]:
    name = call.caller.name
    source = next((one for one in call.hub.sources.values() if name in one.tokens), None)
    origin = origin_of(source, name) if source else Origin(actor=name, holds_conflicts=True)
    items = []
    for path in paths:
        header = Dataset()
        with suppress(RefusedError), refusing(""):
            header = dcmread(path, stop_before_pixels=True)
        is_elsewhere = study not in (None, text(header, "StudyInstanceUID"))
        status = OTHER_STUDY if is_elsewhere else take(call.hub, path, origin)[0]
        uids = {f"Referenced{key}": text(header, key) for key in ("SOPClassUID", "SOPInstanceUID")}
        items.append(item(**uids, **({"FailureReason": int(status)} if status else {})))
    return items


class Object(View):
    kind: Kind
    state: Progress
    reason: str | None


class Delivery(View):
    id: str
    scan: str = Field(validation_alias="scan_id")
    report: str | None = Field(validation_alias="report_id", description="Null for a notice.")
    created: datetime
    signed: bool
    state: Progress = Field(description="That of its least advanced object.")
    error: str | None = Field(description="Why it is refused, or why the last try failed.")
    objects: list[Object]


@router.get("/deliveries")
def list_deliveries(
    call: Reader, paging: Paged, state: Progress | None = None, scan: str | None = None
) -> Page[Delivery]:
    """Each issue of a scan's results to its PACS, newest first."""
    query = filtered(DeliveryRow, state=state, scan_id=scan)
    with call.hub.catalogue.read() as tx:
        return paging.of(tx, query, DeliveryRow.id, Delivery.of_all)


@router.post("/scans/{scan_id}/resend", status_code=202)
def resend_results(call: Admin, scan_id: str) -> None:
    """Send a scan's results again, or those of a fetched scan for the first time."""
    with call.hub.catalogue.write() as tx:
        resend(call.hub, tx, scan := find(tx, ScanRow, scan_id))
        record(tx, call.caller.name, call.action, scan.id, scan.owner_id)


class Retrieval(View):
    scan: str = Field(validation_alias="scan_id")
    state: History = Field(validation_alias="history")
    error: str | None


@router.get("/retrievals")
def list_retrievals(call: Reader, paging: Paged) -> Page[Retrieval]:
    """The scans whose earlier visits have not all come from the PACS yet."""
    query = select(RouteRow).where(RouteRow.history.in_([History.AWAITED, History.LACKING]))
    with call.hub.catalogue.read() as tx:
        return paging.of(tx, query, RouteRow.scan_id, Retrieval.of_all)


class NewBackfill(BaseModel, extra="forbid"):
    first_day: date = Field(ge=date(SCAN_YEARS.start, 1, 1))
    last_day: date
    source: str | None = Field(default=None, description="Needed if several have a PACS.")
    send: bool = Field(default=False, description="Also send results to each study.")


class Backfill(View):
    id: str
    source: str
    day: date = Field(description="The next to be fetched. It is done once this is past `last_day`.")
    last_day: date
    fetched: int
    missed: int = Field(description="Instances that the PACS lists and did not give.")


@router.post("/backfills", status_code=202)
def add_backfill(call: Admin, new: NewBackfill) -> Backfill:
    """Fetch and measure the OCT of a range of study dates, behind all new scans."""
    try:
        source, *others = call.hub.sources.with_pacs(new.source)
    except FoveolaError as error:
        raise RefusedError(str(error)) from None
    if others:
        raise RefusedError("several sources have a PACS, so name one")
    last_day = min(new.last_day, date.today())
    if new.first_day > last_day:
        raise RefusedError("the first day is after the last, or after today")
    purpose = Purpose.BACKFILL_AND_SEND if new.send else Purpose.BACKFILL
    row = SurveyRow(id=new_id(), source=source.name, purpose=purpose, day=new.first_day, last_day=last_day)
    with call.hub.catalogue.write() as tx:
        tx.add(row)
        enqueue(call.hub, tx, BACKFILL, row.id, bulk=True)
        record(tx, call.caller.name, call.action, row.id)
    return Backfill.model_validate(row)


@router.get("/backfills")
def list_backfills(call: Admin, paging: Paged) -> Page[Backfill]:
    query = select(SurveyRow).where(SurveyRow.purpose != Purpose.POLL)
    with call.hub.catalogue.read() as tx:
        return paging.of(tx, query, SurveyRow.id, Backfill.of_all)
