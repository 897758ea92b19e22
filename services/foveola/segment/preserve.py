"""Joint segmentation that leaves real change whole: a visit borrows only where its own evidence is weak."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from foveola.domain.arrays import Floats, Map, Mask, Rows
from foveola.domain.flat import AXIAL_UM, LATERAL_UM
from foveola.domain.geometry import Affine
from foveola.domain.threads import in_threads
from foveola.segment.borrow import View, borrow, find_weakness
from foveola.segment.change_field import Smoother
from foveola.segment.henle import INL, ONL, OPL, henle_um
from foveola.segment.single import Single

LENDERS = 4  # the nearest visits in order, which keeps the cost of a visit constant
MAX_HOLE_MM = 1.6  # along a B-scan
SHADOW_LIGHT = 0.45  # a brighter stretch without layers is a lesion, and is not filled in


def segment_jointly(visits: Sequence[Single], transforms: Sequence[Affine]) -> list[tuple[Rows, Mask]]:
    """Each visit's rows, and where they hold. `transforms` map the baseline's fundus to each visit's."""

    def one(t: int) -> tuple[Rows, Mask]:
        nearest = sorted(range(len(visits)), key=lambda s: abs(s - t))[1 : LENDERS + 1]
        return _revise(visits[t], [(visits[s], transforms[t].inverse.then(transforms[s])) for s in nearest])

    return in_threads(one, range(len(visits)))


def _revise(visit: Single, others: Sequence[tuple[Single, Affine]]) -> tuple[Rows, Mask]:
    geometry, visible = visit.frame.geometry, visit.frame.visible
    views = [_view(_maps(visit))]
    for other, transform in others:
        maps = other.frame.geometry.locate(transform(geometry.points_mm)).sample(_maps(other))
        views.append(_view(np.nan_to_num(maps, copy=False)))
    smooth = Smoother(geometry)
    weakness = find_weakness(views, smooth)
    thickness_um, support = borrow(views, weakness, smooth)
    trade_um = henle_um(thickness_um, views[1:], weakness[1:], smooth)
    thickness_um[[INL, OPL]] -= trade_um
    thickness_um[ONL] += trade_um.sum(axis=0)
    known = visible | _small_holes(visible) & (visit.light < SHADOW_LIGHT) & (support == 1)
    return np.where(known, _stack(thickness_um / np.float32(AXIAL_UM), visit), visit.rows), known


def _maps(visit: Single) -> Floats:
    thickness_um = np.diff(visit.rows, axis=0) * np.float32(AXIAL_UM)
    noise = np.broadcast_to(visit.noise[:, None], visit.seen.shape)
    return np.concatenate(
        [thickness_um, visit.confidence, visit.brightness, [noise, visit.seen]], dtype=np.float32
    )


def _view(maps: Floats) -> View:
    thickness_um, confidence, brightness, (noise, seen) = np.split(maps, np.cumsum([8, 9, 3]))
    return View(
        thickness_um=thickness_um,
        confidence=confidence,
        brightness=brightness,
        noise=noise,
        seen=(seen > 0.99).astype(np.float32),
    )


def _stack(thickness_px: Floats, visit: Single) -> Rows:
    """Lay the layers as close as can be to the visit's own confident lines."""
    heights_px = np.concatenate(
        [np.cumsum(thickness_px[::-1], axis=0)[::-1], np.zeros_like(thickness_px[:1])]
    )
    weight = visit.confidence**4 + 1e-6
    bm = ((visit.rows + heights_px) * weight).sum(axis=0) / weight.sum(axis=0)
    return np.asarray(_bridge(bm, ~visit.frame.visible) - heights_px, np.float32)


def _bridge(line: Map, lost: Mask) -> Map:
    columns = np.arange(line.shape[1])
    for b in np.flatnonzero(lost.any(axis=1) & ~lost.all(axis=1)):
        line[b] = np.interp(columns, columns[~lost[b]], line[b, ~lost[b]])
    return line


def _small_holes(visible: Mask) -> Mask:
    """Stretches of a B-scan with retina on both sides."""
    along = np.ones((1, round(MAX_HOLE_MM * 1000 / LATERAL_UM)), bool)
    inside = np.maximum.accumulate(visible, axis=1) & np.maximum.accumulate(visible[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(inside & ~ndimage.binary_opening(~visible, along))
