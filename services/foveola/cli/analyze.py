"""`foveola analyze`."""

from pathlib import Path
from typing import Annotated

import typer

from foveola.cli.terminal import (
    SOME_REFUSED,
    DeviceOption,
    MethodOption,
    ModelOption,
    OutOption,
    complain,
    progress_bar,
    say,
)
from foveola.domain.options import Center, Options, Temporal


def analyze(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Scans, or folders that hold them.")],
    out: OutOption,
    method: MethodOption = Options.method,
    temporal: Annotated[
        Temporal, typer.Option(help="How an eye's visits inform each other.")
    ] = Options.temporal,
    center: Annotated[Center, typer.Option(help="Where the grids are centred.")] = Options.center,
    device: DeviceOption = Options.device,
    model: ModelOption = None,
) -> None:
    """Measure OCT volumes, and follow each eye over its visits."""
    with progress_bar("Analysing") as progress:
        from foveola.batch.run import analyze as run

        options = Options(method=method, temporal=temporal, center=center, device=device, model=model)
        analysis = run(paths, out, options, progress=progress)

    for file in analysis.skipped:
        complain(f"Skipped {file.source}: {file.reason}")
    for scan in analysis.scans:
        if scan.result is None:
            complain(f"Refused {scan.source}: {scan.reason}")
        elif scan.result.quality.flags:
            quality = scan.result.quality
            complain(f"{quality.verdict.capitalize()} {scan.source}: {', '.join(quality.flags)}")
    measured = len(analysis.scans) - len(analysis.refused)
    say(f"Measured {measured} of {len(analysis.scans)} scans. Table: {out / 'thickness.csv'}")
    if len(analysis.eyes) == 1:
        say(f"Report: {out / analysis.eyes[0].report}")
    elif analysis.eyes:
        say(f"Reports for {len(analysis.eyes)} series: {out / 'reports'}")
    if analysis.refused:
        raise typer.Exit(SOME_REFUSED)
