"""One scan of a synthetic eye."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from foveola.domain.arrays import Points, Rows
from foveola.domain.geometry import Affine, Geometry
from foveola.domain.scan import Eye, Patient, Scan, ScanInfo
from foveola.lab.phantom.anatomy import Anatomy
from foveola.lab.phantom.change import Change
from foveola.lab.phantom.disease import Disease, afflict
from foveola.lab.phantom.render import Optics, render

SPECTRALIS = Geometry.raster(49, 512, axial_um=3.872, lateral_um=11.6, bscan_step_um=123.7)
INFO = ScanInfo(
    eye=Eye.OD,
    patient=Patient(id="PHANTOM", name="Synthetic eye"),
    acquired=datetime(2020, 1, 6, 10, 0),
    scanner="Foveola phantom",
)
CENTRED = Affine.identity()
AVERAGED = Optics()
HEALTHY = Disease()


@dataclass(frozen=True, eq=False)
class Phantom:
    scan: Scan
    rows: Rows  # the true surfaces; NaN in the optic disc
    fovea_mm: Points  # in the scan's fundus coordinates


def phantom_visit(
    anatomy: Anatomy,
    *,
    info: ScanInfo = INFO,
    geometry: Geometry = SPECTRALIS,
    depth_px: int = 496,
    pose: Affine = CENTRED,
    changes: Sequence[Change] = (),
    disease: Disease = HEALTHY,
    optics: Optics = AVERAGED,
    tilt: float = 0.02,
    motion_um: float = 12.0,
    seed: int = 0,
) -> Phantom:
    """Scan an eye.

    `pose` carries the eye, fovea at the origin, into the scan's fundus coordinates. `tilt` is the slope
    of the retina along the B-scans, and `motion_um` the SD of the eye's axial jump between B-scans.
    `seed` sets the speckle and the motion.
    """
    rng = np.random.default_rng([anatomy.seed, seed])
    points = pose.inverse(geometry.points_mm) * (info.eye.nasal_sign, 1)
    thickness_um, lesions = afflict(anatomy.thickness_um(points), points, disease, anatomy.seed)
    for change in changes:
        thickness_um = change.apply(thickness_um, points)

    along_um = (np.arange(geometry.ascans) - (geometry.ascans - 1) / 2) * geometry.lateral_um
    curvature_um = -9.0 * (points**2).sum(axis=-1)  # what is left of the eye's bowl in a scanner's view
    jumps_um = rng.normal(0, 1, (geometry.bscans, 1)) * motion_um
    bm_um = 0.58 * depth_px * geometry.axial_um + curvature_um + tilt * along_um + jumps_um
    heights_um = np.concatenate([np.cumsum(thickness_um[::-1], axis=0)[::-1], np.zeros_like(bm_um)[None]])
    rows = ((bm_um - heights_um) / geometry.axial_um).astype(np.float32)

    pixels = render(
        rows,
        geometry,
        depth_px=depth_px,
        vessels_um=anatomy.vessels(points),
        texture=anatomy.texture(points),
        lesions=lesions,
        optics=optics,
        rng=rng,
    )
    rows[:, lesions.disc > 0.5] = np.nan
    return Phantom(Scan(pixels=pixels, geometry=geometry, info=info), rows, pose(np.zeros(2)))
