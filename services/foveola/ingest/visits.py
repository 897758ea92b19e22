"""The visits table: a row names a file or a folder, and gives what its scans lack."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

from foveola.domain.errors import FoveolaError, RefusedError
from foveola.ingest import cells
from foveola.ingest.choices import DateOrder
from foveola.ingest.dates import orders_shown, parse_date
from foveola.ingest.given import Given
from foveola.ingest.outcome import Skipped, refusing
from foveola.ingest.sheets import Sheet, read_sheets

MAX_TITLE_ROWS = 50


@dataclass(frozen=True, kw_only=True)
class Row:
    place: str  # as in "row 5 of visits.csv"
    file: str
    series: int | None = None
    given: Given = field(default_factory=Given)
    fault: str | None = None  # it refuses the scans that the row names


@dataclass(frozen=True)
class Match:
    row: Row
    exact: bool  # the row names the scan itself, and not a folder above it


@dataclass(frozen=True)
class Visits:
    rows: tuple[Row, ...] = ()
    folder: Path = Path()
    ignored: tuple[Skipped, ...] = ()

    def match(self, sources: Iterable[str]) -> tuple[dict[str, list[Match]], list[Skipped]]:
        """The rows of each source, and the rows and columns that serve none.

        A row gives a path from the table's folder, or else the end of just one path.
        """
        matches: dict[str, list[Match]] = defaultdict(list)
        unused = list(self.ignored)
        if not self.rows:
            return matches, unused
        under: dict[Path, list[str]] = defaultdict(list)
        for source in dict.fromkeys(sources):
            for path in (_absolute(source), *_absolute(source).parents):
                under[path].append(source)
        by_name = defaultdict(list)
        for path in under:
            for name in {_fold(path.name), _without_suffix(_fold(path.name))}:
                by_name[name].append(path)
        for row in self.rows:
            parts = _fold(row.file).strip("/").removeprefix("./").split("/")
            direct = _absolute(self.folder / row.file)
            if row.file and direct in under:
                paths = [direct]
            elif os.path.lexists(direct):  # the row means that file, and no other of its name
                paths = []
            else:
                paths = [path for path in by_name.get(parts[-1], []) if _ends_in(path, parts)]
            if not paths:
                unused.append(Skipped(row.place, f'"{row.file}" matches no scan among the inputs'))
            if len(paths) > 1:
                row = replace(row, fault=f'"{row.file}" matches {len(paths)} paths; give more of the path')
            for path in paths:
                for source in under[path]:
                    matches[source].append(Match(row, exact=_absolute(source) == path))
        return matches, unused


def combined(matches: list[Match]) -> Given:
    """What a scan's rows say together. Raises `RefusedError` if one is faulty, or two disagree."""
    first: dict[str, Row] = {}
    for row in (match.row for match in matches):
        if row.fault:
            raise RefusedError(f"{row.place}: {row.fault}")
        for name, value in row.given.known.items():
            if (other := first.setdefault(name, row)).given.known[name] != value:
                raise RefusedError(f"{other.place} and {row.place} differ in {name}")
    return Given(**{name: row.given.known[name] for name, row in first.items()})


def read_visits(path: Path, date_order: DateOrder | None = None) -> Visits:
    """From CSV or xlsx. Raises `FoveolaError` if the table as a whole cannot be read."""
    rows: list[Row] = []
    ignored: list[Skipped] = []
    try:
        with refusing("it is damaged, or neither CSV nor an .xlsx workbook"):
            tables = {name: (sheet, top) for name, sheet in read_sheets(path) if (top := _heading_row(sheet))}
        if not tables:
            raise RefusedError(
                "no row has the heading file and another, such as patient_id, eye or date; "
                "the table must be CSV or .xlsx"
            )
        for name, (sheet, top) in tables.items():
            title = f"{path.name}, sheet {name}" if len(tables) > 1 else path.name
            rows += _rows(sheet, top, title, date_order and DateOrder(date_order))
            ignored += [
                Skipped(f'column "{heading}" of {title}', "it is not one that Foveola reads")
                for heading in sheet[top - 1]
                if heading and not cells.column(heading)
            ]
    except RefusedError as error:
        raise FoveolaError(f"cannot use the table {path}: {error}") from None
    return Visits(tuple(rows), path.parent, tuple(ignored))


def _heading_row(sheet: Sheet) -> int | None:
    """Its number, counted from 1."""
    for number, row in enumerate(sheet[:MAX_TITLE_ROWS], start=1):
        if "file" in (names := set(map(cells.column, row)) - {None}) and len(names) > 1:
            return number
    return None


def _rows(sheet: Sheet, top: int, title: str, order: DateOrder | None) -> Iterator[Row]:
    headings, places = sheet[top - 1], dict[str, int]()
    for place, heading in enumerate(headings):
        if (name := cells.column(heading)) and places.setdefault(name, place) != place:
            raise RefusedError(f'the columns "{headings[places[name]]}" and "{heading}" both give {name}')
    body = {
        number: [text for text, _ in zip_longest(row, headings, fillvalue="")]
        for number, row in enumerate(sheet[top:], start=top + 1)
        if any(row) and row != headings
    }
    shown = orders_shown(row[places["date"]] for row in body.values()) if "date" in places else {}
    parsers: dict[str, Callable[[str], Any]] = {
        "series": cells.parse_series,
        "patient_id": cells.parse_id,
        "upside_down": cells.parse_yes,
        "eye": cells.parse_eye,
        "date": partial(parse_date, order=order, shown=shown),
        **dict.fromkeys(("bscan_direction", "ascan_direction"), cells.parse_direction),
        **{n: partial(cells.parse_um, heading=headings[at]) for n, at in places.items() if n.endswith("_um")},
    }
    for number, texts in body.items():
        row = Row(place=f"row {number} of {title}", file=texts[places["file"]].replace("\\", "/"))
        try:
            if any(texts[len(headings) :]):
                raise RefusedError("it has more cells than headings; is a decimal comma not in quotes?")
            values = {
                name: parsers.get(name, str)(texts[place])
                for name, place in places.items()
                if name != "file" and not cells.is_blank(texts[place])
            }
            yield replace(row, series=values.pop("series", None), given=Given(**values))
        except RefusedError as error:
            yield replace(row, fault=str(error))


def _absolute(path: str | Path) -> Path:
    return Path(os.path.normpath(Path(path).absolute()))


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _without_suffix(name: str) -> str:
    return re.sub(r"(\.nii)?\.[a-z][a-z0-9]{1,4}$", "", name)


def _ends_in(path: Path, parts: list[str]) -> bool:
    """The last part is known to match."""
    return len(parts) == 1 or [_fold(part) for part in path.parts[-len(parts) : -1]] == parts[:-1]
