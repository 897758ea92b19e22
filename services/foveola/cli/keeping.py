"""`foveola backup`, `restore` and `token`: they work on the stored data, and need no running service."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from foveola.cli.terminal import progress_bar, say
from foveola.domain.errors import FoveolaError

if TYPE_CHECKING:
    from foveola.gateway.backup import Stored

DataOption = Annotated[
    Path | None,
    typer.Option(
        file_okay=False,
        metavar="DIR",
        help="The folder of `foveola serve`. Without it, FOVEOLA_DATABASE and FOVEOLA_STORE are used.",
    ),
]


def backup(
    folder: Annotated[Path, typer.Argument(file_okay=False, metavar="DIR", help="A new folder.")],
    data: DataOption = None,
) -> None:
    """Copy the catalogue, the originals and the reports into a folder."""
    say(f"Copied the catalogue and {_copy(data, folder)} files to {folder}")


def restore(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False, metavar="DIR", help="A backup.")],
    data: DataOption = None,
) -> None:
    """Fill an empty installation from a backup."""
    say(f"Restored the catalogue and {_copy(folder, data)} files")


def token(
    name: Annotated[str, typer.Argument(help="Who will hold it.")],
    role: Annotated[Literal["read", "write", "admin"], typer.Option(help="What they may do.")] = "read",
    data: DataOption = None,
) -> None:
    """Make a token for the API and the review page, and print it."""
    from foveola.gateway.catalogue.tokens import Role, issue

    catalogue = _stored(data, existing=True).catalogue
    catalogue.check_version()
    with catalogue.write() as tx:
        _, secret = issue(tx, name, Role(role), "command line")
    say(secret)


def _copy(source: Path | None, target: Path | None) -> int:
    from foveola.gateway.backup import copy_installation

    with progress_bar("Copying") as progress:
        return copy_installation(_stored(source, existing=True), _stored(target, existing=False), progress)


def _stored(folder: Path | None, *, existing: bool) -> "Stored":
    from foveola.gateway.backup import CATALOGUE, Stored
    from foveola.runtime.settings import Settings

    if folder is None:
        settings = Settings.read()
        if not settings.database.get_secret_value():
            raise FoveolaError("give --data with the folder of `foveola serve`, or set FOVEOLA_DATABASE")
        return Stored.of(settings)
    if existing and not (folder / CATALOGUE).is_file():
        raise FoveolaError(f"{folder} holds no {CATALOGUE}")
    return Stored.in_folder(folder)
