"""A soft threshold."""

import numpy as np

from foveola.domain.arrays import Floats


def ramp(values: Floats, ends: tuple[float, float]) -> Floats:
    """0 at the first end and 1 at the second, whichever is larger, and straight between them."""
    none, full = ends
    return np.clip((values - none) / (full - none), 0, 1)
