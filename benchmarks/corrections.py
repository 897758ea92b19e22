"""How far a few clicks lower the error of real wrong stretches. The clicks come from experts' tracings."""

import numpy as np
from scipy import ndimage

from benchmarks.shared import DATA, duke
from benchmarks.tables import table
from foveola.domain.layers import Boundary
from foveola.domain.review import Pin
from foveola.lab.real_scans import bonn_scan
from foveola.model.stage import load_model
from foveola.pipeline import segment_alone
from foveola.segment.stage import correct

WRONG_UM, PEAK_UM, MIN_LENGTH_UM = 8.0, 20.0, 200.0
NEAR_MM = 0.2
CLICKS = (3, 5)


def cases(model):
    """The set's name, a scan's automatic segmentation and the expert's rows."""
    for subject in duke():
        rows = subject.rows.copy()
        rows[Boundary.OS_RPE] = np.nan  # Duke defines it otherwise
        for b, pixels in enumerate(subject.pixels[:, None]):
            yield "Duke", segment_alone(pixels, subject.bscan_geometry, model), rows[:, [b]]
    scan = bonn_scan(DATA)
    with np.load(DATA / "bonn-drusen" / "grader1.npz") as traced:
        yield "Bonn", segment_alone(scan.pixels, scan.geometry, model), traced["surfaces"]


def wrong_stretches(single, truth):
    geometry = single.frame.native
    errors_um = np.abs(single.surfaces.rows - truth) * geometry.axial_um
    for k, b in np.ndindex(truth.shape[:2]):
        for (span,) in ndimage.find_objects(ndimage.label(errors_um[k, b] > WRONG_UM)[0]):
            long = (span.stop - span.start) * geometry.lateral_um >= MIN_LENGTH_UM
            if long and errors_um[k, b, span].max() > PEAK_UM:
                yield Boundary(k), b, span


def clicks(truth, boundary, bscan, span, count):
    ascans = np.linspace(span.start, span.stop - 1, count).round().astype(int).tolist()
    return [
        Pin(boundary=boundary, bscan=bscan, ascan=a, row=float(truth[boundary, bscan, a])) for a in ascans
    ]


def errors_um(single, corrected, truth, boundary, bscan, span):
    """Before and after: in the stretch, beside it in nearby B-scans, and wherever else a line moved."""
    geometry = single.frame.native
    both = np.array([single.surfaces.rows, corrected.surfaces.rows])
    errors = np.abs(both - truth) * geometry.axial_um
    stretch, beside = np.zeros((2, *truth.shape), bool)
    stretch[boundary, bscan, span] = True
    beside[
        boundary, np.linalg.norm(geometry.starts_mm - geometry.starts_mm[bscan], axis=1) < NEAR_MM, span
    ] = True
    known = np.isfinite(errors).all(axis=0)
    return [errors[:, at & known] for at in (stretch, beside & ~stretch, (both[0] != both[1]) & ~beside)]


def rows(scans):
    for name in dict.fromkeys(scan[0] for scan in scans):
        for count in CLICKS:
            found = [
                errors_um(single, correct(single, clicks(truth, *stretch, count)), truth, *stretch)
                for _, single, truth in (scan for scan in scans if scan[0] == name)
                for stretch in wrong_stretches(single, truth)
            ]
            improved = sum(own[1].mean() < own[0].mean() for own, *_ in found)
            pooled = [np.concatenate(part, axis=1) for part in zip(*found, strict=True)]
            cells = ["{:.1f} → {:.1f}".format(*part.mean(axis=1)) if part.size else "" for part in pooled]
            yield name, count, len(found), improved, *cells


if __name__ == "__main__":
    places = "In the stretch", "B-scans beside it", "Elsewhere, if moved"
    table(("Set", "Clicks", "Stretches", "Improved", *places), rows(list(cases(load_model()))))
