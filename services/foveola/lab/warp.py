"""Stretch the layers of a B-scan."""

import numpy as np

from foveola.domain.arrays import Floats
from foveola.domain.jit import jit


@jit
def warp_depth(image: Floats, source: Floats, target: Floats, depth: int) -> Floats:
    """Move each A-scan's rows `source` (knot, A-scan) to rows `target`, stretching linearly between them.

    What lies above the first knot and below the last is only shifted, and mirrored where it runs out.
    """
    last_row, last = image.shape[0] - 1, len(source) - 1
    out = np.empty((depth, image.shape[1]), np.float32)
    for a in range(image.shape[1]):
        knot = 0
        for row in range(depth):
            while knot <= last and target[knot, a] <= row:
                knot += 1
            if knot == 0 or knot > last:
                z = source[min(knot, last), a] + row - target[min(knot, last), a]
            else:
                share = (row - target[knot - 1, a]) / (target[knot, a] - target[knot - 1, a])
                z = source[knot - 1, a] + share * (source[knot, a] - source[knot - 1, a])
            z = _mirror(z, source[0, a] - 8, 0.0) if z < 0 else z
            z = _mirror(z, source[last, a] + 15, last_row) if z > last_row else z
            z = min(max(z, 0.0), last_row - 1e-3)
            above = int(z)
            out[row, a] = image[above, a] + (z - above) * (image[above + 1, a] - image[above, a])
    return out


@jit
def _mirror(z: float, inner: float, edge: float) -> float:
    """Fold z back and forth between `edge` and `inner`, so that no tissue is repeated."""
    span = max(abs(inner - edge), 1.0)
    folded = span - abs(abs(z - edge) % (2 * span) - span)
    return edge + folded if inner > edge else edge - folded
