"""A reported scan's arrays, kept in memory while someone looks at them.

Each function takes rows that the caller has just read from the catalogue, and what is kept is found by
their prefixes, which are never used twice. So nothing is served for a scan that was erased, moved or redone.
"""

from threading import Condition
from typing import Any

import numpy as np
from cachetools import TTLCache, cached

from foveola.contracts.v1 import scan_pb2, segment_pb2
from foveola.domain.arrays import Bytes
from foveola.domain.review import Pin
from foveola.domain.scan import Scan
from foveola.domain.surfaces import Surfaces
from foveola.gateway import garbage
from foveola.gateway.catalogue.tables import ReportRow, ScanRow, new_id
from foveola.gateway.hub import Hub
from foveola.gateway.jobs.queue import SCAN, enqueue
from foveola.gateway.jobs.scan import current_version, with_pixels
from foveola.report.view import VisitView
from foveola.runtime.convert import to_message
from foveola.runtime.errors import MissingError, UnavailableError
from foveola.runtime.layout import WORK, ReportFiles, Work
from foveola.runtime.payloads import load

KEPT_S = 300
PIXEL_BYTES, LINE_BYTES = 256 * 2**20, 64 * 2**20


def _room(limit: int, size: Any) -> TTLCache[Any, Any]:
    """What is larger than half the room counts as half, so that any two visits can be compared."""
    return TTLCache(limit, KEPT_S, getsizeof=lambda value: min(size(value), limit // 2))


@cached(_room(PIXEL_BYTES, lambda kept: kept.nbytes), lambda hub, scan: scan.work, condition=Condition())
def pixels_of(hub: Hub, scan: ScanRow) -> Bytes:
    return with_pixels(hub, scan, lambda key: load(hub.store, key, Scan)).pixels


@cached(
    _room(LINE_BYTES, lambda kept: 2 * kept[0].rows.nbytes + kept[1].fundus.nbytes),
    lambda hub, report, scan_id: (report.prefix, scan_id),
    condition=Condition(),
)
def visit_of(hub: Hub, report: ReportRow, scan_id: str) -> tuple[Surfaces, VisitView]:
    files = ReportFiles(report.prefix)
    surfaces = Surfaces.from_npz(hub.store.get(files.surfaces(scan_id)))
    return surfaces, VisitView.from_npz(hub.store.get(files.view(scan_id)))


@cached(
    _room(LINE_BYTES, lambda kept: 2 * kept.rows.nbytes),
    lambda hub, scan, pins: (scan.work, frozenset(pins)),
    condition=Condition(),
)
def own_surfaces(hub: Hub, scan: ScanRow, pins: tuple[Pin, ...]) -> Surfaces:
    """From this scan alone, with these pins. Raises `RefusedError` for pins that no line can meet."""
    if scan.version == str(current_version(hub)):
        prefix = f"{WORK}/{scan.id}/{new_id()}"
        request = segment_pb2.CorrectScanRequest(
            single_key=Work(scan.work or "").single,
            pins=[to_message(pin, scan_pb2.Pin) for pin in pins],
            surfaces_key=f"{prefix}/surfaces",
        )
        with hub.catalogue.write() as tx:
            garbage.expire(tx, prefix, garbage.ABANDONED_S)
        try:
            hub.stages.segment.CorrectScan(request)
            return load(hub.store, request.surfaces_key, Surfaces)
        except MissingError:
            pass
        finally:
            hub.store.delete_under(prefix)
    with hub.catalogue.write() as tx:
        if (now := tx.get(ScanRow, scan.id)) and now.work == scan.work:
            enqueue(hub, tx, SCAN, scan.id, afresh=False)
    raise UnavailableError("the scan is being measured again, so that its lines can be corrected")


def previewed(reported: Surfaces, before: Surfaces, after: Surfaces) -> Surfaces:
    """The reported lines, which other visits had a part in, except where a change of pins moves them."""
    moved = ~np.isclose(before.rows, after.rows, rtol=0, atol=1e-3, equal_nan=True)
    rows = np.where(moved, after.rows, reported.rows)
    uncrossed = np.where(np.isnan(rows), rows, np.fmax.accumulate(rows))
    return Surfaces(uncrossed, np.where(moved, after.confidence, reported.confidence))
