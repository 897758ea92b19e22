"""The index of a DICOM disc or stick. Its folder is searched anyway, so it only tells of lost files."""

from collections.abc import Iterator
from pathlib import Path

from pydicom import dcmread
from pydicom.uid import OphthalmicTomographyImageStorage

from foveola.domain.errors import RefusedError
from foveola.ingest.dicom_fields import items, text
from foveola.ingest.outcome import Refused, refusing

MAX_BYTES = 64 * 2**20  # a record takes about 250


def is_index(path: Path) -> bool:
    return _plain(path.name) == "dicomdir"


def claims(path: Path, head: bytes) -> bool:
    return is_index(path)


def read(path: Path) -> Iterator[Refused]:
    with refusing("the DICOMDIR is damaged or cut short, so files may be missing unnoticed"):
        if path.stat().st_size > MAX_BYTES:
            raise RefusedError(f"the DICOMDIR is past the limit of {MAX_BYTES >> 20} MiB")
        listed = [
            text(record, "ReferencedFileID").replace("\\", "/")
            for record in items(dcmread(path), "DirectoryRecordSequence")
            if text(record, "ReferencedSOPClassUIDInFile") == OphthalmicTomographyImageStorage
        ]
        present = {_plain(file.relative_to(path.parent).as_posix()) for file in path.parent.rglob("*")}
    if missing := [name for name in listed if _plain(name) not in present]:
        yield Refused(
            str(path), f"{len(missing)} of the OCT files that it lists are missing, first {missing[0]}"
        )


def _plain(name: str) -> str:
    """A mounted disc may show its names in lower case, or with a version."""
    return name.lower().removesuffix(";1").removesuffix(".")
