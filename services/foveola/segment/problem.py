"""The energy that a minimum cut minimises: ordered surfaces over a set of A-scans, called sites.

Each surface has one whole-numbered row at each site. References: Li et al. 2006; Lang et al. 2015, Eq. 3.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foveola.domain.arrays import Ints
from foveola.domain.jit import jit

UNITS_PER_NAT = 1000  # energies are whole numbers, so that solvers can be compared exactly
FORBIDDEN = 2**40  # more than any feasible energy that a move could save


class Limits(NamedTuple):
    """Hard constraints: least ≤ rows[a] − rows[b] ≤ most, for each surface."""

    a: Ints  # (link,) int32 sites
    b: Ints
    least: Ints  # (link, surface) int16
    most: Ints


class Springs(NamedTuple):
    """Soft constraints, which cost weight × |rows[a] − rows[b] − rest| for each surface."""

    a: Ints  # (link,) int32 sites
    b: Ints
    rest: Ints  # (link, surface) int16
    weight: Ints


class Problem(NamedTuple):
    """A named tuple, because compiled code takes it as it is."""

    low: Ints  # (site, surface) int16: the band of allowed rows, ends included
    high: Ints
    costs: Ints  # uint16: each band's costs in turn
    start: Ints  # (site, surface) int64: row r costs costs[start + r]
    thickest: Ints  # (surface − 1,) int16: 0 ≤ rows[k + 1] − rows[k] ≤ thickest[k]
    limits: Limits
    springs: Springs


def make_problem(
    low: Ints, high: Ints, costs: Ints, thickest: Ints, limits: Limits, springs: Springs
) -> Problem:
    """Bring the parts to the types that the solvers are compiled for."""

    def short(values: Ints) -> Ints:
        return np.ascontiguousarray(values, np.int16)

    def sites(values: Ints) -> Ints:
        return np.ascontiguousarray(values, np.int32)

    sizes = (high - low + 1).astype(np.int64)
    start = np.cumsum(sizes).reshape(sizes.shape) - sizes - low
    return Problem(
        short(low),
        short(high),
        np.ascontiguousarray(costs, np.uint16),
        np.ascontiguousarray(start),
        short(thickest),
        Limits(sites(limits.a), sites(limits.b), short(limits.least), short(limits.most)),
        Springs(sites(springs.a), sites(springs.b), short(springs.rest), short(springs.weight)),
    )


def no_springs(surfaces: int) -> Springs:
    sites, values = np.empty(0, np.int32), np.empty((0, surfaces), np.int16)
    return Springs(sites, sites, values, values)


def join(problems: Sequence[Problem], between: Sequence[Springs]) -> Problem:
    """One problem out of several. `between[t]` ties sites `a` of problem t to sites `b` of problem t + 1."""
    first = np.cumsum([0] + [len(problem.low) for problem in problems])
    limits = [
        (p.limits.a + at, p.limits.b + at, *p.limits[2:]) for p, at in zip(problems, first, strict=False)
    ]
    springs = [
        (p.springs.a + at, p.springs.b + at, *p.springs[2:]) for p, at in zip(problems, first, strict=False)
    ]
    springs += [(tie.a + first[t], tie.b + first[t + 1], *tie[2:]) for t, tie in enumerate(between)]
    return make_problem(
        np.concatenate([problem.low for problem in problems]),
        np.concatenate([problem.high for problem in problems]),
        np.concatenate([problem.costs for problem in problems]),
        np.max([problem.thickest for problem in problems], axis=0),
        Limits(*map(np.concatenate, zip(*limits, strict=True))),
        Springs(*map(np.concatenate, zip(*springs, strict=True))),
    )


@jit
def pack(costs: Ints, low: Ints, high: Ints, centre: Ints, scale: int) -> Ints:
    """Rows `low` to `high` of costs (surface, site, row), scaled, as `Problem.costs`.

    One unit for each row away from `centre` settles ties, which would otherwise all fall to one side.
    """
    packed = np.empty((high - low + 1).sum(), np.uint16)
    at = 0
    for site in range(low.shape[0]):
        for k in range(low.shape[1]):
            for row in range(low[site, k], high[site, k] + 1):
                packed[at] = costs[k, site, row] * scale + abs(row - centre[site, k])
                at += 1
    return packed


def energy(problem: Problem, rows: Ints) -> float:
    """The energy of rows (site, surface): infinite if they break a hard constraint."""
    rows = rows.astype(np.int64)
    limits, springs = problem.limits, problem.springs
    step, thickness = rows[limits.a] - rows[limits.b], np.diff(rows, axis=1)
    if (
        ((rows < problem.low) | (rows > problem.high)).any()
        or ((step < limits.least) | (step > limits.most)).any()
        or ((thickness < 0) | (thickness > problem.thickest)).any()
    ):
        return np.inf
    stretch = np.abs(rows[springs.a] - rows[springs.b] - springs.rest)
    return float(problem.costs[problem.start + rows].sum(dtype=np.int64) + (springs.weight * stretch).sum())
