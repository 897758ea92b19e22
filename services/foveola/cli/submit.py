"""`foveola submit`."""

from typing import Annotated

import typer

from foveola.cli import calling, lacking
from foveola.cli.terminal import (
    SOME_REFUSED,
    DateOrderOption,
    PathsArgument,
    VisitsOption,
    complain,
    progress_bar,
    say,
)
from foveola.domain.errors import RefusedError

BULK_SCANS = 50  # a clinic's session is smaller, and a back-fill larger


def submit(
    paths: PathsArgument,
    url: calling.Url = calling.URL,
    token: calling.Token = "",
    visits: VisitsOption = None,
    date_order: DateOrderOption = None,
    wait: Annotated[bool, typer.Option(help="Wait until every scan is measured.")] = False,
    bulk: Annotated[
        bool | None,
        typer.Option("--bulk/--live", help=f"Queue behind new scans. [default: past {BULK_SCANS} scans]"),
    ] = None,
    ca: calling.Ca = None,
    plaintext: calling.Plaintext = False,
    patient_id: lacking.PatientId = None,
    issuer: lacking.Issuer = None,
    eye: lacking.Eye = None,
    date: lacking.Date = None,
    scanner: lacking.Scanner = None,
    axial_um: lacking.AxialUm = None,
    lateral_um: lacking.LateralUm = None,
    bscan_step_um: lacking.BscanStepUm = None,
    bscan_direction: lacking.BscanDirection = None,
    ascan_direction: lacking.AscanDirection = None,
    upside_down: lacking.UpsideDown = False,
) -> None:
    """Send scans to a running service."""
    from foveola.gateway.client import Gateway
    from foveola.ingest.stage import Found, Refused, find_scans, read_visits

    gateway = Gateway(url, calling.needed(token, "write"), ca=ca, plaintext=plaintext)
    table = read_visits(visits, date_order) if visits else None
    outcomes = list(find_scans(paths, visits=table, given=lacking.given(locals())))
    found = [one for one in outcomes if isinstance(one, Found)]
    faults = [(one.source, one.reason) for one in outcomes if isinstance(one, Refused)]
    for one in outcomes:
        if not isinstance(one, Found | Refused):
            complain(f"Skipped {one.source}: {one.reason}")

    sent, repeats = {}, 0
    with progress_bar("Sending") as progress:
        for done, one in enumerate(found):
            progress(done, len(found))
            try:
                scan = gateway.send(one, bulk=len(found) > BULK_SCANS if bulk is None else bulk)
                sent[scan["id"]], repeats = one.info.source, repeats + (scan["outcome"] == "repeat")
            except RefusedError as error:
                faults.append((one.info.source, str(error)))
    say(f"Sent {len(sent)} scans" + f", of which {repeats} were there already" * bool(repeats) + ".")
    if wait:
        measured = 0
        with progress_bar("Measuring") as progress:
            for done, scan in enumerate(gateway.await_scans(sent), 1):
                progress(done, len(sent))
                measured += scan["status"] == "measured"
                faults += [(sent[scan["id"]], scan["reason"])] * (scan["status"] != "measured")
        say(f"Measured {measured} of them.")
    for source, reason in faults:
        complain(f"Refused {source}: {reason}")
    if faults:
        raise typer.Exit(SOME_REFUSED)
