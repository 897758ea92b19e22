"""`foveola train`, and the options that `foveola evaluate` shares with it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foveola.cli import terminal
from foveola.cli.terminal import DeviceOption, MethodOption, Spacing, complain, say
from foveola.domain.errors import FoveolaError
from foveola.domain.layers import Boundary
from foveola.domain.options import Device, Method, Options

if TYPE_CHECKING:
    from foveola.lab.tracings import Traced
    from foveola.lab.training.own import Plan

MIN_STEPS = 30  # the learning rate needs some steps to rise and to fall


def _parse_boundary(label: str) -> Boundary:
    labels = {boundary.label: boundary for boundary in Boundary}
    if label.upper() not in labels:
        raise typer.BadParameter(f"the boundaries are {', '.join(labels)}")
    return labels[label.upper()]


TracingsArgument = Annotated[
    list[Path],
    typer.Argument(
        exists=True,
        metavar="PATH",
        help="Folders of B-scans with graderN.npz, or .vol files with .mat; or folders that hold them.",
    ),
]
GraderOption = Annotated[
    int | None, typer.Option(metavar="N", help="Use only graderN.npz, in place of all graders' consensus.")
]
IgnoreOption = Annotated[
    list[Boundary] | None,
    typer.Option(parser=_parse_boundary, metavar="BOUNDARY", help="Treat it as not traced. Can be repeated."),
]
StartOption = Annotated[
    Path | None,
    typer.Option(
        exists=True, file_okay=False, metavar="DIR", help="A network to start from, if not the shipped one."
    ),
]
ScratchOption = Annotated[bool, typer.Option("--from-scratch", help="Use no earlier network.")]
StepsOption = Annotated[
    int | None, typer.Option(min=MIN_STEPS, metavar="N", help="Training steps of the network.")
]


def train(
    paths: TracingsArgument,
    out: Annotated[Path, typer.Option(file_okay=False, metavar="DIR", help="The folder for the model.")],
    spacing_um: terminal.SpacingOption = None,
    method: MethodOption = Options.method,
    grader: GraderOption = None,
    ignore: IgnoreOption = None,
    start: StartOption = None,
    from_scratch: ScratchOption = False,
    steps: StepsOption = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace the model that DIR holds.")] = False,
    device: DeviceOption = Options.device,
) -> None:
    """Train a model on your own tracings, for use with --model DIR."""
    with terminal.progress_bar("Training") as progress:
        from foveola.batch.files import make_folder
        from foveola.lab.evaluation import between_graders
        from foveola.lab.training.own import train_model
        from foveola.model.stage import load_model, weights_path

        plan = make_plan(method, start, from_scratch, ignore, steps, device)
        if weights_path(method, out).exists() and not replace:
            raise FoveolaError(f"{out} already holds a {method} model: give another folder, or --replace")
        subjects = read_subjects(paths, spacing_um, grader)
        make_folder(out)
        if not os.access(out, os.W_OK):  # now, and not after the training
            raise FoveolaError(f"cannot write in {out}")
        if graders := between_graders(subjects):
            say(f"The graders differ by {graders.overall_um:.2f} µm on average; their consensus is used.")
        if untraced := plan.untraced(subjects):
            fate = "kept as the starting network has them" if plan.start_for(subjects) else "model-labelled"
            say(f"Boundaries not traced, and so {fate}: {', '.join(line.label for line in untraced)}")
        trained = train_model(subjects, plan, out, progress=progress)

    for reason in trained.refused:
        complain(f"Refused {reason}")
    say(f"Trained {load_model(method, device, out).name} on {trained.bscans} B-scans.")
    say(f"Use it with: --method {method} --model {out}")
    if trained.refused:
        raise typer.Exit(terminal.SOME_REFUSED)


def read_subjects(paths: list[Path], spacing: Spacing | None, grader: int | None) -> list["Traced"]:
    from foveola.lab.scores import grader_lines
    from foveola.lab.tracings import read_traced

    subjects = read_traced(*paths, **(vars(spacing) if spacing else {}), grader=grader)
    for line in grader_lines(subjects):
        complain(line)
    return subjects


def make_plan(
    method: Method,
    start: Path | None,
    from_scratch: bool,
    ignore: list[Boundary] | None,
    steps: int | None,
    device: Device,
) -> "Plan":
    from foveola.lab.training.own import Plan

    if start and from_scratch:
        raise FoveolaError("give --start or --from-scratch, not both")
    if steps and method is not Method.NETWORK:
        raise FoveolaError("--steps applies to the network only")
    start = None if from_scratch else start or Plan.start
    return Plan(method=method, start=start, ignored=ignore or (), steps=steps, device=device)
