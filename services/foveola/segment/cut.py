"""The exact minimum of a `Problem`, by one minimum s-t cut.

A node stands for "this surface lies at this row or deeper", and is true on the source's side.
Reference: Li et al. 2006.
"""

import maxflow
import numpy as np

from foveola.domain.arrays import Ints
from foveola.domain.jit import jit
from foveola.segment.bracket import bracket
from foveola.segment.problem import FORBIDDEN, Problem


def solve(problem: Problem) -> Ints:
    """Optimal rows (site, surface). Only what the bracket leaves open goes into the graph."""
    return _cut(problem, *bracket(problem))


def solve_plain(problem: Problem) -> Ints:
    """The papers' route, a node for every row of the band: the oracle and the baseline for `solve`."""
    return _cut(problem, problem.low, problem.high)


def _cut(problem: Problem, low: Ints, high: Ints) -> Ints:
    sizes = (high - low).astype(np.int64)
    ends = np.cumsum(sizes).reshape(sizes.shape)
    if ends[-1, -1] == 0:
        return low
    excess, tails, heads, forward, backward = _build(problem, low, high, ends - sizes - low - 1)
    graph = maxflow.Graph[int](len(excess), len(tails))
    nodes = graph.add_nodes(len(excess))
    graph.add_grid_tedges(nodes, np.maximum(-excess, 0), np.maximum(excess, 0))
    if len(tails):
        graph.add_edges(tails, heads, forward, backward)
    graph.maxflow()
    true_before = np.concatenate([[0], np.cumsum(~graph.get_grid_segments(nodes))])
    return np.asarray(low + true_before[ends] - true_before[ends - sizes], np.int16)


@jit
def _build(problem: Problem, low: Ints, high: Ints, node: Ints) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """What each node costs if true, and the edges. Row r of a surface, above `low`, is `node` + r."""
    costs, start, thickest, limits, springs = problem[2:]
    least, most, rest, weight = limits.least, limits.most, springs.rest, springs.weight
    sites, surfaces = low.shape
    open_rows = (high - low).sum(axis=1)
    excess = np.zeros(open_rows.sum(), np.int64)
    # An upper bound: the pages that no edge reaches are never touched.
    size = 3 * len(excess) + 2 * open_rows[limits.a].sum() + open_rows[springs.a].sum()
    tails, heads = np.empty(size, np.int32), np.empty(size, np.int32)
    forward, backward = np.empty(size, np.int64), np.empty(size, np.int64)
    count = np.zeros(1, np.int64)

    def edge(tail: int, head: int, there: int, back: int) -> None:
        at = count[0]
        tails[at], heads[at], forward[at], backward[at] = tail, head, there, back
        count[0] += 1

    def tie(a: int, j: int, b: int, k: int, shift: int, over: int, under: int) -> None:
        """Charge `over` for each row by which (a, j) exceeds (b, k) + shift, and `under` for each short."""
        low_b, high_b = low[b, k] + shift, high[b, k] + shift
        for row in range(low[a, j] + 1, high[a, j] + 1):
            if row <= low_b:
                excess[node[a, j] + row] -= under
            elif row > high_b:
                excess[node[a, j] + row] += over
            else:
                edge(node[a, j] + row, node[b, k] + row - shift, over, under)
        for row in range(low_b + 1, high_b + 1):
            if row <= low[a, j]:
                excess[node[b, k] + row - shift] -= over
            elif row > high[a, j]:
                excess[node[b, k] + row - shift] += under

    def cap(a: int, j: int, b: int, k: int, shift: int) -> None:
        """Forbid (a, j) to exceed (b, k) + shift."""
        if high[a, j] > low[b, k] + shift:
            tie(a, j, b, k, shift, FORBIDDEN, 0)

    for site in range(sites):
        for k in range(surfaces):
            for row in range(low[site, k] + 1, high[site, k] + 1):
                at = start[site, k] + row
                excess[node[site, k] + row] += np.int64(costs[at]) - np.int64(costs[at - 1])
                if row > low[site, k] + 1:
                    edge(node[site, k] + row, node[site, k] + row - 1, FORBIDDEN, 0)
            if k:
                cap(site, k - 1, site, k, 0)
                cap(site, k, site, k - 1, thickest[k - 1])
    for link in range(len(limits.a)):
        a, b = limits.a[link], limits.b[link]
        for k in range(surfaces if open_rows[a] + open_rows[b] else 0):
            cap(a, k, b, k, most[link, k])
            cap(b, k, a, k, -least[link, k])
    for link in range(len(springs.a)):
        a, b = springs.a[link], springs.b[link]
        for k in range(surfaces if open_rows[a] + open_rows[b] else 0):
            if weight[link, k] and (high[a, k] > low[a, k] or high[b, k] > low[b, k]):
                tie(a, k, b, k, rest[link, k], weight[link, k], weight[link, k])
    return excess, tails[: count[0]], heads[: count[0]], forward[: count[0]], backward[: count[0]]
