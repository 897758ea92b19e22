"""`foveola analyze`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from foveola.cli import lacking
from foveola.cli.terminal import (
    SOME_REFUSED,
    DateOrderOption,
    DeviceOption,
    MethodOption,
    ModelOption,
    OutOption,
    PathsArgument,
    VisitsOption,
    complain,
    load,
    progress_bar,
    say,
)
from foveola.domain.options import Center, Options, Temporal

if TYPE_CHECKING:
    from foveola.batch.index import Analysis


def analyze(
    paths: PathsArgument,
    out: OutOption,
    method: MethodOption = Options.method,
    temporal: Annotated[
        Temporal, typer.Option(help="How an eye's visits inform each other.")
    ] = Options.temporal,
    center: Annotated[Center, typer.Option(help="Where the grids are centred.")] = Options.center,
    device: DeviceOption = Options.device,
    model: ModelOption = None,
    dicom: Annotated[
        bool, typer.Option("--dicom", help="Also write each scan's results as DICOM objects.")
    ] = False,
    visits: VisitsOption = None,
    date_order: DateOrderOption = None,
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
    """Measure OCT volumes, and follow each eye over its visits."""
    with progress_bar("Analysing") as progress:
        load("foveola.batch.run")
        from foveola.batch.run import analyze as run
        from foveola.batch.staging import DICOM, REPORTS

        given = lacking.given(locals())
        options = Options(method=method, temporal=temporal, center=center, device=device, model=model)
        analysis = run(
            paths,
            out,
            options,
            visits=visits,
            date_order=date_order,
            given=given,
            dicom=dicom,
            progress=progress,
        )

    for file in analysis.skipped:
        complain(f"Skipped {file.source}: {file.reason}")
    for scan in analysis.scans:
        if scan.reason:
            complain(f"{'Segmented' if scan.quality else 'Refused'} {scan.source}: {scan.reason}")
        if scan.no_dicom:
            complain(f"No DICOM objects for {scan.source}: {scan.no_dicom}")
        if scan.quality and scan.quality.flags:
            complain(f"{scan.quality.verdict.capitalize()} {scan.source}: {', '.join(scan.quality.flags)}")
    for line in _kept_apart(analysis):
        complain(line)
    measured = len(analysis.scans) - len(analysis.refused)
    say(f"Measured {measured} of {len(analysis.scans)} scans. Table: {out / 'thickness.csv'}")
    if len(analysis.eyes) == 1:
        say(f"Report: {out / analysis.eyes[0].report}")
    elif analysis.eyes:
        say(f"Reports for {len(analysis.eyes)} series: {out / REPORTS}")
    if any(scan.dicom for scan in analysis.scans):
        say(f"DICOM objects: {out / DICOM}")
    if analysis.refused or any(scan.no_dicom for scan in analysis.scans):
        raise typer.Exit(SOME_REFUSED)


def _kept_apart(analysis: "Analysis") -> Iterator[str]:
    """Visits that do not join because only some of them record a fact. No quality flag tells of that."""
    named: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for one in (one for one in analysis.eyes if one.patient_id):
        named[one.patient_id, one.eye, "issuer"].add(one.issuer)
        named[one.patient_id, one.eye, "scanner"].add(analysis.scans[one.scans[0]].details["scanner"])
    for (patient_id, eye, fact), names in named.items():
        if "" in names and len(names) > 1:
            yield (
                f'Not compared: some visits of {patient_id} {eye} have the {fact} "{max(names)}", and some '
                f"have none. If it is the same, give it with --{fact} or in the table"
            )
