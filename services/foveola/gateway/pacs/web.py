"""A PACS that is called by QIDO-RS, WADO-RS and STOW-RS."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from typing import Any
from urllib.parse import quote, urlencode

import httpx
from pydicom import Dataset
from pydicom.tag import Tag

from foveola.domain.errors import FoveolaError, RefusedError
from foveola.gateway.pacs.multipart import Parts, boundary_of
from foveola.gateway.pacs.peer import (
    ANSWER_S,
    CONNECT_S,
    TRANSFER_S,
    Batch,
    CutShortError,
    DownError,
    Level,
    check_count,
    check_failure,
    tls_context,
)
from foveola.gateway.pacs.sources import Pacs
from foveola.ingest.outcome import refusing
from foveola.report.dicom.issue import Reference
from foveola.runtime.errors import UnavailableError
from foveola.runtime.scratch import scratch_folder
from foveola.runtime.settings import Settings
from foveola.runtime.store import on_disk

PAGE = 200
JSON, FILES = "application/dicom+json", 'multipart/related; type="application/dicom"'
REFUSALS = (400, 409, 413, 415, 422)  # of one object. Any other failure may pass, or be put right
CANNOT_UNDERSTAND = 0xC000
_UNIQUE = {"STUDY": "StudyInstanceUID", "SERIES": "SeriesInstanceUID", "IMAGE": "SOPInstanceUID"}


class Web:
    # As it is stored, and else uncompressed, which is the default.
    ways: Sequence[str] = (f"{FILES}; transfer-syntax=*", FILES)

    def __init__(self, settings: Settings, pacs: Pacs, url: str) -> None:
        try:
            bearer = {b"authorization": f"Bearer {pacs.token.read()}".encode()} if pacs.token else {}
            basic = (pacs.user, pacs.password.read()) if pacs.user and pacs.password else None
        except FoveolaError as error:
            raise DownError(str(error)) from None
        self._http = httpx.Client(
            base_url=url,
            headers=bearer,
            auth=basic,
            timeout=httpx.Timeout(TRANSFER_S, connect=CONNECT_S),
            verify=tls_context(settings, pacs.ca),
            trust_env=False,  # patient data goes to no proxy by accident
        )

    def find(self, level: Level, **keys: str) -> list[Dataset]:
        """Orthanc 1.10 does not decode a query, so there only wildcards find an ID such as 12/34."""
        masked = {key: re.sub(r"[^\w.~-]", "?", value) for key, value in keys.items()}
        found = self._search(level, **keys)
        return found if found or masked == keys else self._search(level, **masked)

    def _search(self, level: Level, **keys: str) -> list[Dataset]:
        """A server may cut a page short, so only one with nothing new is the last."""
        path = "studies"
        if level != "STUDY":
            path += f"/{_segment(keys.pop('StudyInstanceUID'))}/series"
        if level == "IMAGE":
            path += f"/{_segment(keys.pop('SeriesInstanceUID'))}/instances"
        query: dict[str, Any] = {key: value for key, value in keys.items() if value}
        query |= {"includefield": ",".join(f"{Tag(key):08X}" for key in keys), "limit": PAGE}
        found, offset = dict[str, Dataset](), 0
        while True:
            page, has_more = self._page(path, query | {"offset": offset}, [f"{Tag(key):08X}" for key in keys])
            before, offset = len(found), offset + len(page)
            found |= {str(match.get(_UNIQUE[level])): match for match in page}
            check_count(len(found))
            if len(found) == before and page and has_more:  # it ignores the offset
                raise CutShortError(list(found.values()))
            if len(found) == before:
                return list(found.values())

    def fetch(self, batch: Batch, way: str, take: Callable[[Path], int]) -> None:
        series = f"studies/{_segment(batch.study_uid)}/series/{_segment(batch.series_uid)}"
        for path in (
            [series] if batch.whole else [f"{series}/instances/{_segment(uid)}" for uid in batch.uids]
        ):
            with scratch_folder() as folder:
                with (
                    on_disk(),
                    _reaching(),
                    self._http.stream("GET", path, headers={"accept": way}) as answer,
                ):
                    _check(answer, "retrieval")
                    if not (boundary := boundary_of(answer.headers.get("content-type", ""))):
                        raise RefusedError
                    with Parts(boundary, folder) as parts:
                        for chunk in answer.iter_bytes():
                            parts.write(chunk)
                for file in parts.paths:
                    take(file)

    def store(self, path: Path, sop_class: str) -> None:
        boundary = token_hex(16)
        head, tail = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n", f"\r\n--{boundary}--\r\n"
        with _reaching():
            answer = self._http.post(
                "studies",
                content=head.encode() + path.read_bytes() + tail.encode(),
                headers={"content-type": f"{FILES}; boundary={boundary}", "accept": JSON},
            )
        if failures := _failures(answer):
            check_failure(failures[0])
        elif answer.status_code in REFUSALS:
            raise RefusedError(f"the PACS refused it (HTTP {answer.status_code})")
        else:
            _check(answer, "result")
            if answer.headers.get("content-type", "").startswith("text/html"):  # as a proxy's sign-in page is
                raise DownError("the PACS answered with a web page, and not with DICOMweb")

    def commit(self, transaction: str, objects: Sequence[Reference]) -> None:
        """Storage commitment is asked for over DIMSE only."""

    def check(self) -> list[str]:
        self._page("studies", {"limit": 1}, [])
        return ["QIDO-RS: answered"]

    def close(self) -> None:
        self._http.close()

    def _page(self, path: str, query: dict[str, Any], tags: list[str]) -> tuple[list[Dataset], bool]:
        """And whether more may follow. Only `tags` are parsed, so that a faulty name cannot hide a study."""
        url = f"{path}?{urlencode(query, safe='?', quote_via=quote)}"  # in PS3.18 8.3 a space is %20, not +
        with _reaching():
            answer = self._http.get(url, headers={"accept": JSON}, timeout=ANSWER_S)
            _check(answer, "query")
            with refusing(""):
                matches = answer.json() if answer.content else []
                page = [Dataset.from_json({tag: one[tag] for tag in tags if tag in one}) for one in matches]
        return page, len(page) == PAGE or "additional results" in answer.headers.get("warning", "")


def _failures(answer: httpx.Response) -> list[int]:
    """The reasons in a STOW-RS answer, PS3.18 I.1."""
    with suppress(RefusedError), refusing(""):
        said = Dataset.from_json(answer.json())
        failed = *said.get("FailedSOPSequence", ()), *said.get("OtherFailuresSequence", ())
        return [int(one.get("FailureReason") or CANNOT_UNDERSTAND) for one in failed]
    return []


def _segment(uid: str) -> str:
    return quote(uid, safe="") if uid.strip(".") else "0"


def _check(answer: httpx.Response, what: str) -> None:
    if answer.status_code in (401, 403):
        raise DownError(
            f"the PACS does not accept our credentials for the {what} (HTTP {answer.status_code})"
        )
    if not answer.is_success:
        raise UnavailableError(f"the PACS did not take the {what} (HTTP {answer.status_code})")


@contextmanager
def _reaching() -> Iterator[None]:
    """The library's errors may quote the URL, which holds IDs."""
    try:
        yield
    except (httpx.ConnectError, httpx.ConnectTimeout):
        raise DownError("the PACS cannot be reached, or TLS with it failed") from None
    except httpx.HTTPError as error:
        raise UnavailableError(f"the PACS broke off or did not answer ({type(error).__name__})") from None
    except RefusedError:
        raise UnavailableError("the PACS's answer is not DICOMweb, or is cut short") from None
