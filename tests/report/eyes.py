"""Series made from phantoms' true surfaces, so that every thickness is known, and a reader of reports."""

from dataclasses import replace
from datetime import timedelta
from functools import cache
from io import BytesIO

import numpy as np
from pypdf import PdfReader

from foveola.domain.geometry import Affine, Geometry
from foveola.domain.options import Temporal
from foveola.domain.quality import Quality
from foveola.domain.scan import Scan
from foveola.domain.series import Alignment, Series, Visit
from foveola.domain.surfaces import Surfaces
from foveola.lab.phantom import Anatomy
from foveola.lab.phantom.visit import CENTRED, INFO

anatomy = cache(Anatomy)


def raster(bscans=49, ascans=192, *, side_mm=6.4, step=1):
    step_um = step * 1000 * side_mm / (bscans - 1)
    return Geometry.raster(
        bscans, ascans, axial_um=16.0, lateral_um=1000 * side_mm / ascans, bscan_step_um=step_um
    )


RASTER = raster()


def shifted(x, y):
    return Affine.similarity(shift_mm=(x, y))


def visit(*, days=0, pose=CENTRED, changes=(), hole=None, geometry=RASTER, seed=0, flags=(), **info):
    """Skips the phantom's slow speckle. `hole` marks unseen points, given in mm from the fovea."""
    info = replace(INFO, **{"acquired": INFO.acquired + timedelta(days=days), **info})
    points = pose.inverse(geometry.points_mm) * (info.eye.nasal_sign, 1)
    thickness_um = anatomy(seed).thickness_um(points)
    for change in changes:
        thickness_um = change.apply(thickness_um, points)
    depths_um = np.concatenate([np.zeros_like(thickness_um[:1]), thickness_um.cumsum(axis=0)])
    rows = ((800 + depths_um - depths_um[-1]) / geometry.axial_um).astype(np.float32)
    if hole:
        rows[:, hole(points[..., 0], points[..., 1])] = np.nan
    surfaces = Surfaces(rows, np.ones_like(rows))
    depth = np.arange(64)[:, None]
    pixels = ((depth > rows[0][:, None]) & (depth < rows[-1][:, None])) * np.uint8(120)
    return Visit(
        scan=Scan(pixels=pixels, geometry=geometry, info=info),
        single=surfaces,
        surfaces=surfaces,
        fundus=np.exp(-anatomy(0).vessels(points) / 100),
        alignment=Alignment(pose, 1.0),
        quality=Quality(tuple(flags)),
    )


def series(*visits, temporal=Temporal.OFF, model="truth 1"):
    """Turns each visit's pose into its alignment with the first."""
    back = visits[0].alignment.transform.inverse
    aligned = (replace(v, alignment=Alignment(back.then(v.alignment.transform), 1.0)) for v in visits)
    return Series(visits=tuple(aligned), model=model, temporal=temporal)


def pdf_text(pdf):
    return " ".join(word for page in PdfReader(BytesIO(pdf)).pages for word in page.extract_text().split())
