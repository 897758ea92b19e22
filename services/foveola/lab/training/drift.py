"""A tracer draws a whole line a little higher on one B-scan, and a little deeper on the next."""

import numpy as np

from foveola.domain.arrays import Floats
from foveola.domain.layers import Boundary

RATE = 0.08
MAX_GAP_PX = 1.5  # a larger gap is the network's mistake, or no drift


class Drift:
    """A running estimate of how far each line lies below where its tracer usually draws it.

    Left in, it teaches a network to tell the traced eyes apart, and to give a new eye the drift of
    whichever it resembles. The median over the B-scans is held at zero, which keeps the tracer's definition.
    """

    def __init__(self, bscans: int) -> None:
        self.deeper_px = np.zeros((bscans, len(Boundary), 1), np.float32)

    def learn(self, bscan: int, gaps_px: Floats) -> None:
        """`gaps_px` (boundary, A-scan) is the line, less its drift, minus the network's; 0 if unknown."""
        self.deeper_px[bscan] += RATE * gaps_px.clip(-MAX_GAP_PX, MAX_GAP_PX).mean(axis=1, keepdims=True)
        self.deeper_px -= np.median(self.deeper_px, axis=0)
