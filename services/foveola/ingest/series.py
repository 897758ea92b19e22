"""Read every series of a file, so that one fault costs one series."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from foveola.domain.errors import RefusedError
from foveola.ingest.draft import Draft, series_label
from foveola.ingest.outcome import Refused, Skipped, refusing

Reading = Draft | Refused | Skipped


def each_series(
    path: Path, readers: Sequence[Callable[[], Draft | None]], *, refused: type[Refused] = Refused
) -> Iterator[Reading]:
    """A reader gives None for a series without B-scans."""
    for number, reader in enumerate(readers, start=1):
        label = series_label(number, len(readers))
        try:
            with refusing("the file is damaged or cut short"):
                draft = reader()
        except RefusedError as error:
            yield refused(str(path), f"{label}{error}")
            continue
        if draft:
            yield replace(draft, series=(number, len(readers)))
        else:
            yield Skipped(str(path), f"{label}it holds no OCT B-scans")
