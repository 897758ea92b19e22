"""Put a known change, or a known nuisance, into a scan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foveola.domain.arrays import Map, Points, Rows
from foveola.domain.layers import Boundary
from foveola.domain.scan import Scan
from foveola.lab.phantom import Change
from foveola.lab.warp import warp_depth


@dataclass(frozen=True, kw_only=True)
class Floaters:
    count: int = 3
    radius_mm: tuple[float, float] = (0.3, 0.6)
    transmission: float = 0.15  # what is left of the grey level at the centre
    noise: float = 10.0  # SD of the noise floor that takes the signal's place, in grey levels


DENSE_FLOATERS = Floaters(radius_mm=(0.4, 0.8), transmission=0.03, noise=12.0)


def warp_in(scan: Scan, rows: Rows, changes: Sequence[Change], *, fovea_mm: Points) -> tuple[Scan, Rows]:
    """Stretch the layers between surfaces `rows`, with BM held still. Gives the scan and its new surfaces."""
    axial_um = scan.geometry.axial_um
    points = (scan.geometry.points_mm - fovea_mm) * (scan.info.eye.nasal_sign, 1)
    before_um = after_um = np.diff(rows, axis=0) * axial_um
    for change in changes:
        after_um = change.apply(after_um, points)
    moved = rows.copy()
    moved[:-1] -= np.cumsum((after_um - before_um)[::-1], axis=0)[::-1] / axial_um
    pixels = [
        warp_depth(bscan.astype(np.float32), rows[:, b], moved[:, b], len(bscan))
        for b, bscan in enumerate(scan.pixels)
    ]
    return replace(scan, pixels=np.rint(pixels).astype(np.uint8)), moved


def add_floaters(scan: Scan, floaters: Floaters, rng: np.random.Generator) -> Scan:
    """Soft-edged shadows, at random places within 2 mm of the middle of the scan."""
    light = np.ones(scan.geometry.points_mm.shape[:2], np.float32)
    for _ in range(floaters.count):
        angle, distance_mm = rng.uniform(0, 2 * np.pi), 2 * np.sqrt(rng.random())
        at_mm = scan.geometry.center_mm + distance_mm * np.array([np.cos(angle), np.sin(angle)])
        light = np.minimum(
            light, _light(scan, at_mm, rng.uniform(*floaters.radius_mm), floaters.transmission)
        )
    return dim(scan, light, noise=floaters.noise, rng=rng)


def shade(scan: Scan, at_mm: Points, radius_mm: float, transmission: float, rng: np.random.Generator) -> Scan:
    """One shadow at a chosen place."""
    return dim(scan, _light(scan, at_mm, radius_mm, transmission), noise=Floaters.noise, rng=rng)


def _light(scan: Scan, at_mm: Points, radius_mm: float, transmission: float) -> Map:
    reach = np.linalg.norm(scan.geometry.points_mm - at_mm, axis=-1) / radius_mm
    return np.asarray(1 - (1 - transmission) * np.exp(-(reach**4)))


def dim(scan: Scan, light: np.ndarray, *, noise: float, rng: np.random.Generator) -> Scan:
    """Keep the share `light` (B-scan, A-scan) of each A-scan's signal, and fill the rest with noise."""
    kept = light[:, None].astype(np.float32)
    floor = noise * (1 + rng.standard_normal(scan.pixels.shape, dtype=np.float32))
    return replace(
        scan, pixels=np.clip(np.rint(scan.pixels * kept + floor * (1 - kept)), 0, 255).astype(np.uint8)
    )


def show_henle(scan: Scan, rows: Rows, *, side: int) -> Scan:
    """Brighten the inner part of the ONL on one side of the scan (±1), as a tilted beam does."""
    x_mm, y_mm = np.moveaxis(scan.geometry.points_mm - scan.geometry.center_mm, -1, 0)
    strength = np.exp(-((np.hypot(x_mm - side, y_mm) / 0.8) ** 4))
    top = rows[Boundary.OPL_ONL, :, None]
    inside = (np.arange(scan.pixels.shape[1])[:, None] - top) / (rows[Boundary.ELM, :, None] - top + 1e-3)
    glow = 45 * strength[:, None] * ((inside > 0) & (inside < 0.4))
    return replace(scan, pixels=np.minimum(scan.pixels + glow, 255).astype(np.uint8))
