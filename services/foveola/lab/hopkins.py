"""The Johns Hopkins delineation format (He et al. 2019): a MATLAB file for each Heidelberg `.vol`."""

from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.io import loadmat

from foveola.domain.arrays import Floats, Rows
from foveola.domain.errors import RefusedError
from foveola.domain.layers import Boundary
from foveola.ingest.outcome import refusing

COLUMNS = 11
USED = [0, 1, 3, 4, 5, 6, 7, 8, 9]  # of those columns, in the order of `Boundary`


def find_delineation(volume: Path) -> Path:
    """The `.mat` of the same stem beside the volume, or else in a sibling of its folder."""
    name, folder = f"{volume.stem}.mat", volume.absolute().parent
    if (folder / name).is_file():
        return folder / name
    found = [other / name for other in sorted(folder.parent.iterdir()) if (other / name).is_file()]
    if len(found) != 1:
        raise RefusedError(f"there must be one {name} beside it or in a sibling folder, not {len(found)}")
    return found[0]


def read_delineation(path: Path, *, bscans: int, ascans: int) -> Rows:
    """MATLAB counts from 1, so its row 1 is our row 0."""
    with refusing("it is damaged, or is not a MATLAB file of version 7 or earlier"):
        stored = loadmat(path, variable_names=["bd_pts", "control_pts"])
        if "bd_pts" in stored:
            return _dense(stored["bd_pts"], bscans, ascans) - 1
        if "control_pts" not in stored:
            raise RefusedError("it holds neither control_pts nor bd_pts")
        cells = stored["control_pts"]
        if cells.shape != (bscans, COLUMNS):
            raise RefusedError(f"control_pts has shape {cells.shape}, and the scan needs {bscans, COLUMNS}")
        return np.array([[_line(cell, ascans) for cell in cells[:, k]] for k in USED], np.float32) - 1


def _dense(points: Floats, bscans: int, ascans: int) -> Rows:
    if points.shape not in [(ascans, bscans, count) for count in (len(Boundary), COLUMNS)]:
        raise RefusedError(f"bd_pts has shape {points.shape}, and the scan needs {ascans, bscans, len(USED)}")
    rows = (points[..., USED] if points.shape[2] == COLUMNS else points).T.astype(np.float32)
    return np.where(rows == 0, np.nan, rows)  # an untraced B-scan is left at zero


def _line(cell: Floats, ascans: int) -> Floats:
    """The curve that the delineation tool draws: a natural spline over the points' ranks, not over x."""
    points = cell.astype(float).reshape(-1, 2) if cell.size > 1 else np.empty((0, 2))
    points = points[np.isfinite(points).all(axis=1)]
    x, first = np.unique(points[:, 0], return_index=True)
    if len(x) < 2:
        return np.full(ascans, np.nan)
    ranks = np.arange(len(x))
    between = np.interp(np.arange(1, ascans + 1), x, ranks, left=np.nan, right=np.nan)
    return np.asarray(CubicSpline(ranks, points[first, 1], bc_type="natural")(between))
