"""The shipped network on data that it never learned from."""

import os
from pathlib import Path

import numpy as np

import foveola
from foveola.domain.geometry import Affine
from foveola.domain.layers import Layer
from foveola.lab.degrade import COMPARED
from foveola.lab.evaluation import Errors, compare, evaluate, evaluate_in_noise
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.lab.real_scans import bonn_bm_errors_um, scanner_sectors_um
from foveola.lab.tracings import read_traced


def line(name, errors):
    each = " ".join(f"{um:.1f}" for um in errors.mean_absolute_um if np.isfinite(um))
    print(f"{name}: {errors.overall_um:.2f} µm ({each}), {errors.missed:.1%} given no value")


def main(data):
    model = foveola.load_model()
    for name, axial_um, lateral_um in (("duke-dme", 3.87, 11.4), ("nr206-cirrus", 4.0, 8.0)):
        subjects = read_traced(data / name, axial_um=axial_um, lateral_um=lateral_um, grader=1)
        line(name, Errors.pooled(evaluate(one, model, boundaries=COMPARED) for one in subjects))
    first, second = (read_traced(data / "duke-dme", axial_um=3.87, lateral_um=11.4, grader=n) for n in (1, 2))
    pairs = (
        compare(b.rows, a.rows, axial_um=3.87, boundaries=COMPARED)
        for a, b in zip(first, second, strict=True)
    )
    line("duke-dme, its second grader", Errors.pooled(pairs))
    curves = [evaluate_in_noise(one, model, boundaries=COMPARED) for one in first]
    clean, *_, weakest = (Errors.pooled(level).overall_um for level in zip(*curves, strict=True))
    print(f"duke-dme at 12 dB: {weakest:.2f} µm, {weakest / clean:.2f} times its clean error")
    errors_um, under_drusen = bonn_bm_errors_um(data, model)
    everywhere_um, drusen_um = np.nanmean(errors_um), np.nanmean(errors_um[under_drusen])
    print(f"bonn-drusen, BM: {everywhere_um:.2f} µm, and {drusen_um:.2f} under drusen")

    healthy = data / "spectralis-xml" / "healthy"
    scans = foveola.read_scan(healthy), foveola.read_scan(data / "dicom" / "healthy-od.dcm")
    xml, dicom = (
        eye.result.visits[0] for eye in foveola.analyze_scans(scans, foveola.Options(center="scan"))
    )
    gaps = [xml.thickness_um(Layer.TOTAL, region) - um for region, um in scanner_sectors_um(healthy).items()]
    print(f"Healthy volume minus the scanner, nine sectors: {min(gaps):+.1f} to {max(gaps):+.1f} µm")
    print(f"  its DICOM against its XML: {np.nanmax(np.abs(xml.thickness.um - dicom.thickness.um)):.2f} µm")

    errors, fovea_mm = [], []
    for seed in range(50, 58):
        phantom = phantom_visit(Anatomy(seed), pose=Affine.similarity(shift_mm=(np.cos(seed), np.sin(seed))))
        (eye,) = foveola.analyze_scans([phantom.scan])
        rows, axial_um = eye.series.visits[0].single.rows, phantom.scan.geometry.axial_um
        errors.append(compare(rows, phantom.rows, axial_um=axial_um))
        fovea_mm.append(np.linalg.norm(eye.result.visits[0].fovea_mm - phantom.fovea_mm))
    line("Eight phantoms", Errors.pooled(errors))
    print(f"  their fovea, 1 mm off centre: within {max(fovea_mm):.3f} mm")


if __name__ == "__main__":
    main(Path(os.environ["FOVEOLA_TEST_DATA"]))
