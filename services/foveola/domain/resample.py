"""Change the number of A-scans of a map or an image."""

import numpy as np

from foveola.domain.arrays import Floats
from foveola.domain.jit import jit

BLOCK = 8  # lines at a time. More, 4 kB apart, would push each other out of the cache


def resample_columns(values: Floats, count: int) -> Floats:
    """Resample the last axis, edge to edge: by area when shrinking and linearly when growing.

    A NaN spoils only the columns that overlap it.
    """
    lines = np.ascontiguousarray(values, dtype=np.float32).reshape(-1, values.shape[-1])
    return resample_lines(lines, count).reshape(*values.shape[:-1], count)


@jit
def resample_lines(lines: Floats, count: int) -> Floats:
    """`resample_columns` for a 2-D float32 array, callable from compiled code."""
    size = lines.shape[1]
    ratio = size / count
    half = max(ratio, 1.0) / 2
    out = np.zeros((lines.shape[0], count), np.float32)
    for first in range(0, lines.shape[0], BLOCK):
        for column in range(count):
            centre = (column + 0.5) * ratio
            start, stop = max(centre - half, 0.0), min(centre + half, size)
            for source in range(int(start + 1e-9), int(np.ceil(stop - 1e-9))):
                weight = np.float32((min(stop, source + 1) - max(start, source)) / (stop - start))
                for line in range(first, min(first + BLOCK, lines.shape[0])):
                    out[line, column] += weight * lines[line, source]
    return out
