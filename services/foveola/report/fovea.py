"""Find the centre of the foveal pit.

The thinnest point of the retina is a poor guide: drusen lift it, and the periphery and the optic cup are
thinner still. The fovea is instead the place where the ganglion cell and inner nuclear layers part.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from foveola.domain.arrays import Floats, Map, Points, Rows
from foveola.domain.geometry import Geometry
from foveola.domain.layers import Boundary
from foveola.report.grids import blur, square_lattice

SEARCH_CELL_MM = 0.1
RIM_MM = 0.9  # where the inner layers are near their thickest
RIM_POINTS = 12
MIN_PIT_UM = 30.0  # a healthy pit is about 100 µm deep
FIT_RADIUS_MM = 0.7
FIT_CELL_MM = 0.05
FIT_STEPS = 5
MIN_FIT_SHARE = 0.2  # of the fitted disc must be seen on both sides of the centre
MAX_FIT_MOVE_MM = 0.5


def find_fovea(rows: Rows, geometry: Geometry) -> Points | None:
    """The fovea in the scan's fundus coordinates, or None if the scan shows no pit."""
    boundaries = [Boundary.RNFL_GCL, Boundary.INL_OPL, Boundary.IS_OS]
    below_ilm_um = (rows[boundaries] - rows[Boundary.ILM]) * np.float32(geometry.axial_um)
    start_mm = _deepest_pit(below_ilm_um, geometry)
    return None if start_mm is None else _center_of_symmetry(below_ilm_um[1], geometry, start_mm)


def _deepest_pit(below_ilm_um: Floats, geometry: Geometry) -> Points | None:
    corners = geometry.points_mm[:, [0, -1]] - geometry.center_mm
    cells = 2 * int(np.abs(corners).max() / SEARCH_CELL_MM) + 3
    points = geometry.center_mm + square_lattice(cells, SEARCH_CELL_MM)
    rnfl, inner, neural = blur(geometry.locate(points).sample(below_ilm_um))

    rim_rnfl, rim_nuclear = _rim(rnfl), _rim(inner - rnfl)
    depth_um = rim_nuclear - (inner - rnfl)
    # The optic cup is ringed by nerve fibres, the fovea by the cells that they come from.
    depth_um = np.where(np.isfinite(depth_um) & (rim_rnfl < rim_nuclear / 2), depth_um, 0)
    best = np.unravel_index(depth_um.argmax(), depth_um.shape)
    # Swelling can fill the pit and leave the inner layers parted, or only seeming so.
    if depth_um[best] < MIN_PIT_UM or not (_rim(neural) - neural)[best] >= MIN_PIT_UM:
        return None
    return np.asarray(points[best])


def _rim(thickness_um: Map) -> Map:
    """The lower quartile on a circle around each cell: high only if the ground rises on nearly all sides."""
    reach = round(RIM_MM / SEARCH_CELL_MM)
    angles = np.arange(RIM_POINTS) * 2 * np.pi / RIM_POINTS
    down, across = reach + np.rint(reach * np.array([np.sin(angles), np.cos(angles)])).astype(int)
    shifted = sliding_window_view(np.pad(thickness_um, reach, constant_values=np.nan), thickness_um.shape)
    circle = np.sort(shifted[down, across], axis=0)  # NaN sorts last
    return np.where(np.isfinite(circle[RIM_POINTS // 2]), circle[RIM_POINTS // 4 - 1], np.nan)


def _center_of_symmetry(inner_um: Map, geometry: Geometry, start_mm: Points) -> Points | None:
    """Move to where opposite walls of the pit match. Unlike a minimum, that can lie between B-scans.

    The difference between opposite points is regressed on the pit's slope, which gives the step, and on a
    tilt in proportion to thickness, which takes up a rim that is thicker on one side.
    """
    offsets = square_lattice(2 * round(FIT_RADIUS_MM / FIT_CELL_MM) + 1, FIT_CELL_MM)
    disc = np.linalg.norm(offsets, axis=-1) <= FIT_RADIUS_MM
    center_mm = start_mm
    for _ in range(FIT_STEPS):
        patch = geometry.locate(center_mm + offsets).sample(inner_um)
        even, odd = (patch + patch[::-1, ::-1]) / 2, (patch - patch[::-1, ::-1]) / 2
        slope_y, slope_x = np.gradient(even, FIT_CELL_MM)
        terms = np.dstack([slope_x, slope_y, offsets * even[..., None]])
        used = disc & np.isfinite(terms).all(axis=-1)
        if used.sum() < MIN_FIT_SHARE * disc.sum():
            return None
        center_mm = center_mm - np.linalg.lstsq(terms[used], odd[used])[0][:2]
    return center_mm if np.linalg.norm(center_mm - start_mm) <= MAX_FIT_MOVE_MM else None
