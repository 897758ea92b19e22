"""Keep each scan's own segmentation in the output folder, so that a new visit does not redo the others."""

from contextlib import suppress
from pathlib import Path

from foveola.batch.files import write_whole
from foveola.domain.code import code_hash
from foveola.domain.scan import Scan
from foveola.model.stage import Model
from foveola.pipeline import segment_alone
from foveola.runtime import payloads
from foveola.segment.stage import Single


def segment_cached(scan: Scan, content: str, model: Model, out: Path) -> Single:
    """An entry that cannot be read, or was made by other code or weights, is computed again and replaced."""
    path, stamp = out / "cache" / content[:32], f"{model.name} {code_hash()}"
    with suppress(OSError, *payloads.UNREADABLE):
        made_by, single = payloads.unpack(path.read_bytes(), tuple[str, Single])
        if made_by == stamp:
            return single
    single = segment_alone(scan.pixels, scan.geometry, model)
    write_whole(path, payloads.pack((stamp, single)))
    return single
