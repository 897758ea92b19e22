"""Dates as people write them. One that can be read in two ways is refused."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from dateutil import parser

from foveola.domain.errors import RefusedError
from foveola.ingest.choices import DateOrder
from foveola.ingest.identity import SCAN_YEARS

_YEAR_LAST = re.compile(r"(\d\d?) ?([-/. ]) ?(\d\d?) ?\2 ?(\d{4}|\d\d)(?!\d)(.*)")
_YEAR_FIRST = re.compile(r"\d{4}([-/. ] ?\d\d?[-/. ] ?\d\d?|\d{4}(\d{6})?)(?!\d)")
_NAMED_MONTH = re.compile(r"[a-z]{3}", re.IGNORECASE)
_SHORT_YEAR = re.compile(r"\d\d?-[a-z]{3}-\d\d(?!\d)", re.IGNORECASE)  # Excel's 6-Jan-20


def orders_shown(texts: Iterable[str]) -> dict[str, set[DateOrder]]:
    """For each separator, the orders that a column's dates prove, as 25/03/2021 does."""
    shown = defaultdict(set)
    for parts in filter(None, map(_YEAR_LAST.match, texts)):
        first, second = int(parts[1]), int(parts[3])
        if len(parts[4]) == 4 and min(first, second) <= 12 < max(first, second):
            shown[parts[2]].add(DateOrder.DMY if first > 12 else DateOrder.MDY)
    return shown


def parse_date(
    text: str, order: DateOrder | None = None, shown: dict[str, set[DateOrder]] | None = None
) -> datetime:
    unreadable = RefusedError(f'the date "{text}" is not a real day since 1991; write it as 2021-03-14')
    if parts := _YEAR_LAST.fullmatch(text):
        first, separator, second, year, time = parts.groups()
        proved = (shown or {}).get(separator, set()) | orders_shown([text]).get(separator, set())
        if separator == ".":  # no country puts the month first between dots
            proved = proved or {DateOrder.DMY}
        if len(year) == 4 and (int(first) == int(second) or max(int(first), int(second)) > 12):
            proved = {DateOrder.MDY if int(second) > 12 else DateOrder.DMY}
        if order is None and len(proved) != 1:
            raise RefusedError(
                f'the date "{text}" is ambiguous: write it as 2021-03-14, or give --date-order'
            )
        day, month = (first, second) if (order or min(proved)) is DateOrder.DMY else (second, first)
        text = f"{year if len(year) == 4 else datetime.strptime(year, '%y').year}-{month}-{day} {time}"
    elif not (
        _YEAR_FIRST.match(text)
        or _SHORT_YEAR.match(text)
        or (_NAMED_MONTH.search(text) and re.search(r"\d{4}", text))
    ):
        raise unreadable
    try:
        # The parser takes what is missing from its default, so two defaults expose an incomplete date.
        one, other = (parser.parse(text, default=datetime(2000 + n, n, n), ignoretz=True) for n in (1, 3))
    except (ValueError, ArithmeticError):
        raise unreadable from None
    numeric = re.match(r"\d{4}[-/. ] ?(\d\d?)", text)
    if one != other or one.year not in SCAN_YEARS or (numeric and int(numeric[1]) != one.month):
        raise unreadable
    return one
