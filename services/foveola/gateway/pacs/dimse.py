"""A PACS that is called by C-FIND, C-GET, C-MOVE, C-STORE and storage commitment."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydicom import Dataset
from pydicom.uid import UID, OphthalmicTomographyImageStorage
from pynetdicom import build_context, build_role, evt, sop_class
from pynetdicom.association import Association
from pynetdicom.events import Event
from pynetdicom.presentation import PresentationContext

from foveola.domain.errors import RefusedError
from foveola.gateway.pacs import wire
from foveola.gateway.pacs.peer import (
    ANSWER_S,
    TRANSFER_S,
    Batch,
    CutShortError,
    DeclinedError,
    DownError,
    Level,
    check_count,
    check_stored,
    tls_context,
)
from foveola.gateway.pacs.sources import Address, Pacs
from foveola.report.dicom.fields import instance, item
from foveola.report.dicom.issue import Kind, Reference
from foveola.runtime.errors import UnavailableError
from foveola.runtime.settings import Settings

# pynetdicom makes its SOP classes as it is imported, so a type checker cannot see them.
_CLASSES: Any = sop_class
ECHO, COMMITMENT = _CLASSES.Verification, _CLASSES.StorageCommitmentPushModel
COMMITMENT_INSTANCE = _CLASSES.StorageCommitmentPushModelInstance
FIND = _CLASSES.StudyRootQueryRetrieveInformationModelFind
GET = _CLASSES.StudyRootQueryRetrieveInformationModelGet
MOVE = _CLASSES.StudyRootQueryRetrieveInformationModelMove
PENDING = (0xFF00, 0xFF01)
CANCELLED, AT_LIMIT, OUT_OF_RESOURCES = 0xFE00, 0xB001, 0xA700  # how archives end an answer at their limit
REJECTED_FOR_NOW = 2  # PS3.8 9.3.4
# pynetdicom's wait covers a whole instance, however steadily it flows, and a C-MOVE need not report progress.
RETRIEVAL_S = 600.0


def associate(
    settings: Settings,
    address: Address,
    contexts: list[PresentationContext],
    *,
    tls: bool,
    ca: Path | None = None,
    roles: Iterable[Any] = (),
    handlers: Iterable[Any] = (),
) -> Association:
    """It is not established if the peer took none of the contexts."""
    try:
        link = wire.entity(settings).associate(
            address.host,
            address.port,
            contexts,
            address.ae_title,
            max_pdu=wire.MAX_PDU_BYTES,
            ext_neg=list(roles),
            tls_args=(tls_context(settings, ca), address.host) if tls else None,
            evt_handlers=[*wire.care(settings), *handlers],
        )
    except OSError:
        raise DownError(f"the host of {address} is unknown") from None
    if link.is_rejected and getattr(link.acceptor.primitive, "result", None) == REJECTED_FOR_NOW:
        raise DownError(f"{address} is too busy for another association")
    if link.is_rejected:
        raise DownError(
            f"{address} rejects {settings.ae_title}: check both AE titles, and that it knows ours"
        )
    if not (link.is_established or link.rejected_contexts):
        raise DownError(f"{address} cannot be reached" + ", or TLS with it failed" * tls)
    return link


class Dimse:
    def __init__(
        self, settings: Settings, pacs: Pacs, address: Address, handlers: Iterable[Any] = ()
    ) -> None:
        """`handlers` hear what the PACS says of its own accord."""
        self._settings, self._pacs, self._address, self._handlers = settings, pacs, address, list(handlers)
        self._links: dict[bool, Association] = {}
        self.ways: Sequence[str] = pacs.retrieve

    def find(self, level: Level, **keys: str) -> list[Dataset]:
        query, found, is_whole = _query(level, keys), list[Dataset](), True
        with self._using(FIND) as link:
            for status, match in link.send_c_find(query, FIND):
                limits = (CANCELLED, AT_LIMIT, OUT_OF_RESOURCES) if found else ()
                if _code(status, "query", 0, *limits) in PENDING and match is not None:
                    found.append(match)
                    check_count(len(found))
                elif status.Status:  # a limit, or a match that cannot be decoded
                    is_whole = False
        if not is_whole:
            raise CutShortError(found)
        return found

    def fetch(self, batch: Batch, way: str, take: Callable[[Path], int]) -> None:
        series = {"StudyInstanceUID": batch.study_uid, "SeriesInstanceUID": batch.series_uid}
        each = [_query("IMAGE", series | {"SOPInstanceUID": uid}) for uid in batch.uids]

        def stored(event: Event) -> int:
            try:
                return take(event.dataset_path)
            finally:
                event.dataset_path.unlink(missing_ok=True)

        with self._using(GET if way == "get" else MOVE, RETRIEVAL_S) as link:
            link.bind(evt.EVT_C_STORE, stored)
            for query in [_query("SERIES", series)] if batch.whole else each:
                ours = self._settings.ae_title
                answers = link.send_c_get(query, GET) if way == "get" else link.send_c_move(query, ours, MOVE)
                for status, _ in answers:
                    _code(status, f"C-{way.upper()}", 0, 0xB000)

    def store(self, path: Path, sop_class: str) -> None:
        link = self._link(sending=True)
        if not _offers(link, sop_class):
            raise RefusedError(f"the PACS does not accept the SOP class {_name(sop_class)}")
        with self._using(UID(sop_class), TRANSFER_S, sending=True) as link:
            status = link.send_c_store(path)
            if "Status" not in status:
                raise UnavailableError("the PACS broke off while it was being sent")
        check_stored(status.Status)

    def commit(self, transaction: str, objects: Sequence[Reference]) -> None:
        if self._pacs.commit and _offers(self._link(sending=True), COMMITMENT):
            request = item(TransactionUID=transaction, ReferencedSOPSequence=list(map(instance, objects)))
            with self._using(COMMITMENT, sending=True) as link:
                _code(link.send_n_action(request, 1, COMMITMENT, COMMITMENT_INSTANCE)[0], "commitment", 0)

    def check(self) -> list[str]:
        with self._using(ECHO) as link:
            _code(link.send_c_echo(), "C-ECHO", 0)
        sending = self._link(sending=True)
        offers = {"C-GET": _offers(link, GET), "C-MOVE": _offers(link, MOVE)}
        offers |= {kind: _offers(sending, kind.sop_class) for kind in self._pacs.send}
        offers |= {"storage commitment": _offers(sending, COMMITMENT)} if self._pacs.commit else {}
        return ["C-ECHO: answered"] + [
            f"{name}: {'not ' * (not yes)}accepted" for name, yes in offers.items()
        ]

    def close(self) -> None:
        for link in self._links.values():
            link.release()

    @contextmanager
    def _using(
        self, service: UID, wait_s: float = ANSWER_S, *, sending: bool = False
    ) -> Iterator[Association]:
        link = self._link(sending=sending)
        if not _offers(link, service):
            raise DeclinedError(f"the PACS does not offer {_name(service)}")
        link.dimse_timeout = wait_s
        try:
            yield link
        except BaseException as error:
            link.abort()  # it may be in the middle of an answer
            del self._links[sending]
            if isinstance(error, RuntimeError):
                raise UnavailableError("the PACS closed the association") from None
            raise

    def _link(self, *, sending: bool) -> Association:
        """Queries have an association of their own, so that a PACS that bars them still takes results."""
        with suppress(KeyError):
            if self._links[sending].is_established:
                return self._links[sending]
        pacs, oct_class = self._pacs, OphthalmicTomographyImageStorage
        if sending:
            services = [kind.sop_class for kind in Kind] + [COMMITMENT] * pacs.commit
        else:
            services = [ECHO, FIND, GET, MOVE]
        contexts = [build_context(service, wire.PLAIN) for service in services]
        gets = not sending and "get" in pacs.retrieve
        contexts += [build_context(oct_class, syntax) for syntax in wire.OCT_SYNTAXES] * gets
        self._links[sending] = associate(
            self._settings,
            self._address,
            contexts,
            tls=pacs.tls,
            ca=pacs.ca,
            roles=[build_role(oct_class, scp_role=True)] * gets,
            handlers=self._handlers,
        )
        return self._links[sending]


def _query(level: Level, keys: dict[str, str]) -> Dataset:
    query = item(QueryRetrieveLevel=level, **keys)
    text = "".join(keys.values())
    if not text.isascii():  # older archives know only Latin-1
        query.SpecificCharacterSet = "ISO_IR 100" if max(text) <= "\xff" else "ISO_IR 192"
    return query


def _offers(link: Association, service: str) -> bool:
    return any(context.abstract_syntax == service for context in link.accepted_contexts)


def _name(service: str) -> str:
    return "Height Map Segmentation Storage" if service == Kind.HEIGHTS.sop_class else UID(service).name


def _code(status: Dataset, what: str, *good: int) -> int:
    if "Status" not in status:
        raise UnavailableError(f"the PACS broke off the {what} or did not answer; check that it allows it")
    if status.Status not in (*good, *PENDING):
        raise DeclinedError(f"the PACS refused the {what} (status {status.Status:04X})")
    return int(status.Status)
