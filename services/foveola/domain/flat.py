"""A scan in the flattened frame that the models see, and their evidence for each boundary."""

from dataclasses import dataclass

import numpy as np

from foveola.domain.arrays import Bytes, Floats, Ints, Map, Mask, Rows
from foveola.domain.geometry import Geometry
from foveola.domain.resample import resample_columns

AXIAL_UM = 3.87  # the canonical pixel: a Spectralis row, and two of its A-scans
LATERAL_UM = 23.0
COST_PER_NAT = 20  # evidence is stored as round(−COST_PER_NAT × ln p), which saturates at p = 3e-6


@dataclass(frozen=True, kw_only=True, eq=False)
class Frame:
    """How a flattened crop lies in its scan. B-scans keep their stored order."""

    native: Geometry
    geometry: Geometry  # of the crop: the same B-scans at the canonical pixel size
    top_rows: Map  # on the scan's grid: the row of the scan that is row 0 of the crop
    imaged_rows: Ints  # (2, B-scan, A-scan) on the scan's grid: the first and last row that is not padding
    visible: Mask  # on the crop's grid: whether there is any retina to see

    def to_native(self, rows: Rows) -> Rows:
        scale = np.float32(self.geometry.axial_um / self.native.axial_um)
        return resample_columns(rows, self.native.ascans) * scale + self.top_rows

    def native_mask(self, mask: Mask) -> Mask:
        return resample_columns(mask.astype(np.float32), self.native.ascans) > 0.5

    def from_native(self, rows: Rows) -> Rows:
        scale = np.float32(self.native.axial_um / self.geometry.axial_um)
        return resample_columns((rows - self.top_rows) * scale, self.geometry.ascans)


@dataclass(frozen=True, kw_only=True, eq=False)
class FlatScan:
    pixels: Floats  # (B-scan, depth, A-scan), float32: about 0 in the vitreous and 1 in the brightest band
    initial: Rows  # (3, B-scan, A-scan): the ILM, IS-OS and the end of the RPE, by thresholding
    frame: Frame


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    costs: Bytes  # (boundary, B-scan, A-scan, depth): depth is last, as every reader walks down an A-scan
    flat: FlatScan
    model: str  # name and version
    unusual_shape: bool = False  # the shape model of healthy eyes cannot follow these boundaries
