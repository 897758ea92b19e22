"""Paint B-scans from surfaces, on a scanner's logarithmic display scale.

Grey levels follow the mean depth profile of the healthy Spectralis scans of Tian et al. 2015.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from foveola.domain.arrays import Bytes, Floats, Map, Rows
from foveola.domain.geometry import Geometry
from foveola.domain.jit import jit
from foveola.domain.layers import Boundary
from foveola.lab.phantom.disease import Lesions

# Each band starts `share` of the way from a knot to the next, plus `um`. The knots are the boundaries,
# with the top of subretinal fluid before OS-RPE, and the top of deposits before BM.
_BANDS = np.array(
    [  # knot, share, um, grey
        (0, 0.0, 0, 182),  # nerve fibres
        (1, 0.0, 0, 116),  # ganglion cells
        (1, 0.5, 0, 136),  # inner plexiform
        (2, 0.0, 0, 88),  # inner nuclear
        (3, 0.0, 0, 126),  # outer plexiform
        (4, 0.0, 0, 62),  # outer nuclear
        (5, 0.0, -3, 120),  # external limiting membrane
        (5, 0.0, 3, 66),  # myoid zone
        (6, 0.0, 0, 222),  # ellipsoid zone
        (6, 0.65, 0, 160),  # outer segments
        (7, 0.0, 0, 35),  # subretinal fluid
        (8, 0.0, 0, 160),
        (8, 0.08, 0, 204),  # interdigitation zone
        (8, 0.38, 0, 184),
        (8, 0.5, 0, 214),  # pigment epithelium
        (9, 0.0, 0, 115),  # deposits
        (10, 0.0, -7, 214),  # Bruch's membrane, dimmed later where a deposit bares it
        (10, 0.0, 0, 128),  # choroid
    ]
)
_VITREOUS_GREY = 14.0
_CHOROID_FADE_UM = 230.0


@dataclass(frozen=True, kw_only=True)
class Optics:
    speckle: float = 13.0  # SD in grey levels: 13 for averaged B-scans, about 30 for single ones
    axial_blur_um: float = 4.2
    contrast_spread: float = 0.0  # SD in grey levels by which each band departs from its usual grey


def render(
    rows: Rows,
    geometry: Geometry,
    *,
    depth_px: int,
    vessels_um: Map,
    texture: Map,
    lesions: Lesions,
    optics: Optics,
    rng: np.random.Generator,
) -> Bytes:
    tops = rows[7:] - np.array([lesions.fluid_um, lesions.deposit_um]) / geometry.axial_um
    knots, knot = np.insert(rows, [7, 8], tops, axis=0), _BANDS[:, 0].astype(int)
    below = knots[np.minimum(knot + 1, len(knots) - 1)] - knots[knot]
    edges = knots[knot] + below * _BANDS[:, 1, None, None] + _BANDS[:, 2, None, None] / geometry.axial_um
    greys = _BANDS[:, 3] + rng.normal(0, 1, len(_BANDS)) * optics.contrast_spread
    pixels = np.empty((geometry.bscans, depth_px, geometry.ascans), np.uint8)
    depth = np.arange(depth_px, dtype=np.float32)[:, None]
    for b in range(geometry.bscans):
        tissue = _paint(np.maximum.accumulate(edges[:, b]), greys - _VITREOUS_GREY, depth_px)
        _add_lesions(tissue, rows[:, b], lesions, b, geometry.axial_um)
        tissue *= _choroid((depth - rows[8, b].astype(np.float32)) * geometry.axial_um, geometry, rng)
        tissue = _add_vessels(tissue, (depth - rows[1, b]) * geometry.axial_um, vessels_um[b])
        tissue *= 1 + 0.025 * texture[b]
        tissue = ndimage.gaussian_filter1d(tissue, optics.axial_blur_um / geometry.axial_um, axis=0)
        white = rng.standard_normal((depth_px + 1, geometry.ascans), dtype=np.float32)
        speckle = (white[1:] + white[:-1]) * np.float32(optics.speckle / np.sqrt(2))
        pixels[b] = np.clip(_VITREOUS_GREY + tissue + speckle, 0, 255)
    return pixels


@jit
def _paint(edges: Floats, greys: Floats, depth_px: int) -> Floats:
    """Each pixel takes the exact mean of the bands that it covers, so edges keep their sub-pixel place."""
    steps = np.zeros((depth_px + 1, edges.shape[1]), np.float32)
    for band in range(len(greys)):
        rise = greys[band] - (greys[band - 1] if band else 0.0)
        for a in range(edges.shape[1]):
            at = min(max(edges[band, a] + 0.5, 0.0), depth_px - 1e-3)
            row = int(at)
            steps[row, a] += rise * (1 - (at - row))
            steps[row + 1, a] += rise * (at - row)
    for row in range(1, depth_px):
        steps[row] += steps[row - 1]
    return steps[:depth_px]


def _add_lesions(tissue: Floats, rows: Floats, lesions: Lesions, b: int, axial_um: float) -> None:
    depth = np.arange(len(tissue), dtype=np.float32)[:, None]

    def blend(where: Floats, grey: float, top: Floats, bottom: Floats | float) -> None:
        at = np.flatnonzero(where > 0.01)
        inside = np.clip(depth - top[at] + 0.5, 0, 1) - np.clip(depth - (bottom + 0 * top)[at] + 0.5, 0, 1)
        tissue[:, at] += where[at] * inside * (grey - _VITREOUS_GREY - tissue[:, at])

    ilm, bm = rows[Boundary.ILM], rows[Boundary.BM]
    for share, inner in zip(lesions.cysts[:, b], (Boundary.IPL_INL, Boundary.OPL_ONL), strict=True):
        wall = (1 - share) / 2 * (rows[inner + 1] - rows[inner])
        blend(np.sign(share), 28, rows[inner] + wall, rows[inner + 1] - wall)
    blend(np.minimum(lesions.deposit_um[b] / 15, 1), 155, bm - 7 / axial_um, bm)
    blend(lesions.atrophy[b], 175, bm - 7 / axial_um, np.inf)  # the light that the RPE no longer takes
    blend(lesions.membrane[b], 235, ilm, ilm + 9 / axial_um)
    blend(lesions.disc[b], 150, rows[Boundary.RNFL_GCL] - 40 / axial_um, np.inf)


def _choroid(below_bm_um: Floats, geometry: Geometry, rng: np.random.Generator) -> Floats:
    """The factor that fades the choroid with depth and darkens its large vessels."""
    depth_px, ascans = below_bm_um.shape
    zoom = (max(round(30 / geometry.axial_um), 1), max(round(70 / geometry.lateral_um), 1))
    coarse = rng.standard_normal((depth_px // zoom[0] + 1, ascans // zoom[1] + 1), dtype=np.float32)
    blobs = ndimage.uniform_filter(coarse.repeat(zoom[0], 0).repeat(zoom[1], 1), zoom)[:depth_px, :ascans]
    under = np.maximum(below_bm_um, 0)
    return np.asarray(
        np.exp(-((under / _CHOROID_FADE_UM) ** 2)) * (1 + 0.3 * blobs * np.minimum(under / 40, 1))
    )


def _add_vessels(tissue: Floats, below_rnfl_um: Floats, vessels_um: Floats) -> Floats:
    """Blood is bright where it lies, under the nerve fibres, and shades everything deeper."""
    at = np.flatnonzero(vessels_um > 1)
    chord, below = vessels_um[at], below_rnfl_um[:, at]
    lumen = np.exp(-(((below - 0.2 * chord) / (0.3 * chord + 1)) ** 2))
    shade = 1 - (1 - np.exp(-chord / 170)) * np.clip((below - 0.3 * chord) / 50, 0, 1)
    tissue[:, at] = tissue[:, at] * shade + 0.3 * chord * lumen * (tissue[:, at] > 30)
    return tissue
