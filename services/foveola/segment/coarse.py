"""Low-resolution surfaces, which settle the edge that each boundary follows (Lang et al. 2015, 2.1).

Springs between neighbours bridge shadows and outvote a jump to a wrong edge. They would also flatten
fine detail, so the full-resolution cut has none.
"""

import numpy as np
from scipy import ndimage

from foveola.domain.arrays import Bytes, Ints, Rows
from foveola.domain.flat import COST_PER_NAT, Evidence
from foveola.domain.jit import jit
from foveola.domain.layers import Boundary
from foveola.domain.resample import resample_columns
from foveola.segment.constraints import by_site, by_surface, find_neighbours, in_order, smoothness, thickest
from foveola.segment.cut import solve
from foveola.segment.problem import UNITS_PER_NAT, Springs, make_problem, pack

POOLED_ASCANS = 4  # 92 µm
PLAUSIBLE_NATS = 4  # rows within this of an A-scan's best stay in the graph
REACH_PX = 40  # but none this far from the first guess
MEDIAN_COLUMNS = 5
SPRING_NATS = 0.2  # a row, between neighbours 100 µm apart


def coarse_surfaces(evidence: Evidence) -> Rows:
    """(boundary, B-scan, pooled A-scan), in rows of the flattened crop."""
    frame = evidence.flat.frame
    columns = round(frame.geometry.ascans / POOLED_ASCANS)
    geometry = frame.geometry.resampled(columns, axial_um=frame.geometry.axial_um)
    visible = resample_columns(frame.visible.astype(np.float32), columns) > 0.4

    costs, best, first, last = _pool(evidence.costs, columns)
    filtered = ndimage.median_filter(best, (1, 1, MEDIAN_COLUMNS), mode="mirror")
    guess = by_site(in_order(filtered.astype(np.float32)))
    reach = REACH_PX * visible.reshape(-1, 1)
    low, high = np.clip(by_site(first), guess - reach, guess), np.clip(by_site(last), guess, guess + reach)

    neighbours = find_neighbours(geometry, visible)
    # Each B-scan is flattened on its own, so springs across them measure heights from BM.
    reference = guess[:, Boundary.BM]
    across = neighbours.a // columns != neighbours.b // columns
    rest = across * (reference[neighbours.a] - reference[neighbours.b])
    weight = SPRING_NATS * UNITS_PER_NAT * np.minimum(100 / neighbours.distance_um, 1)
    each = np.ones(len(Boundary), np.int16)
    problem = make_problem(
        low,
        high,
        pack(costs.reshape(len(Boundary), len(guess), -1), low, high, guess, UNITS_PER_NAT // COST_PER_NAT),
        thickest(guess, geometry.axial_um),
        smoothness(neighbours, guess, reference, geometry.axial_um),
        Springs(neighbours.a, neighbours.b, np.outer(rest, each), np.outer(weight.astype(int), each)),
    )
    return by_surface(solve(problem), geometry)


@jit
def _pool(costs: Bytes, columns: int) -> tuple[Bytes, Ints, Ints, Ints]:
    """Mean costs of groups of A-scans, with each group's best row and its first and last plausible one."""
    surfaces, bscans, ascans, depth = costs.shape
    pooled = np.empty((surfaces, bscans, columns, depth), np.uint8)
    found = np.empty((3, surfaces, bscans, columns), np.int16)
    sums = np.empty(depth, np.float32)
    for k, b, column in np.ndindex(surfaces, bscans, columns):
        start, stop = round(column * ascans / columns), round((column + 1) * ascans / columns)
        sums[:] = 0
        for a in range(start, stop):
            for row in range(depth):
                sums[row] += costs[k, b, a, row]
        share, best = np.float32(1 / (stop - start)), 0
        for row in range(depth):
            pooled[k, b, column, row] = np.uint8(sums[row] * share)
        for row in range(depth):
            if sums[row] < sums[best]:
                best = row
        level = sums[best] + PLAUSIBLE_NATS * COST_PER_NAT * (stop - start)
        first, last = 0, depth - 1
        while sums[first] > level:
            first += 1
        while sums[last] > level:
            last -= 1
        found[0, k, b, column], found[1, k, b, column], found[2, k, b, column] = best, first, last
    return pooled, found[0], found[1], found[2]
