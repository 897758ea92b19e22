"""Judge one scan by its own surfaces, before it can affect any other visit."""

import numpy as np

from foveola.domain.errors import RefusedError
from foveola.domain.geometry import Geometry
from foveola.domain.quality import Flag, Quality
from foveola.domain.surfaces import Surfaces

RADIUS_MM = 3.0  # only the area of the grids is judged
WEAK_CONFIDENCE = 0.7  # an A-scan's mean over its boundaries
NO_LAYERS_CONFIDENCE = 0.4
# Shares of the judged area:
MAX_MISSING = 0.02
MAX_WEAK = 0.05
MIN_CLEAR = 0.3


def assess(surfaces: Surfaces, geometry: Geometry) -> Quality:
    """Raises `RefusedError` if the image shows nothing like retinal layers."""
    judged = np.linalg.norm(geometry.points_mm - geometry.center_mm, axis=-1) <= RADIUS_MM
    judged |= not judged.any()
    seen, sureness = np.isfinite(surfaces.rows[0])[judged], surfaces.confidence.mean(axis=0)[judged]
    if not seen.any():
        raise RefusedError("no whole retina was found: it is cut off by the edge of the image, or absent")
    if np.quantile(sureness[seen], 0.9) < NO_LAYERS_CONFIDENCE:
        raise RefusedError(
            "no retinal layers were found: the image holds only noise, or is not an OCT B-scan"
        )
    clear = sureness >= WEAK_CONFIDENCE
    if clear.mean() < MIN_CLEAR:
        return Quality((Flag.UNMEASURABLE,))
    faults = {
        Flag.MISSING_RETINA: (~seen).mean() > MAX_MISSING,
        Flag.WEAK_BOUNDARIES: (seen & ~clear).mean() > MAX_WEAK,
    }
    return Quality(tuple(flag for flag, present in faults.items() if present))
