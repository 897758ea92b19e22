"""The real volumes of the test data that come as folders of images, with their known spacing."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np

from foveola.domain.arrays import Map, Mask
from foveola.domain.geometry import Geometry
from foveola.domain.layers import Boundary
from foveola.domain.scan import Eye, Patient, Scan, ScanInfo
from foveola.ingest.stage import Direction, Given, read_scan
from foveola.model.stage import Model
from foveola.pipeline import segment_alone

REPEATS = 4
BONN_STEP_UM = 29.8
DRUSEN_PX = 3


def interleaved_repeats(data: Path) -> list[Scan]:
    """Four sparse volumes out of one dense one (Gorgi Zadeh et al. 2018), dated a year apart.

    They have independent speckle and no true change, and each lies one dense step above the last.
    Which eye it is was not recorded; its nerve fibres are thicker on the right.
    """
    dense = bonn_scan(data)
    pixels, axial_um, lateral_um = dense.pixels, dense.geometry.axial_um, dense.geometry.lateral_um
    count = len(pixels) // REPEATS
    geometry = Geometry.raster(
        count, pixels.shape[2], axial_um=axial_um, lateral_um=lateral_um, bscan_step_um=REPEATS * BONN_STEP_UM
    )
    return [
        Scan(
            pixels=pixels[start::REPEATS][:count].copy(),
            geometry=geometry,
            info=ScanInfo(eye=Eye.OD, patient=Patient(id="BONN"), acquired=datetime(2020 + start, 1, 6)),
        )
        for start in range(REPEATS)
    ]


def bonn_bm_errors_um(data: Path, model: Model) -> tuple[Map, Mask]:
    """The distance from the expert's BM over the whole dense volume, and where drusen lift the RPE."""
    scan = bonn_scan(data)
    with np.load(data / "bonn-drusen" / "grader1.npz") as traced:
        bm, rpe = traced["surfaces"][Boundary.BM], traced["rpe_band"]
    ours = segment_alone(scan.pixels, scan.geometry, model).surfaces.rows[Boundary.BM]
    lift = bm - rpe.reshape(bm.shape)
    return np.abs(ours - bm) * scan.geometry.axial_um, lift > np.nanmedian(lift) + DRUSEN_PX


def rfsw_visits(data: Path) -> list[Scan]:
    """One eye with retinitis pigmentosa, 10.6 years apart (Wang et al. 2023)."""
    first = read_scan(data / "rfsw-rp" / "visit1")
    second = _read_folder(data / "rfsw-rp" / "visit2", first.info.eye, 3.87, 11.6, 123.9)
    info = replace(first.info, acquired=datetime(2020, 8, 10), source="visit2")
    return [first, replace(second, info=info)]


def optovue_scan(data: Path) -> Scan:
    """Unaveraged B-scans (Li et al. 2020). Their order was not recorded."""
    return _read_folder(data / "optovue", Eye.OS, 3.125, 15, 120)


def bonn_scan(data: Path) -> Scan:
    return _read_folder(data / "bonn-drusen" / "bscans", Eye.OD, 3.872, 11.182, BONN_STEP_UM)


def _read_folder(folder: Path, eye: Eye, axial_um: float, lateral_um: float, step_um: float) -> Scan:
    given = Given(
        eye=eye,
        axial_um=axial_um,
        lateral_um=lateral_um,
        bscan_step_um=step_um,
        bscan_direction=Direction.INFERIOR_TO_SUPERIOR,
        ascan_direction=Direction.LEFT_TO_RIGHT,
    )
    return read_scan(folder, given)
