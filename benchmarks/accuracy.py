"""The shipped network on data that it never learned from."""

import numpy as np

import foveola
from benchmarks.shared import DATA, duke
from benchmarks.tables import error_cells, formatted, table
from foveola.domain.geometry import Affine
from foveola.domain.layers import Boundary, Layer
from foveola.lab.degrade import COMPARED
from foveola.lab.evaluation import CURVE_DB, Errors, compare, evaluate, evaluate_in_noise
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.lab.real_scans import bonn_bm_errors_um
from foveola.lab.scanner import scanner_sectors_um
from foveola.lab.tracings import read_traced
from foveola.model.network import BoundaryNet

BOUNDARIES = "Mean", *(boundary.label for boundary in Boundary), "Given no value"
LEVELS = "Clean", *(f"{db:.0f} dB" for db in CURVE_DB), f"{CURVE_DB[-1]:.0f} dB over clean"


def by_level(curves):
    means_um = [Errors.pooled(level).overall_um for level in zip(*curves, strict=True)]
    return formatted([*means_um, means_um[-1] / means_um[0]], ".2f")


def other_sets(model):
    yield (
        "Duke, edema, against its first expert",
        [evaluate(one, model, boundaries=COMPARED) for one in duke()],
    )
    second = read_traced(DATA / "duke-dme", axial_um=3.87, lateral_um=11.4, grader=2)
    pairs = zip(second, duke(), strict=True)
    gaps = [compare(b.rows, a.rows, axial_um=3.87, boundaries=COMPARED) for b, a in pairs]
    yield "Its second expert against the first", gaps
    cirrus = read_traced(DATA / "nr206-cirrus", axial_um=4.0, lateral_um=8.0)
    yield "NR206, healthy, Cirrus", [evaluate(one, model, boundaries=COMPARED) for one in cirrus]


def decentred_phantoms():
    for seed in range(50, 58):
        phantom = phantom_visit(Anatomy(seed), pose=Affine.similarity(shift_mm=(np.cos(seed), np.sin(seed))))
        (eye,) = foveola.analyze_scans([phantom.scan])
        rows, axial_um = eye.series.visits[0].single.rows, phantom.scan.geometry.axial_um
        off_mm = np.linalg.norm(eye.result.visits[0].fovea_mm - phantom.fovea_mm)
        yield compare(rows, phantom.rows, axial_um=axial_um), off_mm


def checks(model):
    errors_um, under_drusen = bonn_bm_errors_um(DATA, model)
    everywhere_um, drusen_um = np.nanmean(errors_um), np.nanmean(errors_um[under_drusen])
    yield (
        "BM in Bonn's volume, against its expert",
        f"{everywhere_um:.2f} µm, and {drusen_um:.2f} under drusen",
    )
    healthy = DATA / "spectralis-xml" / "healthy"
    scans = foveola.read_scan(healthy), foveola.read_scan(DATA / "dicom" / "healthy-od.dcm")
    xml, dicom = (
        eye.result.visits[0] for eye in foveola.analyze_scans(scans, foveola.Options(center="scan"))
    )
    gaps = [xml.thickness_um(Layer.TOTAL, region) - um for region, um in scanner_sectors_um(healthy).items()]
    yield (
        "A healthy Spectralis volume, nine sectors of total thickness, minus the scanner's",
        f"{min(gaps):+.1f} to {max(gaps):+.1f} µm",
    )
    apart_um = np.nanmax(np.abs(xml.thickness.um - dicom.thickness.um))
    yield "The same volume as DICOM and as XML", f"Within {apart_um:.2f} µm"


if __name__ == "__main__":
    model = foveola.load_model()
    print(f"The network has {sum(one.numel() for one in BoundaryNet().parameters()):,} parameters")
    errors, fovea_mm = zip(*decentred_phantoms(), strict=True)
    sets = *other_sets(model), ("Eight synthetic eyes", errors)
    table(("Set", *BOUNDARIES), ((name, *error_cells(Errors.pooled(parts))) for name, parts in sets))
    curves = [evaluate_in_noise(one, model, boundaries=COMPARED) for one in duke()]
    table(("Duke", *LEVELS), [("Mean error", *by_level(curves))])
    fovea = "The fovea of synthetic eyes, 1 mm off centre", f"Within {max(fovea_mm):.3f} mm"
    table(("Check", "Result"), (*checks(model), fovea))
