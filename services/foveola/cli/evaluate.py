"""`foveola evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from foveola.cli import train
from foveola.cli.terminal import (
    DeviceOption,
    MethodOption,
    ModelOption,
    SpacingOption,
    complain,
    progress_bar,
    say,
)
from foveola.domain.errors import FoveolaError
from foveola.domain.layers import Boundary
from foveola.domain.options import Options


def evaluate(
    paths: train.TracingsArgument,
    spacing_um: SpacingOption = None,
    method: MethodOption = Options.method,
    model: ModelOption = None,
    grader: train.GraderOption = None,
    ignore: train.IgnoreOption = None,
    same_eye: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Subjects that are one eye. Can be repeated.")
    ] = None,
    noise: Annotated[bool, typer.Option("--noise", help="Add the error against dynamic range.")] = False,
    leave_one_out: Annotated[
        bool, typer.Option("--leave-one-out", help="Test each eye with a model trained on the others.")
    ] = False,
    start: train.StartOption = None,
    from_scratch: train.ScratchOption = False,
    steps: train.StepsOption = None,
    out: Annotated[
        Path | None, typer.Option(file_okay=False, metavar="DIR", help="Also write DIR/evaluation.json.")
    ] = None,
    device: DeviceOption = Options.device,
) -> None:
    """Compare the boundaries with tracings, on eyes that the model did not learn from."""
    if leave_one_out and model:
        raise FoveolaError("--leave-one-out trains its own models: give --start in place of --model")
    if not leave_one_out and (start or from_scratch or steps):
        raise FoveolaError("--start, --from-scratch and --steps need --leave-one-out")
    with progress_bar("Evaluating") as progress:
        from foveola.batch.files import make_folder, write_whole
        from foveola.lab import holdout
        from foveola.lab.scores import score

        groups = [[name.strip() for name in group.split(",")] for group in same_eye or ()]
        if any(len(set(group)) < 2 for group in groups):
            raise FoveolaError("--same-eye takes two or more subjects with commas between them")
        eyes = holdout.group_eyes(train.read_subjects(paths, spacing_um, grader), groups)
        if leave_one_out:
            plan = train.make_plan(method, start, from_scratch, ignore, steps, device)
            trial = holdout.leave_one_out(eyes, plan, progress=progress)
        else:
            trial = holdout.with_model(eyes, method, device, model, progress=progress)
        if out:
            make_folder(out)
        if trial.seen:
            complain(f"Left out, because the model learned from their eye: {', '.join(trial.seen)}")
        if trial.no_prior:
            complain(f"Without the shape prior, which learned from their eye: {', '.join(trial.no_prior)}")
        scores = score(trial, set(Boundary) - set(ignore or ()), noise=noise)

    for line in scores.lines():
        say(line)
    if out:
        write_whole(out / "evaluation.json", json.dumps(scores.summary(), indent=1).encode())
