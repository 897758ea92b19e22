"""Heidelberg's raw export (`.vol`): a header, the fundus photo, then each B-scan with its own header."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from foveola.domain.arrays import Bytes, Floats
from foveola.domain.errors import RefusedError
from foveola.domain.geometry import Geometry
from foveola.domain.scan import Patient, Scan, ScanInfo, check_size
from foveola.ingest import identity, raster
from foveola.ingest.heidelberg_xml import NO_VALUE, SCALE_TOLERANCE
from foveola.ingest.outcome import Found, Outcome, refusing

MAGIC, BSCAN_MAGIC = b"HSF-OCT-", b"HSF-BS-"
SCANNER = "Heidelberg Engineering Spectralis"  # as its XML and DICOM exports name it; no other writes .vol
HEADER_BYTES = 2048
_FIELDS = {
    "ascans": ("<i4", 12),
    "bscans": ("<i4", 16),
    "depth": ("<i4", 20),
    "lateral_mm": ("<f8", 24),
    "axial_mm": ("<f8", 40),
    "photo_px": ("(2,)<u4", 48),
    "eye": ("S4", 84),
    "exam_ticks": ("<u8", 88),
    "pattern": ("<i4", 96),
    "bscan_header_bytes": ("<u4", 100),
    "patient_id": ("S21", 140),
    "birth_days": ("<f8", 164),
    "visit_days": ("<f8", 200),
}
HEADER = np.dtype(_FIELDS)  # type: ignore[call-overload]
BSCAN_HEADER = np.dtype([("version", "S12"), ("bytes", "<u4"), ("start", "<f8", 2), ("end", "<f8", 2)])
TICKS_EPOCH, TICKS_A_DAY = datetime(1601, 1, 1), 864 * 10**9  # a Windows FILETIME
DAYS_EPOCH = datetime(1899, 12, 30)  # an OLE date
DISPLAY_POWER = 4  # grey = 255 × intensity^(1/4)

_PATTERNS = {1: "line", 2: "circle", 5: "radial (star)"}


def claims(path: Path, head: bytes) -> bool:
    return head.startswith(MAGIC) or path.suffix.lower() == ".vol"


def read(path: Path) -> Iterator[Outcome]:
    with path.open("rb") as file:
        head = file.read(HEADER_BYTES)
        if not head.startswith(MAGIC):
            raise RefusedError("it is not a Heidelberg .vol file: it does not start with HSF-OCT")
        if len(head) < HEADER_BYTES:
            raise RefusedError("the file is cut short in its header")
        header = np.frombuffer(head, HEADER, count=1)[0]
        if int(header["pattern"]) in _PATTERNS:
            raise raster.not_a_raster(_PATTERNS[int(header["pattern"])])
        bscans, depth, ascans = (int(header[name]) for name in ("bscans", "depth", "ascans"))
        raster.check_count(bscans)
        check_size(bscans, depth, ascans)

        skip = int(header["bscan_header_bytes"])
        first = HEADER_BYTES + int(header["photo_px"][0]) * int(header["photo_px"][1])
        step = skip + 4 * depth * ascans
        if (size := path.stat().st_size) < first + bscans * step:
            raise RefusedError(f"the file is cut short: it has {size:,} of {first + bscans * step:,} bytes")
        offsets = range(first, first + bscans * step, step)
        geometry = _geometry(header, np.array([_bscan_header(file, offset, skip) for offset in offsets]))
    info = _info(header, path)
    yield Found(info, partial(_load, path.absolute(), [at + skip for at in offsets], depth, geometry, info))


def to_grey(intensity: Floats) -> Bytes:
    """One B-scan on the scanner's display scale.

    No-data markers that reach the top or bottom become white padding, as in its exports, and others black.
    """
    missing = ~(np.abs(intensity) < NO_VALUE)
    grey = np.rint(255 * np.clip(np.where(missing, 0, intensity), 0, 1) ** (1 / DISPLAY_POWER))
    if missing.any():
        grey[np.logical_and.accumulate(missing) | np.logical_and.accumulate(missing[::-1])[::-1]] = 255
    return np.asarray(grey, dtype=np.uint8)


def _bscan_header(file: BinaryIO, offset: int, size: int) -> np.void:
    file.seek(offset)
    header: np.void = np.frombuffer(file.read(BSCAN_HEADER.itemsize), BSCAN_HEADER)[0]
    if not header["version"].startswith(BSCAN_MAGIC) or header["bytes"] != size:
        raise RefusedError("the file is damaged: its B-scans are not where its header says")
    return header


def _geometry(header: np.void, bscans: np.ndarray) -> Geometry:
    """Start and end are a B-scan's outer edges on the fundus photo, in mm, with y downwards."""
    ascans, lateral_mm, axial_mm = int(header["ascans"]), header["lateral_mm"], header["axial_mm"]
    if not all(
        (np.abs(mm) < NO_VALUE).all() for mm in (bscans["start"], bscans["end"], lateral_mm, axial_mm)
    ):
        raise RefusedError("the spacing or a B-scan's position is not a number")
    starts, ends = bscans["start"] * (1, -1), bscans["end"] * (1, -1)
    direction = raster.common_direction(ends - starts)
    spacings_mm = np.linalg.norm(ends - starts, axis=1) / ascans
    if not np.allclose(spacings_mm, lateral_mm, rtol=SCALE_TOLERANCE):
        raise RefusedError("the lateral spacing is unknown: ScaleX contradicts the B-scans' end points")
    return Geometry(
        axial_um=1000 * float(axial_mm),
        lateral_um=1000 * float(lateral_mm),
        ascans=ascans,
        starts_mm=starts + lateral_mm / 2 * np.array(direction),
        direction=direction,
    )


def _info(header: np.void, path: Path) -> ScanInfo:
    born = _moment(DAYS_EPOCH, float(header["birth_days"]), identity.BIRTH_YEARS)
    exam = _moment(TICKS_EPOCH, int(header["exam_ticks"]) / TICKS_A_DAY, identity.SCAN_YEARS)
    return ScanInfo(
        eye=identity.agreed_eye([_text(header["eye"])]),
        patient=Patient(id=_text(header["patient_id"]), birth_date=born.date() if born else None),
        acquired=exam or _moment(DAYS_EPOCH, float(header["visit_days"]), identity.SCAN_YEARS),
        source=str(path),
        scanner=SCANNER,
    )


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("latin-1").strip()


def _moment(epoch: datetime, days: float, years: range) -> datetime | None:
    """To the whole second. None for an anonymiser's placeholder."""
    try:
        moment = epoch + timedelta(seconds=round(days * 86400, 3) // 1)
    except (OverflowError, ValueError):
        return None
    return moment if moment.year in years else None


def _load(path: Path, offsets: list[int], depth: int, geometry: Geometry, info: ScanInfo) -> Scan:
    with refusing("the file is cut short"), path.open("rb") as file:
        pixels = np.empty((len(offsets), depth, geometry.ascans), np.uint8)
        for bscan, offset in zip(pixels, offsets, strict=True):
            file.seek(offset)
            bscan[:] = to_grey(np.frombuffer(file.read(4 * bscan.size), "<f4").reshape(bscan.shape))
    # A copy, so that the arrays which a geometry caches are freed with the scan.
    return Scan(pixels=pixels, geometry=replace(geometry), info=info)
