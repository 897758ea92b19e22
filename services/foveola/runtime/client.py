"""Call the stages, over gRPC or in this process, with the same requests and the same errors."""

import json
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import grpc
from google.protobuf.message_factory import GetMessageClass

from foveola.domain.code import code_hash
from foveola.runtime import logs
from foveola.runtime.servicer import contract, open_stage
from foveola.runtime.settings import Settings, Stage
from foveola.runtime.status import ANY_SIZE, CODE_HEADER, JOB_HEADER, STARTED_HEADER, from_status
from foveola.runtime.store import Store

if TYPE_CHECKING:
    from foveola.contracts.v1 import (
        ingest_pb2_grpc,
        model_pb2_grpc,
        preprocess_pb2_grpc,
        report_pb2_grpc,
        segment_pb2_grpc,
    )

LOCAL_THREADS = 128  # at most: one for each worker and each HTTP request, and room for calls that hang

# gRPC stops retrying a call once it has the reply's headers, so only work that never began moves on.
_RETRY = {
    "maxAttempts": 5,
    "initialBackoff": "0.05s",
    "maxBackoff": "1s",
    "backoffMultiplier": 2,
    "retryableStatusCodes": ["UNAVAILABLE", "RESOURCE_EXHAUSTED"],
}
_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "methodConfig": [{"name": [{}], "retryPolicy": _RETRY}],
}
_OPTIONS = (
    ANY_SIZE,
    ("grpc.service_config", json.dumps(_CONFIG)),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.dns_min_time_between_resolutions_ms", 2_000),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 1_000),
    # A machine that vanishes closes no connection.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),  # which is the one that ends the wait for a ping's answer
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.enable_http_proxy", 0),
)


@dataclass(frozen=True)
class Stages:
    ingest: "ingest_pb2_grpc.IngestServiceStub"
    preprocess: "preprocess_pb2_grpc.PreprocessServiceStub"
    model: "model_pb2_grpc.ModelServiceStub"
    segment: "segment_pb2_grpc.SegmentServiceStub"
    report: "report_pb2_grpc.ReportServiceStub"


def local_stages(settings: Settings, store: Store) -> Stages:
    threads = ThreadPoolExecutor(LOCAL_THREADS)  # kept, because torch sets itself up anew in each thread

    def calls_of(stage: Stage) -> dict[str, Callable[[Any], Any]]:
        calls = open_stage(stage, settings, store).items()
        return {name: partial(_call_here, stage, call, settings.deadline_s, threads) for name, call in calls}

    return _stages(calls_of)


def remote_stages(settings: Settings) -> Stages:
    return _stages(partial(_connect, settings))


def _stages(calls_of: Callable[[Stage], dict[str, Callable[[Any], Any]]]) -> Stages:
    stubs: dict[str, Any] = {stage: SimpleNamespace(**calls_of(stage)) for stage in Stage}
    return Stages(**stubs)


def _connect(settings: Settings, stage: Stage) -> dict[str, Callable[[Any], Any]]:
    target, service = getattr(settings, f"{stage}_target"), contract(stage)
    if settings.tls_ca and settings.tls_key and settings.tls_cert:
        pems = (path.read_bytes() for path in (settings.tls_ca, settings.tls_key, settings.tls_cert))
        channel = grpc.secure_channel(target, grpc.ssl_channel_credentials(*pems), _OPTIONS)
    else:
        channel = grpc.insecure_channel(target, _OPTIONS)
    return {
        method.name: partial(
            _call,
            stage,
            channel.unary_unary(
                f"/{service.full_name}/{method.name}",
                GetMessageClass(method.input_type).SerializeToString,
                GetMessageClass(method.output_type).FromString,
            ),
            settings.deadline_s,
        )
        for method in service.methods
    }


def _call_here(
    stage: Stage, method: Callable[[Any], Any], deadline_s: float, threads: Executor, request: Any
) -> Any:
    """A thread cannot be stopped, so one that hangs is left behind, and its worker goes on."""
    call = threads.submit(copy_context().run, method, request)
    if wait([call], deadline_s).done:
        return call.result()
    raise from_status(
        stage, grpc.StatusCode.DEADLINE_EXCEEDED, "no thread is free", started=not call.cancel()
    )


def _call(stage: Stage, method: Callable[..., Any], deadline_s: float, request: Any) -> Any:
    try:
        headers = (JOB_HEADER, logs.job_id.get()), (CODE_HEADER, code_hash())
        return method(request, timeout=deadline_s, metadata=headers)
    except grpc.RpcError as error:
        call: Any = error
        started = STARTED_HEADER in dict(call.initial_metadata() or ())
        raise from_status(stage, call.code(), call.details() or "", started=started) from None
