"""Spoil a B-scan in the ways that clinics do, and see whether the scans that then go wrong are flagged."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from foveola.api import segment_bscan
from foveola.domain.arrays import Bytes, Floats
from foveola.domain.errors import RefusedError
from foveola.domain.geometry import Geometry
from foveola.domain.layers import Boundary
from foveola.lab import speckle
from foveola.lab.tracings import Traced
from foveola.model.stage import Model
from foveola.preprocess.reduce import find_imaged_rows

COMPARED = [boundary for boundary in Boundary if boundary is not Boundary.OS_RPE]  # sets define it apart


@dataclass(frozen=True)
class Judged:
    fault: str
    error_um: float  # over the traced points that were given a value
    flagged: bool  # or refused


def degraded(image: Bytes, geometry: Geometry, rng: np.random.Generator) -> Iterator[tuple[str, Bytes]]:
    """The image, then copies with a fault of random strength. No boundary moves."""

    first, last = find_imaged_rows(image[None])[:, 0]
    rows = np.arange(len(image))[:, None]
    padding = (rows < first) | (rows > last)  # an export adds it after the scan, so no fault touches it

    def grey(values: Floats) -> Bytes:
        return np.where(padding, image, np.clip(np.rint(values), 0, 255).astype(np.uint8))

    pixels, noise = np.where(padding, 0, image).astype(np.float32), rng.standard_normal(image.shape)
    x_mm = (np.arange(geometry.ascans) / geometry.ascans - rng.uniform(0.3, 0.7)) * geometry.width_mm
    yield "none", image
    with suppress(RefusedError):
        yield (
            "speckle",
            speckle.degrade(image, speckle.measure_levels(image, geometry), rng.uniform(3, 12), rng),
        )
    yield "noise", grey(pixels * 0.5 + rng.uniform(20, 70) * noise)
    blur_px = rng.uniform(8, 28) / np.array([geometry.axial_um, geometry.lateral_um])
    yield "blur", grey(ndimage.gaussian_filter(pixels, blur_px) + 4 * noise)
    light = 1 - rng.uniform(0.85, 1) * np.exp(-((x_mm / rng.uniform(0.5, 2)) ** 4))
    yield "shadow", grey(pixels * light + (1 - light) * 15 * (1 + noise))
    yield "saturation", grey(pixels * rng.uniform(1.5, 3))
    yield (
        "ghost",
        grey((pixels + np.roll(pixels, round(rng.uniform(20, 120) / geometry.axial_um), axis=0)) / 2),
    )


def judge(subjects: Iterable[Traced], model: Model, *, every: int = 1) -> Iterator[Judged]:
    rng = np.random.default_rng(0)
    for one in subjects:
        for image, traced in zip(one.pixels[::every], one.rows.swapaxes(0, 1)[::every], strict=True):
            for fault, copy in degraded(image, one.bscan_geometry, rng):
                try:
                    found = segment_bscan(copy, axial_um=one.axial_um, lateral_um=one.lateral_um, model=model)
                except RefusedError:
                    yield Judged(fault, np.nan, flagged=True)
                    continue
                errors = np.abs(found.rows[:, 0] - traced)[COMPARED] * one.axial_um
                error_um = float(np.nanmean(errors)) if np.isfinite(errors).any() else np.nan
                yield Judged(fault, error_um, flagged=bool(found.quality.flags))
