"""Preprocessing: denoising, the wavelet transform's speed, the initial boundaries and stack registration.

Name any of `quality`, `speed`, `outline` and `registration` to run only those.
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import dtcwt
import numpy as np
import torch
from scipy import ndimage

from foveola.domain.chunks import map_chunks
from foveola.domain.denoise import denoise, in_chunks
from foveola.domain.geometry import Geometry
from foveola.domain.layers import Boundary
from foveola.domain.wavelet import forward, inverse
from foveola.ingest.image import read_image
from foveola.lab.alter import Floaters, add_floaters
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.lab.phantom.render import Optics
from foveola.lab.speckle import degrade, measure_levels
from foveola.lab.tracings import read_traced
from foveola.model.stage import load_model, weigh_evidence
from foveola.preprocess.stage import preprocess
from foveola.segment.single import segment_single

MEDIAN_SIZES = [(n, n) for n in (3, 5, 7, 9, 11, 13)] + [(3, 15), (5, 11), (5, 15), (5, 21), (7, 15), (7, 21)]
LEVELS = 4
INITIAL = [Boundary.ILM, Boundary.IS_OS, Boundary.BM]
STACK = Geometry.raster(15, 512, axial_um=3.87, lateral_um=11.6, bscan_step_um=120)
DATA = Path(os.environ["FOVEOLA_TEST_DATA"])

# dtcwt calls two functions that NumPy 2 removed.
np.asfarray = lambda values, dtype=float: np.asarray(values, dtype)  # noqa: NPY201
np.issubsctype = lambda values, kind: np.issubdtype(getattr(values, "dtype", values), kind)  # noqa: NPY201


def psnr_db(images: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return 10 * np.log10(255**2 / np.mean((images.astype(float) - truth) ** 2, axis=(1, 2)))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def quality() -> None:
    folder = DATA / "bscans" / "bioptigen"
    noisy, truth = (
        np.array([read_image(path) for path in sorted(folder.glob(f"*-{kind}.png"))])
        for kind in ("noisy", "averaged")
    )
    medians = {size: psnr_db(ndimage.median_filter(noisy, (1, *size)), truth) for size in MEDIAN_SIZES}
    square = max((size for size in medians if size[0] == size[1]), key=lambda size: medians[size].mean())
    best = max(medians, key=lambda size: medians[size].mean())
    before = psnr_db(noisy, truth)
    print(f"| Filter | Gain over {before.mean():.2f} dB | Each pair |\n| --- | --- | --- |")
    for name, after in (
        (f"Best square median, {square}", medians[square]),
        (f"Best median, {best}", medians[best]),
        ("Wavelets", psnr_db(denoise(torch.from_numpy(noisy)).numpy(), truth)),
    ):
        print(f"| {name} | {(after - before).mean():.2f} dB | {np.round(after - before, 1)} |")


def speed() -> None:
    volume = np.random.default_rng(0).random((49, 496, 512), np.float32)
    oracle = dtcwt.Transform2d()

    def theirs() -> None:
        for bscan in volume:
            oracle.inverse(oracle.forward(bscan, nlevels=LEVELS))

    def ours() -> None:
        map_chunks(lambda chunk: inverse(forward(chunk, levels=LEVELS)), in_chunks(torch.from_numpy(volume)))

    baseline = min(seconds(theirs) for _ in range(7))
    print(f"\n| 49 × 496 × 512, {torch.get_num_threads()} threads | Seconds | Times as fast |")
    print(f"| --- | --- | --- |\n| dtcwt, forward and inverse | {baseline:.2f} | 1 |")
    for name, work in (
        ("forward and inverse", ours),
        ("denoise", partial(denoise, torch.from_numpy(volume))),
    ):
        taken = min(seconds(work) for _ in range(7))
        print(f"| Foveola, {name} | {taken:.2f} | {baseline / taken:.1f} |")


def outline() -> None:
    rng = np.random.default_rng(0)
    miami, duke = (
        [
            (pixels, traced.bscan_geometry, traced.rows[INITIAL, b])
            for traced in read_traced(DATA / folder, axial_um=3.87, lateral_um=lateral_um, grader=1)
            for b, pixels in enumerate(traced.pixels)
        ]
        for folder, lateral_um in (("miami-healthy", 11.0), ("duke-dme", 11.4))
    )
    weak = [
        (degrade(p, measure_levels(p, geometry), 12, rng), geometry, rows) for p, geometry, rows in miami[::2]
    ]
    print("\n| Set | Wavelets | ILM, IS-OS, end of the RPE in µm |\n| --- | --- | --- |")
    for name, bscans in (("Miami", miami), ("Miami at 12 dB", weak), ("Duke", duke)):
        for wavelets in (True, False):
            errors_um = []
            with (
                nullcontext() if wavelets else patch("foveola.preprocess.reduce.denoise", lambda x, levels: x)
            ):
                for pixels, geometry, rows in bscans:
                    flat = preprocess(pixels[None], geometry)
                    errors_um.append(np.abs(flat.frame.to_native(flat.initial)[:, 0] - rows) * 3.87)
            print(f"| {name} | {wavelets} | {np.nanmean(np.hstack(errors_um), axis=1).round(1)} |")


def restless(seed: int, speckle: float):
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


def registration() -> None:
    print("\n| Phantoms with motion | Registered | Initial boundaries in µm | Network in µm |")
    print("| --- | --- | --- | --- |")
    for name, speckle, floaters in (("Averaged", 13, 0), ("Heavy speckle", 60, 0), ("Floaters", 13, 6)):
        errors_um = {False: [], True: []}
        for seed in range(3):
            scan, rows = restless(seed, speckle)
            scan = add_floaters(scan, Floaters(count=floaters), np.random.default_rng(seed))
            for register, errors in errors_um.items():
                flat = preprocess(scan.pixels, STACK, register=register)
                final = segment_single(weigh_evidence(flat, load_model())).surfaces.rows
                both = flat.frame.to_native(flat.initial) - rows[INITIAL], final - rows
                errors.append([np.nanmean(np.abs(error)) * STACK.axial_um for error in both])
        for register, errors in errors_um.items():
            print("| {} | {} | {:.2f} | {:.2f} |".format(name, register, *np.mean(errors, axis=0)))
    scan = phantom_visit(Anatomy(0)).scan
    for register in (False, True):
        taken = min(
            seconds(partial(preprocess, scan.pixels, scan.geometry, register=register)) for _ in range(2)
        )
        print(f"Preprocessing 49 × 496 × 512, register={register}: {taken:.2f} s")


if __name__ == "__main__":
    for part in (quality, speed, outline, registration):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
