"""Denoising against a median filter on the Bioptigen pairs, and the transform's speed against `dtcwt`."""

import os
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import dtcwt
import numpy as np
import torch
from scipy import ndimage

from foveola.domain.denoise import denoise, in_chunks
from foveola.domain.wavelet import forward, inverse
from foveola.ingest.image import read_image

MEDIAN_SIZES = [(n, n) for n in (3, 5, 7, 9, 11, 13)] + [(3, 15), (5, 11), (5, 15), (5, 21), (7, 15), (7, 21)]
LEVELS = 4

# dtcwt calls two functions that NumPy 2 removed.
np.asfarray = lambda values, dtype=float: np.asarray(values, dtype)  # noqa: NPY201
np.issubsctype = lambda values, kind: np.issubdtype(getattr(values, "dtype", values), kind)  # noqa: NPY201


def psnr_db(images: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return 10 * np.log10(255**2 / np.mean((images.astype(float) - truth) ** 2, axis=(1, 2)))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def quality(folder: Path) -> None:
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
        for chunk in in_chunks(torch.from_numpy(volume)):
            inverse(forward(chunk, levels=LEVELS))

    baseline = seconds(theirs)
    print(f"\n| 49 × 496 × 512, {torch.get_num_threads()} threads | Seconds | Times as fast |")
    print(f"| --- | --- | --- |\n| dtcwt, forward and inverse | {baseline:.2f} | 1 |")
    for name, work in (
        ("forward and inverse", ours),
        ("denoise", partial(denoise, torch.from_numpy(volume))),
    ):
        taken = min(seconds(work) for _ in range(2))
        print(f"| Foveola, {name} | {taken:.2f} | {baseline / taken:.1f} |")


if __name__ == "__main__":
    quality(Path(os.environ["FOVEOLA_TEST_DATA"]) / "bscans" / "bioptigen")
    speed()
