"""A macular OCT volume and whose it is."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from hashlib import sha256

import numpy as np

from foveola.domain.arrays import Bytes
from foveola.domain.errors import RefusedError
from foveola.domain.geometry import Geometry

MIN_SIDE_PX = 32
MAX_SIDE_PX = 8192
MAX_BSCANS = 2048
MAX_VOXELS = 2**31  # the densest clinical cubes (1024 × 1536 × 1024) stay below this


class Eye(StrEnum):
    OD = "OD"
    OS = "OS"

    @property
    def nasal_sign(self) -> int:
        """The sign of x on the nasal side of the fovea."""
        return 1 if self is Eye.OD else -1


@dataclass(frozen=True, kw_only=True)
class Patient:
    """A patient is an issuer plus an ID. Unknown text is empty."""

    id: str = ""
    issuer: str = ""
    name: str = ""
    birth_date: date | None = None


@dataclass(frozen=True, kw_only=True)
class ScanInfo:
    """What is known of a scan without reading its pixels."""

    eye: Eye
    patient: Patient = Patient()
    acquired: datetime | None = None  # the clinic's wall clock, without a time zone
    source: str = ""  # the file's path
    uid: str = ""  # the SOP Instance UID, if there is one
    scanner: str = ""  # maker and model

    def __post_init__(self) -> None:
        """Take the eye by its name too."""
        object.__setattr__(self, "eye", Eye(self.eye))


@dataclass(frozen=True, kw_only=True, eq=False)
class Header:
    """All of a scan but its pixels, which is enough to join it to other visits and measure it."""

    geometry: Geometry
    info: ScanInfo


@dataclass(frozen=True, kw_only=True, eq=False)
class Scan(Header):
    pixels: Bytes  # (B-scan, depth, A-scan) in stored frame order, vitreous first, on a display scale

    def __post_init__(self) -> None:
        if self.pixels.ndim != 3 or self.pixels.dtype != np.uint8:
            raise RefusedError("pixels must be a uint8 array of shape (B-scan, depth, A-scan)")
        check_size(*self.pixels.shape)
        if self.pixels.shape[::2] != (self.geometry.bscans, self.geometry.ascans):
            raise RefusedError("the pixels and the geometry differ in their number of B-scans or A-scans")

    def content_hash(self) -> str:
        """Of the pixels and their geometry."""
        geometry = self.geometry
        digest = sha256(np.ascontiguousarray(self.pixels).data)
        digest.update(
            repr((self.pixels.shape, geometry.axial_um, geometry.lateral_um, geometry.direction)).encode()
        )
        digest.update(geometry.starts_mm.tobytes())
        return digest.hexdigest()


def whose_eyes(scans: Sequence[ScanInfo]) -> list[Hashable]:
    """For each scan a key, which is equal for scans of one eye. A scan without an ID stands alone.

    A missing birth date contradicts nothing, unless the ID is in use with several.
    """
    births: dict[tuple[str, str], set[date | None]] = defaultdict(set)
    for patient in (scan.patient for scan in scans):
        births[patient.issuer, patient.id] |= {patient.birth_date} - {None}

    def key(scan: ScanInfo) -> Hashable:
        name = scan.patient.issuer, scan.patient.id
        return name, scan.patient.birth_date if len(births[name]) > 1 else None, scan.eye

    return [key(scan) if scan.patient.id else index for index, scan in enumerate(scans)]


def check_size(bscans: int, depth: int, ascans: int) -> None:
    """Refuse a size past the stated limits. Readers call this before they decode anything."""
    size = f"{bscans} B-scans of {depth} × {ascans} pixels"
    if bscans < 1 or min(depth, ascans) < MIN_SIDE_PX:
        raise RefusedError(f"{size} is too small: a B-scan needs {MIN_SIDE_PX} pixels a side")
    if bscans > MAX_BSCANS or max(depth, ascans) > MAX_SIDE_PX or bscans * depth * ascans > MAX_VOXELS:
        raise RefusedError(
            f"{size} is past the limit of {MAX_BSCANS} B-scans, {MAX_SIDE_PX} pixels a side "
            f"and {MAX_VOXELS:,} pixels in all"
        )
