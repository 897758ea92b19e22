"""Lang's longitudinal graph: one minimum cut over all visits (Lang et al. 2015, 2.4.1).

It steadies the surfaces, and it also shrinks real change.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from foveola.domain.arrays import Rows
from foveola.domain.geometry import Affine
from foveola.domain.layers import Boundary
from foveola.segment.band import KEPT_PX, Band, band_problem
from foveola.segment.cut import solve
from foveola.segment.problem import UNITS_PER_NAT, Problem, Springs, join
from foveola.segment.single import Single
from foveola.segment.subpixel import refine

WEIGHT = 0.1  # the paper's w, for each row of difference between consecutive visits
# The paper's cost is 1 − p and ours is −ln p. Beside a boundary's best row, p is about this.
USUAL_P = 0.3
REACH_PX = 0.5  # any further, and one visit's own evidence would undo what the cut chose


def segment_jointly(
    visits: Sequence[Single], transforms: Sequence[Affine], *, weight: float = WEIGHT
) -> list[Rows]:
    """`transforms` map the baseline's fundus coordinates to each visit's."""
    rows = solve(joint_problem(visits, transforms, weight=weight))
    parts = np.split(rows, np.cumsum([len(visit.band.centre) for visit in visits])[:-1])
    return [
        refine(v.band, part, v.frame.geometry, reach_px=REACH_PX)
        for v, part in zip(visits, parts, strict=True)
    ]


def joint_problem(
    visits: Sequence[Single], transforms: Sequence[Affine], *, weight: float = WEIGHT
) -> Problem:
    ties = [
        _tie(earlier, later, to_earlier.inverse.then(to_later), weight)
        for (earlier, to_earlier), (later, to_later) in pairwise(zip(visits, transforms, strict=True))
    ]
    bands = [visit.band for visit in visits]
    for t, tie in enumerate(ties):
        bands[t] = _widen(bands[t], tie.a, visits[t + 1].band.centre[tie.b] + tie.rest)
        bands[t + 1] = _widen(bands[t + 1], tie.b, visits[t].band.centre[tie.a] - tie.rest)
    return join([band_problem(band, visit.frame) for band, visit in zip(bands, visits, strict=True)], ties)


def _tie(earlier: Single, later: Single, transform: Affine, weight: float) -> Springs:
    """Tie each A-scan to the four around its place in the next visit, with both flattened to IS-OS."""
    points, targets = transform(earlier.frame.geometry.points_mm).reshape(-1, 2), later.frame.geometry
    stencil = targets.locate(points)
    nearness = 1 / (np.linalg.norm(targets.points_mm.reshape(-1, 2)[stencil.index] - points, axis=-1) + 1e-4)
    weights = np.rint(weight / USUAL_P * UNITS_PER_NAT * nearness / nearness.sum(axis=0)).astype(np.int16)
    seen = stencil.inside & earlier.frame.visible.ravel() & later.frame.visible.ravel()[stencil.index]
    a, corner = np.nonzero((seen & (weights > 0)).T)
    b = stencil.index[corner, a]
    rest = np.rint(earlier.rows[Boundary.IS_OS].ravel()[a] - later.rows[Boundary.IS_OS].ravel()[b])
    each = np.ones(len(Boundary), np.int16)
    return Springs(a, b, np.outer(rest.astype(np.int16), each), np.outer(weights[corner, a], each))


def _widen(band: Band, sites: np.ndarray, rows: np.ndarray) -> Band:
    """Take in another visit's low-resolution surfaces, in case this visit's are wrong."""
    other = band.centre.copy()
    other[sites] = rows
    other = np.clip(other, band.centre - KEPT_PX, band.centre + KEPT_PX)
    return replace(band, low=np.minimum(band.low, other), high=np.maximum(band.high, other))
