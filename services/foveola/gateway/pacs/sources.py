"""Who may send DICOM, and each one's PACS: `--pacs`, and the file that FOVEOLA_DICOM_SOURCES names."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import httpx
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, FilePath, ValidationError
from pydantic import model_validator as checked

from foveola.domain.errors import FoveolaError
from foveola.report.dicom.issue import Kind
from foveola.runtime.hosts import is_loopback, plain_address, resolve
from foveola.runtime.settings import AeTitle, Port, Settings, check_ae_title

LOCAL = "local"  # the source of `--pacs`, and of any unlisted caller on loopback
MAX_POLL_DAYS = 30


class Address(NamedTuple):
    ae_title: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.ae_title}@{self.host}:{self.port}"


def parse_address(text: Any) -> Address:
    parts = re.fullmatch(r"(.+)@\[?([\w.:-]+?)\]?:(\d{1,5})", str(text), re.ASCII)
    if not (parts and 0 < int(parts[3]) < 2**16):
        raise ValueError("give it as AET@HOST:PORT")
    return Address(check_ae_title(parts[1]), parts[2], int(parts[3]))


def _check_url(text: str) -> str:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text)
        if url.scheme in ("http", "https") and url.host and not (url.userinfo or url.query):
            return text.rstrip("/")
    raise ValueError("give it as https://host/path, without a password or a query")


def _check_host(text: str) -> str:
    if not re.fullmatch(r"(?=.*[A-Za-z])[\w.-]+", text, re.ASCII):
        ip_network(text, strict=False)
    return text


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Secret(_Table):
    """Read at each use, so that a file can be rotated."""

    env: str | None = None
    file: Path | None = None

    @checked(mode="before")
    @classmethod
    def _by_reference(cls, given: Any) -> Any:
        if not isinstance(given, dict) or len(given) != 1:
            raise ValueError('give a secret as { env = "NAME" } or { file = "PATH" }')
        return given

    def read(self) -> str:
        with suppress(OSError, UnicodeError):
            if text := (self.file.read_text() if self.file else os.environ.get(self.env or "", "")).strip():
                return text
        raise FoveolaError(f"the secret in {self.file or self.env} is empty or cannot be read")


class Caller(_Table):
    ae_title: AeTitle
    host: Annotated[str, AfterValidator(_check_host)]
    port: Port | None = None  # where it takes the answer to storage commitment

    def is_at(self, address: str) -> bool:
        peer = plain_address(address)
        try:
            return peer in ip_network(self.host, strict=False)
        except ValueError:
            return peer in resolve(self.host)


class Pacs(_Table):
    address: Annotated[Address, BeforeValidator(parse_address)] | None = None
    url: Annotated[str, AfterValidator(_check_url)] | None = None
    tls: bool = False
    ca: FilePath | None = None
    token: Secret | None = None
    user: str | None = None
    password: Secret | None = None
    earlier_visits: bool = True
    wait_s: Annotated[float, Field(ge=0)] = 10.0
    retrieve: Annotated[tuple[Literal["get", "move"], ...], Field(min_length=1)] = ("get", "move")
    poll_s: Annotated[float, Field(ge=1)] | None = None
    poll_days: Annotated[int, Field(ge=0, le=MAX_POLL_DAYS)] = 2
    send: tuple[Kind, ...] = tuple(Kind)
    hold: bool = False
    commit: bool = True

    @checked(mode="after")
    def _coherent(self) -> Self:
        if (self.address is None) == (self.url is None):
            raise ValueError("give one of address and url")
        if (self.user is None) != (self.password is None) or (self.token and self.user):
            raise ValueError("give a token, or a user with a password")
        if (self.address and (self.token or self.user)) or (self.url and self.tls):
            raise ValueError("tls goes with address, and a token or a password with url")
        return self

    @property
    def in_the_clear(self) -> bool:
        """Whether patient data would cross a network without TLS."""
        url = httpx.URL(self.url or "")
        host = self.address.host if self.address else url.host
        return not (self.tls or url.scheme == "https" or is_loopback(host))


class Source(_Table):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
    issuer: Annotated[str, Field(pattern=r"^[^\s\\]([^\\\n]{0,62}[^\s\\])?$")]
    callers: tuple[Caller, ...] = ()
    tokens: tuple[str, ...] = ()
    pacs: Pacs | None = None

    @property
    def pacs_caller(self) -> Caller | None:
        """A PACS forwards scans, completes a C-MOVE and answers storage commitment without being listed."""
        address = self.pacs.address if self.pacs else None
        return Caller(**address._asdict()) if address else None


class Sources(dict[str, Source]):
    """By name."""

    @classmethod
    def read(cls, settings: Settings) -> Self:
        sources = cls({source.name: source for source in _listed(settings.dicom_sources)})
        if settings.pacs and LOCAL in sources:
            raise FoveolaError(f"--pacs is for the source {LOCAL}, which FOVEOLA_DICOM_SOURCES lists too")
        if settings.pacs:
            sources[LOCAL] = _source(LOCAL, {"pacs": {"address": settings.pacs}}, "--pacs")
        sources.setdefault(LOCAL, Source(name=LOCAL, issuer=LOCAL))
        sources._check(settings)
        return sources

    def pacs_of(self, name: str) -> Pacs | None:
        return self[name].pacs if name in self else None

    def with_pacs(self, name: str | None) -> list[Source]:
        """The one of that name, or else all."""
        if found := [one for one in self.values() if one.pacs and name in (None, one.name)]:
            return found
        raise FoveolaError(f"no source{' of that name' * bool(name)} has a PACS")

    def callers(self) -> Iterator[tuple[Source, Caller]]:
        """Those that are listed go before those that are implied."""
        yield from ((source, caller) for source in self.values() for caller in source.callers)
        yield from ((source, caller) for source in self.values() if (caller := source.pacs_caller))

    def _check(self, settings: Settings) -> None:
        senders = [f"the caller {c.ae_title} at {c.host}" for one in self.values() for c in one.callers]
        senders += [f"the token {token}" for source in self.values() for token in source.tokens]
        if twice := next((sender for sender in senders if senders.count(sender) > 1), None):
            raise FoveolaError(f"FOVEOLA_DICOM_SOURCES lists {twice} twice")
        for name, pacs in ((name, source.pacs) for name, source in self.items() if source.pacs):
            if "dicom" not in settings.allow_plaintext and pacs.in_the_clear:
                raise FoveolaError(
                    f"refusing to call the PACS of {name} over a network without TLS: give it tls = true "
                    "or an https URL in FOVEOLA_DICOM_SOURCES, or name dicom in FOVEOLA_ALLOW_PLAINTEXT"
                )
            for secret in filter(None, (pacs.token, pacs.password)):
                secret.read()


def _listed(path: Path | None) -> list[Source]:
    try:
        content = tomllib.loads(path.read_text("utf-8-sig")) if path else {}
    except (OSError, ValueError) as error:
        raise FoveolaError(f"{path} cannot be read as TOML: {error}") from None
    tables = content.pop("sources", {})
    if content or not isinstance(tables, dict) or not all(isinstance(one, dict) for one in tables.values()):
        raise FoveolaError(f"{path}: put each source in a table [sources.NAME], and nothing outside them")
    return [_source(name, table, f"{path}: sources.{name}") for name, table in tables.items()]


def _source(name: str, table: dict[str, Any], place: str) -> Source:
    try:
        return Source.model_validate({"issuer": name} | table | {"name": name})
    except ValidationError as error:  # its own text would quote the values
        faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors())
        raise FoveolaError(f"{place}: {'; '.join(faults)}".replace("Value error, ", "")) from None
