"""What the speed benchmarks share: phantoms as DICOM files, and clocks."""

import subprocess
import sys
import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from pydicom import dcmread
from pydicom.uid import generate_uid

from benchmarks.kept import kept
from foveola.domain.geometry import Affine, Geometry
from foveola.domain.scan import Patient
from foveola.lab.dicom_writer import write_dicom
from foveola.lab.phantom import Anatomy, phantom_visit

SIZES = 25, 49, 145, 512  # B-scans
EYES = 200

# A child's peak memory starts at its parent's, so a small process starts the command and reports on it.
MEASURED = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20)"""


@kept
def _phantom(anatomy, year, bscans, ascans):
    geometry = Geometry.raster(
        bscans, ascans, axial_um=3.872, lateral_um=5940 / ascans, bscan_step_um=5940 / (bscans - 1)
    )
    rng = np.random.default_rng(year)
    pose = Affine.similarity(shift_mm=rng.normal(0, 0.1, 2), rotation_deg=rng.normal(0, 2))
    return phantom_visit(Anatomy(anatomy), geometry=geometry, pose=pose, seed=year).scan


def write_scans(folder, count, *, one_eye, bscans=49, ascans=512):
    """Yearly visits of one eye, or one scan each of so many. All cover 6 × 6 mm."""
    into = Path(mkdtemp(dir=folder))
    for t in range(count):
        scan = _phantom(40 if one_eye else 40 + t, t, bscans, ascans)
        patient = Patient(id=into.name if one_eye else f"{into.name}-{t}")
        info = replace(scan.info, patient=patient, acquired=datetime(2000 + t, 1, 6))
        write_dicom(replace(scan, info=info), into / f"{t:04}.dcm")
    return sorted(into.iterdir())


def copy_as_others(folder, paths, count, *, one_eye=False):
    """So many scans from a few, each with its own UID and one pixel of its own, so that no cache knows it."""
    into = Path(mkdtemp(dir=folder))
    for number in range(count):
        dataset = dcmread(paths[number % len(paths)])
        dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = generate_uid()
        dataset.PatientID = into.name if one_eye else f"{into.name}-{number}"
        dataset.AcquisitionDateTime = f"{2000 + number // 4}{1 + number % 4 * 3:02}06100000"
        dataset.PixelData = number.to_bytes(2) + dataset.PixelData[2:]
        dataset.save_as(into / f"{number:04}.dcm")
    return sorted(into.iterdir())


def seconds(work, *arguments, runs=1, clock=time.perf_counter):
    """The least of some runs."""
    taken = []
    for _ in range(runs):
        start = clock()
        work(*arguments)
        taken.append(clock() - start)
    return min(taken)


def process(*words):
    """The seconds and GB of a program, from the start of its process."""
    return np.array(subprocess.check_output([sys.executable, "-c", MEASURED, *words]).split(), float)


def command(*words):
    return process(Path(sys.executable).with_name("foveola"), *words)
