"""What the routes share: the caller and their role, rows by ID, the audit of reads, and pages."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from threading import Condition
from typing import Annotated, Any, Generic, TypeVar

from cachetools import TTLCache, cached
from fastapi import Depends, HTTPException, Query, Request
from pydantic import BaseModel, Field
from sqlalchemy import Select, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from foveola.gateway.catalogue.audit import record
from foveola.gateway.catalogue.tables import Row
from foveola.gateway.catalogue.tokens import Caller, Role
from foveola.gateway.hub import Hub

Item = TypeVar("Item")
Found = TypeVar("Found", bound=Row)
SITTING_S = 600


@dataclass(frozen=True)
class Call:
    hub: Hub
    caller: Caller
    action: str  # the route's name

    def saw(self, subject: str | None = None, patient: str | None = None) -> None:
        """Enter a read in the audit trail, before anything of it leaves."""
        with self.hub.catalogue.write() as tx:
            record(tx, self.caller.name, self.action, subject, patient)

    @cached(
        TTLCache(10_000, SITTING_S),
        key=lambda call, *what, asked=None: (call.hub.catalogue, call.caller, call.action, what, asked),
        condition=Condition(),
    )
    def watches(self, subject: str | None, patient: str | None, /, *, asked: Hashable = None) -> None:
        """The same for a read that a page repeats, as in scrolling or polling: once in a sitting."""
        self.saw(subject, patient)


def _needing(role: Role) -> Any:
    async def call(request: Request) -> Call:
        if not request.state.caller.may(role):
            raise HTTPException(403, f"this needs the role {role}")
        return Call(request.app.state.hub, request.state.caller, request.scope["route"].name)

    return Depends(call)


Reader = Annotated[Call, _needing(Role.READ)]
Writer = Annotated[Call, _needing(Role.WRITE)]
Admin = Annotated[Call, _needing(Role.ADMIN)]


def find(tx: Session, table: type[Found], key: str) -> Found:
    if row := tx.get(table, key):
        return row
    raise HTTPException(404, f"there is no such {table.__name__.removesuffix('Row').lower()}")


def filtered(table: type[Found], **wanted: object) -> Select[Found]:
    """The rows with these values. A filter that is absent or empty lets all through."""
    return select(table).filter_by(
        **{name: value for name, value in wanted.items() if value not in (None, "")}
    )


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Give it as `cursor` for the next page. Null on the last.")


@dataclass(frozen=True)
class Paging:
    limit: Annotated[int, Query(ge=1, le=1000)] = 100
    cursor: Annotated[str | None, Query(pattern="^[0-9a-f]{1,40}$")] = None

    def of(
        self,
        tx: Session,
        query: Select[Found],
        key: InstrumentedAttribute[str],
        show: Callable[[Sequence[Found]], list[Item]],
    ) -> Page[Item]:
        """Newest first. A page begins at a key and not at a count, so arrivals shift nothing."""
        query = query.where(key < self.cursor) if self.cursor else query
        rows = tx.scalars(query.order_by(key.desc()).limit(self.limit + 1)).all()
        last = getattr(rows[self.limit - 1], key.key) if len(rows) > self.limit else None
        return Page(items=show(rows[: self.limit]), next=last)


Paged = Annotated[Paging, Depends()]
