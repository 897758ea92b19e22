"""The options of the commands that call a running service."""

from pathlib import Path
from typing import Annotated

import typer

from foveola.domain.errors import FoveolaError

URL = "http://127.0.0.1:8080"

Url = Annotated[str, typer.Option(envvar="FOVEOLA_URL", help="The gateway.")]
Token = Annotated[
    str, typer.Option(envvar="FOVEOLA_API_TOKEN", help="Better set as FOVEOLA_API_TOKEN.", show_default=False)
]
Ca = Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="Trust this CA's certificate.")]
Plaintext = Annotated[bool, typer.Option("--plaintext", help="Allow http to another machine.")]


def needed(token: str, role: str) -> str:
    if not token:
        raise FoveolaError(f"set FOVEOLA_API_TOKEN to a token with the role {role}")
    return token
