"""Heidelberg's database export (`.e2e`): a chain of directories that list typed records.

The maker publishes no specification. The layout is the one that uocte, LibE2E and eyepy describe. B-scans are
placed in degrees, and nobody has found the eye's millimetres per degree in the file, so the user gives the
lateral spacing.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from foveola.domain.arrays import Bytes, Points
from foveola.domain.errors import RefusedError
from foveola.domain.geometry import Geometry
from foveola.domain.scan import check_size
from foveola.ingest import identity, raster
from foveola.ingest.binary import read_at, scan_time, text, unpack_at
from foveola.ingest.draft import SPACINGS, Draft, versions
from foveola.ingest.given import Given
from foveola.ingest.heidelberg_vol import SCANNER, to_grey
from foveola.ingest.series import Reading, each_series

MAGIC, BUNDLE_MAGIC = b"CMDb", b"E2EMultipleVolumeFile"
MAIN_DIRECTORY_AT, DIRECTORY_BYTES, RECORD_HEADER_BYTES, IMAGE_HEADER_BYTES = 36, 52, 60, 20
MAX_RECORDS, MAX_DIRECTORIES = 2**20, 2**14  # a B-scan takes about 25 records, and a directory lists 512
ENTRY = np.dtype(
    [
        *[(name, "<u4") for name in ("at", "start", "size", "_0")],
        *[(name, "<i4") for name in ("patient", "study", "series", "slice")],
        *[("sub", "<u2"), ("_1", "<u2"), ("kind", "<u4"), ("_2", "<u4")],
    ]
)
PATIENT, STRUCTURE, PATTERN, BSCAN, IMAGE = 9, 9005, 9006, 10004, 2**30
EYE_AT = {3: 4, 11: 14}  # by kind of record: where it holds R or L
BSCAN_LAYOUT = "<12x4f8xf24xI4xI12xQ"  # start x, y, end x, y; axial mm; count; shape; time
OCT_PIXELS, CIRCLE = 0x02200201, 2
NO_DATA = 0xFFFF
MM_A_DEGREE = (0.22, 0.40)  # eyes of about 18 to 32 mm; a normal one has 0.29
HINT = "HEYEX shows the lateral spacing as Scaling X, under Image Information"

Records = dict[int, list[np.void]]  # by kind


def claims(path: Path, head: bytes) -> bool:
    return path.suffix.lower() == ".e2e" or head.startswith((MAGIC, BUNDLE_MAGIC))


def read(path: Path) -> Iterator[Reading]:
    with path.open("rb") as file:
        magic = file.read(len(BUNDLE_MAGIC))
        if magic == BUNDLE_MAGIC:
            raise RefusedError("it is a bundle of .e2e files, which is not supported; export each on its own")
        if not magic.startswith(MAGIC):
            raise RefusedError("it is not a Heidelberg .e2e file: it does not start with CMDb")
        entries = _entries(file, path.stat().st_size)
        patients = {int(entry["patient"]): entry for entry in entries[entries["kind"] == PATIENT]}
        series: dict[tuple[int, int, int], Records] = defaultdict(lambda: defaultdict(list))
        for entry in entries[np.isin(entries["kind"], [*EYE_AT, STRUCTURE, PATTERN, BSCAN, IMAGE])]:
            key = int(entry["patient"]), int(entry["study"]), int(entry["series"])
            if key[2] != -1:  # else it belongs to a patient or a study
                series[key][int(entry["kind"])].append(entry)
        if not series:
            raise RefusedError("the export holds no series")
        yield from each_series(
            path, [partial(_draft, path, file, patients.get(key[0]), series[key]) for key in sorted(series)]
        )


def _entries(file: BinaryIO, size: int) -> np.ndarray:
    (at,) = unpack_at(file, MAIN_DIRECTORY_AT, "<40xI")
    tables, seen, total = [np.empty(0, ENTRY)], set(), 0
    while at:
        magic, count, previous = unpack_at(file, at, "<6s30xI4xI")
        if magic != b"MDbDir" or at in seen:
            raise RefusedError("the file is damaged: its directories are not where it says")
        seen.add(at)
        total += count
        if total > MAX_RECORDS or len(seen) > MAX_DIRECTORIES:
            raise RefusedError(f"it is past the limit of {MAX_RECORDS:,} records; export fewer series")
        tables.append(np.frombuffer(read_at(file, at + DIRECTORY_BYTES, count * ENTRY.itemsize), ENTRY))
        at = previous
    entries = np.concatenate(tables)
    entries = entries[entries["start"] > entries["at"]]  # the others are unused
    if (entries["start"].astype(np.int64) + entries["size"] > size).any():
        raise RefusedError("the file is damaged or cut short: it lists records past its end")
    return entries


def _body(file: BinaryIO, entry: np.void) -> int:
    """Where a record's content starts. Its own header must repeat whose it is."""
    magic, *owner = unpack_at(file, int(entry["start"]), "<7s25x4i")
    if magic != b"MDbData" or owner != [entry[name] for name in ("patient", "study", "series", "slice")]:
        raise RefusedError("the file is damaged: a record is not the one that its directory lists")
    return int(entry["start"]) + RECORD_HEADER_BYTES


def _label(file: BinaryIO, entry: np.void) -> str:
    at = _body(file, entry)
    (size,) = unpack_at(file, at + 4, "<I")
    return read_at(file, at + 8, min(size, 256)).decode("utf-16-le", "replace").partition("\0")[0]


def _draft(path: Path, file: BinaryIO, patient: np.void | None, records: Records) -> Draft | None:
    images = sorted((one for one in records[IMAGE] if one["sub"] == 1), key=lambda one: one["slice"])
    headers = sorted(records[BSCAN], key=lambda one: one["slice"])
    if not images and not headers:
        return None
    labels = [_label(file, entry) for entry in records[STRUCTURE] + records[PATTERN]]
    identity.refuse_optic_disc(labels)
    if [one["slice"] for one in images] != [one["slice"] for one in headers]:
        raise RefusedError(f"its {len(images)} B-scans do not match its {len(headers)} positions")
    offsets = [_body(file, entry) + IMAGE_HEADER_BYTES for entry in images]
    formats = {unpack_at(file, offset - IMAGE_HEADER_BYTES, "<4xI4x2I") for offset in offsets}
    (kind, depth, ascans), *others = formats
    if others or kind != OCT_PIXELS:
        raise RefusedError("its B-scans differ in size, or have an unknown kind of pixel")
    check_size(len(images), depth, ascans)

    fields = [unpack_at(file, _body(file, entry), BSCAN_LAYOUT) for entry in headers]
    *_, axial_mm, count, _, ticks = fields[0]
    if any(shape == CIRCLE for *_, shape, _ in fields):
        raise raster.not_a_raster("circle")
    ends_deg = np.array([one[:4] for one in fields]).reshape(-1, 2, 2) * (1, -1)  # y runs down the photo
    if not np.isfinite(ends_deg).all():
        raise RefusedError("a B-scan's position is not a number")
    direction = raster.common_direction(ends_deg[:, 1] - ends_deg[:, 0])
    if count != len(images):
        raise RefusedError(f"it declares {count} B-scans, but holds {len(images)}")
    if any(one[4] != axial_mm for one in fields):
        raise RefusedError("its B-scans differ in axial spacing")
    raster.check_count(len(images), allow_line=True)

    sides = [
        read_at(file, _body(file, entry) + at, 1) for kind, at in EYE_AT.items() for entry in records[kind]
    ]
    given, family, patient_id = (
        ("", "", "") if patient is None else map(text, unpack_at(file, _body(file, patient), "31s51s20x25s"))
    )
    return Draft(
        source=str(path),
        files=versions(path),
        shape=(len(images), depth, ascans),
        pixels=partial(_pixels, path.absolute(), offsets, (depth, ascans)),
        recorded=Given(
            patient_id=patient_id,
            eye=identity.agreed_eye(side.decode() for side in sides if side in b"RL"),
            date=scan_time(ticks),
            scanner=SCANNER,
            axial_um=1000 * axial_mm,
        ),
        needs=SPACINGS,
        place=partial(_place, ends_deg, direction, ascans),
        hint=HINT,
        name=identity.person_name(family, given),
    )


def _place(ends_deg: Points, direction: tuple[float, float], ascans: int, facts: Given) -> Geometry:
    lateral_um = facts.known["lateral_um"]
    length_deg = float(np.linalg.norm(ends_deg[:, 1] - ends_deg[:, 0], axis=1).mean())
    mm_a_degree = ascans * lateral_um / 1000 / length_deg
    if not MM_A_DEGREE[0] <= mm_a_degree <= MM_A_DEGREE[1]:
        raise RefusedError(
            f"a lateral spacing of {lateral_um:g} µm is not plausible for {ascans} A-scans over "
            f"{length_deg:.0f}°. {HINT}"
        )
    return Geometry(
        axial_um=facts.known["axial_um"],
        lateral_um=lateral_um,
        ascans=ascans,
        starts_mm=ends_deg[:, 0] * mm_a_degree + lateral_um / 2000 * np.array(direction),
        direction=direction,
    )


def _pixels(path: Path, offsets: list[int], shape: tuple[int, int]) -> Bytes:
    pixels = np.empty((len(offsets), *shape), np.uint8)
    with path.open("rb") as file:
        for bscan, offset in zip(pixels, offsets, strict=True):
            codes = np.frombuffer(read_at(file, offset, 2 * bscan.size), "<u2").reshape(shape)
            bscan[:] = to_grey(_intensities().take(codes))
    return pixels


@cache
def _intensities() -> np.ndarray:
    """A pixel is an unsigned float: six bits of exponent above ten of mantissa."""
    exponent, mantissa = np.divmod(np.arange(2**16), 1024)
    intensities: np.ndarray = np.ldexp(1 + mantissa / 1024, exponent - 63).astype(np.float32)
    intensities[NO_DATA] = np.nan
    return intensities
