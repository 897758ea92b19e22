"""What the catalogue needs of a PostgreSQL that others have set up."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psycopg
import pytest
from sqlalchemy import func, select, text

from foveola.gateway.catalogue.audit import record
from foveola.gateway.catalogue.database import CONNECTIONS, Catalogue
from foveola.gateway.catalogue.tables import AuditRow
from foveola.runtime.errors import UnavailableError
from tests.gateway.servers import Postgres, until


def test_a_writer_sees_the_one_before_it_whatever_the_servers_isolation(backing):
    url = backing.postgres.new_database()
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(
            f"ALTER DATABASE {admin.info.dbname} SET default_transaction_isolation = 'serializable'"
        )
    first, second = Catalogue(url), Catalogue(url)
    first.migrate()

    def count():
        with second.write() as tx:
            return tx.scalar(select(func.count()).select_from(AuditRow))

    with ThreadPoolExecutor() as threads, first.write() as tx:
        record(tx, "someone", "something")
        counted = threads.submit(count)
        until(lambda: tx.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted")), "it to wait")
    assert counted.result() == 1


def test_five_busy_gateways_fit_a_servers_default_connections(tmp_path):
    server = Postgres(tmp_path).start()
    with ExitStack() as held:
        held.callback(shutil.rmtree, server.data)
        held.callback(server.kill)
        catalogues = [Catalogue(server.ready().url()) for _ in range(5)]
        *_, tx = [held.enter_context(one.read()) for one in catalogues for _ in range(CONNECTIONS)]
        assert tx.scalar(text("SELECT count(*) FROM pg_stat_activity WHERE xact_start IS NOT NULL")) >= 80


def test_names_come_back_from_a_database_without_an_encoding(backing):
    catalogue = Catalogue(backing.postgres.new_database("TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'"))
    catalogue.migrate()
    with catalogue.write() as tx:
        record(tx, "Müller 山田", "something")
    with catalogue.read() as tx:
        assert tx.scalar(select(AuditRow.actor)) == "Müller 山田"


def test_a_server_elsewhere_must_offer_tls_unless_the_url_says_otherwise(backing, monkeypatch):
    monkeypatch.setattr("foveola.gateway.catalogue.database.is_loopback", lambda host: False)
    url = backing.postgres.new_database()
    in_query = f"postgresql://foveola@/postgres?host=127.0.0.1:{backing.postgres.port}"
    for form in url, in_query:
        with pytest.raises(UnavailableError, match="server does not support SSL"):
            Catalogue(form).migrate()
    Catalogue(f"{url}?sslmode=disable").migrate()
