"""Scans: their status and their pictures, and putting one right."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, Field, StringConstraints

from foveola.contracts.v1.report_pb2 import DrawOverlayRequest
from foveola.domain import scan as domain
from foveola.domain.quality import Verdict
from foveola.gateway import repairs
from foveola.gateway.catalogue.patients import MAX_TEXT, current_report_of, find_or_add
from foveola.gateway.catalogue.tables import PatientRow, ReportRow, ScanRow, Status
from foveola.gateway.jobs.scan import with_pixels
from foveola.gateway.rest.common import Admin, Call, Page, Paged, Reader, filtered, find
from foveola.gateway.rest.files import attachment
from foveola.gateway.rest.views import Scan, show_scans
from foveola.runtime.layout import ReportFiles

router = APIRouter(prefix="/scans", tags=["scans"])
Line = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_TEXT)]


@router.get("")
def list_scans(
    call: Reader,
    paging: Paged,
    status: Status | None = None,
    verdict: Verdict | None = None,
    patient: str | None = None,
) -> Page[Scan]:
    """Newest first. `patient` is Foveola's own ID."""
    query = filtered(ScanRow, status=status, verdict=verdict, owner_id=patient)
    with call.hub.catalogue.read() as tx:
        owner = find(tx, PatientRow, patient).id if patient else None
        page = paging.of(tx, query, ScanRow.id, partial(show_scans, tx))
    call.saw(patient=owner)
    return page


@router.get("/{scan_id}")
def read_scan(call: Reader, scan_id: str) -> Scan:
    with call.hub.catalogue.read() as tx:
        (scan,) = show_scans(tx, [find(tx, ScanRow, scan_id)])
    call.saw(scan.id, scan.patient.id)
    return scan


def reported(call: Call, scan_id: str) -> tuple[ScanRow, ReportRow]:
    """A measured scan, and its current report."""
    with call.hub.catalogue.read() as tx:
        scan, report = find(tx, ScanRow, scan_id), current_report_of(tx, scan_id)
    if report is None or scan.status != Status.MEASURED:
        raise HTTPException(409, f"the scan is {scan.status}, not measured")
    return scan, report


@router.get("/{scan_id}/overlay.jpg", response_class=Response)
def read_overlay(call: Reader, scan_id: str) -> Response:
    """Six B-scans with their boundaries."""
    scan, report = reported(call, scan_id)
    files = ReportFiles(report.prefix)
    call.saw(scan.id, scan.owner_id)

    def draw(key: str) -> bytes:
        request = DrawOverlayRequest(scan_key=key, surfaces_key=files.surfaces(scan.id))
        return call.hub.stages.report.DrawOverlay(request).jpeg

    return attachment(with_pixels(call.hub, scan, draw), f"overlay-{scan.id}.jpg")


@router.get("/{scan_id}/surfaces.npz", response_class=Response)
def read_surfaces(call: Reader, scan_id: str) -> Response:
    scan, report = reported(call, scan_id)
    files = ReportFiles(report.prefix)
    call.saw(scan.id, scan.owner_id)
    return attachment(call.hub.store.get(files.surfaces(scan.id)), f"surfaces-{scan.id}.npz")


class Move(BaseModel, extra="forbid"):
    patient: str | None = Field(default=None, description="Foveola's own ID of the patient to move it to.")
    patient_id: Line | None = Field(
        default=None, description="Or their ID, with `issuer`. They are added if new."
    )
    issuer: Line | None = Field(default=None, description="The scan's present one, unless given.")
    eye: domain.Eye | None = None


@router.post("/{scan_id}/move")
def move_scan(call: Admin, scan_id: str, to: Move) -> Scan:
    """To another patient or eye. The reports on both sides are made again."""
    if not (to.patient or to.patient_id or to.eye) or (to.patient and to.patient_id):
        raise HTTPException(422, "give an eye, or one of patient and patient_id")
    with call.hub.catalogue.write() as tx:
        scan = find(tx, ScanRow, scan_id)
        owner = find(tx, PatientRow, to.patient) if to.patient else scan.owner
        if to.patient_id:
            owner = find_or_add(tx, domain.Patient(id=to.patient_id, issuer=to.issuer or scan.owner.issuer))
        repairs.move_scan(call.hub, tx, scan, owner, to.eye, call.caller.name)
        return show_scans(tx, [scan])[0]


class Withdrawal(BaseModel):
    reason: Line


@router.post("/{scan_id}/withdraw")
def withdraw_scan(call: Admin, scan_id: str, why: Withdrawal) -> Scan:
    """Take it out of every current report."""
    with call.hub.catalogue.write() as tx:
        repairs.withdraw_scan(call.hub, tx, scan := find(tx, ScanRow, scan_id), why.reason, call.caller.name)
        return show_scans(tx, [scan])[0]


@router.post("/{scan_id}/restore")
def restore_scan(call: Admin, scan_id: str) -> Scan:
    """Measure a scan that was withdrawn, held as a conflict, or refused."""
    with call.hub.catalogue.write() as tx:
        repairs.restore_scan(call.hub, tx, scan := find(tx, ScanRow, scan_id), call.caller.name)
        return show_scans(tx, [scan])[0]
