"""What a reader says about a file."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset

from foveola.domain.arrays import Bytes
from foveola.domain.errors import RefusedError
from foveola.domain.geometry import Geometry
from foveola.domain.scan import Scan, ScanInfo
from foveola.ingest.given import Given


@dataclass(frozen=True)
class Found:
    """A scan whose header has been read. `load` reads its pixels, or raises `RefusedError`."""

    info: ScanInfo
    load: Callable[[], Scan]
    geometry: Geometry
    series: int  # its number in its files
    given: Given  # the facts that its files lack
    files: Callable[[], list[Path]]  # all that it is read from. May raise `RefusedError`
    headers: Callable[[], list[Dataset]] = list  # of a DICOM scan: each file's, in stored frame order


@dataclass(frozen=True)
class Refused:
    """An input that was meant to be measured and cannot be."""

    source: str
    reason: str


@dataclass(frozen=True)
class NoScan(Refused):
    """A path or link that leads nowhere, or a named one that holds nothing that could be a scan."""


@dataclass(frozen=True)
class OtherPattern(Refused):
    """A DICOM scan or a line scan that has no fault, but is not a macular raster."""


@dataclass(frozen=True)
class Line(OtherPattern):
    """One straight B-scan: refused as a volume, but its boundaries can be found."""

    geometry: Geometry
    pixels: Callable[[], Bytes]  # (1, depth, A-scan)


@dataclass(frozen=True)
class Doubtful(Refused):
    """A fault in what may be photos or another kind of image. It is skipped, unless the user meant it."""


@dataclass(frozen=True)
class Skipped:
    """Something among the inputs that is plainly not an OCT volume that we can read."""

    source: str
    reason: str


Outcome = Found | Refused | Skipped


@contextmanager
def refusing(reason: str) -> Iterator[None]:
    """Turn whatever a parser raises on a damaged file into a refusal.

    Parsers quote the file in their errors, warnings and logs, and that can be patient data, so all three are
    dropped. The filter is left in place because `warnings.catch_warnings` is not safe in threads.
    """
    warnings.filterwarnings("ignore", module=r"(pydicom|PIL|libjpeg|openjpeg)(\.|$)")
    logging.getLogger("pydicom").propagate = False
    try:
        yield
    except RefusedError:
        raise
    except MemoryError:
        raise RefusedError("there is not enough memory to read it") from None
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise RefusedError(f"it cannot be opened: {str(error.strerror).lower()}") from None
    except Exception:
        raise RefusedError(reason) from None
