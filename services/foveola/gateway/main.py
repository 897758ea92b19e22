"""Start the gateway: before five remote stages, or with all of them in its own process."""

import os
import signal
import socket
from collections.abc import Callable
from pathlib import Path
from tempfile import gettempdir
from threading import Thread
from time import sleep

import uvicorn
from sqlalchemy import select

from foveola.domain.errors import FoveolaError
from foveola.gateway.backup import Stored
from foveola.gateway.catalogue import tokens
from foveola.gateway.catalogue.tables import TokenRow
from foveola.gateway.hub import Hub
from foveola.gateway.jobs.handlers import HANDLERS
from foveola.gateway.jobs.leases import reap
from foveola.gateway.jobs.workers import Workers
from foveola.gateway.monitor import Monitor
from foveola.gateway.pacs.listener import Listener
from foveola.gateway.pacs.sources import Sources
from foveola.gateway.rest.app import make_app
from foveola.runtime import logs
from foveola.runtime.bus import LocalBus, NatsBus
from foveola.runtime.client import local_stages, remote_stages
from foveola.runtime.errors import UnavailableError
from foveola.runtime.metrics import watch_host
from foveola.runtime.scratch import own_scratch
from foveola.runtime.settings import Settings

FIRST_TOKEN = "first"


def run_gateway(settings: Settings, tell: Callable[[str], None]) -> None:
    _check(settings)
    stored = Stored.of(settings)
    with own_scratch(Path(gettempdir()) / f"foveola-gateway-{settings.host}-{settings.http_port}"):
        bus = NatsBus(settings.nats.get_secret_value())
        hub = Hub(settings, stored.catalogue, stored.store, bus, remote_stages(settings))
        _migrate_when_up(hub)
        _first_token(hub, lambda secret: tell(f"An admin token, shown only this once: {secret}"))
        _serve(hub, logs.info)
    os._exit(0)  # a job that outlasted the grace has been given back, and must not keep the process alive


def run_alone(
    settings: Settings, folder: Path, warm: Callable[[], None], tell: Callable[[str], None]
) -> None:
    _check(settings)
    stored, token_file = Stored.in_folder(folder), folder / "token"

    def keep(secret: str) -> None:
        token_file.touch(mode=0o600)
        token_file.write_text(secret + "\n")

    with own_scratch(folder.absolute() / "scratch"):  # which also keeps a second process out
        hub = Hub(settings, stored.catalogue, stored.store, LocalBus(), local_stages(settings, stored.store))
        hub.catalogue.migrate()
        reap(hub, HANDLERS, everything=True)
        _first_token(hub, keep)
        if not settings.api_token and token_file.exists():
            tell(f"The admin token is in {token_file}")
        Thread(target=warm, daemon=True).start()
        _serve(hub, tell)
    os._exit(0)


def _check(settings: Settings) -> None:
    """Before anything is made or waited for."""
    settings.check_door("http")
    Sources.read(settings)


def _migrate_when_up(hub: Hub) -> None:
    while True:
        try:
            return hub.catalogue.migrate()
        except UnavailableError as error:
            logs.warn("waiting for the catalogue", cause=str(error))
            sleep(1)


def _first_token(hub: Hub, hand_over: Callable[[str], None]) -> None:
    with hub.catalogue.write() as tx:
        if not (hub.settings.api_token or tx.scalar(select(TokenRow).limit(1))):
            hand_over(tokens.issue(tx, FIRST_TOKEN, tokens.Role.ADMIN, "foveola")[1])


def _serve(hub: Hub, tell: Callable[[str], None]) -> None:
    """Until SIGTERM or SIGINT."""
    settings, monitor, workers = hub.settings, Monitor(hub), Workers(hub, HANDLERS)
    dicom = Listener(hub)
    watch_host(settings, hub.store)
    config = uvicorn.Config(
        make_app(hub, monitor),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        ssl_certfile=settings.http_tls_cert,
        ssl_keyfile=settings.http_tls_key,
        timeout_graceful_shutdown=max(round(settings.grace_s / 2), 1),
    )
    try:
        found = socket.getaddrinfo(settings.host, settings.http_port, type=socket.SOCK_STREAM)
        family, *_, address = found[0]
        listener = socket.create_server(address, family=family, backlog=config.backlog)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config.load()
    except OSError as error:
        raise FoveolaError(
            f"cannot serve on {settings.host}:{settings.http_port}: {error.strerror}"
        ) from None
    server = uvicorn.Server(config)
    for number in (signal.SIGTERM, signal.SIGINT):  # uvicorn raises the signal again once it has stopped
        signal.signal(number, server.handle_exit)
    monitor.start()
    workers.start()
    if dicom.start():
        tell(f"Taking DICOM as {settings.ae_title}@{settings.host}:{settings.dicom_port}")
    else:
        tell("The DICOM port stays shut, because no source lists a caller")
    tell(f"Listening on http{'s' * config.is_ssl}://{settings.host}:{settings.http_port}")
    server.run([listener])
    closing = Thread(target=dicom.stop, args=(settings.grace_s / 2,))
    closing.start()
    workers.stop(settings.grace_s / 2)
    closing.join()
    logs.info("stopped")
