"""Colours that stay apart for readers with colour blindness."""

from dataclasses import dataclass

import numpy as np
from PIL import ImageColor

from foveola.domain.arrays import Bytes, Floats
from foveola.domain.layers import Boundary

INK = "#1f2933"
MUTED = "#616e7c"
RULE = "#cbd2d9"
TINT = "#f2f4f7"
BAND = "#dfe9f1"
WHITE = "#ffffff"
ACCENT = "#0b5c8e"
ALERT = "#a8430a"

# After Okabe and Ito 2008, ordered so that neighbouring lines differ most.
BOUNDARY_COLORS = dict(
    zip(
        Boundary,
        ("#ff6e3a", "#56b4e9", "#f0e442", "#e48fc0", "#00c592", "#ffffff", "#e69f00", "#5c8dff", "#ff6e9c"),
        strict=True,
    )
)
CURVE_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#52606d")

VIRIDIS = ("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c", "#28ae80", "#5ec962", "#addc30", "#fde725")
RED_TO_BLUE = ("#b2182b", "#ef8a62", "#fddbc7", "#f7f7f7", "#d1e5f0", "#67a9cf", "#2166ac")  # ColorBrewer


@dataclass(frozen=True)
class Scale:
    """A colour scale. Values beyond its ends take the end's colour."""

    colors: tuple[str, ...]
    low: float
    high: float

    def __call__(self, values: Floats) -> Bytes:
        """(..., 3): RGB. NaN takes the colour of zero; the caller covers it."""
        stops = np.array([ImageColor.getrgb(color) for color in self.colors])
        levels = np.linspace(0, len(stops) - 1, 256)
        table = np.stack([np.interp(levels, np.arange(len(stops)), channel) for channel in stops.T], axis=-1)
        share = np.clip((np.nan_to_num(values) - self.low) / (self.high - self.low), 0, 1)
        return np.asarray(table.round().astype(np.uint8).take(np.rint(share * 255).astype(np.intp), axis=0))
