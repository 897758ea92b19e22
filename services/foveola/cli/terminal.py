"""What the commands share: options, messages, progress bars and exit statuses."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from foveola.domain.options import Device, Method
from foveola.ingest.choices import DateOrder

SOME_REFUSED, WRONG_USAGE = 1, 2


@dataclass(frozen=True)
class Spacing:
    axial_um: float
    lateral_um: float


def _parse_spacing(text: str) -> Spacing:
    from foveola.domain.errors import RefusedError
    from foveola.domain.geometry import check_spacing

    try:
        axial_um, lateral_um = map(float, text.split(","))
        check_spacing(axial_um, lateral_um)
    except ValueError:
        raise typer.BadParameter("give two numbers in µm with decimal points, such as 3.87,11.4") from None
    except RefusedError as error:
        raise typer.BadParameter(str(error)) from None
    return Spacing(axial_um, lateral_um)


PathsArgument = Annotated[
    list[Path], typer.Argument(metavar="PATH", help="Scans, or folders that hold them.")
]
OutOption = Annotated[Path, typer.Option(file_okay=False, metavar="DIR", help="The folder for the results.")]
MethodOption = Annotated[Method, typer.Option(help="What gives the boundary probabilities.")]
DeviceOption = Annotated[Device, typer.Option(help="Where the network runs.")]
ModelOption = Annotated[
    Path | None,
    typer.Option(exists=True, file_okay=False, metavar="DIR", help="A model from `foveola train`."),
]
VisitsOption = Annotated[
    Path | None,
    typer.Option(
        exists=True,
        dir_okay=False,
        metavar="TABLE",
        help="CSV or xlsx: a column `file`, and the patient, eye, date, spacing or direction that it lacks.",
    ),
]
DateOrderOption = Annotated[DateOrder | None, typer.Option(help="How to read a date like 03/04/2021.")]
SpacingOption = Annotated[
    Spacing | None,
    typer.Option(parser=_parse_spacing, metavar="AXIAL,LATERAL", help="A pixel's height and width in µm."),
]


def say(text: str) -> None:
    print(_printable(text), flush=True)


def complain(text: str) -> None:
    print(_printable(text), file=sys.stderr)


def _printable(text: str) -> str:
    """File names and IDs must not steer the terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)


def load(module: str) -> None:
    """Import with the collector off: looking for cycles among the libraries' objects takes half a second."""
    if module not in sys.modules:
        gc.disable()
        try:
            import_module(module)
        finally:
            gc.freeze()
            gc.enable()


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the steps done and their total. Draws only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
