"""The tuned minimum cut against the plain graph, on four real visits, each in a process of its own."""

import os
import pickle
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.tables import table
from foveola.segment.cut import solve, solve_plain
from foveola.segment.problem import energy


def problems(data):
    """A small one, to load the compiled code with, and the real one."""
    from foveola.lab.longitudinal import Trial
    from foveola.lab.real_scans import interleaved_repeats
    from foveola.model.stage import load_model
    from foveola.pipeline import segment_alone
    from foveola.segment.band import band_problem
    from foveola.segment.paper import joint_problem

    scans, model = interleaved_repeats(data), load_model()
    trial = Trial.of(scans, model)
    geometry = scans[0].geometry
    bscan = geometry.bscan(geometry.ascans, axial_um=geometry.axial_um, lateral_um=geometry.lateral_um)
    small = segment_alone(scans[0].pixels[:1], bscan, model)
    transforms = [visit.alignment.transform for visit in trial.series.visits]
    return pickle.dumps((band_problem(small.band, small.frame), joint_problem(trial.singles, transforms)))


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def run(solver, pickled):
    small, problem = pickle.loads(pickled)
    solver(small)
    before_mb, times = peak_mb(), []
    for _ in range(7):
        start = time.perf_counter()
        rows = solver(problem)
        times.append(time.perf_counter() - start)
    memory_mb = peak_mb() - before_mb + len(pickled) / 2**20
    return min(times), memory_mb, energy(problem, rows), int((problem.high - problem.low).sum())


def alone(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    pickled = alone(problems, Path(os.environ["FOVEOLA_TEST_DATA"]))
    plain, tuned = (alone(run, solver, pickled) for solver in (solve_plain, solve))
    print(f"The graph has {plain[3] / 1e6:.1f} million nodes. Memory is the problem's and the solver's.")
    table(
        ("One cut over those visits", "Time, with building", "Times as fast", "Memory", "Energy"),
        (
            (name, f"{seconds:.2f} s", f"{plain[0] / seconds:.1f}", f"{mb:,.0f} MB", f"{reached:,.0f}")
            for name, (seconds, mb, reached, _) in (("The plain graph", plain), ("Bracketed first", tuned))
        ),
    )
