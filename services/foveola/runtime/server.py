"""Serve one stage over gRPC."""

import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import gettempdir
from threading import TIMEOUT_MAX, BoundedSemaphore, Event, Timer
from typing import Any

import grpc
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from foveola.domain.code import code_hash
from foveola.domain.errors import FoveolaError
from foveola.runtime import logs
from foveola.runtime.metrics import STAGE_CALLS, STAGE_RUNNING, serve_probes, watch_host
from foveola.runtime.scratch import own_scratch
from foveola.runtime.servicer import LIGHT_CALLS, contract, open_stage
from foveola.runtime.settings import Settings, Stage
from foveola.runtime.status import ANY_SIZE, CODE_HEADER, JOB_HEADER, STARTED_HEADER, BusyError, to_status
from foveola.runtime.store import open_store

SPARE_THREADS = 4  # for health checks, light calls and refusals
_OPTIONS = (
    ANY_SIZE,
    # Clients look a name up again only when a connection ends. This is how they find a new replica.
    ("grpc.max_connection_age_ms", 10_000),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),  # else the gateway's pings end a long call
    ("grpc.so_reuseport", 0),  # else a second service on the same port would start, and share its calls
)


def serve_stage(stage: Stage, settings: Settings, warm: Callable[[], None]) -> None:
    """Until SIGTERM or SIGINT. The calls in progress then get `grace_s` to finish."""
    settings.check_door("grpc")
    store, ready, stop = open_store(settings.store), Event(), Event()
    port = settings.grpc_port or stage.grpc_port
    scratch = own_scratch(Path(gettempdir()) / f"foveola-{stage}-{settings.host}-{port}")
    watch_host(settings, store)
    serve_probes(settings.host, settings.metrics_port or stage.metrics_port, ready.is_set)
    calls, turns = open_stage(stage, settings, store), _Turns(stage, settings)
    warm()

    threads = ThreadPoolExecutor(settings.concurrency + settings.waiting + SPARE_THREADS)
    server, service = grpc.server(threads, options=_OPTIONS), contract(stage)
    handlers = {
        method.name: grpc.unary_unary_rpc_method_handler(
            partial(_answer, calls[method.name], None if method.name in LIGHT_CALLS else turns),
            GetMessageClass(method.input_type).FromString,
            GetMessageClass(method.output_type).SerializeToString,
        )
        for method in service.methods
    }
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service.full_name, handlers)])
    checks = health.HealthServicer()
    checks.set(service.full_name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    _listen(server, settings, port)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    server.start()
    ready.set()
    logs.info("ready", code=code_hash())
    stop.wait()
    ready.clear()
    checks.enter_graceful_shutdown()
    server.stop(settings.grace_s).wait()
    scratch.close()
    logs.info("stopped")
    os._exit(0)  # a call that outlasted the grace would keep its thread, and so the process, alive


def _listen(server: grpc.Server, settings: Settings, port: int) -> None:
    address = f"[{settings.host}]:{port}" if ":" in settings.host else f"{settings.host}:{port}"
    try:
        if settings.tls_key and settings.tls_cert and settings.tls_ca:
            pair = settings.tls_key.read_bytes(), settings.tls_cert.read_bytes()
            credentials = grpc.ssl_server_credentials(
                [pair], settings.tls_ca.read_bytes(), require_client_auth=True
            )
            server.add_secure_port(address, credentials)
        else:
            server.add_insecure_port(address)
    except RuntimeError:
        raise FoveolaError(f"cannot listen on {address}: the port is taken, or the key is wrong") from None


class _Turns:
    """So many calls run, so many wait, and the rest are turned away to another replica."""

    def __init__(self, stage: Stage, settings: Settings) -> None:
        self._stage, self._settings = stage, settings
        self._admitted = BoundedSemaphore(settings.concurrency + settings.waiting)
        self._running = BoundedSemaphore(settings.concurrency)

    @contextmanager
    def take(self, context: grpc.ServicerContext) -> Iterator[None]:
        # From the start of its turn: a call that waited long has not hung.
        allowed_s = min(context.time_remaining(), TIMEOUT_MAX / 2) + self._settings.grace_s
        if not self._admitted.acquire(blocking=False):
            STAGE_CALLS.labels(self._stage, "busy").inc()
            raise BusyError(f"the {self._stage} service is busy")
        try:
            with STAGE_RUNNING.labels(self._stage).track_inprogress(), self._running:
                if not context.is_active():
                    raise BusyError("the caller gave up waiting")
                context.send_initial_metadata(((STARTED_HEADER, "1"),))
                (watch := Timer(allowed_s, _abandon)).start()
                try:
                    yield
                finally:
                    watch.cancel()
        finally:
            self._admitted.release()


def _abandon() -> None:
    """A thread cannot be stopped, and one that hangs would keep its turn for ever."""
    logs.warn("a call is long past its deadline, so the service ends")
    os._exit(1)


def _answer(
    call: Callable[[Any], Any], turns: _Turns | None, request: Any, context: grpc.ServicerContext
) -> Any:
    headers = {key: str(value) for key, value in context.invocation_metadata()}
    logs.job_id.set(headers.get(JOB_HEADER, ""))
    try:
        if headers.get(CODE_HEADER, code_hash()) != code_hash():
            raise BusyError("a service runs another version of Foveola than the gateway")
        if turns is None:
            return call(request)
        with turns.take(context):
            return call(request)
    except Exception as error:
        code, text, _ = to_status(error)
        context.abort(code, text)
