"""Find the scans among files and folders, and read them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

from foveola.domain.errors import RefusedError
from foveola.domain.scan import Scan
from foveola.ingest import dicom, heidelberg_vol, heidelberg_xml
from foveola.ingest.outcome import Found, Outcome, Refused, Skipped, refusing

__all__ = ["Found", "Refused", "Skipped", "find_scans", "read_scan"]

HEAD_BYTES = 4096
SUPPORTED = "DICOM Ophthalmic Tomography, or a Heidelberg XML or .vol export"


class Reader(Protocol):
    """A module that reads one format."""

    def claims(self, path: Path, head: bytes) -> bool:
        """Whether the name or the first bytes say that the file is of this format, even if broken."""

    def read(self, path: Path) -> Iterator[Outcome]:
        """An outcome for each series, without reading pixels. May raise `RefusedError` for the whole file."""


_READERS: tuple[Reader, ...] = (dicom, heidelberg_xml, heidelberg_vol)
_UNREAD = {".e2e": "Heidelberg", ".fda": "Topcon", ".img": "Zeiss"}


def find_scans(paths: Iterable[Path]) -> Iterator[Found | Refused | Skipped]:
    """Read the headers of files and of all that folders hold, in the order given and then by name.

    Each file is read once, however many ways lead to it. A bad file is reported, never raised.
    """
    paths = list(dict.fromkeys(paths))
    named = {os.path.realpath(path) for path in paths}
    is_input: dict[str, bool] = {}  # for each file met: whether it gave a scan or a refusal
    for path in paths:
        any_input = False
        for file in _walk(path, set()):
            real = os.path.realpath(file)
            if real not in is_input:
                outcomes = _examine(file, named=real in named)
                is_input[real] = _has_input(outcomes)
                yield from outcomes
            any_input |= is_input[real]
        if not any_input:
            yield Refused(str(path), f"the folder holds no OCT volume ({SUPPORTED})")


def read_scan(path: Path) -> Scan:
    """The one scan of a file or an export's folder. Raises `RefusedError` if there is none, or several."""
    outcomes = list(find_scans([path]))
    found = [outcome for outcome in outcomes if isinstance(outcome, Found)]
    if len(found) > 1:
        raise RefusedError(f"it holds {len(found)} scans, not one; find_scans gives each of them")
    if not found:
        raise RefusedError(next(outcome.reason for outcome in outcomes if isinstance(outcome, Refused)))
    return found[0].load()


def _walk(path: Path, visited: set[str]) -> Iterator[Path]:
    """The files at or under a path. What cannot be listed counts as a file, and is refused when opened."""
    try:
        children = sorted(path.iterdir())
    except OSError:
        yield path
        return
    real = os.path.realpath(path)
    if real not in visited:  # links may form a loop
        visited.add(real)
        for child in children:
            if not child.name.startswith("."):
                yield from _walk(child, visited)


def _has_input(outcomes: list[Outcome]) -> bool:
    return any(not isinstance(outcome, Skipped) for outcome in outcomes)


def _examine(path: Path, *, named: bool) -> list[Outcome]:
    try:
        with refusing("the file cannot be read"):
            outcomes = _read(path, named=named)
    except RefusedError as error:
        return [Refused(str(path), str(error))]
    if named and not _has_input(outcomes):
        reasons = [outcome.reason for outcome in outcomes if isinstance(outcome, Skipped)]
        return [Refused(str(path), "; ".join(reasons) or f"the format is not supported: give {SUPPORTED}")]
    return outcomes


def _read(path: Path, *, named: bool) -> list[Outcome]:
    if named and not path.exists():
        raise RefusedError("the path does not exist")
    if path.exists() and not (path.is_file() or path.is_dir()):
        return []  # opening a pipe would wait for ever
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    reader = next((reader for reader in _READERS if reader.claims(path, head)), None)
    if not head and (reader or named):
        raise RefusedError("the file is empty")
    if reader:
        return list(reader.read(path))
    suffix = path.suffix.lower()
    if suffix in _UNREAD:
        return [Skipped(str(path), f"{_UNREAD[suffix]} {suffix} files are not supported: give {SUPPORTED}")]
    return []
