"""The one transform from 16-bit pixels to 8 bits."""

import numpy as np

from foveola.domain.arrays import Bytes, Ints

LEVELS = 2**16
NO_VALUE = 1e30  # Heidelberg marks a missing number with 3e+038
FULL_STEP = 257  # 65535 / 255
HOT_SHARE = 1e-5  # the brightest pixels, which may be faults, do not set the scale


def to_bytes(pixels: Ints) -> Bytes:
    """Divide unsigned pixels of shape (B-scan, depth, A-scan) by one number, so that they fit 8 bits.

    The declared bit depth says little about the range in use, so the divisor comes from the data. If all
    values are multiples of one step and then fit, they were widened from 8 bits and are restored exactly.
    Otherwise the brightest becomes 255. The value 65535 often marks padding, and sets no scale.
    """
    if pixels.dtype == np.uint8:
        return np.asarray(pixels, dtype=np.uint8)
    counts = np.zeros(LEVELS, dtype=np.int64)
    for bscan in pixels:
        counts += np.bincount(bscan.ravel(), minlength=LEVELS)
    below = np.cumsum(counts[:-1])
    top = int(np.searchsorted(below, below[-1] * (1 - HOT_SHARE)))
    step = int(np.gcd.reduce(np.flatnonzero(counts[: top + 1])))
    divisor = max(min(step, FULL_STEP), top / 255, 1)
    table = np.minimum(np.rint(np.arange(LEVELS) / divisor), 255).astype(np.uint8)
    return np.stack([table.take(bscan) for bscan in pixels])
