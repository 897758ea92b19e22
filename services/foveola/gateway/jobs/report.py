"""Bring one patient's reports up to date. Both eyes are one job, because each report compares them."""

from collections.abc import Sequence
from functools import partial
from time import time

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from foveola.contracts.v1 import report_pb2
from foveola.domain.quality import Flag, Quality
from foveola.gateway import garbage, metrics
from foveola.gateway.catalogue.database import afterwards
from foveola.gateway.catalogue.patients import current_reports, scans_of
from foveola.gateway.catalogue.tables import JobRow, ReportRow, ScanRow, Status, VisitRow, new_id
from foveola.gateway.hub import Hub
from foveola.gateway.jobs.events import Happening, announce
from foveola.gateway.jobs.leases import Handler
from foveola.gateway.jobs.queue import REPORT, SCAN, enqueue, finishing, is_bulk, unfinished
from foveola.gateway.jobs.scan import Version, current_version
from foveola.gateway.jobs.series import is_ready, join_eyes
from foveola.gateway.pacs import outbox
from foveola.gateway.pacs.routes import INCOMPLETE, incomplete, patience_s, routes_of
from foveola.runtime.convert import from_message
from foveola.runtime.errors import MissingError
from foveola.runtime.layout import REPORTS, ReportFiles, Work


def _run(hub: Hub, job: JobRow) -> None:
    version = current_version(hub)
    with hub.catalogue.read() as tx:
        scans = scans_of(tx, job.subject)
        busy = unfinished(tx, SCAN, [scan.id for scan in scans])
        reports = current_reports(tx, job.subject)
        routes = routes_of(tx, job.subject)
    if wait_s := patience_s(routes):  # for the earlier visits; their retrieval asks again when it ends
        with finishing(hub, job) as tx:
            enqueue(hub, tx, REPORT, job.subject, bulk=is_bulk(job), in_s=wait_s)
        return
    ready = list(filter(is_ready, scans))
    # A visit that has been reported is never left out just because it is being measured again,
    # nor one that has come from a PACS which would be sent a report without it.
    awaited = [scan for scan in scans if scan.id in busy and (scan.verdict or (routes and scan.source))]
    awaited += [scan for scan in ready if scan.version != str(version)]
    if not awaited:
        # A catalogue that was restored may call a report current whose arrays are gone.
        known = [
            one.digest for one in reports if hub.store.exists(ReportFiles(one.prefix).view(one.scan_ids[-1]))
        ]
        try:
            _report(hub, job, version, ready, known, INCOMPLETE * bool(incomplete(routes)))
            return
        except MissingError:
            if not (awaited := [scan for scan in ready if not _has_work(hub, scan)]):
                raise
    with finishing(hub, job) as tx:  # the last of them to finish asks for the report again
        for scan in awaited:
            if not tx.get_one(ScanRow, scan.id).withheld:
                enqueue(hub, tx, SCAN, scan.id, bulk=is_bulk(job), afresh=False)


def _has_work(hub: Hub, scan: ScanRow) -> bool:
    work = Work(scan.work or "")
    return hub.store.exists(work.single) and hub.store.exists(work.scan)


def _report(
    hub: Hub, job: JobRow, version: Version, ready: Sequence[ScanRow], known: list[str], caveat: str
) -> None:
    series_keys, stem = join_eyes(hub, ready), new_id()
    with garbage.tentative(hub, f"{REPORTS}/{stem}") as prefix:
        request = report_pb2.RenderRequest(
            series_keys=series_keys,
            scan_keys={scan.id: Work(scan.work or "").scan for scan in ready},
            center=hub.settings.center,
            known_digests=known,
            prefix=prefix,
            id_stem=stem,
            caveat=caveat,
        )
        rendered = hub.stages.report.Render(request).reports
        with finishing(hub, job) as tx:
            garbage.keep(tx, prefix)
            for report in current_reports(tx, job.subject):
                if report.digest not in {one.digest for one in rendered if not one.id}:
                    retire(tx, report)
            for one in rendered:
                scans = [_mark_measured(hub, tx, visit) for visit in one.visits]
                if one.id:
                    _add_version(hub, tx, one, scans, version, f"{prefix}/{one.id}")
            numbered = {visit.scan_id for one in rendered for visit in one.visits if visit.gives_numbers}
            for report in current_reports(tx, job.subject):
                outbox.reported(hub, tx, report, numbered)


def retire(tx: Session, report: ReportRow) -> None:
    report.current = False
    garbage.expire(tx, ReportFiles(report.prefix).visits, garbage.STRAGGLE_S)


def _mark_measured(hub: Hub, tx: Session, visit: report_pb2.ReportedVisit) -> ScanRow:
    scan, quality = tx.get_one(ScanRow, visit.scan_id), from_message(visit.quality, Quality)
    if scan.verdict is None:
        afterwards(tx, metrics.SCANS.labels(Status.MEASURED).inc)
        afterwards(tx, metrics.VERDICTS.labels(quality.verdict).inc)
        latency = metrics.LATENCY.labels(metrics.PRIORITIES[scan.bulk])
        afterwards(tx, partial(latency.observe, time() - scan.received))
    if Flag.ALIGNMENT_FAILED in quality.flags and Flag.ALIGNMENT_FAILED not in scan.flags:
        afterwards(tx, metrics.ALIGNMENT_FAILURES.inc)
    scan.flags, scan.verdict = list(visit.quality.flags), quality.verdict
    if scan.work:  # else a late piece has come since
        scan.status, scan.reason = Status.MEASURED, None
        garbage.expire(tx, scan.work, hub.settings.keep_work_days * garbage.DAY_S)
    return scan


def _add_version(
    hub: Hub, tx: Session, rendered: report_pb2.Rendered, scans: list[ScanRow], version: Version, prefix: str
) -> None:
    owner_id, eye, ids = scans[0].owner_id, scans[0].eye, [scan.id for scan in scans]
    last = tx.scalar(select(func.max(ReportRow.version)).filter_by(owner_id=owner_id, eye=eye)) or 0
    earlier = select(VisitRow.report_id).where(VisitRow.scan_id.in_(ids)).order_by(VisitRow.report_id.desc())
    report = ReportRow(
        id=rendered.id,
        owner_id=owner_id,
        eye=eye,
        version=last + 1,
        replaces=tx.scalar(earlier.limit(1)),
        model=version.model,
        digest=rendered.digest,
        prefix=prefix,
        headlines=list(rendered.headlines),
        visits=[VisitRow(position=position, scan_id=key) for position, key in enumerate(ids)],
    )
    tx.add(report)
    announce(hub, tx, Happening.REPORT_READY, report.id)
    afterwards(tx, metrics.REPORTS.inc)


def _died(hub: Hub, tx: Session, job: JobRow) -> None:
    for scan in scans_of(tx, job.subject):
        if scan.work and scan.status == Status.QUEUED:
            scan.status, scan.reason = Status.FAILED, job.error
            afterwards(tx, metrics.SCANS.labels(Status.FAILED).inc)


def _revived(hub: Hub, tx: Session, job: JobRow) -> None:
    for scan in scans_of(tx, job.subject):
        if scan.work and scan.status == Status.FAILED:
            scan.status, scan.reason = Status.QUEUED, None


HANDLER = Handler(REPORT, _run, died=_died, revived=_revived)
