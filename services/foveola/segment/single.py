"""One scan segmented on its own: the work that is done once for each scan, and kept."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foveola.domain.arrays import Floats, Map, Mask, Rows
from foveola.domain.flat import Evidence, Frame
from foveola.domain.layers import Boundary
from foveola.domain.resample import resample_columns
from foveola.domain.surfaces import Surfaces
from foveola.segment.band import Band, band_problem, cut_band
from foveola.segment.coarse import coarse_surfaces
from foveola.segment.cut import solve
from foveola.segment.fundus import project
from foveola.segment.subpixel import confidence, refine

REACH_PX = 2.0
EDGE_PX = 2.0  # a boundary this close to the edge of the image may really lie beyond it


@dataclass(frozen=True, kw_only=True, eq=False)
class Single:
    """Everything is in the flattened frame, and has a value even where no retina is visible."""

    frame: Frame
    band: Band
    rows: Rows
    confidence: Floats
    brightness: Floats  # (2, B-scan, A-scan): just under the ILM, and just above BM
    vessels: Map  # the shadows that they cast
    model: str

    @cached_property
    def surfaces(self) -> Surfaces:
        return to_surfaces(self.frame, self.rows, self.confidence, self.frame.visible)

    @cached_property
    def seen(self) -> Mask:
        """Where `surfaces` has values."""
        return np.isfinite(resample_columns(self.surfaces.rows[0], self.frame.geometry.ascans))


def segment_single(evidence: Evidence) -> Single:
    frame = evidence.flat.frame
    band = cut_band(evidence, coarse_surfaces(evidence))
    rows = refine(band, solve(band_problem(band, frame)), frame.geometry, reach_px=REACH_PX)
    brightness, vessels = project(evidence.flat, rows)
    return Single(
        frame=frame,
        band=band,
        rows=rows,
        confidence=confidence(band, rows),
        brightness=brightness,
        vessels=vessels,
        model=evidence.model,
    )


def to_surfaces(frame: Frame, rows: Rows, sureness: Floats, visible: Mask) -> Surfaces:
    """Back to the scan's own grid, with NaN where the retina is not visible or is cut off."""
    native = frame.to_native(rows)
    first, last = frame.imaged_rows
    seen = resample_columns(visible.astype(np.float32), frame.native.ascans) > 0.5
    seen &= (native[Boundary.ILM] >= first + EDGE_PX) & (native[Boundary.BM] <= last - EDGE_PX)
    sureness = np.clip(resample_columns(sureness, frame.native.ascans), 0, 1)
    return Surfaces(np.where(seen, native, np.float32(np.nan)), sureness * seen)
