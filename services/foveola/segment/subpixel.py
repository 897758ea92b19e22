"""Sub-pixel surfaces and their confidence, from the evidence around the rows that the cut chose."""

import numpy as np
from scipy import ndimage

from foveola.domain.arrays import Bytes, Floats, Ints, Rows
from foveola.domain.flat import AXIAL_UM, COST_PER_NAT
from foveola.domain.geometry import Geometry
from foveola.domain.jit import jit
from foveola.segment.band import KEPT_PX, Band
from foveola.segment.constraints import in_order

WINDOW_PX = 6.0
JITTER_COLUMNS, MAX_JITTER_PX = 2.0, 0.3
NEAR_PX = 10.0 / AXIAL_UM  # confidence is the probability that the boundary is this near
PROBABILITY = np.exp(-np.arange(256) / COST_PER_NAT)  # of each stored cost


def refine(band: Band, rows: Ints, geometry: Geometry, *, reach_px: float) -> Rows:
    """Move whole rows (site, surface), by about `reach_px` at most, to the local mean of the evidence."""
    refined = _local_mean(band.costs, band.centre, rows, reach_px)
    return in_order(without_jitter(refined.reshape(-1, geometry.bscans, geometry.ascans)))


def without_jitter(rows: Rows) -> Rows:
    """Take out what speckle adds from one column to the next.

    Filtering twice leaves a parabola whole, so a pit keeps its depth. The limit keeps a step sharp.
    """
    jitter = rows
    for _ in range(2):
        jitter = jitter - ndimage.gaussian_filter1d(jitter, JITTER_COLUMNS, mode="nearest")
    return np.asarray(rows - jitter.clip(-MAX_JITTER_PX, MAX_JITTER_PX))


def confidence(band: Band, rows: Rows) -> Floats:
    return _mass_near(band.costs, band.centre, rows.reshape(len(rows), -1)).reshape(rows.shape)


@jit
def _local_mean(costs: Bytes, centre: Ints, rows: Ints, reach_px: float) -> Floats:
    """The window tapers and follows the mean, so that the result does not cling to whole rows."""
    refined = np.empty(costs.shape[:2], np.float32)
    for k, site in np.ndindex(refined.shape):
        top = centre[site, k] - KEPT_PX
        mean = chosen = float(rows[site, k] - top)
        for _ in range(2):
            mass, moment = 1e-4, 0.0  # with no evidence in the window, the cut's row stands
            for row in range(
                max(int(mean - WINDOW_PX) + 1, 0), min(int(mean + WINDOW_PX) + 1, costs.shape[2])
            ):
                weight = PROBABILITY[costs[k, site, row]] * (1 - (row - mean) ** 2 * (1 / WINDOW_PX**2))
                mass += weight
                moment += weight * (row - mean)
            mean += moment / mass
        refined[k, site] = top + min(max(mean, chosen - reach_px), chosen + reach_px)
    return refined


@jit
def _mass_near(costs: Bytes, centre: Ints, rows: Floats) -> Floats:
    masses = np.empty(rows.shape, np.float32)
    for k, site in np.ndindex(rows.shape):
        at, mass = rows[k, site] - centre[site, k] + KEPT_PX, 0.0
        for row in range(max(int(at - NEAR_PX), 0), min(int(at + NEAR_PX) + 2, costs.shape[2])):
            mass += PROBABILITY[costs[k, site, row]] * min(max(NEAR_PX + 0.5 - abs(row - at), 0.0), 1.0)
        masses[k, site] = min(mass, 1.0)
    return masses
