"""Array aliases. Images are always ordered (B-scan, depth, A-scan)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

Points = Floats
"""(..., 2): x and y in the fundus, in mm."""

Map = Floats
"""(B-scan, A-scan)."""

Rows = Floats
"""(boundary, B-scan, A-scan): depth in pixel rows. Row 0.0 is the centre of the first row."""
