"""Read and segment a batch's scans in threads, a few ahead of the one that is being reported."""

from collections.abc import Generator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from foveola.batch.cache import segment_cached
from foveola.domain.arrays import Bytes
from foveola.domain.threads import ahead
from foveola.ingest.stage import Found, Line
from foveola.model.stage import Model
from foveola.pipeline import Prepared, SegmentedBscan, prepare, scans_at_once, segment_line


@dataclass(frozen=True, eq=False)
class Segmented:
    pixels: Bytes
    identity: str  # a hash of its UID, or else of what it holds
    holds: str
    outcome: Prepared | SegmentedBscan | Exception | None  # None only if an earlier scan has its identity


def segment_each(
    scans: Sequence[Found | Line], model: Model, out: Path
) -> Generator[Future[Segmented], None, None]:
    """In order. One raises only if its pixels cannot be read, or it is a line that cannot be segmented."""
    first_read: dict[str, int] = {}  # by identity

    def segment(number: int) -> Segmented:
        found = scans[number]
        if isinstance(found, Line):
            pixels = found.pixels()
            content = sha256(pixels.tobytes() + repr(found.geometry).encode()).hexdigest()
            return Segmented(pixels, content, content, segment_line(pixels, found.geometry, model))
        scan, info = found.load(), found.info
        content = scan.content_hash()
        holds = repr((content, info.patient.issuer, info.patient.id, info.eye.value, info.acquired))
        identity = sha256((info.uid or holds).encode()).hexdigest()
        outcome: Prepared | Exception | None = None
        # A repeat may be read a moment before its original, which must be segmented even then.
        if first_read.setdefault(identity, number) >= number:
            try:
                outcome = prepare(scan, segment_cached(scan, content, model, out))
            except Exception as error:
                outcome = error
        return Segmented(scan.pixels, identity, holds, outcome)

    return ahead(segment, range(len(scans)), threads=scans_at_once(one.geometry for one in scans))
