"""Have a delivery's objects built by the report service."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy.orm import Session

from foveola.contracts.v1 import ingest_pb2, report_pb2, scan_pb2
from foveola.gateway import garbage
from foveola.gateway.catalogue.pacs_tables import DeliveryRow, ObjectRow
from foveola.gateway.catalogue.patients import scans_of
from foveola.gateway.catalogue.tables import ReportRow, ScanRow
from foveola.gateway.hub import Hub
from foveola.gateway.jobs.scan import files_of, pixels_key
from foveola.gateway.jobs.series import is_ready, join_eyes
from foveola.gateway.pacs.outbox import deliveries_of
from foveola.gateway.pacs.routes import INCOMPLETE, filed_as
from foveola.report.dicom.issue import Issue, Kind, Reference, SignOff
from foveola.runtime.convert import to_message
from foveola.runtime.errors import MissingError

KEPT_S = 30 * garbage.DAY_S  # while the PACS is down


class StaleError(Exception):
    """The report's numbers are no longer those of the patient's scans."""


def reference(one: ObjectRow) -> Reference:
    return Reference(
        sop_class_uid=str(Kind(one.kind).sop_class), sop_instance_uid=one.uid, series_uid=one.series_uid
    )


def build(hub: Hub, scan: ScanRow, delivery: DeliveryRow, kinds: Sequence[Kind]) -> list[report_pb2.Built]:
    """The same delivery always gets the same UIDs. Raises `StaleError`."""
    with hub.catalogue.write() as tx:
        garbage.expire(tx, delivery.prefix, KEPT_S)
        report = tx.get(ReportRow, delivery.report_id) if delivery.report_id else None
        issue = _issue(tx, delivery, report, kinds)
        files, filed = files_of(tx, scan.id), filed_as(hub, tx, scan)
        ready = list(filter(is_ready, scans_of(tx, scan.owner_id)))
    headers_key = f"{delivery.prefix}/headers"
    hub.stages.ingest.ReadHeaders(ingest_pb2.ReadHeadersRequest(files=files, headers_key=headers_key))
    if delivery.notice:
        notice = report_pb2.BuildNoticeRequest(
            headers_key=headers_key, issue=issue, prefix=delivery.prefix, reason=delivery.notice
        )
        return list(hub.stages.report.BuildNotice(notice).objects)
    if not (report and report.current and filed and is_ready(scan)):
        raise StaleError
    request = report_pb2.BuildObjectsRequest(
        headers_key=headers_key,
        issue=issue,
        prefix=delivery.prefix,
        scan_id=scan.id,
        scan_key=pixels_key(hub, scan),
        filed_as=scan_pb2.Patient(id=filed[0], issuer=filed[1]),
        report_id=report.id,
        digest=report.digest,
        center=hub.settings.center,
        caveat=INCOMPLETE * (INCOMPLETE in report.headlines),
    )
    try:
        request.series_keys.extend(join_eyes(hub, ready))
        answer = hub.stages.report.BuildObjects(request)
    except MissingError:
        raise StaleError from None
    if answer.stale:
        raise StaleError
    return list(answer.objects)


def _issue(
    tx: Session, delivery: DeliveryRow, report: ReportRow | None, kinds: Sequence[Kind]
) -> report_pb2.Issue:
    replaced: dict[str, list[ObjectRow]] = {}
    for earlier in (one for one in deliveries_of(tx, delivery.scan_id) if one.id < delivery.id):
        arrived = [one for one in earlier.objects if one.arrived]
        for kind in dict.fromkeys(one.kind for one in arrived):
            replaced.setdefault(kind, [one for one in arrived if one.kind == kind])
    sign_off = None
    if delivery.signed and report and report.signed_by and report.signed_at:
        sign_off = SignOff(name=report.signed_by, at=datetime.fromtimestamp(report.signed_at))
    issue = Issue(
        seed=delivery.id,
        created=datetime.fromtimestamp(delivery.created),
        kinds=tuple(kinds),
        replaces=tuple(reference(one) for some in replaced.values() for one in some),
        sign_off=sign_off,
    )
    return to_message(issue, report_pb2.Issue)
