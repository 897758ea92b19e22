from itertools import product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from foveola.segment.bracket import bracket
from foveola.segment.cut import solve, solve_plain
from foveola.segment.problem import Limits, Springs, energy, join, make_problem, no_springs

seeds = st.integers(0, 2**32)


def random_problem(seed, *, sites, surfaces, reach, links):
    """Tight constraints around a feasible guess. Few distinct costs make many ties."""
    rng = np.random.default_rng(seed)
    guess = np.cumsum(rng.integers(0, 3, (sites, surfaces)), axis=1)
    low = guess - rng.integers(0, reach + 1, guess.shape)
    high = guess + rng.integers(0, reach + 1, guess.shape)
    scale = rng.choice([3, 30, 1000])
    size = (links, surfaces)

    def pairs():
        a = rng.integers(0, sites, links)
        return a, (a + rng.integers(1, sites, links)) % sites

    a, b = pairs()
    step = guess[a] - guess[b]
    return make_problem(
        low,
        high,
        rng.integers(0, scale, (high - low + 1).sum()),
        np.diff(guess, axis=1).max(axis=0) + rng.integers(0, 2),
        Limits(a, b, step - rng.integers(0, 4, size), step + rng.integers(0, 4, size)),
        Springs(*pairs(), rng.integers(-2, 3, size), rng.integers(0, scale // 3 + 1, size)),
    )


@settings(max_examples=150)
@given(seeds)
def test_both_solvers_match_brute_force_on_tiny_problems(seed):
    problem = random_problem(seed, sites=3, surfaces=2, reach=2, links=2)
    bands = [range(low, high + 1) for low, high in zip(problem.low.flat, problem.high.flat, strict=True)]
    best = min(energy(problem, np.reshape(rows, (3, 2))) for rows in product(*bands))
    assert np.isfinite(best)
    assert energy(problem, solve(problem)) == energy(problem, solve_plain(problem)) == best


@settings(max_examples=100)
@given(seeds, st.integers(0, 120))
def test_the_tuned_solver_reaches_the_plain_graphs_energy(seed, links):
    problem = random_problem(seed, sites=60, surfaces=4, reach=4, links=links)
    assert energy(problem, solve(problem)) == energy(problem, solve_plain(problem)) < np.inf


@given(seeds)
def test_the_bracket_is_ordered_and_inside_the_band(seed):
    problem = random_problem(seed, sites=40, surfaces=3, reach=4, links=20)
    low, high = bracket(problem)
    assert ((problem.low <= low) & (low <= high) & (high <= problem.high)).all()
    assert (high - low).sum() < (problem.high - problem.low).sum()


def test_problems_joined_without_springs_keep_their_own_optima():
    parts = [random_problem(seed, sites=20, surfaces=3, reach=3, links=15) for seed in (1, 2)]
    parts = [part._replace(thickest=np.full(2, 3, np.int16)) for part in parts]
    whole = join(parts, [no_springs(3)])
    assert energy(whole, solve(whole)) == sum(energy(part, solve(part)) for part in parts)
