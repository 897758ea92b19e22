"""The statistical method: leave-one-eye-out on Miami, and its confidence."""

from collections import defaultdict

import numpy as np
import torch

from benchmarks.shared import corpus, duke, miami, network_on_miami, statistical_without
from benchmarks.tables import table
from foveola.domain.options import Method
from foveola.lab.evaluation import Errors, compare, evaluate
from foveola.lab.tracings import Traced
from foveola.lab.training.recipe import FOLDS
from foveola.lab.training.statistical import shipped_statistical
from foveola.model.stage import Model, load_model
from foveola.model.statistical.method import StatisticalModel, batches, scorer
from foveola.model.statistical.points import fit_points
from foveola.pipeline import segment_alone
from foveola.preprocess.stage import preprocess

CPU = torch.device("cpu")

STAGES = "The shape model fitted to the tracing itself", "Stage 1", "Stage 2"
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
        for name, rows in zip(STAGES, (shaped, fit.rows, refined.rows), strict=True):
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


def cell(parts: list[Errors]) -> str:
    errors = Errors.pooled(parts)
    return f"{errors.e_b_of_nine:.1%} ({errors.overall_um:.2f} µm)"


def by_confidence(name: str, points: list[np.ndarray]) -> tuple[str, ...]:
    confidence, near = np.concatenate(points, axis=1)
    counts, hits = (np.histogram(confidence, CONFIDENCE_EDGES, weights=w)[0] for w in (None, near))
    return name, *map("{:.0%} ({:.0%})".format, hits / counts, counts / counts.sum())


def main() -> None:
    network, subjects = network_on_miami(), {one.name: one for one in miami()}
    nonlinear, linear, healthy = defaultdict(list), defaultdict(list), []
    for eye in FOLDS:
        tensors, plainer = statistical_without(eye), shipped_statistical(corpus(), leave_out=eye, hidden=0)
        for name in eye:
            for errors, own in (nonlinear, tensors), (linear, plainer):
                for stage, part in stages(subjects[name], own).items():
                    errors[stage].append(part)
            healthy.append(whole_method(subjects[name], Model(Method.STATISTICAL, "", scorer(tensors, CPU))))
    edema = [whole_method(one, load_model(Method.STATISTICAL)) for one in duke()]
    (healthy_errors, healthy_points), (edema_errors, edema_points) = (
        zip(*own, strict=True) for own in (healthy, edema)
    )
    table(
        ("E_B (mean absolute error)", "Nonlinear PCA, as shipped", "Linear PCA", "The network"),
        [
            *((stage, cell(nonlinear[stage]), cell(linear[stage])) for stage in linear),
            ("The whole method, after the graph", cell(healthy_errors), "", cell([network])),
            (
                "The same on Duke's edema",
                cell(edema_errors),
                "",
                cell([evaluate(x, load_model()) for x in duke()]),
            ),
        ],
    )
    table(
        ("Points within 10 µm, at a confidence of", "under 0.4", "0.4 to 0.7", "0.7 to 0.9", "over 0.9"),
        (by_confidence("Miami, left out", healthy_points), by_confidence("Duke", edema_points)),
    )


if __name__ == "__main__":
    main()
