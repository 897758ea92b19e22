"""`foveola pacs`."""

from datetime import date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foveola.cli.calling import URL, Ca, Plaintext, Token, Url, needed
from foveola.cli.terminal import SOME_REFUSED, say

if TYPE_CHECKING:
    from foveola.gateway.pacs.client import Operator

pacs = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Check a PACS, back-fill from it, or resend."
)

PacsOption = Annotated[
    str | None, typer.Option("--pacs", metavar="AET@HOST:PORT", help="The PACS of the source `local`.")
]
Source = Annotated[str | None, typer.Option(metavar="NAME", help="The source, if several have a PACS.")]
Day = Annotated[datetime, typer.Argument(formats=["%Y-%m-%d"], help="A study date.")]


@pacs.command()
def check(address: PacsOption = None, source: Source = None) -> None:
    """Call each source's PACS as the service would, and say what it offers. Nothing is stored."""
    from foveola.gateway.pacs.connection import connect
    from foveola.gateway.pacs.sources import Sources
    from foveola.runtime.errors import UnavailableError
    from foveola.runtime.settings import Settings

    settings, failed = Settings.read(pacs=address), False
    for name, one in ((s.name, s.pacs) for s in Sources.read(settings).with_pacs(source) if s.pacs):
        say(f"{name}: {one.address or one.url}")
        try:
            with connect(settings, one) as peer:
                for line in peer.check():
                    say(f"  {line}")
                studies = peer.find("STUDY", StudyInstanceUID="", StudyDate=f"{date.today():%Y%m%d}")
                say(f"  query: answered, with {len(studies)} studies of today")
        except UnavailableError as error:
            say(f"  failed: {error}")
            failed = True
    if failed:
        raise typer.Exit(SOME_REFUSED)


@pacs.command()
def backfill(
    first_day: Day,
    last_day: Day,
    source: Source = None,
    send: Annotated[bool, typer.Option("--send", help="Also send results to each study.")] = False,
    url: Url = URL,
    token: Token = "",
    ca: Ca = None,
    plaintext: Plaintext = False,
) -> None:
    """Have the running service fetch and measure the OCT of a range of dates."""
    started = _operator(url, token, ca, plaintext).backfill(
        first_day.date(), last_day.date(), source, send=send
    )
    say(f"Started the back-fill {started}. GET /api/v1/backfills shows how far it is.")


@pacs.command()
def resend(
    scan: Annotated[str, typer.Argument(help="Foveola's own ID of the scan.")],
    url: Url = URL,
    token: Token = "",
    ca: Ca = None,
    plaintext: Plaintext = False,
) -> None:
    """Have the running service send a scan's results again."""
    _operator(url, token, ca, plaintext).resend(scan)
    say("Queued. GET /api/v1/deliveries shows how far it is.")


def _operator(url: str, token: str, ca: Path | None, plaintext: bool) -> "Operator":
    from foveola.gateway.pacs.client import Operator

    return Operator(url, needed(token, "admin"), ca=ca, plaintext=plaintext)
