"""The ETDRS grid, the elliptical annulus and the square, as weights over one lattice of points.

The lattice is anatomical for either eye: x towards nasal and y towards superior, in mm from its centre.
An `Affine`, called a placement here, lays it on a scan.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from foveola.domain.arrays import Floats, Mask, Points
from foveola.domain.geometry import Affine
from foveola.domain.layers import Layer
from foveola.domain.regions import Region
from foveola.domain.scan import Eye

ETDRS_RADII_MM = (0.5, 1.5, 3.0)
ANNULUS_RADII_MM = (0.5, 2.0)  # vertical (Mwanza et al. 2011)
ANNULUS_ASPECT = 1.2  # horizontal over vertical
SQUARE_SIDE_MM = 5.0  # Lang et al. 2015

# Losing the outer 30% of an outer sector raises its GCIPL by 6 to 7 µm.
FULL_COVERAGE = 0.95
MIN_COVERAGE = 0.70

HALF_FIELD_MM = ETDRS_RADII_MM[-1]
CELLS = 150
CELL_MM = 2 * HALF_FIELD_MM / CELLS

LAYER_INDEX = {layer: index for index, layer in enumerate(Layer)}
REGION_INDEX = {region: index for index, region in enumerate(Region)}

# The direction of each sector's middle, in degrees: 0 is nasal and 90 superior.
INNER_SECTORS = {
    Region.INNER_SUPERIOR: 90,
    Region.INNER_NASAL: 0,
    Region.INNER_INFERIOR: 270,
    Region.INNER_TEMPORAL: 180,
}
OUTER_SECTORS = {
    Region.OUTER_SUPERIOR: 90,
    Region.OUTER_NASAL: 0,
    Region.OUTER_INFERIOR: 270,
    Region.OUTER_TEMPORAL: 180,
}
ANNULUS_SECTORS = {
    Region.ANNULUS_SUPERIOR: 90,
    Region.ANNULUS_SUPERONASAL: 30,
    Region.ANNULUS_INFERONASAL: 330,
    Region.ANNULUS_INFERIOR: 270,
    Region.ANNULUS_INFEROTEMPORAL: 210,
    Region.ANNULUS_SUPEROTEMPORAL: 150,
}


def place(center_mm: Points, eye: Eye) -> Affine:
    """The placement that centres the grids on a point of a scan."""
    return Affine(np.diag([float(eye.nasal_sign), 1.0]), np.asarray(center_mm, dtype=float))


def square_lattice(cells: int, cell_mm: float) -> Points:
    """(cells, cells, 2): evenly spaced points around the origin. Rows run along y and columns along x."""
    steps = (np.arange(cells) - (cells - 1) / 2) * cell_mm
    return np.stack(np.meshgrid(steps, steps), axis=-1)


@cache
def lattice() -> Points:
    """(point, 2): the middle of every cell, then the centre point itself."""
    return np.concatenate([square_lattice(CELLS, CELL_MM).reshape(-1, 2), np.zeros((1, 2))])


def as_map(values: Floats) -> Floats:
    """(..., point) to (..., CELLS, CELLS). Rows run from inferior to superior, columns towards nasal."""
    return values[..., :-1].reshape(*values.shape[:-1], CELLS, CELLS)


def blur(maps: Floats) -> Floats:
    """In (map, row, column), the mean of what is known among each cell and its eight neighbours."""
    seen = np.isfinite(maps)
    padded = np.pad([np.where(seen, maps, 0), seen], ((0, 0), (0, 0), (1, 1), (1, 1)))
    sums, counts = sliding_window_view(padded, maps.shape[1:], axis=(2, 3)).sum(axis=(2, 3))
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))


@cache
def weights() -> Floats:
    """(region, point): the share of each cell that lies in each region."""
    x, y = lattice()[:-1].T

    def within(distance_mm: Floats) -> Floats:
        return np.asarray(np.clip(0.5 + distance_mm / CELL_MM, 0, 1))

    def sectors(ring: Floats, directions: dict[Region, int]) -> dict[Region, Floats]:
        half = np.pi / len(directions)
        return {
            region: ring
            * within(y * np.cos(middle - half) - x * np.sin(middle - half))
            * within(x * np.sin(middle + half) - y * np.cos(middle + half))
            for region, middle in zip(directions, np.radians(list(directions.values())), strict=True)
        }

    center, inner, outer = (within(radius - np.hypot(x, y)) for radius in ETDRS_RADII_MM)
    hole, ellipse = (within(radius - np.hypot(x / ANNULUS_ASPECT, y)) for radius in ANNULUS_RADII_MM)
    shares = {
        Region.CENTER: center,
        **sectors(inner - center, INNER_SECTORS),
        **sectors(outer - inner, OUTER_SECTORS),
        Region.ETDRS: outer,
        Region.SQUARE: within(SQUARE_SIDE_MM / 2 - np.abs(x)) * within(SQUARE_SIDE_MM / 2 - np.abs(y)),
        Region.ANNULUS: ellipse - hole,
        **sectors(ellipse - hole, ANNULUS_SECTORS),
    }
    table = np.zeros((len(Region), len(lattice())))
    table[REGION_INDEX[Region.CENTER_POINT], -1] = 1
    for region, share in shares.items():
        table[REGION_INDEX[region], :-1] = share
    return table


@cache
def area_mm2(region: Region) -> float:
    """The region's full area. The centre point has none."""
    return float(weights()[REGION_INDEX[region], :-1].sum() * CELL_MM**2)


@cache
def _sizes() -> Floats:
    """(region,): in cells."""
    return np.asarray(weights().sum(axis=1))


def coverage(seen: Mask, shares: Floats | None = None) -> Floats:
    """(..., region): how much of each region is seen, in (..., point). `shares` are a part of `weights`."""
    cells = seen.astype(float) @ (weights() if shares is None else shares).T
    # Rounded, so that the error of a long sum cannot turn full coverage into 0.99.
    return np.asarray(np.round(cells / _sizes(), 6))


def whole_percent(share: float) -> int:
    """Rounded down, so that a coverage never seems to reach a limit that it missed."""
    return int(round(100 * share, 6))


def seen_points(maps_um: Floats) -> Mask:
    """(point,): where every layer of (layer, point) is known. One area for all makes the layers add up."""
    return np.asarray(np.isfinite(maps_um).all(axis=0))


@dataclass(frozen=True, eq=False)
class Means:
    """Every layer's mean over every region, and how much of the region it rests on."""

    um: Floats  # (layer, region); NaN where withheld
    coverages: Floats  # (region,)

    @classmethod
    def of(cls, maps_um: Floats, area: Mask | None = None, own: Mask | None = None) -> Self:
        """Average maps of shape (layer, point) over what they show, or over `area` (region, point).

        Only points that are the scan's `own` count as covered: the rest were filled in from other visits.
        """
        seen = seen_points(maps_um)
        shares = weights() if area is None else weights() * area
        covered = coverage(seen if own is None else seen & own, shares)
        sums = np.where(seen, maps_um, np.float64(0)) @ shares.T
        return cls(sums / np.where(covered >= MIN_COVERAGE, shares @ seen, np.nan), covered)

    def value_um(self, layer: Layer, region: Region) -> float | None:
        value = float(self.um[LAYER_INDEX[layer], REGION_INDEX[region]])
        return None if np.isnan(value) else value

    def coverage(self, region: Region) -> float:
        return float(self.coverages[REGION_INDEX[region]])

    def is_partial(self, region: Region) -> bool:
        return self.coverage(region) < FULL_COVERAGE


def common_areas(seen: list[Mask]) -> list[Mask]:
    """For each visit, (region, point): the area over which it is compared with the others.

    A visit that would shrink a region's area below `MIN_COVERAGE` gets none. The baseline is taken first
    and then the best covered visits, so that one poor scan cannot push out the good ones after it.
    """
    own = coverage(np.array(seen))
    common = np.zeros(weights().shape, dtype=bool)
    included = np.zeros(own.shape, dtype=bool)
    for region, share in enumerate(weights()):
        points = np.flatnonzero(share)
        left = share[points] / share.sum()
        for visit in (0, *(1 + np.argsort(-own[1:, region], kind="stable"))):
            shrunk = left * seen[visit][points]
            if round(shrunk.sum(), 6) >= MIN_COVERAGE:
                left, included[visit, region] = shrunk, True
        common[region, points] = left > 0
    return [common & regions[:, None] for regions in included]
