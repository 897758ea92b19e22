"""For admins: jobs and dead letters, tokens, and the audit trail."""

from datetime import datetime
from time import time

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field
from sqlalchemy import select

from foveola.gateway.catalogue import tokens
from foveola.gateway.catalogue.audit import record
from foveola.gateway.catalogue.tables import AuditRow, JobRow, PatientRow, State, TokenRow
from foveola.gateway.jobs.handlers import HANDLERS
from foveola.gateway.jobs.queue import REPORT, enqueue, is_bulk
from foveola.gateway.rest.common import Admin, Page, Paged, filtered, find
from foveola.gateway.rest.views import View

PATIENTS_A_WRITE = 200
router = APIRouter(tags=["operations"])


class Job(View):
    id: str = Field(description="As in the logs.")
    kind: str
    subject: str = Field(description="The ID of its scan or patient.")
    state: State
    created: datetime
    due: datetime
    attempts: int
    error: str | None = Field(description="Why the last try failed.")


@router.get("/jobs")
def list_jobs(call: Admin, paging: Paged, state: State | None = None, kind: str | None = None) -> Page[Job]:
    """Unfinished work. `state=dead` lists the dead letters."""
    with call.hub.catalogue.read() as tx:
        return paging.of(tx, filtered(JobRow, state=state, kind=kind), JobRow.id, Job.of_all)


@router.post("/jobs/{job_id}/retry")
def retry_job(call: Admin, job_id: str) -> Job:
    """Give a dead letter all its attempts again."""
    with call.hub.catalogue.write() as tx:
        job = find(tx, JobRow, job_id)
        if job.state != State.DEAD:
            raise HTTPException(409, f"the job is {job.state}, not dead")
        handler = HANDLERS[job.kind]
        enqueue(call.hub, tx, handler.kind, job.subject, bulk=is_bulk(job))
        handler.revived(call.hub, tx, job)
        record(tx, call.caller.name, call.action, job.id)
    return Job.model_validate(job)


class Queued(BaseModel):
    patients: int


@router.post("/remeasure", status_code=202)
def remeasure(call: Admin) -> Queued:
    """Bring every report up to the present model and settings, behind all new scans."""
    with call.hub.catalogue.write() as tx:
        record(tx, call.caller.name, call.action)
        patients = tx.scalars(select(PatientRow.id).filter_by(merged_into=None)).all()
    for start in range(0, len(patients), PATIENTS_A_WRITE):
        with call.hub.catalogue.write() as tx:
            for patient in patients[start : start + PATIENTS_A_WRITE]:
                enqueue(call.hub, tx, REPORT, patient, bulk=True, afresh=False)
    return Queued(patients=len(patients))


class NewToken(BaseModel):
    name: str = Field(description="Who holds it, as the audit trail and reports will say.")
    role: tokens.Role


class Token(View, NewToken):
    id: str
    created: datetime
    revoked: datetime | None


class Secret(Token):
    token: str = Field(description="Shown only this once.")


@router.post("/tokens", status_code=201)
def add_token(call: Admin, new: NewToken) -> Secret:
    with call.hub.catalogue.write() as tx:
        row, secret = tokens.issue(tx, new.name, new.role, call.caller.name)
    return Secret(**dict(Token.model_validate(row)), token=secret)


@router.get("/tokens")
def list_tokens(call: Admin, paging: Paged) -> Page[Token]:
    with call.hub.catalogue.read() as tx:
        return paging.of(tx, select(TokenRow), TokenRow.id, Token.of_all)


@router.delete("/tokens/{token_id}", status_code=204)
def revoke_token(call: Admin, token_id: str) -> None:
    with call.hub.catalogue.write() as tx:
        row = find(tx, TokenRow, token_id)
        row.revoked = row.revoked or time()
        record(tx, call.caller.name, call.action, row.id)


class Entry(View):
    id: str
    at: datetime
    actor: str
    action: str
    subject: str | None
    patient: str | None


@router.get("/audit")
def read_audit(call: Admin, paging: Paged, patient: str | None = None) -> Page[Entry]:
    """Who read or changed what, newest first. A list or a cohort table is one entry, with no patient."""
    with call.hub.catalogue.read() as tx:
        return paging.of(tx, filtered(AuditRow, patient=patient), AuditRow.id, Entry.of_all)
