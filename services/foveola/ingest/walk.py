"""Hand each file under some paths to the reader of its format."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol

from foveola.domain.errors import RefusedError
from foveola.ingest import (
    dicom,
    dicom_media,
    dicom_parts,
    folder,
    heidelberg_e2e,
    heidelberg_vol,
    heidelberg_xml,
    nifti,
    tiff,
    topcon_fda,
    zeiss_img,
)
from foveola.ingest.dicom_parts import Part
from foveola.ingest.draft import Draft
from foveola.ingest.outcome import NoScan, Refused, refusing
from foveola.ingest.series import Reading

HEAD_BYTES = 4096


class Reader(Protocol):
    """A module that reads one format."""

    def claims(self, path: Path, head: bytes) -> bool:
        """Whether the name or the first bytes say that the file is of this format, even if broken."""

    def read(self, path: Path) -> Iterator[Reading | Part]:
        """A reading for each series, without decoding pixels. May raise `RefusedError` for the whole file."""


_READERS: tuple[Reader, ...] = (
    *(dicom_media, dicom, heidelberg_xml, heidelberg_vol, heidelberg_e2e),
    *(topcon_fda, zeiss_img, nifti, tiff),
)


class Walk:
    """Reads each file once, however many ways lead to it. Everything is known by its real path."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.readings: dict[str, list[Reading]] = {}  # only of what gave any
        self.parts: dict[str, Part] = {}
        paths = [path.parent if dicom_media.is_index(path) and path.is_file() else path for path in paths]
        self._named = {os.path.realpath(path) for path in paths}
        self._exports: set[str] = set()
        self.under = {path: list(self._visit(path, set())) for path in dict.fromkeys(paths)}
        for files in dicom_parts.group(self.parts.values()):
            try:
                reading: Reading = dicom.read_parts(files)
            except RefusedError as error:
                reading = Refused(str(files[0]), str(error))
            self.readings[os.path.realpath(files[0])] = [reading]

    def _visit(self, path: Path, visited: set[str]) -> Iterator[str]:
        """What gave a reading, at or under a path. What cannot be listed is refused when it is opened."""
        real = os.path.realpath(path)
        try:
            children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
        except OSError:
            if real not in self.readings and real not in self.parts:
                self._read_file(path, real)
        else:
            if real in visited:  # links may form a loop
                return
            visited.add(real)
            for child in children:
                yield from self._visit(child, visited)
            files = {os.path.realpath(child): child for child in children}
            # The order of an export's images is in its XML, and not in their names.
            if real not in self.readings and self._exports.isdisjoint(files):
                images = [child for key, child in files.items() if not self._is_volume(key)]
                self._keep(real, folder.read(path, images))
        if real in self.readings or real in self.parts:
            yield real

    def _is_volume(self, real: str) -> bool:
        return any(isinstance(reading, Draft) for reading in self.readings.get(real, []))

    def _read_file(self, path: Path, real: str) -> None:
        try:
            with refusing("the file is damaged, or cannot be read"):
                if reader := _reader(path, named=real in self._named):
                    if reader is heidelberg_xml:
                        self._exports.add(real)
                    self._keep(real, list(reader.read(path)))
        except RefusedError as error:
            kind = Refused if os.path.exists(path) else NoScan  # noqa: PTH110 (`Path.exists` can raise)
            self._keep(real, [kind(str(path), str(error))])

    def _keep(self, real: str, readings: Iterable[Reading | Part]) -> None:
        for reading in readings:
            if isinstance(reading, Part):
                self.parts[real] = reading
            else:
                self.readings.setdefault(real, []).append(reading)


def _reader(path: Path, *, named: bool) -> Reader | None:
    if named and not path.exists():
        raise RefusedError("the path does not exist")
    if path.exists() and not (path.is_file() or path.is_dir()):
        return None  # opening a pipe would wait for ever
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    reader = next((reader for reader in _READERS if reader.claims(path, head)), None)
    if not head and (named or reader not in (None, tiff)):
        raise RefusedError("the file is empty")
    return reader if head else None
