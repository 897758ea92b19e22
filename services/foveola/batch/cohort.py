"""Map the thickness of many eyes, one scan of each, holding one scan in memory at a time."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from hashlib import sha256
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from foveola.batch.cache import segment_cached
from foveola.batch.files import make_folder, write_whole
from foveola.batch.run import Progress
from foveola.domain.errors import FoveolaError, refusal_reason
from foveola.domain.options import Options
from foveola.domain.quality import Flag
from foveola.domain.scan import whose_eyes
from foveola.ingest.stage import DateOrder, Found, Refused, find_scans, read_visits
from foveola.model.stage import Model, load_model
from foveola.pipeline import prepare
from foveola.report.norms import MapStack
from foveola.report.pdf.norms import render_norms_pdf

STEM = "cohort-maps"


class Status(StrEnum):
    USED = "used"
    SKIPPED = "skipped"  # not a scan, or its eye is already in the maps
    REFUSED = "refused"


@dataclass(frozen=True)
class Member:
    source: str
    status: Status
    reason: str | None = None
    flags: tuple[Flag, ...] = ()


def map_cohort(
    paths: Iterable[Path],
    out: Path,
    options: Options,
    *,
    latest: bool = False,
    visits: Path | None = None,
    date_order: DateOrder | None = None,
    progress: Progress = lambda done, total: None,
    on_member: Callable[[Member], None] = lambda member: None,
) -> list[Member]:
    """Write the maps of each eye's earliest usable scan, or its `latest`, into the folder `out`."""
    model = load_model(options.method, options.device, options.model)
    make_folder(out)
    outcomes = list(find_scans(paths, visits=read_visits(visits, date_order) if visits else None))
    eyes = _by_eye([one for one in outcomes if isinstance(one, Found)], latest=latest)
    unread = [
        Member(one.source, Status.REFUSED if isinstance(one, Refused) else Status.SKIPPED, one.reason)
        for one in outcomes
        if not isinstance(one, Found)
    ]
    members = []
    with _spill(out) as spill:
        stack = MapStack(spill, model.name)
        for member in chain(unread, _add_eyes(stack, eyes, model, out, progress)):
            on_member(member)
            members.append(member)
        norms = stack.norms()
    index = {"format": 1, "model": model.name, "scans": [vars(member) for member in members]}
    for suffix, content in (
        ("npz", norms.to_npz()),
        ("pdf", render_norms_pdf(norms)),
        ("json", json.dumps(index, indent=1).encode()),
    ):
        write_whole(out / f"{STEM}.{suffix}", content)
    return members


def _spill(folder: Path) -> IO[bytes]:
    """Not in the system's folder for temporary files, which is often memory."""
    try:
        return TemporaryFile(dir=folder)
    except OSError as error:
        raise FoveolaError(f"cannot write in {folder}: {error.strerror}") from error


def _by_eye(scans: Sequence[Found], *, latest: bool) -> list[list[Found]]:
    """Each eye's scans, the preferred one first and undated ones last."""
    undated = datetime.min if latest else datetime.max
    scans = sorted(scans, key=lambda one: one.info.acquired or undated, reverse=latest)
    eyes = defaultdict(list)
    for one, eye in zip(scans, whose_eyes([one.info for one in scans]), strict=True):
        eyes[eye].append(one)
    return list(eyes.values())


def _add_eyes(
    stack: MapStack, eyes: Sequence[Sequence[Found]], model: Model, out: Path, progress: Progress
) -> Iterator[Member]:
    sources: dict[bytes, str] = {}  # by their pixels: a copy with another ID, or none, is still that eye
    for done, scans in enumerate(eyes):
        progress(done, len(eyes))
        used = None
        for found in scans:
            source = found.info.source
            try:
                if not used:
                    scan = found.load()
                    used = sources.get(pixels := sha256(scan.pixels.tobytes()).digest())
                if used:
                    member = Member(source, Status.SKIPPED, f"{used} stands for this eye")
                else:
                    one = prepare(scan, segment_cached(scan, scan.content_hash(), model, out))
                    stack.add(scan, one.single.surfaces, one.quality)
                    used = sources[pixels] = source
                    member = Member(source, Status.USED, flags=one.quality.flags)
            except Exception as error:
                member = Member(source, Status.REFUSED, refusal_reason(error))
            yield member
