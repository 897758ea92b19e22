"""DICOM Ophthalmic Tomography: a volume is one multi-frame file, or several parts."""

import re
from collections.abc import Iterator
from datetime import date, datetime
from functools import partial
from pathlib import Path

from pydicom import Dataset, dcmread
from pydicom.filereader import read_file_meta_info
from pydicom.uid import UID, OphthalmicTomographyImageStorage

from foveola.domain.errors import RefusedError
from foveola.domain.scan import MAX_BSCANS, check_size
from foveola.ingest import dicom_parts, identity, raster
from foveola.ingest.dicom_fields import frame_count, groups, integer, items, text
from foveola.ingest.dicom_geometry import read_layout
from foveola.ingest.dicom_parts import Part
from foveola.ingest.dicom_pixels import SYNTAXES, check_pixel_format, read_pixels
from foveola.ingest.draft import Draft, versions
from foveola.ingest.given import Given
from foveola.ingest.outcome import Skipped, refusing

MAGIC = slice(128, 132)  # after the preamble, PS3.10 7.1
DAMAGED = "the DICOM file is damaged or cut short"
MAX_BYTES_A_PIXEL, MAX_OTHER_BYTES = 4, 256 * 2**20  # 16-bit noise can double when it is compressed

# CID 4272, but for cube and raster.
_PATTERNS = {
    "128281": "line",
    "128282": "radial",
    "128283": "cross",
    "128284": "circle",
    "128285": "concentric circle",
    "128286": "circle and raster",
    "128287": "circle and radial",
    "128288": "grid",
}
_OPTIC_DISC_CODES = ("81016008", "T-AA630")  # SNOMED CT, and its retired spelling


def claims(path: Path, head: bytes) -> bool:
    return head[MAGIC] == b"DICM" or path.suffix.lower() in (".dcm", ".dicom")


def read(path: Path) -> Iterator[Draft | Part | Skipped]:
    with refusing(DAMAGED):
        dataset = _header(path)
        if isinstance(dataset, Skipped):
            yield dataset
        elif volume := dicom_parts.volume_uid(dataset):
            yield Part(path, volume, text(dataset, "SOPInstanceUID") or str(path))
        else:
            yield _draft([path], [dataset])


def read_parts(paths: list[Path]) -> Draft:
    with refusing(DAMAGED):
        if len(paths) > MAX_BSCANS:
            raise RefusedError(f"its series of {len(paths)} files is past the limit of {MAX_BSCANS} B-scans")
        return _draft(paths, [dcmread(path, stop_before_pixels=True) for path in paths])


def _header(path: Path) -> Dataset | Skipped:
    with path.open("rb") as file:
        if file.read(MAGIC.stop)[MAGIC] != b"DICM":
            raise RefusedError("it is cut short or not a DICOM file: the DICM marker is missing")
        meta = read_file_meta_info(path)
        syntax, kind = UID(meta.TransferSyntaxUID), UID(text(meta, "MediaStorageSOPClassUID"))
        if kind.type == "SOP Class" and kind != OphthalmicTomographyImageStorage:
            return _other_object(path, kind)
        if not syntax.type:
            raise RefusedError(f"{DAMAGED}, or has a private transfer syntax")
        if syntax not in SYNTAXES:
            raise RefusedError(f"its compression ({syntax.name}) is not supported; export it uncompressed")
        file.seek(0)
        dataset = dcmread(file, stop_before_pixels=True)
        kind = UID(text(dataset, "SOPClassUID") or kind)
        has_pixels = bool(file.read(1))
    if kind and not OphthalmicTomographyImageStorage.startswith(kind):  # a cut may fall inside the UID
        return _other_object(path, kind)
    if not has_pixels:
        raise RefusedError("the file is cut short: it ends before its pixel data")
    return dataset


def _other_object(path: Path, kind: UID) -> Skipped:
    name = kind.name if kind.type else "a private or unknown class"
    return Skipped(str(path), f"this DICOM object ({name}) is not an OCT volume")


def _draft(paths: list[Path], datasets: list[Dataset]) -> Draft:
    for dataset in datasets:
        _check_pattern(dataset)
    order = dicom_parts.in_order(datasets)
    paths, datasets = [paths[index] for index in order], [datasets[index] for index in order]
    first = datasets[0]
    shape = sum(map(frame_count, datasets)), integer(first, "Rows"), integer(first, "Columns")
    raster.check_count(shape[0])
    check_size(*shape)
    for path, dataset in zip(paths, datasets, strict=True):
        _check_frames(path, dataset)
        check_pixel_format(dataset)

    sides = [text(dataset, keyword) for dataset in datasets for keyword in ("ImageLaterality", "Laterality")]
    sides += [text(anatomy, "FrameLaterality") for anatomy in groups(datasets, "FrameAnatomySequence")]
    spellings = text(first, "PatientName").split("=")  # alphabetic, ideographic, phonetic
    family, *given = next(filter(None, spellings), "").split("^")
    spacings, needs, place = read_layout(datasets, ascans=shape[2])
    recorded = Given(
        patient_id=text(first, "PatientID"),
        issuer=text(first, "IssuerOfPatientID"),
        eye=identity.agreed_eye(side for side in sides if side != "U"),  # unpaired: it names no side
        date=_acquired(first),
        scanner=identity.scanner_name(text(first, "Manufacturer"), text(first, "ManufacturerModelName")),
    )
    files = versions(*paths)
    return Draft(
        source=str(paths[0]),
        files=files,
        shape=shape,
        pixels=partial(read_pixels, [file for file, *_ in files]),
        recorded=recorded.filled_from(spacings),
        needs=needs,
        place=place,
        name=identity.person_name(family, " ".join(given[:2]).strip()),
        birth_date=_date(text(first, "PatientBirthDate"), identity.BIRTH_YEARS),
        uid=text(first, "SOPInstanceUIDOfConcatenationSource") or text(first, "SOPInstanceUID"),
    )


def _check_pattern(dataset: Dataset) -> None:
    """Refuse what the header says is not a macular raster."""
    for code in items(dataset, "ScanPatternTypeCodeSequence"):
        if pattern := _PATTERNS.get(text(code, "CodeValue")):
            raise raster.not_a_raster(pattern)
    labels = [text(dataset, "SeriesDescription"), text(dataset, "ProtocolName")]
    for holder in (dataset, *groups([dataset], "FrameAnatomySequence")[:1]):
        for code in items(holder, "AnatomicRegionSequence") + items(
            holder, "PrimaryAnatomicStructureSequence"
        ):
            is_disc = text(code, "CodeValue") in _OPTIC_DISC_CODES
            labels.append("optic disc" if is_disc else text(code, "CodeMeaning"))
    identity.refuse_optic_disc(labels)


def _check_frames(path: Path, dataset: Dataset) -> None:
    declared, described = frame_count(dataset), len(items(dataset, "PerFrameFunctionalGroupsSequence"))
    if described not in (0, declared):
        raise RefusedError(f"the header declares {declared} frames, but gives the position of {described}")
    if path.stat().st_size > MAX_BYTES_A_PIXEL * declared * dataset.Rows * dataset.Columns + MAX_OTHER_BYTES:
        raise RefusedError(f"the file is far too large for the {declared} frames that it declares")


def _date(stamp: str, years: range) -> date | None:
    parts = re.match(r"(\d{4})(\d\d)(\d\d)", stamp)
    return identity.real_date(*parts.groups(), years=years) if parts else None


def _acquired(dataset: Dataset) -> datetime | None:
    """Never ContentDate, which may be the day of the export. An offset from UTC is dropped, not applied."""
    for stamp in (
        text(dataset, "AcquisitionDateTime"),
        text(groups([dataset], "FrameContentSequence")[0], "FrameAcquisitionDateTime"),
        *(_stamp(dataset, event) for event in ("Acquisition", "Series", "Study")),
    ):
        if day := _date(stamp, identity.SCAN_YEARS):
            time = re.split(r"\D", stamp[8:])[0]
            return identity.wall_clock(day, time[:2], time[2:4], time[4:6])
    return None


def _stamp(dataset: Dataset, event: str) -> str:
    day = text(dataset, f"{event}Date")
    return day + text(dataset, f"{event}Time") if len(day) == len("YYYYMMDD") else ""
