"""`foveola evaluate`."""

from math import isfinite
from pathlib import Path
from typing import Annotated

import typer

from foveola.cli.terminal import DeviceOption, MethodOption, SpacingOption, progress_bar, say
from foveola.domain.layers import Boundary
from foveola.domain.options import Options


def evaluate(
    folder: Annotated[
        Path,
        typer.Argument(exists=True, file_okay=False, help="Folders of PNG B-scans, each with grader1.npz."),
    ],
    spacing_um: SpacingOption,
    method: MethodOption = Options.method,
    device: DeviceOption = Options.device,
) -> None:
    """Compare the boundaries with tracings. Use eyes that the model was not trained on."""
    with progress_bar("Evaluating") as progress:
        from foveola.lab import evaluation
        from foveola.lab.tracings import read_traced
        from foveola.model.stage import load_model

        model, subjects = load_model(method, device), read_traced(folder, **vars(spacing_um))
        parts: list[evaluation.Errors] = []
        for subject in subjects:
            progress(len(parts), len(subjects))
            parts.append(evaluation.evaluate(subject, model))
    errors = evaluation.Errors.pooled(parts)
    say(f"{model.name} on {sum(len(subject.pixels) for subject in subjects)} B-scans")
    say(f"{'Boundary':<10}{'Absolute µm':>13}{'Signed µm':>11}")
    for boundary, absolute, signed in zip(
        Boundary, errors.mean_absolute_um, errors.mean_signed_um, strict=True
    ):
        if isfinite(absolute):
            say(f"{boundary.label:<10}{absolute:>13.2f}{signed:>+11.2f}")
    say(f"{'Mean':<10}{errors.overall_um:>13.2f}")
    say(f"Traced points given no value: {errors.missed:.1%}")
