"""The job that fetches a patient's earlier visits."""

import re
from dataclasses import replace
from time import time

from pydicom import Dataset
from sqlalchemy.orm import Session

from foveola.domain.errors import RefusedError
from foveola.gateway import garbage
from foveola.gateway.catalogue.pacs_tables import History, Purpose, RouteRow
from foveola.gateway.catalogue.patients import scans_of
from foveola.gateway.catalogue.tables import JobRow, ScanRow
from foveola.gateway.hub import Hub
from foveola.gateway.jobs.leases import Handler
from foveola.gateway.jobs.queue import REPORT, RETRIEVAL, enqueue, finishing
from foveola.gateway.metrics import RETRIEVALS
from foveola.gateway.pacs.arrivals import is_same
from foveola.gateway.pacs.connection import connect
from foveola.gateway.pacs.fetching import Fetcher
from foveola.gateway.pacs.routes import filed_as, incomplete, routes_of
from foveola.ingest.dicom_subject import read_patient
from foveola.report.dicom.source import text
from foveola.runtime.errors import UnavailableError, describe

TRIED_FOR_S = 7 * garbage.DAY_S


def _run(hub: Hub, job: JobRow) -> None:
    with hub.catalogue.read() as tx:
        scans = [tx.get_one(ScanRow, route.scan_id) for route in incomplete(routes_of(tx, job.subject))]
    faults = {}
    for scan in scans:
        try:
            _fetch_history(hub, scan)
        except Exception as error:
            faults[scan.id] = error
    RETRIEVALS.labels("failed" if faults else "done").inc()
    with hub.catalogue.write() if faults else finishing(hub, job) as tx:
        for scan in scans:
            _note(hub, tx, scan.id, faults.get(scan.id))
    for fault in faults.values():
        if isinstance(fault, UnavailableError) and time() > job.created + TRIED_FOR_S:
            raise RefusedError(f"given up after a week: {fault}")
        raise fault


def _fetch_history(hub: Hub, scan: ScanRow) -> None:
    pacs = hub.sources.pacs_of(scan.source)
    if not (pacs and pacs.earlier_visits):
        return
    with hub.catalogue.read() as tx:
        filed = filed_as(hub, tx, scan) if tx.get(ScanRow, scan.id) else None
    if not (filed and filed[0]):
        return
    with connect(hub.settings, pacs) as peer:
        fetcher = Fetcher(hub, hub.sources[scan.source], peer, Purpose.HISTORY, scan.id)
        for study in fetcher.studies(PatientID=filed[0], IssuerOfPatientID="", PatientBirthDate=""):
            if _is_earlier_visit(study, scan, filed):
                fetcher.fetch(study)
    if fetcher.missed:
        raise UnavailableError(fetcher.fault)


def _is_earlier_visit(study: Dataset, scan: ScanRow, filed: tuple[str, str]) -> bool:
    """The ID is compared here too, because a PACS may ignore case and reads * and ? as wildcards."""
    patient = read_patient(study)
    is_later = scan.acquired and text(study, "StudyDate") > f"{scan.acquired:%Y%m%d}"
    patient_id, issuer = map(_restored, (patient.id, patient.issuer or filed[1]), filed)
    is_theirs = is_same(replace(patient, id=patient_id, issuer=issuer), filed, scan)
    return is_theirs and not is_later and text(study, "StudyInstanceUID") != scan.study_uid


def _restored(listed: str, filed: str) -> str:
    """`filed`, if an answer's character set may have made `listed` of it. Each file is compared in full."""
    has_other_letters = set(re.findall(r"[^\x00-\xff\ufffd]", listed)) - set(filed)
    may_be_mangled = not (filed.isascii() or has_other_letters)
    return filed if may_be_mangled and _in_ascii(listed) == _in_ascii(filed) else listed


def _in_ascii(name: str) -> str:
    return re.sub(r"[^!-~]|\?", "", name)


def _note(hub: Hub, tx: Session, scan_id: str, fault: Exception | None) -> None:
    if route := tx.get(RouteRow, scan_id):
        before, owner_id = route.history, tx.get_one(ScanRow, scan_id).owner_id
        route.history, route.error = (History.LACKING, describe(fault)) if fault else (History.COMPLETE, None)
        has_late_visits = any(scan.received >= route.wait_until for scan in scans_of(tx, owner_id))
        if has_late_visits:  # they count from now, because the rest may never come
            route.wait_until = time()
        if has_late_visits or route.history != before:
            enqueue(hub, tx, REPORT, owner_id)


HANDLER = Handler(RETRIEVAL, _run)
