"""Heidelberg's raw export (`.vol`): a header, the fundus photo, then each B-scan with its own header."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from foveola.domain.arrays import Bytes, Floats
from foveola.domain.errors import RefusedError
from foveola.domain.geometry import Geometry
from foveola.domain.scan import check_size
from foveola.ingest import identity, raster
from foveola.ingest.binary import moment, read_at, scan_time, text
from foveola.ingest.draft import Draft, versions
from foveola.ingest.given import Given
from foveola.ingest.heidelberg_xml import SCALE_TOLERANCE
from foveola.ingest.intensity import NO_VALUE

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
DAYS_EPOCH = datetime(1899, 12, 30)  # an OLE date
DISPLAY_POWER = 4  # grey = 255 × intensity^(1/4)

LINE = 1
_PATTERNS = {2: "circle", 5: "radial (star)"}


def claims(path: Path, head: bytes) -> bool:
    return head.startswith(MAGIC) or path.suffix.lower() == ".vol"


def read(path: Path) -> Iterator[Draft]:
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
        raster.check_count(bscans, allow_line=header["pattern"] == LINE)
        check_size(bscans, depth, ascans)
        if header["pattern"] == LINE and bscans > 1:
            raise raster.not_a_raster("repeated line")

        skip = int(header["bscan_header_bytes"])
        first = HEADER_BYTES + int(header["photo_px"][0]) * int(header["photo_px"][1])
        step = skip + 4 * depth * ascans
        if (size := path.stat().st_size) < first + bscans * step:
            raise RefusedError(f"the file is cut short: it has {size:,} of {first + bscans * step:,} bytes")
        offsets = range(first, first + bscans * step, step)
        geometry = _geometry(header, np.array([_bscan_header(file, offset, skip) for offset in offsets]))
    born = moment(DAYS_EPOCH, float(header["birth_days"]), identity.BIRTH_YEARS)
    visit = moment(DAYS_EPOCH, float(header["visit_days"]), identity.SCAN_YEARS)
    yield Draft(
        source=str(path),
        files=versions(path),
        shape=(bscans, depth, ascans),
        pixels=partial(_pixels, path.absolute(), range(first + skip, offsets.stop, step), (depth, ascans)),
        recorded=Given(
            patient_id=text(header["patient_id"]),
            eye=identity.agreed_eye([text(header["eye"])]),
            date=scan_time(int(header["exam_ticks"])) or visit,
            scanner=SCANNER,
            axial_um=geometry.axial_um,
            lateral_um=geometry.lateral_um,
        ),
        needs=(),
        place=geometry,
        birth_date=born.date() if born else None,
    )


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
    header: np.void = np.frombuffer(read_at(file, offset, BSCAN_HEADER.itemsize), BSCAN_HEADER)[0]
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


def _pixels(path: Path, offsets: range, shape: tuple[int, int]) -> Bytes:
    pixels = np.empty((len(offsets), *shape), np.uint8)
    with path.open("rb") as file:
        for bscan, offset in zip(pixels, offsets, strict=True):
            bscan[:] = to_grey(np.frombuffer(read_at(file, offset, 4 * bscan.size), "<f4").reshape(shape))
    return pixels
