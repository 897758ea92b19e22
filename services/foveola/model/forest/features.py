"""What the forest sees of a pixel: its place in the retina, and filters at it, above it and below it.

Lengths are in canonical pixels: 3.87 µm in depth and 23 µm across. Stored trees name features by their
position in `FEATURES`, so any change here calls for new weights.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from foveola.domain.arrays import Bytes, Floats, Ints


@dataclass(frozen=True)
class Filter:
    """A Gaussian, or one of its derivatives in depth."""

    sd_px: tuple[float, float]  # in depth and across
    order: int
    gain: float  # spreads the usual responses over a byte
    rows: tuple[int, ...]  # where it is read, below the pixel


FILTERS = (
    Filter((0.6, 0.6), 0, 180, (-2, 0, 2)),
    Filter((0.8, 0.8), 1, 600, (-1, 0, 1)),
    Filter((0.8, 2.5), 1, 800, (-3, -2, -1, 0, 1, 2, 3)),
    Filter((1.2, 2.0), 2, 1600, (-4, -2, 0, 2, 4)),
    Filter((1.0, 7.0), 1, 900, (-2, 0, 2)),
    Filter((1.8, 1.2), 1, 1100, (0,)),
    Filter((1.8, 4.0), 1, 1100, (-14, -10, -7, -4, 0, 4, 7, 10, 14)),
    Filter((2.5, 3.0), 2, 5000, (-3, 0, 3)),
    Filter((3.5, 2.5), 1, 1800, (0,)),
    Filter((1.5, 2.5), 0, 180, (-9, -4, 4, 9)),
    Filter((4.0, 4.0), 0, 180, (-26, -16, 16, 26)),
)
PLACES = 6  # the planes that `_places` gives
FEATURES = np.array(
    [(plane, 0) for plane in range(PLACES)]
    + [(plane, row) for plane, one in enumerate(FILTERS, PLACES) for row in one.rows]
)
"""(feature, 2): a plane, and how many rows below the pixel it is read."""
MARGIN_PX = int(np.abs(FEATURES[:, 1]).max())
TISSUE_GREY = 0.15  # the vitreous is darker than this


@dataclass(frozen=True, eq=False)
class Features:
    """Features are read from a few planes when a tree asks, as a table of them all would be far larger."""

    planes: Bytes  # (plane, MARGIN_PX + depth + MARGIN_PX, A-scan)

    @property
    def shape(self) -> tuple[int, int]:
        return self.planes.shape[1] - 2 * MARGIN_PX, self.planes.shape[2]

    @property
    def offsets(self) -> Ints:
        """Where in the flattened planes each feature of the first pixel is. The other pixels follow it."""
        _, height, width = self.planes.shape
        return np.asarray((FEATURES[:, 0] * height + FEATURES[:, 1] + MARGIN_PX) * width)

    def at(self, rows: Ints, columns: Ints) -> Bytes:
        """(pixel, feature)."""
        return self.planes.ravel()[(rows * self.shape[1] + columns)[:, None] + self.offsets]


def describe(image: Floats, ilm: Floats, rpe_end: Floats) -> Features:
    """For a flattened B-scan (depth, A-scan) and its initial boundaries (A-scan,)."""
    planes = _places(image, ilm, rpe_end)
    for one in FILTERS:
        response = ndimage.gaussian_filter(image, one.sd_px, (one.order, 0), mode="nearest", truncate=3)
        planes.append(response * one.gain + (128 if one.order else 24))
    levels = np.array([np.broadcast_to(plane.clip(0, 255).astype(np.uint8), image.shape) for plane in planes])
    return Features(np.pad(levels, ((0, 0), (MARGIN_PX, MARGIN_PX), (0, 0)), mode="edge"))


def _places(image: Floats, ilm: Floats, rpe_end: Floats) -> list[Floats]:
    """Each is scaled to a byte."""
    rows = np.arange(len(image), dtype=np.float32)[:, None]
    thickness = np.maximum(rpe_end - ilm, 1)
    tissue = ndimage.uniform_filter1d(np.maximum(image - TISSUE_GREY, 0), 3, axis=1)
    return [
        (rows - ilm) / thickness * 170 + 40,
        (rows - ilm) * 2 + 40,
        (rpe_end - rows) * 2 + 60,
        np.quantile(rpe_end, 0.6) - rows + 60,  # the flat floor, which drusen do not lift
        thickness * 1.5,  # stands in for the distance from the fovea
        np.sqrt(np.abs(tissue.cumsum(axis=0))) * 32,  # a depth that holds where the initial ILM is wrong
    ]
