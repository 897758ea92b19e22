"""What Foveola asks of a PACS, whichever protocol it speaks."""

import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from pydicom import Dataset
from pynetdicom.status import code_to_category

from foveola.domain.errors import FoveolaError, RefusedError
from foveola.report.dicom.issue import Reference
from foveola.runtime.errors import UnavailableError
from foveola.runtime.settings import Settings

CONNECT_S, ANSWER_S, TRANSFER_S = 5.0, 30.0, 120.0
MAX_MATCHES = 20_000  # of one query
PROCESSING_FAILURE, DUPLICATE, RESOURCE_LIMITATION = 0x0110, 0x0111, 0x0213  # PS3.7 C.5

Level = Literal["STUDY", "SERIES", "IMAGE"]


class DownError(UnavailableError):
    """The PACS takes nothing at present, so there is no use in trying the next object."""


class DeclinedError(UnavailableError):
    """The PACS has said no, so nothing more will come of the request."""


class CutShortError(UnavailableError):
    """The PACS has more matches than it gave."""

    def __init__(self, matches: list[Dataset]) -> None:
        super().__init__(f"the PACS cut its answer short after {len(matches)} matches; raise its limit")
        self.matches = matches


@dataclass(frozen=True)
class Batch:
    """Instances of one series."""

    study_uid: str
    series_uid: str
    uids: tuple[str, ...]
    whole: bool = True


class Peer(Protocol):
    """Each method raises `UnavailableError` for a fault that may pass. No error quotes the PACS."""

    ways: Sequence[str]  # of fetching, in the order in which they are tried

    def find(self, level: Level, **keys: str) -> list[Dataset]:
        """An empty key asks for its value. May raise `CutShortError`."""

    def fetch(self, batch: Batch, way: str, take: Callable[[Path], int]) -> None:
        """`take` gets each file that does not come through the DICOM port, and gives a C-STORE status."""

    def store(self, path: Path, sop_class: str) -> None:
        """Raises `RefusedError` if the PACS will not have it."""

    def commit(self, transaction: str, objects: Sequence[Reference]) -> None:
        """Ask for storage commitment, if the PACS offers it."""

    def check(self) -> list[str]:
        """What the PACS offers, in words."""

    def close(self) -> None: ...


def check_stored(status: int) -> None:
    if code_to_category(status) not in ("Success", "Warning"):
        check_failure(status)


def check_failure(status: int) -> None:
    """By the statuses of PS3.4 B.2.3 and PS3.7 C, which STOW-RS shares. A duplicate is there already."""
    if status == DUPLICATE:
        return
    if status in (PROCESSING_FAILURE, RESOURCE_LIMITATION) or status >> 8 == 0xA7:
        raise UnavailableError(f"the PACS cannot store it at present (status {status:04X})")
    raise RefusedError(f"the PACS refused it (status {status:04X})")


def check_count(matches: int) -> None:
    if matches > MAX_MATCHES:
        raise UnavailableError(f"the PACS gave more than {MAX_MATCHES} matches for one query")


def tls_context(settings: Settings, ca: Path | None = None, *, serving: bool = False) -> ssl.SSLContext:
    """TLS 1.2 or later. A server that is given a CA demands a certificate from it."""
    ca = ca or settings.dicom_tls_ca
    try:
        purpose = ssl.Purpose.CLIENT_AUTH if serving else ssl.Purpose.SERVER_AUTH
        context = ssl.create_default_context(purpose, cafile=ca)
        if settings.dicom_tls_cert:
            context.load_cert_chain(settings.dicom_tls_cert, settings.dicom_tls_key)
    except OSError:
        raise FoveolaError("the certificate, key or CA for DICOM TLS cannot be read as PEM") from None
    if ca:
        context.verify_mode = ssl.CERT_REQUIRED
    return context
