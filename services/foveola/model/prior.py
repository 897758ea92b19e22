"""The shape model as a prior where a shadow hides the evidence, and as a test for unusual shapes.

The model knows healthy eyes only. So it gives the relief inside a gap and never the level, and it stays out
wherever the retina may be diseased: where it is well lit yet unclear, and where it departs from the model.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage

from foveola.domain.arrays import Bytes, Floats, Ints, Map, Mask, Rows
from foveola.domain.flat import AXIAL_UM, COST_PER_NAT, LATERAL_UM, Evidence, FlatScan
from foveola.domain.jit import jit
from foveola.domain.layers import Boundary
from foveola.domain.ramp import ramp
from foveola.domain.resample import resample_columns
from foveola.model.statistical.bridge import bridge
from foveola.model.statistical.points import fit_points
from foveola.model.statistical.shape import DISC_MM, ShapeModel, columns_mm
from foveola.model.statistical.texture import POOLED_ASCANS

# A point's sureness is the probability that its boundary lies within 10 µm of its best row.
NEAR_ROWS = 2
CONFIDENT = 0.8  # such points shape the model, and the prior leaves them alone
LIKELY = 0.5  # such points count towards an unusual shape, as disease makes the network less sure

MACULA_MM = 2.5  # shapes are judged this far from the fovea, which keeps the optic disc out
LESION_ASCANS = 13  # a departure must fill half of these 300 µm
UNUSUAL_UM = 60.0  # healthy eyes reach 45, where a tilted beam shows Henle's fibres

# The prior's strength is a product of ramps, each from (none, full):
BY_SURENESS = CONFIDENT, 0.65
BY_LIGHT = 0.6, 0.45  # the RPE's brightness, which is 0.8 to 1 in the open
BY_DEPARTURE_UM = 35.0, 20.0  # of confident points from the model, within NEARBY_MM
BY_DISSENT_UM = 35.0, 25.0  # of likely points from the prior itself, within DISSENT_ASCANS
BY_SUPPORT = 0.2, 0.3  # the share of the B-scan in which its least clear boundary is confident
BY_DISTANCE_MM = (
    DISC_MM,
    DISC_MM - 0.2,
)  # from the fovea's column; the optic disc has no RPE, but is no shadow
NEARBY_MM, DISSENT_ASCANS = 0.7, 31
SD_UM = 6.0
MAX_NATS = 4.0  # evidence that is this much stronger elsewhere overrules the prior


def apply_prior(evidence: Evidence, shape: ShapeModel) -> Evidence:
    """Costs only ever rise, so no row's confidence does."""
    flat = evidence.flat
    rows, sureness = _peaks(evidence.costs, evidence.costs.argmin(axis=3))
    sureness *= flat.frame.visible
    confident, likely, ascans = sureness >= CONFIDENT, sureness >= LIKELY, rows.shape[2]

    columns = round(ascans / POOLED_ASCANS)
    share = resample_columns(confident.astype(np.float32), columns)
    seen, weight = resample_columns(confident * rows, columns) / np.maximum(share, 1e-6), share**2
    model, from_fovea_mm = _fit(shape, seen, weight, resample_columns(columns_mm(ascans).numpy(), columns))
    left, from_fovea_mm = rows - resample_columns(model, ascans), resample_columns(from_fovea_mm, ascans)

    # The model does not say which B-scan holds the fovea, so the middle one stands for it.
    geometry = flat.frame.geometry
    across_mm = (geometry.starts_mm - geometry.center_mm) @ geometry.normal
    macula = np.hypot(from_fovea_mm, across_mm[:, None]) <= MACULA_MM
    if (_departure_um(left, likely)[macula] > UNUSUAL_UM).any():
        return replace(evidence, unusual_shape=True)

    expected = resample_columns(model + bridge(seen - model, weight), ascans)
    strength = ramp(sureness, BY_SURENESS) * (
        ramp(_light(flat, expected), BY_LIGHT)
        * ramp(_largest_nearby(_departure_um(left, confident), across_mm), BY_DEPARTURE_UM)
        * ramp(
            ndimage.maximum_filter1d(_departure_um(rows - expected, likely), DISSENT_ASCANS), BY_DISSENT_UM
        )
        * ramp(share.mean(axis=2).min(axis=0), BY_SUPPORT)[:, None]
        * ramp(np.abs(from_fovea_mm), BY_DISTANCE_MM)
    )
    return replace(evidence, costs=_penalised(evidence.costs, expected, strength))


def _fit(shape: ShapeModel, rows: Rows, weight: Floats, x_mm: Floats) -> tuple[Rows, Map]:
    """The model's rows, counted from BM, as that is level in a flattened scan; and where its fovea is."""
    depth_um, weights = (torch.from_numpy(part).transpose(0, 1) for part in (rows * AXIAL_UM, weight))
    placed = fit_points(shape, depth_um, weights, torch.from_numpy(x_mm))
    fitted = placed.depth_um.numpy().swapaxes(0, 1) / AXIAL_UM
    return fitted - fitted[Boundary.BM], placed.from_fovea_mm.numpy()


def _departure_um(left: Rows, counted: Mask) -> Map:
    """By how much the distance between any two counted boundaries differs from the model's."""
    spread = left.max(axis=0, where=counted, initial=-np.inf) - left.min(
        axis=0, where=counted, initial=np.inf
    )
    return np.asarray(ndimage.median_filter(np.maximum(spread, 0) * AXIAL_UM, (1, LESION_ASCANS)))


def _largest_nearby(values: Map, across_mm: Floats) -> Map:
    """A lesion's edge may show in one B-scan while its neighbours are all shadow."""
    along = ndimage.maximum_filter1d(values, round(2000 * NEARBY_MM / LATERAL_UM))
    return np.array([along[np.abs(across_mm - own_mm) <= NEARBY_MM].max(axis=0) for own_mm in across_mm])


def _light(flat: FlatScan, rows: Rows) -> Map:
    band = np.rint(np.linspace(rows[Boundary.OS_RPE], rows[Boundary.BM], 5, axis=1)[:, 1:-1]).astype(int)
    greys = np.take_along_axis(flat.pixels, band.clip(0, flat.pixels.shape[1] - 1), axis=1)
    return np.asarray(ndimage.uniform_filter1d(greys.mean(axis=1), POOLED_ASCANS))


@jit
def _peaks(costs: Bytes, best: Ints) -> tuple[Rows, Floats]:
    """The mean row near each best one, and its sureness."""
    probability = np.exp(-np.arange(256) / COST_PER_NAT)
    rows, masses = np.empty(best.shape, np.float32), np.empty(best.shape, np.float32)
    for k, b, a in np.ndindex(best.shape):
        at, mass, moment = int(best[k, b, a]), 0.0, 0.0
        for row in range(max(at - NEAR_ROWS, 0), min(at + NEAR_ROWS + 1, costs.shape[3])):
            mass += probability[costs[k, b, a, row]]
            moment += probability[costs[k, b, a, row]] * row
        rows[k, b, a], masses[k, b, a] = moment / mass, mass
    return rows, masses


@jit
def _penalised(costs: Bytes, rows: Rows, strength: Floats) -> Bytes:
    raised = costs.copy()
    for k, b, a in np.ndindex(rows.shape):
        if strength[k, b, a] > 0:
            for row in range(costs.shape[3]):
                nats = strength[k, b, a] * min(
                    0.5 * ((row - rows[k, b, a]) * AXIAL_UM / SD_UM) ** 2, MAX_NATS
                )
                raised[k, b, a, row] = min(costs[k, b, a, row] + int(COST_PER_NAT * nats + 0.5), 255)
    return raised
