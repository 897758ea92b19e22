"""The catalogue's tables. Every change to them needs a migration. Times are Unix seconds."""

from datetime import date, datetime
from enum import StrEnum
from secrets import token_hex
from time import time, time_ns
from typing import Annotated, Any, ClassVar

from sqlalchemy import JSON, Dialect, Double, ForeignKey, Index, Text, TypeDecorator, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship


def new_id() -> str:
    """Says nothing of a patient, and sorts by age."""
    return f"{time_ns() // 1000:014x}{token_hex(5)}"


Id = Annotated[str, mapped_column(primary_key=True, default=new_id)]
Now = Annotated[float, mapped_column(default=time)]


class AnyText(TypeDecorator[str]):
    """PostgreSQL rejects NUL, and both databases reject half a surrogate pair. Files hold either."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="backslashreplace").decode()


class Row(DeclarativeBase):
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: AnyText,
        float: Double,
        dict[str, Any]: JSON,
        dict[str, str]: JSON,
        list[str]: JSON,
    }


class Status(StrEnum):
    QUEUED = "queued"
    MEASURED = "measured"  # its values can be read
    REFUSED = "refused"  # for a fault of its own, or by an admin
    FAILED = "failed"  # its job is a dead letter


class PatientRow(Row):
    __tablename__ = "patients"
    __table_args__ = (UniqueConstraint("patient_id", "issuer", name="one_patient_an_id"),)

    id: Mapped[Id]
    patient_id: Mapped[str | None]  # None for a scan without an ID, which stands alone
    issuer: Mapped[str]
    name: Mapped[str]
    birth_date: Mapped[date | None]
    merged_into: Mapped[str | None] = mapped_column(index=True)  # where this ID's scans now go


class ScanRow(Row):
    __tablename__ = "scans"
    __table_args__ = (Index("scans_by_status", "status", "id"), Index("scans_by_verdict", "verdict", "id"))

    id: Mapped[Id]
    owner_id: Mapped[str] = mapped_column(ForeignKey("patients.id"), index=True)
    received: Mapped[Now]
    source: Mapped[str]  # the DICOM source's name; empty for an upload
    bulk: Mapped[bool]
    volume: Mapped[str | None] = mapped_column(index=True, unique=True)  # if it comes in pieces
    series: Mapped[int]
    given: Mapped[dict[str, Any]]

    uid: Mapped[str] = mapped_column(index=True)
    study_uid: Mapped[str]
    eye: Mapped[str | None]
    acquired: Mapped[datetime | None]
    scanner: Mapped[str] = mapped_column(default="")
    name: Mapped[str]
    birth_date: Mapped[date | None]
    moved: Mapped[bool] = mapped_column(default=False)  # by an admin, whose word beats the file's
    review: Mapped[dict[str, Any]] = mapped_column(default=dict)

    status: Mapped[str] = mapped_column(default=Status.QUEUED)
    reason: Mapped[str | None]
    withheld: Mapped[bool] = mapped_column(default=False)  # withdrawn, or held as a conflict
    work: Mapped[str | None]  # the prefix of its arrays, once it is segmented
    version: Mapped[str | None]  # the model and the code that made them
    content: Mapped[str | None]  # the hash of its pixels, if it has no UID
    own_flags: Mapped[list[str]] = mapped_column(default=list)  # judged alone
    flags: Mapped[list[str]] = mapped_column(default=list)  # as last reported
    verdict: Mapped[str | None]  # None until it is first reported

    owner: Mapped[PatientRow] = relationship(lazy="joined", innerjoin=True)


class PieceRow(Row):
    """Originals that arrived as one: a DICOM instance, or all the files of a scan in another format."""

    __tablename__ = "pieces"

    id: Mapped[Id]
    scan_id: Mapped[str] = mapped_column(ForeignKey("scans.id", ondelete="CASCADE"), index=True)
    identity: Mapped[str] = mapped_column(index=True, unique=True)  # a hash of its UID, or else of its files
    digest: Mapped[str]  # of its files
    whose: Mapped[list[str]]  # ID, issuer, eye and time, as they arrived
    files: Mapped[dict[str, str]]  # each key's file name


class ReportRow(Row):
    """One version of the report on one series of visits. Only `current` and its sign-off change."""

    __tablename__ = "reports"

    id: Mapped[Id]
    owner_id: Mapped[str] = mapped_column(ForeignKey("patients.id"), index=True)
    eye: Mapped[str]
    version: Mapped[int]  # counted for each eye
    replaces: Mapped[str | None]
    current: Mapped[bool] = mapped_column(default=True)
    created: Mapped[Now]
    model: Mapped[str]
    digest: Mapped[str]
    prefix: Mapped[str]
    headlines: Mapped[list[str]]
    signed_by: Mapped[str | None]
    signed_at: Mapped[float | None]

    visits: Mapped[list["VisitRow"]] = relationship(
        lazy="selectin", order_by="VisitRow.position", passive_deletes="all"
    )

    @property
    def scan_ids(self) -> list[str]:
        return [visit.scan_id for visit in self.visits]


class VisitRow(Row):
    __tablename__ = "visits"

    report_id: Mapped[str] = mapped_column(ForeignKey("reports.id", ondelete="CASCADE"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    scan_id: Mapped[str] = mapped_column(ForeignKey("scans.id"), index=True)


class ExportRow(Row):
    __tablename__ = "exports"

    id: Mapped[Id]
    created: Mapped[Now]
    author: Mapped[str]
    label: Mapped[str]
    reports: Mapped[int]  # when it was frozen. An erasure takes some away


class ExportedRow(Row):
    __tablename__ = "exported"

    export_id: Mapped[str] = mapped_column(ForeignKey("exports.id"), primary_key=True)
    report_id: Mapped[str] = mapped_column(
        ForeignKey("reports.id", ondelete="CASCADE"), primary_key=True, index=True
    )


class State(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    DEAD = "dead"


class JobRow(Row):
    """Work still to be done. A finished job is deleted."""

    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("subject", "kind", name="one_job_a_subject"),
        Index("jobs_in_turn", "lane", "state", "rank", "due"),
    )

    id: Mapped[Id]
    kind: Mapped[str]
    subject: Mapped[str]  # our own IDs
    lane: Mapped[str]
    rank: Mapped[int]  # the lowest goes first
    state: Mapped[str] = mapped_column(default=State.WAITING)
    created: Mapped[Now]
    due: Mapped[float]
    revision: Mapped[int] = mapped_column(default=0)  # rises when it is asked for again
    attempts: Mapped[int] = mapped_column(default=0)
    delays: Mapped[int] = mapped_column(default=0)  # tries in a row that failed, for any cause
    lease: Mapped[str | None]
    lease_end: Mapped[float | None]
    error: Mapped[str | None]


class GarbageRow(Row):
    """A prefix in the store, and when to delete it."""

    __tablename__ = "garbage"

    prefix: Mapped[str] = mapped_column(primary_key=True)
    due: Mapped[float] = mapped_column(index=True)


class TokenRow(Row):
    __tablename__ = "tokens"

    id: Mapped[Id]
    name: Mapped[str] = mapped_column(index=True, unique=True)  # never used again, for the audit trail's sake
    role: Mapped[str]
    digest: Mapped[str] = mapped_column(index=True)
    created: Mapped[Now]
    revoked: Mapped[float | None]


class SessionRow(Row):
    """A sign-in to the review page."""

    __tablename__ = "sessions"

    digest: Mapped[str] = mapped_column(primary_key=True)  # of its cookie and its token
    ends: Mapped[float] = mapped_column(index=True)


class AuditRow(Row):
    """Holds only our own IDs, so it outlives an erasure."""

    __tablename__ = "audit"
    __table_args__ = (Index("audit_by_patient", "patient", "id"),)

    id: Mapped[Id]
    at: Mapped[Now]
    actor: Mapped[str]
    action: Mapped[str]
    subject: Mapped[str | None]
    patient: Mapped[str | None]
