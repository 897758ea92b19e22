"""The forest's error on Miami eyes that it left out, and its evaluator's speed against scikit-learn's."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from safetensors.torch import save_file

from foveola.domain.layers import Boundary
from foveola.domain.options import Device, Method
from foveola.lab.evaluation import Errors, evaluate
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.lab.training import recipe
from foveola.lab.training.forest import fit_classifiers, shipped_sources, to_arrays
from foveola.model.forest.features import describe
from foveola.model.stage import load_model, weigh_evidence, weights_path
from foveola.preprocess.stage import preprocess


def cross_validate(data: Path) -> list:
    """Returns the last fold's classifiers."""
    corpus, miami, errors = recipe.read_corpus(data), recipe.read_miami(data), []
    for fold in recipe.FOLDS:
        classifiers = fit_classifiers(shipped_sources(corpus, leave_out=fold))
        with tempfile.TemporaryDirectory() as folder:
            save_file(to_arrays(classifiers).tensors(), weights_path(Method.FOREST, Path(folder)))
            model = load_model(Method.FOREST, Device.CPU, Path(folder))
        errors += [evaluate(subject, model) for subject in miami if subject.name in fold]
    pooled = Errors.pooled(errors)
    print("| Boundary | Mean absolute µm | Mean signed µm |\n| --- | --- | --- |")
    for k in Boundary:
        print(f"| {k.label} | {pooled.mean_absolute_um[k]:.2f} | {pooled.mean_signed_um[k]:.2f} |")
    print(f"| All | {pooled.overall_um:.2f} | |\nTraced points without a value: {pooled.missed:.1%}")
    return classifiers


def seconds(work: Callable[[], object], clock: Callable[[], float]) -> float:
    work()  # compiles, and warms the caches
    start = clock()
    work()
    return clock() - start


def speed(classifiers: list) -> None:
    scan = phantom_visit(Anatomy(0)).scan
    flat, forest = preprocess(scan.pixels, scan.geometry), to_arrays(classifiers)
    bscans = [describe(flat.pixels[b], *flat.initial[[0, 2], b]) for b in range(0, len(flat.pixels), 8)]
    # scikit-learn's table is made beforehand, in the type that it computes with.
    table = np.vstack([one.at(*np.indices(one.shape).reshape(2, -1)) for one in bscans]).astype(np.float32)
    evaluators = {
        "scikit-learn": lambda: [one.set_params(n_jobs=1).predict_proba(table) for one in classifiers],
        "Foveola, every tree at every pixel": lambda: [forest.votes(one, screen=False) for one in bscans],
        "Foveola": lambda: [forest.votes(one) for one in bscans],
    }
    taken = {name: seconds(work, time.process_time) / len(bscans) for name, work in evaluators.items()}
    print("\n| Evaluator | CPU ms a B-scan | Times as fast |\n| --- | --- | --- |")
    for name, each in taken.items():
        print(f"| {name} | {each * 1000:.0f} | {taken['scikit-learn'] / each:.1f} |")
    whole = seconds(lambda: weigh_evidence(flat, load_model(Method.FOREST)), time.perf_counter)
    print(f"\nEvidence for 49 × 496 × 512, features included: {whole:.2f} s")


if __name__ == "__main__":
    speed(cross_validate(Path(os.environ["FOVEOLA_TEST_DATA"])))
