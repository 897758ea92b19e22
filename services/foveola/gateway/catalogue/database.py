"""Transactions on the catalogue, and its migration."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import URL, Engine, create_engine, event, exc, make_url, text
from sqlalchemy.orm import Session

from foveola.domain.errors import FoveolaError
from foveola.runtime.errors import FullError, UnavailableError
from foveola.runtime.hosts import is_loopback

WRITER_LOCK = 0x466F76656F6C61  # "Foveola"
CONNECTIONS = 16  # the chart's four gateways and an upgrade's fifth stay within PostgreSQL's default of 100
_MIGRATIONS = Path(__file__).parent / "migrations"
_PRAGMAS = ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON")
_POSTGRES = {
    "prepare_threshold": None,  # a pooler may hand each transaction another connection
    "client_encoding": "utf8",  # else the text of a SQL_ASCII database comes as bytes
    "connect_timeout": 3,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 20_000,
}


class Catalogue:
    """Writers take turns, in PostgreSQL as in SQLite.

    A write takes milliseconds and a scan needs about twenty, so the turns cost little, and no two
    transactions can interleave. Never call the store or a stage inside `write`.
    """

    def __init__(self, url: str | URL) -> None:
        self.engine, self._turn = _open(url), Lock()
        self._is_sqlite = self.engine.dialect.name == "sqlite"

    @contextmanager
    def read(self) -> Iterator[Session]:
        """Sees one moment. Its rows stay readable afterwards."""
        with _reaching(), Session(self.engine) as tx:
            tx.execute(
                text("BEGIN" if self._is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            )
            yield tx

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Commits, durably, unless the block raises."""
        # A gateway that is cut off in mid-write must not keep the others from writing.
        lock = (
            "SELECT set_config('idle_in_transaction_session_timeout', '30s', true), "
            f"pg_advisory_xact_lock({WRITER_LOCK})"
        )
        with self._turn, _reaching(), Session(self.engine, expire_on_commit=False) as tx, tx.begin():
            tx.execute(text("BEGIN IMMEDIATE" if self._is_sqlite else lock))
            yield tx
        for action in tx.info.get("afterwards", ()):
            action()

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        with self.write() as tx:
            config.attributes["connection"] = tx.connection()
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise FoveolaError("the catalogue was written by a later version of Foveola") from None

    def check_version(self) -> None:
        """For a command beside a running service, whose catalogue it must not change. A new one is set up."""
        with self.read() as tx:
            revision = MigrationContext.configure(tx.connection()).get_current_revision()
        if revision is None:
            self.migrate()
        elif revision != ScriptDirectory(str(_MIGRATIONS)).get_current_head():
            raise FoveolaError("the catalogue is another version's; use the Foveola that runs on it")

    def forget_deleted(self) -> None:
        """SQLite's log keeps old copies of the pages that an erasure has wiped."""
        if self._is_sqlite:
            with self._turn, _reaching(), self.engine.connect() as connection:
                connection.execute(text("PRAGMA wal_checkpoint(TRUNCATE)"))


def afterwards(tx: Session, action: Callable[[], object]) -> None:
    """Do something once the write is committed, and not otherwise."""
    tx.info.setdefault("afterwards", []).append(action)


def _open(given: str | URL) -> Engine:
    try:
        url = make_url(given)
    except (exc.ArgumentError, ValueError):
        url = URL.create("")
    shared: dict[str, Any] = {
        "hide_parameters": True,
        "pool_size": CONNECTIONS,
        "max_overflow": 0,
        "pool_timeout": 10,
    }
    if url.get_backend_name() in ("postgres", "postgresql"):
        url = _encrypted(url.set(drivername="postgresql+psycopg"))
        # Under a stricter default, a writer would see the catalogue as it was before its turn came.
        return create_engine(
            url, connect_args=_POSTGRES, isolation_level="READ COMMITTED", pool_pre_ping=True, **shared
        )
    if url.get_backend_name() != "sqlite" or not url.database:
        raise FoveolaError("set FOVEOLA_DATABASE to postgresql://user:password@host/name, or sqlite:///path")
    engine = create_engine(url, connect_args={"timeout": 30, "isolation_level": None}, **shared)
    event.listen(engine, "connect", lambda sqlite, _: [sqlite.execute(f"PRAGMA {one}") for one in _PRAGMAS])
    return engine


def _encrypted(url: URL) -> URL:
    """Unless told what to do, PostgreSQL's client falls back to plain text, also across a network."""
    if is_loopback(url.host or "") or "sslmode" in url.query or "PGSSLMODE" in os.environ:
        return url
    return url.update_query_dict({"sslmode": "require"})


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except exc.TimeoutError:
        raise UnavailableError("the catalogue is busy") from None
    except exc.DBAPIError as error:
        down = exc.OperationalError | exc.InterfaceError | exc.InternalError
        if not (isinstance(error, down) or error.connection_invalidated):
            raise
        cause = str(error.orig).partition("\n")[0]  # later lines quote values
        kind = FullError if "disk is full" in cause or "No space left" in cause else UnavailableError
        raise kind(f"the catalogue failed: {cause}") from None
