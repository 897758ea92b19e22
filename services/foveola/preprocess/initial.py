"""The ILM, IS-OS and the end of the RPE, by adaptive thresholding and robust fitting.

Reference: Kajić et al. 2010, section 2.2.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from foveola.domain.arrays import Floats, Map, Mask, Rows
from foveola.domain.jit import jit
from foveola.preprocess.reduce import Reduced
from foveola.preprocess.robust import evaluate, fit_floor

ILM_LEVEL = 0.3  # thresholds, as shares of the way from the dark level to the A-scan's peak
RPE_LEVEL = 0.85
MIN_CONTRAST = 7.0  # an A-scan's peak, in SDs of the noise; noise alone reaches about 4
ILM_RUN_UM = 38.0  # tissue is thicker than this, and a detached hyaloid is not
INNER_RETINA_UM = 85.0  # bright nerve fibres within this of the ILM are not the RPE
EDGE_REACH_UM = 30.0
IS_OS_ABOVE_RPE_UM = (35.0, 110.0)
OUTLIER_UM = 45.0
MEDIAN_COLUMNS = 7
MIN_RETINA_UM = 100.0  # an "ILM" closer than this to the floor is the IS-OS, under a dark fovea
VITREOUS_ABOVE_ILM_UM = np.arange(40.0, 140.0, 16.0)[:, None]
BAND_ABOVE_FLOOR_UM = np.arange(10.0, 50.0, 8.0)[:, None]
MIN_BAND_SHARE = 0.38  # of the peak: retinas give 0.6 to 1


@dataclass(frozen=True, kw_only=True, eq=False)
class Outline:
    """On the columns of the reduced scan. Depths are in µm from the centre of the scan's first row."""

    depth_um: Rows  # (3, B-scan, column): ILM, IS-OS, end of the RPE
    floor: Floats  # (B-scan, coefficient): the smooth curve through the end of the RPE
    found: Mask  # (B-scan, column): whether the A-scan shows retina
    vitreous: Floats  # (B-scan,): the grey just above the retina
    bright: Floats  # (B-scan,): the grey of the brightest band


def find_outline(reduced: Reduced, *, axial_um: float, width_mm: float) -> Outline:
    signal = reduced.pixels - reduced.dark[:, None, None].astype(np.float32)
    peak = signal.max(axis=1)
    usual = np.quantile(peak, 0.75, axis=1, keepdims=True)
    found = peak > np.maximum(MIN_CONTRAST * reduced.noise[:, None], np.maximum(0.1 * usual, 3))
    rows = _threshold(signal, np.maximum(peak, 0.3 * usual).astype(np.float32), reduced.axial_um)
    depth_um = ((rows + 0.5) * reduced.row_factor - 0.5) * axial_um

    local = ndimage.median_filter(depth_um, (1, 1, MEDIAN_COLUMNS), mode="mirror")
    keep = found & (np.abs(depth_um - local) < OUTLIER_UM)
    floor = fit_floor(depth_um[2], keep[2], degree=int(np.clip(2 + round(width_mm / 3), 2, 6)))
    floor_um = evaluate(floor, depth_um.shape[2])
    height_um = depth_um - floor_um
    keep &= height_um[0] < -MIN_RETINA_UM
    for boundary, b in np.ndindex(depth_um.shape[:2]):
        line, at = height_um[boundary, b], np.flatnonzero(keep[boundary, b])
        line[:] = np.interp(np.arange(len(line)), at, line[at]) if len(at) else 0.0
    depth_um = np.maximum.accumulate(height_um + floor_um)

    # Noise has peaks too, but no bright band that runs along a smooth curve under a dark vitreous.
    vitreous = np.quantile(reduced.at(depth_um[0][:, None] - VITREOUS_ABOVE_ILM_UM), 0.4, axis=(1, 2))
    band = reduced.at(floor_um[:, None] - BAND_ABOVE_FLOOR_UM).mean(axis=1)
    contrast = np.quantile(band, 0.7, axis=1) - vitreous
    found &= ((contrast > MIN_BAND_SHARE * usual[:, 0]) & keep[0].any(axis=1))[:, None]
    return Outline(
        depth_um=depth_um, floor=floor, found=found, vitreous=vitreous, bright=reduced.dark + usual[:, 0]
    )


@jit
def _threshold(signal: Floats, peak: Map, axial_um: float) -> Rows:
    bscans, depth, columns = signal.shape
    run, reach = int(ILM_RUN_UM / axial_um) + 1, int(EDGE_REACH_UM / axial_um) + 1
    rows = np.zeros((3, bscans, columns))
    for b in range(bscans):
        for a in range(columns):
            ascan = signal[b, :, a].copy()
            ilm = _first_run(ascan, ILM_LEVEL * peak[b, a], run)
            outer = min(ilm + int(INNER_RETINA_UM / axial_um), depth - 1)
            level = RPE_LEVEL * ascan[outer:].max()
            rpe = depth - 1
            while rpe > outer and ascan[rpe] < level:
                rpe -= 1
            near, far = int(IS_OS_ABOVE_RPE_UM[0] / axial_um), int(IS_OS_ABOVE_RPE_UM[1] / axial_um)
            rows[0, b, a] = _steepest(ascan, ilm - reach, ilm + 2, 1.0)
            rows[1, b, a] = _steepest(ascan, max(rpe - far, ilm + reach), rpe - near, 1.0)
            rows[2, b, a] = _steepest(ascan, rpe - 2, rpe + reach, -1.0)
    return rows


@jit
def _first_run(ascan: Floats, level: float, length: int) -> int:
    count = 0
    for row in range(len(ascan)):
        count = count + 1 if ascan[row] > level else 0
        if count == length:
            return row - length + 1
    return int(np.argmax(ascan))


@jit
def _steepest(ascan: Floats, start: int, stop: int, sign: float) -> float:
    """Where the A-scan rises (sign 1) or falls (sign −1) most steeply: midway between two rows."""
    best = min(max(start, 0), len(ascan) - 2)
    for row in range(best + 1, min(stop + 1, len(ascan) - 1)):
        if sign * (ascan[row + 1] - ascan[row]) > sign * (ascan[best + 1] - ascan[best]):
            best = row
    return best + 0.5
