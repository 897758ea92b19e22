"""`foveola cohort`."""

from typing import Annotated

import typer

from foveola.cli import terminal
from foveola.cli.terminal import DeviceOption, MethodOption, ModelOption, OutOption, complain, say
from foveola.domain.options import Options


def cohort(
    paths: terminal.PathsArgument,
    out: OutOption,
    latest: Annotated[
        bool, typer.Option("--latest", help="Take each eye's latest usable scan, not its earliest.")
    ] = False,
    method: MethodOption = Options.method,
    device: DeviceOption = Options.device,
    model: ModelOption = None,
    visits: terminal.VisitsOption = None,
    date_order: terminal.DateOrderOption = None,
) -> None:
    """Map each layer's median thickness and its variation over many eyes."""
    with terminal.progress_bar("Mapping") as progress:
        terminal.load("foveola.batch.cohort")
        from foveola.batch.cohort import STEM, Member, Status, map_cohort

        def tell(member: Member) -> None:
            if member.status is Status.REFUSED:
                complain(f"Refused {member.source}: {member.reason}")
            elif member.flags:
                complain(f"Review {member.source}: {', '.join(member.flags)}")

        options = Options(method=method, device=device, model=model)
        members = map_cohort(
            paths,
            out,
            options,
            latest=latest,
            visits=visits,
            date_order=date_order,
            progress=progress,
            on_member=tell,
        )

    statuses = [member.status for member in members]
    say(f"Mapped {statuses.count(Status.USED)} eyes from {len(members)} inputs. Maps: {out / STEM}.pdf")
    say(f"Arrays: {out / STEM}.npz. What became of each input: {out / STEM}.json")
    if Status.REFUSED in statuses:
        raise typer.Exit(terminal.SOME_REFUSED)
