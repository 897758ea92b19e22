"""Exact bounds on the optimum, which leave the minimum cut little to do.

The energy is submodular. So if every surface lies at or before the optimum, then moving one of them to its
best row, given all the others, cannot carry it past the optimum. Repeating that from both ends of the band
closes in on the optimum from both sides. A hard constraint pushes a surface on as far as it demands,
and holds it back until its neighbour has moved.
"""

from functools import partial

import numpy as np

from foveola.domain.arrays import Ints
from foveola.domain.jit import jit
from foveola.domain.threads import in_threads
from foveola.segment.problem import Problem

# In each round. Where the two sides have met, the next round has nothing to do.
SWEEPS = (1, 1, 10)  # stopping early only leaves more to the cut


def bracket(problem: Problem) -> tuple[Ints, Ints]:
    """Rows (site, surface) between which an optimum lies."""
    sites = len(problem.low)
    limits = _incidence(problem.limits.a, problem.limits.b, sites)
    springs = _incidence(problem.springs.a, problem.springs.b, sites)
    for sweeps in SWEEPS:
        low, high = in_threads(partial(_advance, problem, limits, springs, sweeps), (1, -1))
        problem = problem._replace(low=low, high=high)
    return problem.low, problem.high


@jit
def _incidence(a: Ints, b: Ints, sites: int) -> tuple[Ints, Ints]:
    """For each site in turn its (link, other site, 1 if the site is `a` else −1), and where they start."""
    first = np.zeros(sites + 1, np.int64)
    for link in range(len(a)):
        first[a[link] + 1] += 1
        first[b[link] + 1] += 1
    first = np.cumsum(first)
    free = first.copy()
    entries = np.empty((first[-1], 3), np.int32)
    for link in range(len(a)):
        for site, other, side in ((a[link], b[link], 1), (b[link], a[link], -1)):
            entries[free[site], 0], entries[free[site], 1], entries[free[site], 2] = link, other, side
            free[site] += 1
    return first, entries


@jit
def _advance(
    problem: Problem, at_limits: tuple[Ints, Ints], at_springs: tuple[Ints, Ints], sweeps: int, sign: int
) -> Ints:
    """Move all surfaces from the band's low end (sign 1) or its high end (sign −1) while that pays."""
    low, high, costs, start, thickest, limits, springs = problem
    (first_limit, limit_entries), (first_spring, spring_entries) = at_limits, at_springs
    least, most, rest, weight = limits.least, limits.most, springs.rest, springs.weight
    rows, far = (low.copy(), high) if sign > 0 else (high.copy(), low)
    sites, surfaces = rows.shape
    stale = np.full(sites, 2**surfaces - 1, np.int32)  # a bit for each surface whose neighbours have moved
    bends = np.zeros((high - low).max() + 2, np.int64)  # how the springs' slope changes at each step

    for sweep in range(sweeps):
        for turn in range(sites):
            site = sites - 1 - turn if sweep % 2 else turn
            todo, moved = stale[site], 0
            if todo == 0:
                continue
            stale[site] = 0
            for step in range(surfaces):
                k = surfaces - 1 - step if sign > 0 else step  # the surface in front makes room first
                if not todo & (1 << k) or rows[site, k] == far[site, k]:
                    continue
                top, bottom = np.int64(low[site, k]), np.int64(high[site, k])
                for entry in range(first_limit[site], first_limit[site + 1]):
                    link, beside = limit_entries[entry, 0], rows[limit_entries[entry, 1], k]
                    if limit_entries[entry, 2] > 0:
                        top, bottom = max(top, beside + least[link, k]), min(bottom, beside + most[link, k])
                    else:
                        top, bottom = max(top, beside - most[link, k]), min(bottom, beside - least[link, k])
                if k > 0:
                    above = rows[site, k - 1]
                    top, bottom = max(top, above), min(bottom, above + thickest[k - 1])
                if k < surfaces - 1:
                    below = rows[site, k + 1]
                    top, bottom = max(top, below - thickest[k]), min(bottom, below)
                row = max(top, rows[site, k]) if sign > 0 else min(bottom, rows[site, k])
                row = min(max(row, low[site, k]), high[site, k])
                room = bottom - row if sign > 0 else row - top

                best = 0
                if room > 0:
                    for distance in range(room + 1):
                        bends[distance] = 0
                    slope = 0
                    for entry in range(first_spring[site], first_spring[site + 1]):
                        link, other = spring_entries[entry, 0], spring_entries[entry, 1]
                        target = rows[other, k] + spring_entries[entry, 2] * rest[link, k]
                        bends[min(max(sign * (target - row), 0), room)] += 2 * weight[link, k]
                        slope -= weight[link, k]
                    # Both directions break ties towards the low end, so they bracket the same optimum.
                    at = start[site, k] + row
                    lowest, tension = np.int64(costs[at]), 0
                    for distance in range(1, room + 1):
                        slope += bends[distance - 1]
                        tension += slope
                        total = tension + np.int64(costs[at + sign * distance])
                        if total < lowest + (sign < 0):
                            best, lowest = distance, total
                row += sign * best
                if row != rows[site, k]:
                    rows[site, k] = row
                    moved |= 1 << k
                    todo |= (5 << k) >> 1
            if moved:
                stale[site] |= moved << 1 if sign > 0 else moved >> 1
                for entry in range(first_spring[site], first_spring[site + 1]):
                    stale[spring_entries[entry, 1]] |= moved
                for entry in range(first_limit[site], first_limit[site + 1]):
                    stale[limit_entries[entry, 1]] |= moved
    return rows
