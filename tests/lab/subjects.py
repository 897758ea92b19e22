"""Traced phantoms, and the folders that a user would keep them in."""

from dataclasses import replace
from functools import cache

import numpy as np
from PIL import Image
from safetensors.torch import load_file

from foveola.domain.geometry import Geometry
from foveola.domain.options import Method
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.lab.record import fingerprints, write_weights
from foveola.lab.tracings import Traced
from foveola.model.stage import weights_path

AXIAL_UM, LATERAL_UM = 3.87, 23.0
SPACING = ("--spacing-um", f"{AXIAL_UM},{LATERAL_UM}")


@cache
def phantom(seed, bscans=2):
    geometry = Geometry.raster(bscans, 160, axial_um=AXIAL_UM, lateral_um=LATERAL_UM, bscan_step_um=200)
    return phantom_visit(Anatomy(seed), geometry=geometry, depth_px=288)


def subject(seed, **changes):
    one = phantom(seed)
    spacing = {"axial_um": AXIAL_UM, "lateral_um": LATERAL_UM}
    return replace(Traced(name=f"eye{seed}", pixels=one.scan.pixels, rows=one.rows, **spacing), **changes)


def write_subject(root, traced, *other_graders):
    folder = root / traced.name
    folder.mkdir(parents=True)
    for b, pixels in enumerate(traced.pixels):
        Image.fromarray(pixels).save(folder / f"{b + 9}.png")  # 10 sorts before 9 as text
    for number, rows in enumerate([traced.rows, *other_graders], 1):
        np.savez(folder / f"grader{number}.npz", surfaces=rows)
    return folder


def network_that_saw(folder, *subjects):
    """The shipped network under another record."""
    record = fingerprints(one.pixels for one in subjects)
    path = weights_path(Method.NETWORK, folder)
    write_weights(path, load_file(weights_path(Method.NETWORK)), trained_on=record)
    return folder
