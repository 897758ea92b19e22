"""Fields of the makers' binary files."""

import struct
from datetime import datetime, timedelta
from typing import Any, BinaryIO

from foveola.domain.errors import RefusedError
from foveola.ingest import identity

TICKS_EPOCH, TICKS_A_DAY = datetime(1601, 1, 1), 864 * 10**9  # a Windows FILETIME


def read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    content = file.read(size)
    if len(content) < size:
        raise RefusedError("the file is damaged or cut short")
    return content


def unpack_at(file: BinaryIO, offset: int, layout: str) -> tuple[Any, ...]:
    return struct.unpack(layout, read_at(file, offset, struct.calcsize(layout)))


def text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("latin-1").strip()


def moment(epoch: datetime, days: float, years: range) -> datetime | None:
    """To the whole second. None for an anonymiser's placeholder."""
    try:
        found = epoch + timedelta(seconds=round(days * 86400, 3) // 1)
    except (OverflowError, ValueError):
        return None
    return found if found.year in years else None


def scan_time(ticks: int) -> datetime | None:
    return moment(TICKS_EPOCH, ticks / TICKS_A_DAY, identity.SCAN_YEARS)
