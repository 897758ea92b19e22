"""The `foveola` command. Each subcommand imports the heavy libraries only when it runs."""

import atexit
import gc
import os
import sys
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated

import typer

from foveola.cli.analyze import analyze
from foveola.cli.cohort import cohort
from foveola.cli.demo import demo
from foveola.cli.evaluate import evaluate
from foveola.cli.keeping import backup, restore, token
from foveola.cli.pacs import pacs
from foveola.cli.segment import segment
from foveola.cli.serve import serve, service
from foveola.cli.submit import submit
from foveola.cli.terminal import SOME_REFUSED, WRONG_USAGE, complain
from foveola.cli.train import train
from foveola.domain.errors import FoveolaError, refusal_reason

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    analyze,
    segment,
    demo,
    train,
    evaluate,
    cohort,
    serve,
    service,
    submit,
    token,
    backup,
    restore,
):
    app.command()(command)
app.add_typer(pacs, name="pacs")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"foveola {version('foveola')}")
        raise typer.Exit


@app.callback()
def _about(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Retinal layer thickness and its change, from macular OCT. Research software, not a medical device."""


def main() -> None:
    # `single_core_blas` reaches only the libraries that are loaded already, and a service loads more later.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # collecting the libraries' objects at exit takes most of a second
    if isinstance(sys.stdout, TextIOWrapper):  # a path may hold letters that the terminal's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except FoveolaError as error:
        complain(f"Error: {error}")
        sys.exit(WRONG_USAGE)
    except Exception as error:
        complain(f"Error: {refusal_reason(error)}")
        sys.exit(SOME_REFUSED)
