"""Traced and synthetic B-scans in the flattened frame, ready to learn from."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from foveola.domain.arrays import Floats, Mask
from foveola.domain.geometry import Affine, Geometry
from foveola.domain.layers import Boundary
from foveola.lab.phantom import Anatomy, Disease, phantom_visit
from foveola.lab.phantom.disease import random_disease
from foveola.lab.phantom.render import Optics
from foveola.lab.tracings import Traced
from foveola.preprocess.stage import preprocess

MARGIN_UM = 150.0  # room for augmentation to move the retina
USUAL_SHARE = np.array([0, 0.12, 0.35, 0.45, 0.54, 0.72, 0.79, 0.87, 1])  # of the way from the ILM to BM
USUAL_DEPTH_PX = 80
ELM_ABOVE_IS_OS_PX = np.arange(1.0, 11.0, 0.25)
ELM_MIN_RIDGE = 0.02  # height of the ridge over its flanks, as a share of the brightest band


@dataclass(frozen=True, eq=False)
class Example:
    image: Floats  # (depth, A-scan)
    rows: Floats  # (boundary, A-scan): ordered and complete; a guess where not `known`
    known: Mask
    initial: Floats  # (3, A-scan): as in `FlatScan`


def traced_examples(traced: Traced) -> list[Example]:
    examples = []
    for b, pixels in enumerate(traced.pixels):
        flat = preprocess(pixels[None], traced.bscan_geometry, margin_um=MARGIN_UM)
        image, rows = flat.pixels[0], flat.frame.from_native(traced.rows[:, b, None])[:, 0]
        if np.isnan(rows[Boundary.ELM]).all() and np.isfinite(rows[Boundary.IS_OS]).all():
            rows[Boundary.ELM] = find_elm(image, rows[Boundary.IS_OS])
        examples.append(Example(image, _complete(rows), np.isfinite(rows), flat.initial[:, 0]))
    return examples


def phantom_examples(eyes: int, *, diseased: bool = False) -> list[Example]:
    """Six B-scans of each eye, at several scanners' resolution and speckle. Half pass near the pit.

    Diseased eyes are other eyes, and their scans reach into the optic disc.
    """
    examples = []
    first, width_mm = (2000, 8.8) if diseased else (1000, 7.0)  # tests and benchmarks use seeds below 1000
    for seed in range(first, first + eyes):
        rng = np.random.default_rng(seed)
        axial_um, lateral_um = rng.choice([2.0, 3.0, 3.87, 3.87]), rng.choice([6.0, 11.5, 11.5, 15.0])
        ascans = round(1000 * width_mm / lateral_um)
        y_mm = np.concatenate([rng.normal(0, 0.2) + np.array([-0.2, 0, 0.2]), rng.uniform(-3.3, 3.3, 3)])
        starts = np.stack([np.full(6, -width_mm / 2), np.round(y_mm, 1) + np.arange(6) * 0.01], axis=-1)
        optics = Optics(speckle=rng.uniform(6, 30), axial_blur_um=rng.uniform(2.5, 6), contrast_spread=8)
        phantom = phantom_visit(
            Anatomy(seed),
            geometry=Geometry(axial_um=axial_um, lateral_um=lateral_um, ascans=ascans, starts_mm=starts),
            depth_px=round(1900 / axial_um),
            pose=Affine.similarity(rotation_deg=rng.normal(0, 15)),
            disease=random_disease(rng) if diseased else Disease(),
            optics=optics,
        )
        pixels, rows = phantom.scan.pixels, phantom.rows
        examples += traced_examples(
            Traced(name="phantom", pixels=pixels, rows=rows, axial_um=axial_um, lateral_um=lateral_um)
        )
    return examples


def find_elm(image: Floats, is_os: Floats) -> Floats:
    """Model-labelled ELM: the thin bright ridge above IS-OS, or NaN where none stands out."""
    columns = np.arange(image.shape[1])

    def profile(extra_px: float) -> Floats:
        rows = is_os - ELM_ABOVE_IS_OS_PX[:, None] - extra_px
        return np.asarray(ndimage.map_coordinates(image, np.broadcast_arrays(rows, columns), order=3))

    ridge = ndimage.gaussian_filter(profile(0) - (profile(-1.75) + profile(1.75)) / 2, (1.5, 7))
    ridge[ELM_ABOVE_IS_OS_PX < 3.25] = -1  # the dip before the ellipsoid band is no ridge
    above_px = ndimage.median_filter(ELM_ABOVE_IS_OS_PX[ridge.argmax(axis=0)], 15)
    elm = is_os - ndimage.gaussian_filter1d(above_px, 4)
    return np.where((ridge.max(axis=0) > ELM_MIN_RIDGE) & (above_px < 9), elm, np.nan)


def _complete(rows: Floats) -> Floats:
    """Bridge gaps along each traced line, and put untraced lines at their usual share of the depth."""
    columns = np.arange(rows.shape[1])
    traced = np.flatnonzero(np.isfinite(rows).any(axis=1))
    lines = np.array([np.interp(columns, columns[np.isfinite(r)], r[np.isfinite(r)]) for r in rows[traced]])
    complete = np.array([np.interp(USUAL_SHARE, USUAL_SHARE[traced], line) for line in lines.T]).T
    beyond = USUAL_SHARE - USUAL_SHARE.clip(USUAL_SHARE[traced[0]], USUAL_SHARE[traced[-1]])
    return np.asarray(np.maximum.accumulate(complete) + USUAL_DEPTH_PX * beyond[:, None])
