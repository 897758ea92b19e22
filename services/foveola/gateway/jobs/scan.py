"""The work that is done once for each scan: from its original files to its own boundaries and verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from google.protobuf.json_format import ParseDict
from sqlalchemy import select
from sqlalchemy.orm import Session

from foveola.contracts.v1 import ingest_pb2, model_pb2, preprocess_pb2, report_pb2, scan_pb2, segment_pb2
from foveola.domain.code import code_hash
from foveola.domain.errors import OtherPatternError, RefusedError
from foveola.domain.scan import Eye, ScanInfo
from foveola.gateway import garbage
from foveola.gateway.catalogue.database import afterwards
from foveola.gateway.catalogue.patients import scans_of
from foveola.gateway.catalogue.tables import JobRow, PieceRow, ScanRow, Status, new_id
from foveola.gateway.hub import Hub
from foveola.gateway.jobs.leases import Handler
from foveola.gateway.jobs.queue import REPORT, SCAN, SupersededError, enqueue, finishing, is_bulk, unfinished
from foveola.gateway.metrics import SCANS
from foveola.gateway.pacs import outbox
from foveola.runtime.convert import from_message
from foveola.runtime.errors import MissingError
from foveola.runtime.layout import WORK, Work

Result = TypeVar("Result")


@dataclass(frozen=True)
class Version:
    """What measures scans at present. A series never mixes two."""

    method: str
    model: str

    def __str__(self) -> str:
        return f"{self.model} {code_hash()}"


def current_version(hub: Hub) -> Version:
    described = hub.stages.model.Describe(model_pb2.DescribeRequest())
    return Version(described.method, described.model)


def pieces_of(tx: Session, scan_id: str) -> Sequence[PieceRow]:
    return tx.scalars(select(PieceRow).filter_by(scan_id=scan_id).order_by(PieceRow.id)).all()


def files_of(tx: Session, scan_id: str) -> list[ingest_pb2.File]:
    pieces = pieces_of(tx, scan_id)
    return [ingest_pb2.File(key=key, name=name) for piece in pieces for key, name in piece.files.items()]


def read_original(hub: Hub, scan: ScanRow, work: Work) -> ingest_pb2.ReadResponse:
    """Puts the scan's pixels at `work.scan`."""
    with hub.catalogue.read() as tx:
        files = files_of(tx, scan.id)
    request = ingest_pb2.ReadRequest(
        files=files,
        series=scan.series,
        given=ParseDict(scan.given, scan_pb2.Given()),
        scan_key=work.scan,
        eye=scan.eye if scan.moved and scan.eye else "",
    )
    return hub.stages.ingest.Read(request)


def pixels_key(hub: Hub, scan: ScanRow) -> str:
    """Where a segmented scan's pixels are. They are read again if they were cleaned up."""
    if scan.work is None:
        raise RefusedError("the scan has not been measured")
    work = Work(scan.work)
    if not hub.store.exists(work.scan):
        with hub.catalogue.write() as tx:
            garbage.expire(tx, work.prefix, garbage.ABANDONED_S)
        read_original(hub, scan, work)
    return work.scan


def with_pixels(hub: Hub, scan: ScanRow, use: Callable[[str], Result]) -> Result:
    """`use` gets their key. If it finds them damaged, or of another version, they are read again."""
    try:
        return use(pixels_key(hub, scan))
    except MissingError:
        return use(pixels_key(hub, scan))


def _run(hub: Hub, job: JobRow) -> None:
    with hub.catalogue.read() as tx:
        if not (scan := tx.get(ScanRow, job.subject)):
            raise SupersededError
    version = current_version(hub)
    try:
        with garbage.tentative(hub, f"{WORK}/{scan.id}/{new_id()}") as prefix:
            read = read_original(hub, scan, Work(prefix))
            info = from_message(read.info, ScanInfo)
            flags = _chain(hub, info.eye, version, Work(prefix))
            with finishing(hub, job) as tx:
                scan = tx.get_one(ScanRow, scan.id)
                drop_work(tx, scan)
                garbage.expire(tx, Work(prefix).passing)
                garbage.expire(tx, prefix, hub.settings.keep_work_days * garbage.DAY_S)
                scan.work, scan.version, scan.own_flags, scan.reason = prefix, str(version), flags, None
                scan.uid, scan.acquired, scan.scanner = info.uid, info.acquired, info.scanner
                scan.eye, scan.content = info.eye, read.content_hash or None
                _refuse_if_exported_before(tx, scan)
                _ask_for_report(hub, tx, scan, job)
    except RefusedError as error:
        with finishing(hub, job) as tx:
            _give_up(hub, tx, job, Status.REFUSED, str(error))
            tell = outbox.retract if isinstance(error, OtherPatternError) else outbox.notify
            tell(hub, tx, tx.get_one(ScanRow, job.subject), str(error))


def _refuse_if_exported_before(tx: Session, scan: ScanRow) -> None:
    """An export that has grown, or was saved again, is another file with the same visit in it."""
    for other in scans_of(tx, scan.owner_id) if scan.content else ():
        same = (other.content, other.eye, other.acquired) == (scan.content, scan.eye, scan.acquired)
        if same and other is not scan and other.status != Status.REFUSED:
            raise RefusedError(f"it repeats the scan {other.id}, which is measured")


def _chain(hub: Hub, eye: Eye, version: Version, work: Work) -> list[str]:
    stages = hub.stages
    stages.preprocess.Flatten(
        preprocess_pb2.FlattenRequest(scan_key=work.scan, method=version.method, flat_key=work.flat)
    )
    stages.model.Weigh(
        model_pb2.WeighRequest(flat_key=work.flat, model=version.model, evidence_key=work.evidence)
    )
    stages.segment.SegmentScan(
        segment_pb2.SegmentScanRequest(
            flat_key=work.flat, evidence_key=work.evidence, single_key=work.single, outline_key=work.outline
        )
    )
    assessed = stages.report.Assess(report_pb2.AssessRequest(outline_key=work.outline, eye=eye))
    return list(assessed.quality.flags)


def drop_work(tx: Session, scan: ScanRow) -> None:
    if scan.work:
        garbage.expire(tx, scan.work, garbage.STRAGGLE_S)
    scan.work = scan.version = None


def measure_again(hub: Hub, tx: Session, scan: ScanRow, *, in_s: float = 0.0) -> None:
    """For a scan whose files, or the facts given with them, have changed."""
    if not scan.withheld:
        drop_work(tx, scan)
        scan.status, scan.reason = Status.QUEUED, None
        enqueue(hub, tx, SCAN, scan.id, bulk=scan.bulk, in_s=in_s)


def _ask_for_report(hub: Hub, tx: Session, scan: ScanRow, job: JobRow) -> None:
    """Visits that come together are solved together: the last of a patient's scans starts the report."""
    more = unfinished(tx, SCAN, [other.id for other in scans_of(tx, scan.owner_id)])
    if not (more and is_bulk(job)):
        in_s = hub.settings.quiet_s if more or is_bulk(job) else 0.0
        enqueue(hub, tx, REPORT, scan.owner_id, bulk=is_bulk(job), in_s=in_s)


def _give_up(hub: Hub, tx: Session, job: JobRow, status: Status, reason: str | None) -> None:
    scan = tx.get_one(ScanRow, job.subject)
    drop_work(tx, scan)
    scan.status, scan.reason = status, reason
    afterwards(tx, SCANS.labels(status).inc)
    _ask_for_report(hub, tx, scan, job)


HANDLER = Handler(
    SCAN,
    _run,
    died=lambda hub, tx, job: _give_up(hub, tx, job, Status.FAILED, job.error),
    revived=lambda hub, tx, job: measure_again(hub, tx, tx.get_one(ScanRow, job.subject)),
)
