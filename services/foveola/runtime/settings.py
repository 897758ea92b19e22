"""Every setting of the services. Each is read from the environment as FOVEOLA_ and its name in capitals."""

import re
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from foveola.domain.errors import FoveolaError
from foveola.domain.options import Center, Device, Method, Temporal
from foveola.runtime.hosts import is_loopback, resolve

PREFIX = "FOVEOLA_"


class Stage(StrEnum):
    INGEST = "ingest"
    PREPROCESS = "preprocess"
    MODEL = "model"
    SEGMENT = "segment"
    REPORT = "report"

    @property
    def grpc_port(self) -> int:
        return 50051 + list(Stage).index(self)

    @property
    def metrics_port(self) -> int:
        return 9151 + list(Stage).index(self)


def _words(value: Any) -> Any:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


def check_ae_title(text: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", text.strip()):
        raise ValueError("an AE title has 1 to 16 ASCII characters, and no backslash")
    return text.strip()


AeTitle = Annotated[str, AfterValidator(check_ae_title)]
Door = Literal["grpc", "http", "dicom"]
Port = Annotated[int, Field(ge=1, le=65535)]
Count = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    # Every service
    store: str = ""  # a folder, or s3://bucket/prefix
    host: str = "127.0.0.1"
    allow_plaintext: Annotated[frozenset[Door], NoDecode, BeforeValidator(_words)] = frozenset()
    tls_cert: FilePath | None = None  # mutual TLS between the gateway and the stages
    tls_key: FilePath | None = None
    tls_ca: FilePath | None = None
    grace_s: Seconds = 25.0

    # The stages
    grpc_port: Port | None = None
    metrics_port: Port | None = None
    concurrency: Count = 2
    waiting: Annotated[int, Field(ge=0)] = 8
    method: Method = Method.NETWORK
    model: Path | None = None
    device: Device = Device.AUTO

    # The gateway
    database: SecretStr = SecretStr("")  # postgresql://… or sqlite:///…
    nats: SecretStr = SecretStr("nats://127.0.0.1:4222")
    ingest_target: str = f"127.0.0.1:{Stage.INGEST.grpc_port}"
    preprocess_target: str = f"127.0.0.1:{Stage.PREPROCESS.grpc_port}"
    model_target: str = f"127.0.0.1:{Stage.MODEL.grpc_port}"
    segment_target: str = f"127.0.0.1:{Stage.SEGMENT.grpc_port}"
    report_target: str = f"127.0.0.1:{Stage.REPORT.grpc_port}"
    http_port: Port = 8080
    http_tls_cert: FilePath | None = None
    http_tls_key: FilePath | None = None
    api_token: SecretStr | None = None
    temporal: Temporal = Temporal.PRESERVE
    center: Center = Center.FOVEA
    workers: Count = 2
    lease_s: Seconds = 15.0
    deadline_s: Seconds = 300.0
    attempts: Count = 6
    max_upload_mb: Count = 2048  # a 512 × 1024 × 1024 cube of 16 bits takes 1024
    quiet_s: Seconds = 10.0
    keep_work_days: Seconds = 400.0  # so that a yearly visit finds the earlier ones ready

    # The gateway's DICOM door
    dicom_port: Port = 11112
    ae_title: AeTitle = "FOVEOLA"
    pacs: str = ""  # AET@HOST:PORT
    dicom_sources: FilePath | None = None
    dicom_tls_cert: FilePath | None = None
    dicom_tls_key: FilePath | None = None
    dicom_tls_ca: FilePath | None = None

    @classmethod
    def read(cls, **given: Any) -> Self:
        """`given` overrides the environment, except where it is None."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            faults = (
                "".join(f"{PREFIX}{name}: ".upper() for name in fault["loc"][:1]) + fault["msg"]
                for fault in error.errors()
            )
            raise FoveolaError("; ".join(faults).replace("Value error, ", "")) from None

    @model_validator(mode="after")
    def _whole_credentials(self) -> Self:
        for names in (
            ("tls_cert", "tls_key", "tls_ca"),
            ("http_tls_cert", "http_tls_key"),
            ("dicom_tls_cert", "dicom_tls_key"),
        ):
            if len({getattr(self, name) is None for name in names}) > 1:
                raise ValueError(f"give all of {', '.join(PREFIX + name.upper() for name in names)}, or none")
        return self

    @property
    def on_loopback(self) -> bool:
        if not resolve(self.host):
            raise FoveolaError(f"{PREFIX}HOST: {self.host} is not an address or a known name")
        return is_loopback(self.host)

    def check_door(self, door: Door) -> None:
        """Patient data must not cross a network in the clear by accident."""
        name = "tls_cert" if door == "grpc" else f"{door}_tls_cert"
        if not (self.on_loopback or getattr(self, name) or door in self.allow_plaintext):
            raise FoveolaError(
                f"refusing to serve {door} on {self.host} without TLS: set {PREFIX}{name.upper()} "
                f"and its key, or name {door} in {PREFIX}ALLOW_PLAINTEXT"
            )


def unknown_settings(names: Iterable[str]) -> list[str]:
    """The variables that look like settings and are not."""
    known = {PREFIX + name.upper() for name in (*Settings.model_fields, "url")}  # `submit` reads the last
    return sorted(name for name in names if name.upper().startswith(PREFIX) and name.upper() not in known)
