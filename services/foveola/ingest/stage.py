"""Find the scans among files and folders, and read them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from foveola.domain.errors import OtherPatternError, RefusedError
from foveola.domain.scan import Eye, Scan
from foveola.ingest.choices import DateOrder, Direction
from foveola.ingest.draft import EVEN_RASTER, WORDS, Draft, complete, contradicted, series_label
from foveola.ingest.given import Given
from foveola.ingest.outcome import (
    Doubtful,
    Found,
    Line,
    NoScan,
    OtherPattern,
    Outcome,
    Refused,
    Skipped,
    refusing,
)
from foveola.ingest.series import Reading
from foveola.ingest.visits import Match, Visits, combined, read_visits
from foveola.ingest.walk import Walk

__all__ = [
    "DateOrder",
    "Direction",
    "Found",
    "Given",
    "Line",
    "NoScan",
    "OtherPattern",
    "Refused",
    "Skipped",
    "find_scans",
    "read_line",
    "read_scan",
    "read_series",
    "read_visits",
]

Kind = TypeVar("Kind", Found, Line)

SUPPORTED = (
    "DICOM, Heidelberg XML, .vol or .e2e, Topcon .fda, Zeiss .img, NIfTI, a multi-page TIFF "
    "or a folder of numbered images"
)


def find_scans(
    paths: Iterable[Path], *, visits: Visits | None = None, given: Given | None = None, eye: Eye | None = None
) -> Iterator[Found | Refused | Skipped]:
    """Read the headers of files and of all that folders hold, in the order given and then by name.

    What a file lacks comes from its rows in `visits`, and then from `given`. `eye` overrides all three.
    Each file is read once, however many ways lead to it. A bad file is reported, never raised.
    """
    walk, visits, given = Walk(paths), visits or Visits(), given or Given()
    for readings in walk.readings.values() if eye else ():
        readings[:] = [
            replace(one, recorded=replace(one.recorded, eye=eye)) if isinstance(one, Draft) else one
            for one in readings
        ]
    matches, unused = visits.match(one.source for readings in walk.readings.values() for one in readings)
    outcomes = {
        real: [outcome for one in readings for outcome in _settle(one, matches.get(one.source, []), given)]
        for real, readings in walk.readings.items()
    }
    inputs = set(walk.parts) | {
        real for real, some in outcomes.items() if not all(isinstance(one, Skipped) for one in some)
    }
    # Whatever was named must give a scan or a refusal.
    lacking = {
        path: _refuse(path, outcomes.pop(os.path.realpath(path), []))
        for path, under in walk.under.items()
        if inputs.isdisjoint(under)
    }
    for path, under in walk.under.items():
        for real in under:
            yield from outcomes.pop(real, [])
        if path in lacking:
            yield lacking[path]
    yield from unused


def read_scan(path: str | Path, given: Given | None = None) -> Scan:
    """The one scan of a file or a folder. Raises `RefusedError` if there is none, or several."""
    return _only(Found, Path(path), given or Given()).load()


def read_series(path: Path, given: Given, series: int, eye: Eye | None = None) -> Scan:
    """That series of a file, or of the one scan's files that a folder holds."""
    outcomes = list(find_scans([path], given=given, eye=eye))
    for outcome in outcomes:
        if isinstance(outcome, Found) and outcome.series == series:
            return outcome.load()
    raise _first_refusal(outcomes, f"its files hold no series {series}")


def read_line(path: Path, given: Given | None = None) -> Line:
    """The one line scan of a `.vol`, `.e2e` or `.fda` file."""
    return _only(Line, path, given or Given())


def _only(kind: type[Kind], path: Path, given: Given) -> Kind:
    outcomes = list(find_scans([path], given=given))
    found = [outcome for outcome in outcomes if isinstance(outcome, kind)]
    if len(found) > 1:
        raise RefusedError(f"it holds {len(found)} scans, not one; analyze takes each of them")
    if not found:
        raise _first_refusal(outcomes, "it is a volume, not a line scan; give it to analyze")
    if wrong := contradicted(given, found[0]):
        raise RefusedError(f"the file contradicts what was given about {_words(wrong)}")
    return found[0]


def _first_refusal(outcomes: Iterable[Outcome], otherwise: str) -> RefusedError:
    for refused in (outcome for outcome in outcomes if isinstance(outcome, Refused)):
        return (OtherPatternError if isinstance(refused, OtherPattern) else RefusedError)(refused.reason)
    return RefusedError(otherwise)


def _refuse(path: Path, skipped: list[Outcome]) -> NoScan:
    lack = "the folder holds no OCT volume" if path.is_dir() else "the format is not supported as a volume"
    reasons = [one.reason for one in skipped if isinstance(one, Skipped)]
    return NoScan(str(path), "; ".join(reasons) or f"{lack}: give {SUPPORTED}")


def _settle(reading: Reading, matches: list[Match], given: Given) -> list[Outcome]:
    outcomes: list[Outcome]
    if isinstance(reading, Draft):
        matches = [match for match in matches if match.row.series in (None, reading.series[0])]
        try:
            with refusing("its spacing or its positions are not plausible"):
                outcomes = _complete(reading, matches, given)
        except RefusedError as error:
            kind = Doubtful if reading.maybe_other else Refused
            outcomes = [kind(reading.source, f"{series_label(*reading.series)}{error}")]
    else:
        outcomes = [reading]
    if isinstance(fault := outcomes[0], Doubtful):
        stated = {*given.known, *(name for match in matches for name in match.row.given.known)}
        meant = any(match.exact for match in matches) or not stated.isdisjoint(EVEN_RASTER)
        return [(Refused if meant else Skipped)(fault.source, fault.reason)]
    return outcomes


def _complete(draft: Draft, matches: list[Match], given: Given) -> list[Outcome]:
    found = complete(draft, draft.recorded.filled_from(combined(matches)).filled_from(given))
    for match in matches:
        if wrong := contradicted(match.row.given, found):
            raise RefusedError(f"{match.row.place} contradicts the file about {_words(wrong)}")
    if wrong := contradicted(given, found):
        reason = f"the file or the table differs about {_words(wrong)}, and is followed"
        return [found, Skipped(f"an option for {draft.source}", reason)]
    return [found]


def _words(names: list[str]) -> str:
    return " and ".join(WORDS[name] for name in names)
