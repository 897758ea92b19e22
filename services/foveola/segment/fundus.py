"""The retina seen from the front (Lang et al. 2015, 2.3)."""

import numpy as np
from scipy import ndimage

from foveola.domain.arrays import Floats, Map, Mask, Rows
from foveola.domain.flat import AXIAL_UM, LATERAL_UM, FlatScan
from foveola.domain.jit import jit
from foveola.domain.layers import Boundary

SHADOW_BAND_PX = 55 / AXIAL_UM  # above BM, where vessels' shadows are darkest
TOP_BAND_PX = 70 / AXIAL_UM  # below the ILM, where nothing in the retina casts a shadow
BAND_PX = 4  # each way; the depth of a crop is a multiple of it
SURROUND_UM = (15.0, 50.0)
BACKGROUND_COLUMNS = 2 * round(300 / LATERAL_UM) + 1  # wider than any vessel


def project(flat: FlatScan, rows: Rows) -> tuple[Floats, Map]:
    """The brightness of the retina's top, bottom and brightest band; and its vessels, as negative values.

    A vessel brightens the inner retina and darkens the outer. A floater darkens both, and so cancels.
    """
    ilm, bm = rows[Boundary.ILM], rows[Boundary.BM]
    outer = _mean_between(flat.pixels, bm - SHADOW_BAND_PX, bm)
    inner = _mean_between(flat.pixels, rows[Boundary.RNFL_GCL], rows[Boundary.IPL_INL] + 1)
    shadows = _detail(outer, flat.frame.visible) - 0.5 * _detail(inner, flat.frame.visible)
    return np.array([_mean_between(flat.pixels, ilm, ilm + TOP_BAND_PX), outer, _brightest(flat)]), shadows


def _brightest(flat: FlatScan) -> Map:
    """It needs no boundaries, so it also holds where they are wrong."""
    bscans, _, ascans = flat.pixels.shape
    bands = flat.pixels.reshape(bscans, -1, BAND_PX, ascans).mean(axis=2)
    return np.asarray(ndimage.uniform_filter1d(bands, BAND_PX).max(axis=1))


def looks_inverted(flat: FlatScan, rows: Rows) -> bool:
    """Whether what should be vitreous is brighter than what should be choroid."""
    near, far = np.array(SURROUND_UM) / AXIAL_UM
    ilm, bm, visible = rows[Boundary.ILM], rows[Boundary.BM], flat.frame.visible
    above = _mean_between(flat.pixels, ilm - far, ilm - near)
    return bool((above > _mean_between(flat.pixels, bm + near, bm + far))[visible].mean() > 0.5)


def speckle(flat: FlatScan, rows: Rows) -> Floats:
    """(B-scan,): the SD of the noise, from the second difference along lines within the retina."""
    lines = np.rint(np.linspace(rows[Boundary.ILM], rows[Boundary.BM], 10, axis=1)[:, 1:-1]).astype(np.intp)
    lines = lines.clip(0, flat.pixels.shape[1] - 1)
    bends = np.take_along_axis(flat.pixels, lines, axis=1)[..., 2:-2] * 2
    for shifted in (flat.pixels[..., :-4], flat.pixels[..., 4:]):  # beyond one grain of speckle
        bends -= np.take_along_axis(shifted, lines[..., 2:-2], axis=1)
    return np.asarray(np.median(np.abs(bends), axis=(1, 2)) * 1.48 / np.sqrt(6))


def _detail(brightness: Map, visible: Mask) -> Map:
    background = ndimage.median_filter(brightness, (1, BACKGROUND_COLUMNS), mode="mirror")
    return np.asarray((brightness - background) * visible)


@jit
def _mean_between(pixels: Floats, top: Map, bottom: Map) -> Map:
    means = np.zeros(top.shape, np.float32)
    for b, a in np.ndindex(top.shape[0], top.shape[1]):
        upper, lower, total, length = float(top[b, a]), float(bottom[b, a]), 0.0, 1e-6
        for row in range(max(round(upper), 0), min(round(lower) + 1, pixels.shape[1])):
            share = min(row + 0.5, lower) - max(row - 0.5, upper)
            total += share * pixels[b, row, a]
            length += share
        means[b, a] = total / length
    return means
