"""Find saccades between B-scans, from thickness maps that do not fit together."""

import numpy as np
from scipy import ndimage

from foveola.domain.arrays import Mask, Rows
from foveola.domain.geometry import MAX_DENSE_GAP_MM, Geometry
from foveola.domain.layers import Boundary
from foveola.domain.resample import resample_columns

CELL_MM, BLUR_MM = 0.1, 0.2
MIN_CELLS = 25
MIN_MISFIT_UM = 5.0  # as an SD from the median, so that it spans the B-scan. Speckle and vessels give less
MIN_EXPLAINED = 0.55  # of that misfit, by a shift. A lesion does not look like one
MIN_JUMP_MM = (0.2, 0.3)  # along the B-scans, and across them


def has_jump(rows: Rows, geometry: Geometry, measured: Mask) -> bool:
    """Whether a shift explains why the step between two B-scans is unlike the steps on either side.

    Leave the pit out of `measured`: it curves too fast for that.
    """
    cells = max(round(geometry.width_mm / CELL_MM), 2)
    depth_um = (
        rows[[Boundary.RNFL_GCL, Boundary.INL_OPL, Boundary.BM]] - rows[Boundary.ILM]
    ) * geometry.axial_um
    maps = resample_columns(np.where(measured, depth_um, np.nan)[:, geometry.order], cells)
    maps = ndimage.gaussian_filter1d(maps, BLUR_MM / CELL_MM, truncate=1.5)
    along = np.gradient(maps, CELL_MM, axis=2)
    across = np.diff(maps, axis=1) / geometry.gaps_mm[:, None]
    for b in range(2, geometry.bscans - 3):
        usual = (across[:, b - 2 : b].mean(axis=1) + across[:, b + 1 : b + 3].mean(axis=1)) / 2
        misfit_um = ((across[:, b] - usual) * geometry.gaps_mm[b]).ravel()
        slopes = np.stack([along[:, b : b + 2].mean(axis=1).ravel(), usual.ravel()], axis=1)
        known = np.isfinite(misfit_um + slopes.sum(axis=1))
        if geometry.gaps_mm[b] > MAX_DENSE_GAP_MM or known.sum() < MIN_CELLS * len(maps):
            continue
        if 1.48 * np.median(np.abs(misfit_um[known])) >= MIN_MISFIT_UM:
            shift_mm = np.linalg.lstsq(slopes[known], misfit_um[known])[0]
            explained = np.sum((slopes[known] @ shift_mm) ** 2) / np.sum(misfit_um[known] ** 2)
            if explained >= MIN_EXPLAINED and (np.abs(shift_mm) > MIN_JUMP_MM).any():
                return True
    return False
