"""Preprocessing: what denoising gains, and the errors of the initial boundaries and of stack registration.

Name any of `quality`, `outline` and `registration` to run only those.
"""

from dataclasses import replace
from functools import cache
from unittest.mock import patch

import numpy as np
import torch
from scipy import ndimage

from benchmarks.shared import DATA, duke, miami
from benchmarks.tables import chosen, formatted, table
from foveola.domain.denoise import denoise
from foveola.domain.geometry import Geometry
from foveola.domain.layers import Boundary
from foveola.ingest.image import read_image
from foveola.lab.alter import Floaters, add_floaters
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.lab.phantom.render import Optics
from foveola.lab.speckle import degrade, measure_levels
from foveola.model.stage import load_model, weigh_evidence
from foveola.preprocess.stage import preprocess
from foveola.segment.single import segment_single

MEDIANS = {
    "Square": [(n, n) for n in (3, 5, 7, 9, 11, 13)],
    "Oblong": [(3, 15), (5, 11), (5, 15), (5, 21), (7, 15), (7, 21)],
}
INITIAL = [Boundary.ILM, Boundary.IS_OS, Boundary.BM]
STACK = Geometry.raster(15, 512, axial_um=3.87, lateral_um=11.6, bscan_step_um=120)


def quality():
    folder = DATA / "bscans" / "bioptigen"
    noisy, truth = (
        np.array([read_image(path) for path in sorted(folder.glob(f"*-{kind}.png"))])
        for kind in ("noisy", "averaged")
    )

    def psnr_db(images):
        return np.mean(10 * np.log10(255**2 / np.mean((images.astype(float) - truth) ** 2, axis=(1, 2))))

    found = {"None": psnr_db(noisy)}
    for shape, sizes in MEDIANS.items():
        db, (high, wide) = max((psnr_db(ndimage.median_filter(noisy, (1, *size))), size) for size in sizes)
        found[f"{shape} median, {high} × {wide}"] = db
    found["Wavelets"] = psnr_db(denoise(torch.from_numpy(noisy)).numpy())
    rows = ((name, *formatted((db, db - found["None"]), ".1f", " dB")) for name, db in found.items())
    table(("Filter", "PSNR", "Gain"), rows)


def initial_errors_um(bscans):
    errors_um = []
    for pixels, geometry, rows in bscans:
        flat = preprocess(pixels[None], geometry)
        errors_um.append(np.abs(flat.frame.to_native(flat.initial)[:, 0] - rows) * geometry.axial_um)
    return np.nanmean(np.hstack(errors_um), axis=1)


def outline():
    def row(name, bscans):
        denoised = initial_errors_um(bscans)
        with patch("foveola.preprocess.reduce.denoise", lambda images, levels: images):
            plain = initial_errors_um(bscans)
        return name, *map("{:.1f} → {:.1f} µm".format, plain, denoised)

    rng = np.random.default_rng(0)
    healthy, edema = (
        [
            (pixels, one.bscan_geometry, one.rows[INITIAL, b])
            for one in own
            for b, pixels in enumerate(one.pixels)
        ]
        for own in (miami(), duke())
    )
    weak = [(degrade(p, measure_levels(p, at), 12, rng), at, rows) for p, at, rows in healthy[::2]]
    sets = {
        "Miami, healthy (Tian et al. 2015)": healthy,
        "Miami at a dynamic range of 12 dB": weak,
        "Duke, edema (Chiu et al. 2015)": edema,
    }
    table(("Without → with the wavelets", "ILM", "IS-OS", "End of the RPE"), map(row, sets, sets.values()))


@cache
def restless(seed, speckle):
    """A scan whose every B-scan has its own shift and turn, and its true surfaces."""
    rng, anatomy = np.random.default_rng(seed), Anatomy(seed)
    bscans = [
        phantom_visit(
            anatomy,
            geometry=replace(STACK, starts_mm=start[None] + (rng.normal(0, 0.05), 0)),
            tilt=np.radians(rng.normal(0, 0.5)),
            motion_um=60,
            optics=Optics(speckle=speckle),
            seed=b,
        )
        for b, start in enumerate(STACK.starts_mm)
    ]
    pixels = np.concatenate([one.scan.pixels for one in bscans])
    return replace(bscans[0].scan, pixels=pixels, geometry=STACK), np.hstack([one.rows for one in bscans])


def registration():
    def error_um(scan, rows, register):
        flat = preprocess(scan.pixels, STACK, register=register)
        found = segment_single(weigh_evidence(flat, load_model())).surfaces.rows
        return np.nanmean(np.abs(found - rows)) * STACK.axial_um

    def row(name, speckle, floaters):
        errors_um = []
        for seed in range(3):
            scan, rows = restless(seed, speckle)
            scan = add_floaters(scan, Floaters(count=floaters), np.random.default_rng(seed))
            errors_um.append([error_um(scan, rows, register) for register in (False, True)])
        return name, *formatted(np.mean(errors_um, axis=0), ".2f", " µm")

    cases = ("Averaged", 13, 0), ("Heavy speckle", 60, 0), ("Floaters", 13, 6)
    table(("Phantoms", "Flattening alone", "Registered"), (row(*case) for case in cases))


if __name__ == "__main__":
    for part in chosen(quality, outline, registration):
        part()
