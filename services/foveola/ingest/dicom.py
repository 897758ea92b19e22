"""DICOM Ophthalmic Tomography: one multi-frame file is one volume."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from pathlib import Path

from pydicom import Dataset, dcmread
from pydicom.filereader import read_file_meta_info
from pydicom.uid import UID, OphthalmicTomographyImageStorage

from foveola.domain.errors import RefusedError
from foveola.domain.geometry import Geometry
from foveola.domain.scan import Patient, Scan, ScanInfo, check_size
from foveola.ingest import identity, raster
from foveola.ingest.dicom_fields import groups, integer, items, numbers, text
from foveola.ingest.dicom_geometry import read_geometry
from foveola.ingest.dicom_pixels import SYNTAXES, check_pixel_format, read_pixels
from foveola.ingest.outcome import Found, Outcome, Skipped, refusing

MAGIC = slice(128, 132)  # after the preamble, PS3.10 7.1
DAMAGED = "the DICOM file is damaged or cut short"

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
_SIZE = ("NumberOfFrames", "Rows", "Columns")


def claims(path: Path, head: bytes) -> bool:
    return head[MAGIC] == b"DICM" or path.suffix.lower() in (".dcm", ".dicom")


def read(path: Path) -> Iterator[Outcome]:
    with refusing(DAMAGED):
        outcome = _find(path)
    yield outcome


def _find(path: Path) -> Outcome:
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

    _check_pattern(dataset)
    check_pixel_format(dataset)
    geometry = read_geometry(dataset, ascans=dataset.Columns)
    info = _info(dataset, path)
    return Found(info, partial(_load, path.absolute(), _version(path), geometry, info))


def _other_object(path: Path, kind: UID) -> Skipped:
    name = kind.name if kind.type else "a private or unknown class"
    return Skipped(str(path), f"this DICOM object ({name}) is not an OCT volume")


def _version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _load(path: Path, version: tuple[int, int], geometry: Geometry, info: ScanInfo) -> Scan:
    with refusing(DAMAGED):
        if _version(path) != version:  # these pixels might be another patient's
            raise RefusedError("the file changed after its header was read")
        # A copy, so that the arrays which a geometry caches are freed with the scan.
        return Scan(pixels=read_pixels(dcmread(path)), geometry=replace(geometry), info=info)


def _check_pattern(dataset: Dataset) -> None:
    """Refuse what the header says is not one whole macular raster of a size within the limits."""
    for code in items(dataset, "ScanPatternTypeCodeSequence"):
        if pattern := _PATTERNS.get(text(code, "CodeValue")):
            raise raster.not_a_raster(pattern)
    labels = [text(dataset, "SeriesDescription"), text(dataset, "ProtocolName")]
    for holder in (dataset, *groups(dataset, "FrameAnatomySequence")[:1]):
        for code in items(holder, "AnatomicRegionSequence") + items(
            holder, "PrimaryAnatomicStructureSequence"
        ):
            is_disc = text(code, "CodeValue") in _OPTIC_DISC_CODES
            labels.append("optic disc" if is_disc else text(code, "CodeMeaning"))
    identity.refuse_optic_disc(labels)
    if (numbers(dataset, "InConcatenationTotalNumber") > 1).any():
        raise RefusedError("it is one part of a volume split over several files, which is not supported")

    bscans, depth, ascans = (integer(dataset, keyword) for keyword in _SIZE)
    raster.check_count(bscans)
    check_size(bscans, depth, ascans)
    described = len(items(dataset, "PerFrameFunctionalGroupsSequence"))
    if described != bscans:
        raise RefusedError(f"the header declares {bscans} frames, but gives the position of {described}")


def _info(dataset: Dataset, path: Path) -> ScanInfo:
    sides = [text(dataset, "ImageLaterality"), text(dataset, "Laterality")]
    sides += [text(anatomy, "FrameLaterality") for anatomy in groups(dataset, "FrameAnatomySequence")]
    spellings = text(dataset, "PatientName").split("=")  # alphabetic, ideographic, phonetic
    family, *given = next(filter(None, spellings), "").split("^")
    return ScanInfo(
        eye=identity.agreed_eye(side for side in sides if side != "U"),  # unpaired: it names no side
        patient=Patient(
            id=text(dataset, "PatientID"),
            issuer=text(dataset, "IssuerOfPatientID"),
            name=identity.person_name(family, " ".join(given[:2]).strip()),
            birth_date=_date(text(dataset, "PatientBirthDate"), identity.BIRTH_YEARS),
        ),
        acquired=_acquired(dataset),
        source=str(path),
        uid=text(dataset, "SOPInstanceUID"),
        scanner=identity.scanner_name(text(dataset, "Manufacturer"), text(dataset, "ManufacturerModelName")),
    )


def _date(stamp: str, years: range) -> date | None:
    parts = re.match(r"(\d{4})(\d\d)(\d\d)", stamp)
    return identity.real_date(*parts.groups(), years=years) if parts else None


def _acquired(dataset: Dataset) -> datetime | None:
    """Never ContentDate, which may be the day of the export. An offset from UTC is dropped, not applied."""
    for stamp in (
        text(dataset, "AcquisitionDateTime"),
        text(groups(dataset, "FrameContentSequence")[0], "FrameAcquisitionDateTime"),
        *(_stamp(dataset, event) for event in ("Acquisition", "Series", "Study")),
    ):
        if day := _date(stamp, identity.SCAN_YEARS):
            time = re.split(r"\D", stamp[8:])[0]
            return identity.wall_clock(day, time[:2], time[2:4], time[4:6])
    return None


def _stamp(dataset: Dataset, event: str) -> str:
    day = text(dataset, f"{event}Date")
    return day + text(dataset, f"{event}Time") if len(day) == len("YYYYMMDD") else ""
