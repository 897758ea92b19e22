"""The statistical method: leave-one-eye-out on Miami, its confidence, and its speed."""

import os
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

from foveola.domain.layers import Boundary
from foveola.domain.options import Device, Method
from foveola.ingest.stage import read_scan
from foveola.lab.evaluation import Errors, compare
from foveola.lab.tracings import Traced, read_traced
from foveola.lab.training import recipe
from foveola.lab.training.shapes import HIDDEN
from foveola.lab.training.statistical import shipped_statistical
from foveola.model.stage import Model, load_model, weigh_evidence
from foveola.model.statistical.method import StatisticalModel, batches, scorer
from foveola.model.statistical.points import fit_points
from foveola.pipeline import segment_alone
from foveola.preprocess.stage import preprocess
from foveola.segment.single import segment_single

CPU = torch.device("cpu")
ONE_EYE = "subject01", "subject08"
CONFIDENCE_EDGES = 0.0, 0.4, 0.7, 0.9, 1.0


def stages(subject: Traced, tensors: dict[str, torch.Tensor]) -> dict[str, Errors]:
    """Each stage's own lines, and the closest that the shape model can come to the tracing."""
    model, lines = StatisticalModel.load(tensors), defaultdict(list)
    for b, pixels in enumerate(subject.pixels):
        flat = preprocess(pixels[None], subject.bscan_geometry)
        (bscans,) = batches(flat, CPU)
        fit, refined = model.segment(bscans)
        traced = torch.from_numpy(flat.frame.from_native(subject.rows[:, [b]])).transpose(0, 1)
        traced_um = traced.nan_to_num() * flat.frame.geometry.axial_um
        depth_um = fit_points(model.shape, traced_um, traced.isfinite().float(), bscans.x_mm).depth_um
        shaped = depth_um / flat.frame.geometry.axial_um
        shaped += (traced - shaped).nanmean(dim=1, keepdim=True)
        for name, rows in ("fitted to the tracing", shaped), ("stage 1", fit.rows), ("stage 2", refined.rows):
            lines[name].append(flat.frame.to_native(rows.numpy().swapaxes(0, 1)))
    return {
        name: compare(np.concatenate(rows, axis=1), subject.rows, axial_um=subject.axial_um)
        for name, rows in lines.items()
    }


def whole_method(subject: Traced, model: Model) -> tuple[Errors, np.ndarray]:
    """The errors, and (2, point): each traced point's confidence and whether it lies within 10 µm."""
    each = [segment_alone(image[None], subject.bscan_geometry, model).surfaces for image in subject.pixels]
    rows = np.concatenate([one.rows for one in each], axis=1)
    confidence = np.concatenate([one.confidence for one in each], axis=1)
    error_um = np.abs(rows - subject.rows) * subject.axial_um
    points = np.array([confidence, error_um <= 10])[:, np.isfinite(error_um)]
    return compare(rows, subject.rows, axial_um=subject.axial_um), points


def print_errors(name: str, parts: list[Errors]) -> None:
    errors = Errors.pooled(parts)
    print(f"{name}: E_B of nine {errors.e_b_of_nine:.1%}, mean absolute error {errors.overall_um:.2f} µm")


def print_confidence(name: str, points: list[np.ndarray]) -> None:
    confidence, near = np.concatenate(points, axis=1)
    counts, hits = (np.histogram(confidence, CONFIDENCE_EDGES, weights=w)[0] for w in (None, near))
    print(f"{name}, by confidence between {CONFIDENCE_EDGES}:")
    print("  share of the points", (counts / counts.sum()).round(3), "within 10 µm", (hits / counts).round(2))


def accuracy(data: Path) -> None:
    corpus, subjects = recipe.read_corpus(data), {one.name: one for one in recipe.read_miami(data)}
    errors, points = defaultdict(list), []
    for eye in [ONE_EYE, *((name,) for name in subjects if name not in ONE_EYE)]:
        for kind, hidden in ("Linear", 0), ("Nonlinear", HIDDEN):
            tensors = shipped_statistical(corpus, leave_out=eye, hidden=hidden)
            for name in eye:
                for stage, part in stages(subjects[name], tensors).items():
                    errors[f"{kind}, {stage}"].append(part)
        for name in eye:
            part, own = whole_method(subjects[name], Model(Method.STATISTICAL, "", scorer(tensors, CPU)))
            errors["The whole method"].append(part)
            points.append(own)
    for name, parts in errors.items():
        print_errors(name, parts)
    whole = Errors.pooled(errors["The whole method"])
    print(
        "  µm:",
        ", ".join(f"{b.label} {um:.1f}" for b, um in zip(Boundary, whole.mean_absolute_um, strict=True)),
    )
    print_confidence("Miami", points)

    duke = read_traced(data / "duke-dme", axial_um=3.87, lateral_um=11.4, grader=1)
    parts, points = zip(*(whole_method(one, load_model(Method.STATISTICAL)) for one in duke), strict=True)
    print_errors("Duke's edema, with the shipped model", parts)
    print_confidence("Duke", points)


def speed(data: Path) -> None:
    scan = read_scan(data / "spectralis-xml" / "healthy")
    for method in Method.NETWORK, Method.STATISTICAL:
        model = load_model(method, Device.CPU)
        for _ in range(2):  # the first run compiles
            wall, cpu = time.perf_counter(), time.process_time()
            flat = preprocess(scan.pixels, scan.geometry, register=method is Method.STATISTICAL)
            before = time.process_time()
            evidence = weigh_evidence(flat, model)
            own = time.process_time() - before
            segment_single(evidence)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{method}, 49 B-scans: {wall:.2f} s; {cpu:.2f} s of CPU, of which the model takes {own:.2f}")


if __name__ == "__main__":
    folder = Path(os.environ["FOVEOLA_TEST_DATA"])
    speed(folder)
    accuracy(folder)
