"""Carry a retina's own departure from the shape model across the gaps in its evidence."""

import numpy as np
from scipy import linalg

from foveola.domain.arrays import Floats, Rows

# Springs between neighbouring columns, against a weight of 1 for a known value:
LAYER_SPRING = 0.3  # on each layer's thickness
FLOOR_SPRING = 0.3  # on the last boundary's depth
RIDGE = 1e-8  # keeps a B-scan without any known value solvable


def bridge(values: Rows, weight: Floats) -> Rows:
    """Interpolate (boundary, B-scan, column) along each B-scan, by least squares.

    Layers keep their thickness, so a hidden boundary follows the visible ones above and below it. Nothing
    decays towards zero, however wide a gap is.
    """
    count, bscans, columns = values.shape
    layers = np.diff(np.eye(count), axis=0)
    springs = LAYER_SPRING * layers.T @ layers
    springs[-1, -1] += FLOOR_SPRING
    own, below = np.diag(springs), np.diag(springs, 1)

    # Unknowns run down each column in turn, so the normal equations are banded.
    ahead = (np.arange(columns) < columns - 1)[:, None] * 1.0
    bands = np.zeros((count + 2, columns, count))
    bands[0] = (ahead + ahead[::-1]) * own
    bands[1, :, :-1] = (ahead + ahead[::-1]) * below
    bands[count - 1, :, 1:] = bands[count + 1, :, :-1] = -ahead * below
    bands[count] = -ahead * own
    system = np.tile(bands.reshape(count + 2, -1), bscans)
    system[0] += weight.transpose(1, 2, 0).ravel() + RIDGE
    solved = linalg.solveh_banded(system, (weight * values).transpose(1, 2, 0).ravel(), lower=True)
    return np.asarray(solved.reshape(bscans, columns, count).transpose(2, 0, 1), np.float32)
