"""The speed of single parts of the chain, each beside what it replaces or adds to.

Name any of `wavelets`, `registration`, `forest`, `methods`, `prior` and `trends` to run only those.
"""

import time
from functools import partial

import dtcwt
import numpy as np
import torch

from benchmarks.shared import DATA, forests_without
from benchmarks.tables import chosen, table
from benchmarks.timing import seconds
from foveola.domain.chunks import map_chunks
from foveola.domain.denoise import denoise, in_chunks
from foveola.domain.options import Device, Method, Temporal
from foveola.domain.wavelet import forward, inverse
from foveola.ingest.stage import read_scan
from foveola.lab import trend_simulation as sim
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.lab.training.forest import to_arrays
from foveola.lab.training.recipe import FOLDS
from foveola.model.forest.features import describe
from foveola.model.prior import apply_prior
from foveola.model.stage import load_model, weigh_evidence, weights_path
from foveola.pipeline import segment_alone
from foveola.preprocess.stage import preprocess
from foveola.report.trends import analyze_trends

LEVELS = 4
HEALTHY = DATA / "spectralis-xml" / "healthy"

# dtcwt calls two functions that NumPy 2 removed.
np.asfarray = lambda values, dtype=float: np.asarray(values, dtype)  # noqa: NPY201
np.issubsctype = lambda values, kind: np.issubdtype(getattr(values, "dtype", values), kind)  # noqa: NPY201

cpu_seconds = partial(seconds, runs=3, clock=time.process_time)


def against_the_first(titles, times, show="{:.2f} s"):
    baseline = next(iter(times.values()))
    rows = ((name, show.format(taken), f"{baseline / taken:.1f}") for name, taken in times.items())
    table((*titles, "Times as fast"), rows)


def wavelets():
    volume, oracle = np.random.default_rng(0).random((49, 496, 512), np.float32), dtcwt.Transform2d()

    def theirs():
        for bscan in volume:
            oracle.inverse(oracle.forward(bscan, nlevels=LEVELS))

    def ours():
        map_chunks(lambda chunk: inverse(forward(chunk, levels=LEVELS)), in_chunks(torch.from_numpy(volume)))

    ways = {
        "`dtcwt`, four levels, forward and inverse": theirs,
        "Foveola, the same": ours,
        "Foveola, denoising at full resolution": partial(denoise, torch.from_numpy(volume)),
    }
    times = {name: seconds(work, runs=4) for name, work in ways.items()}
    against_the_first(("Wavelets on 49 × 496 × 512", "Time"), times)


def registration():
    scan = phantom_visit(Anatomy(0)).scan
    rows = [
        (name, f"{seconds(partial(preprocess, scan.pixels, scan.geometry, register=register), runs=3):.2f} s")
        for name, register in (("Flattening alone", False), ("With stack registration", True))
    ]
    table(("All of preprocessing, on the same size", "Time"), rows)


def forest():
    scan, classifiers = phantom_visit(Anatomy(0)).scan, forests_without(FOLDS[0])
    flat, trees = preprocess(scan.pixels, scan.geometry), to_arrays(classifiers)
    bscans = [describe(flat.pixels[b], *flat.initial[[0, 2], b]) for b in range(0, len(flat.pixels), 8)]
    # scikit-learn's table is made beforehand, in the type that it computes with.
    listed = np.vstack([one.at(*np.indices(one.shape).reshape(2, -1)) for one in bscans]).astype(np.float32)
    evaluators = {
        "scikit-learn, given its table of features": lambda: [
            one.set_params(n_jobs=1).predict_proba(listed) for one in classifiers
        ],
        "Foveola, every tree at every pixel": lambda: [trees.votes(one, screen=False) for one in bscans],
        "Foveola": lambda: [trees.votes(one) for one in bscans],
    }
    times = {name: 1000 * cpu_seconds(work) / len(bscans) for name, work in evaluators.items()}
    against_the_first(("Evaluator", "CPU time"), times, "{:.0f} ms")


def methods():
    scan = read_scan(HEALTHY)

    def row(method):
        model = load_model(method, Device.CPU)
        flat = preprocess(scan.pixels, scan.geometry, register=method.needs_registration)
        own = cpu_seconds(weigh_evidence, flat, model, runs=2)
        whole = cpu_seconds(segment_alone, scan.pixels, scan.geometry, model, runs=2)
        size_mb = weights_path(method).stat().st_size / 1e6
        return f"`{method}`", f"{whole:.1f} s", f"{own:.1f} s", f"{size_mb:.2f} MB"

    table(("Method", "CPU time, from pixels to surfaces", "The model's share", "Weights"), map(row, Method))


def prior():
    scan, network = read_scan(HEALTHY), load_model(prior=False)
    flat = preprocess(scan.pixels, scan.geometry)
    own = cpu_seconds(apply_prior, weigh_evidence(flat, network), load_model().shape)
    baseline = cpu_seconds(weigh_evidence, flat, network)
    print(f"For 49 B-scans the prior takes {own:.2f} s of CPU time, and the network {baseline:.2f} s.")


def trends():
    def row(name, days, course):
        eye = sim.simulate(sim.Scenario(days=days, course=course), np.random.default_rng(0))
        taken = cpu_seconds(partial(analyze_trends, *eye, temporal=Temporal.PRESERVE), runs=50)
        return name, f"{1000 * taken:.0f} ms"

    cases = ("3 visits", 3, sim.STABLE), ("20 visits", 20, sim.STABLE)
    cases += (("20 visits, with every measure changing", 20, sim.step(-12)),)
    table(("One eye's trends", "CPU time"), (row(*case) for case in cases))


if __name__ == "__main__":
    for part in chosen(wavelets, registration, forest, methods, prior, trends):
        part()
