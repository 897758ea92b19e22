"""Cut a flattened crop at the canonical pixel size out of a B-scan."""

import numpy as np

from foveola.domain.arrays import Bytes, Floats, Ints
from foveola.domain.jit import jit
from foveola.domain.resample import resample_lines

DARKEST = -0.1  # black padding would otherwise look like an edge on scanners with a grey noise floor


@jit
def flatten(
    bscan: Bytes,
    top_rows: Floats,
    first: Ints,
    last: Ints,
    row_step: float,
    shape: tuple[int, int],
    dark: float,
    bright: float,
) -> Floats:
    """Sample each A-scan from its top row on, every `row_step` rows, scaled from `dark` 0 to `bright` 1.

    Rows outside `first` to `last` are missing, and read as 0.
    """
    ascans = bscan.shape[1]
    taps = max(int(np.ceil(row_step - 0.05)), 1)  # average finer rows instead of skipping them
    gain = np.float32(1 / (bright - dark) / taps)
    lines = np.zeros((shape[0], ascans), np.float32)
    for row in range(shape[0]):
        for tap in range(taps):
            offset = np.float32((row + (tap + 0.5) / taps - 0.5) * row_step)
            for a in range(ascans):
                z = top_rows[a] + offset
                if first[a] <= z < last[a]:
                    above = int(z)
                    upper = np.float32(bscan[above, a])
                    value = upper + (z - np.float32(above)) * (np.float32(bscan[above + 1, a]) - upper)
                    lines[row, a] += (value - np.float32(dark)) * gain
    return np.maximum(resample_lines(lines, shape[1]), np.float32(DARKEST))
