"""Where each A-scan of a raster lies in the fundus.

Fundus coordinates are in mm, as a clinician sees the eye: x to the right, y towards superior. Nasal is
therefore +x in a right eye and −x in a left one. The origin is arbitrary.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from foveola.domain.arrays import Floats, Ints, Mask, Points
from foveola.domain.errors import RefusedError

AXIAL_RANGE_UM = (0.5, 20.0)
LATERAL_RANGE_UM = (1.0, 100.0)
MAX_FIELD_MM = 30.0  # an eye is 24 mm across
MIN_GAP_MM = 0.001
MAX_DENSE_GAP_MM = 0.3  # B-scans further apart miss the shape of the pit
MAX_GAP_MM = 0.55  # the sparsest clinical rasters have 0.5 mm; a wider gap counts as not scanned


def check_spacing(axial_um: float, lateral_um: float) -> None:
    for name, value, (low, high) in (
        ("axial", axial_um, AXIAL_RANGE_UM),
        ("lateral", lateral_um, LATERAL_RANGE_UM),
    ):
        if not low <= value <= high:
            raise RefusedError(
                f"the {name} spacing of {value:g} µm is not plausible (expected {low:g} to {high:g} µm)"
            )


@dataclass(frozen=True)
class Stencil:
    """The four A-scans around each of some points, with their bilinear weights."""

    index: Ints  # (4, ...), into a flattened (B-scan, A-scan) map
    weight: Floats  # (4, ...)
    inside: Mask  # (...)

    def sample(self, maps: Floats) -> Floats:
        """Interpolate maps of shape (..., B-scan, A-scan). NaN outside the scan and next to a NaN."""
        flat = maps.reshape(*maps.shape[:-2], -1)
        total = flat.take(self.index[0], axis=-1) * self.weight[0]
        for index, weight in zip(self.index[1:], self.weight[1:], strict=True):
            total += flat.take(index, axis=-1) * weight
        return np.where(self.inside, total, np.float32(np.nan))


@dataclass(frozen=True, kw_only=True, eq=False)
class Geometry:
    """Parallel B-scans at any angle, in any order, evenly spaced or not."""

    axial_um: float
    lateral_um: float
    ascans: int
    starts_mm: Points  # (B-scan, 2): the centre of each B-scan's first A-scan, in stored order
    direction: tuple[float, float] = (1.0, 0.0)  # unit vector from one A-scan to the next

    def __post_init__(self) -> None:
        check_spacing(self.axial_um, self.lateral_um)
        if not np.isfinite(self.starts_mm).all():
            raise RefusedError("a B-scan's position is not a number")
        field_mm = max(self.width_mm, float(np.ptp(self.starts_mm, axis=0).max()))
        if field_mm > MAX_FIELD_MM:
            raise RefusedError(f"the spacing makes the scan {field_mm:.0f} mm wide, more than an eye")
        if (self.gaps_mm < MIN_GAP_MM).any():
            raise RefusedError("two B-scans lie at the same position, so this is not a raster")

    @classmethod
    def raster(
        cls, bscans: int, ascans: int, *, axial_um: float, lateral_um: float, bscan_step_um: float
    ) -> Self:
        """Horizontal, evenly spaced B-scans around the origin, each running left to right.

        The step is positive if they are stored from inferior to superior, and negative otherwise.
        """
        starts = np.empty((bscans, 2))
        starts[:, 0] = -(ascans - 1) / 2 * lateral_um / 1000
        starts[:, 1] = (np.arange(bscans) - (bscans - 1) / 2) * bscan_step_um / 1000
        return cls(axial_um=axial_um, lateral_um=lateral_um, ascans=ascans, starts_mm=starts)

    @classmethod
    def bscan(cls, ascans: int, *, axial_um: float, lateral_um: float) -> Self:
        """One B-scan on its own."""
        return cls.raster(1, ascans, axial_um=axial_um, lateral_um=lateral_um, bscan_step_um=0.0)

    @property
    def bscans(self) -> int:
        return len(self.starts_mm)

    @property
    def width_mm(self) -> float:
        return self.ascans * self.lateral_um / 1000

    @property
    def normal(self) -> tuple[float, float]:
        """The unit vector across the B-scans."""
        return -self.direction[1], self.direction[0]

    @cached_property
    def order(self) -> Ints:
        """Stored B-scan indices, sorted along `normal`: consecutive entries are neighbours."""
        return np.argsort(self.starts_mm @ self.normal)

    @cached_property
    def gaps_mm(self) -> Floats:
        """The distance between consecutive B-scans of `order`."""
        return np.diff((self.starts_mm @ self.normal)[self.order])

    @cached_property
    def points_mm(self) -> Points:
        """(B-scan, A-scan, 2): the position of every A-scan."""
        along = np.arange(self.ascans)[:, None] * np.array(self.direction) * self.lateral_um / 1000
        return np.asarray(self.starts_mm[:, None] + along)

    @property
    def center_mm(self) -> Points:
        """The middle of the scanned area."""
        first, last = self.starts_mm[self.order[[0, -1]]]
        half_mm = (self.ascans - 1) / 2 * self.lateral_um / 1000
        return np.asarray((first + last) / 2 + half_mm * np.array(self.direction))

    def is_sparse_at(self, point_mm: Points) -> bool:
        """Whether the B-scans within 0.5 mm of a point are too far apart to show a foveal pit there."""
        across_mm = (self.starts_mm - point_mm)[self.order] @ self.normal
        near = (across_mm[:-1] < 0.5) & (across_mm[1:] > -0.5)
        return bool((self.gaps_mm[near] > MAX_DENSE_GAP_MM).any())

    def resampled(self, ascans: int, *, axial_um: float) -> Self:
        """The same B-scans, edge to edge, with another number of A-scans."""
        lateral_um = self.lateral_um * self.ascans / ascans
        starts = self.starts_mm + (lateral_um - self.lateral_um) / 2000 * np.array(self.direction)
        return replace(self, axial_um=axial_um, lateral_um=lateral_um, ascans=ascans, starts_mm=starts)

    def locate(self, points_mm: Points) -> Stencil:
        """Find the A-scans around each point."""
        across = (self.starts_mm @ self.normal)[self.order]
        position = points_mm @ np.array(self.normal)
        rank = np.interp(position, across, np.arange(self.bscans))
        below = np.minimum(rank.astype(np.intp), max(self.bscans - 2, 0))
        above = np.minimum(below + 1, self.bscans - 1)
        margin_mm = self.lateral_um / 2000
        inside = (position >= across[0] - margin_mm) & (position <= across[-1] + margin_mm)
        inside &= across[above] - across[below] <= MAX_GAP_MM

        along = points_mm @ np.array(self.direction)
        start = self.starts_mm @ self.direction
        index, weight = [], []
        for bscan, share in ((self.order[below], 1 - (rank - below)), (self.order[above], rank - below)):
            column = (along - start[bscan]) * 1000 / self.lateral_um
            inside &= (column >= -0.5) & (column <= self.ascans - 0.5)
            column = np.clip(column, 0, self.ascans - 1)
            left = np.minimum(column.astype(np.intp), self.ascans - 2)
            index += [bscan * self.ascans + left, bscan * self.ascans + left + 1]
            weight += [share * (1 - (column - left)), share * (column - left)]
        return Stencil(np.array(index), np.array(weight, dtype=np.float32), inside)


@dataclass(frozen=True, eq=False)
class Affine:
    """A map from one visit's fundus coordinates to another's."""

    matrix: Floats  # (2, 2)
    offset_mm: Points  # (2,)

    @classmethod
    def identity(cls) -> Self:
        return cls(np.eye(2), np.zeros(2))

    @classmethod
    def similarity(
        cls, *, shift_mm: tuple[float, float] = (0.0, 0.0), rotation_deg: float = 0.0, scale: float = 1.0
    ) -> Self:
        """Turn anticlockwise and scale about the origin, then shift."""
        cos, sin = np.cos(np.radians(rotation_deg)), np.sin(np.radians(rotation_deg))
        return cls(scale * np.array([[cos, -sin], [sin, cos]]), np.array(shift_mm, dtype=float))

    def __call__(self, points_mm: Points) -> Points:
        return points_mm @ self.matrix.T + self.offset_mm

    def then(self, other: "Affine") -> "Affine":
        return Affine(other.matrix @ self.matrix, other(self.offset_mm))

    @property
    def inverse(self) -> "Affine":
        matrix = np.linalg.inv(self.matrix)
        return Affine(matrix, -matrix @ self.offset_mm)

    @property
    def rotation_deg(self) -> float:
        (a, b), (c, d) = self.matrix
        return float(np.degrees(np.arctan2(c - b, a + d)))

    @property
    def scale(self) -> float:
        return float(np.sqrt(abs(np.linalg.det(self.matrix))))
