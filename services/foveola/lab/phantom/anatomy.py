"""The layers and vessels of a synthetic macula.

Points are anatomical, in mm from the fovea: x towards nasal and y towards superior, for either eye.
Thicknesses are tuned to the healthy Spectralis means of Motamedi et al. 2019.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from foveola.domain.arrays import Floats, Points

DISC_MM = (4.6, 0.5)
FIELD_MM = 8.0  # half the side of the square in which vessels are drawn
CELL_MM = 0.02


@dataclass(frozen=True)
class Anatomy:
    """One synthetic eye. Another seed gives other thicknesses, another pit and other vessels."""

    seed: int = 0

    def thickness_um(self, points_mm: Points) -> Floats:
        """(8, ...): RNFL to RPE."""
        rng = np.random.default_rng([self.seed, 0])
        x, y = points_mm[..., 0], points_mm[..., 1]
        radius = np.hypot(x / 1.1, y)
        pit_mm = rng.uniform(0.42, 0.62)

        def rim(share: float) -> Floats:
            return np.asarray(1 - np.exp(-((radius / (pit_mm * share)) ** 2.2)))

        def ring(at_mm: float, width_mm: float) -> Floats:
            return np.asarray(np.exp(-(((radius - at_mm) / width_mm) ** 2)))

        toward_disc = np.exp(-(((x - DISC_MM[0]) ** 2 + (y - DISC_MM[1]) ** 2) / 3.0**2))
        arcades = np.minimum(np.abs(y) / 3, 1.3) ** 2 * (1 + 0.6 * np.tanh(x / 2))
        layers = np.array(
            [
                rim(0.9) * (17 + 62 * toward_disc + 23 * arcades),
                rim(1.15) * (50 + (50 + 3 * np.tanh(x)) * ring(1.0, 1.3)) + 3,
                rim(0.9) * (25 + 13 * ring(1.1, 1.2)) + 2,
                rim(0.6) * (22 + 7 * ring(0.9, 1.2)) + 3,
                48 + 16 * ring(0, 2.2) + 38 * ring(0, 0.55),
                19 + 3 * ring(0, 1.5) + 5 * ring(0, 0.35),
                22 + 3 * ring(0, 1.5) + 10 * ring(0, 0.3),
                40 + 4 * ring(0, 1.5),
            ]
        )
        for layer in layers:
            layer *= rng.uniform(0.92, 1.08) + 0.03 * _waves(rng, points_mm, wavelength_mm=2.5)
        return layers

    def vessels(self, points_mm: Points) -> Floats:
        """The depth of blood that an A-scan crosses, in µm."""
        return _look_up(self._vessel_map, points_mm)

    def texture(self, points_mm: Points) -> Floats:
        """Fine variation in reflectivity that belongs to the eye, and so repeats at each visit. SD 1."""
        return _waves(np.random.default_rng([self.seed, 2]), points_mm, wavelength_mm=0.5)

    @cached_property
    def _vessel_map(self) -> Floats:
        rng = np.random.default_rng([self.seed, 1])
        cells = round(2 * FIELD_MM / CELL_MM)
        depth_um = np.zeros((cells, cells), np.float32)
        for side in (1, -1):
            for _ in range(2):  # an artery and a vein arch around the macula on each side
                share = np.linspace(0, 1, 900)
                x = DISC_MM[0] - 11 * share**1.3
                y = DISC_MM[1] * (1 - share) + side * rng.uniform(2.5, 3.7) * np.sin(2.3 * share**0.75)
                trunk = np.stack([x, y + _wander(rng, len(x), 0.12)], axis=-1)
                _draw(depth_um, trunk, rng.uniform(100, 130) * (1 - 0.5 * share))
                for start in trunk[rng.integers(60, 800, 7)]:
                    _branch(depth_um, rng, start, diameter_um=rng.uniform(45, 75))
        return depth_um


def _branch(depth_um: Floats, rng: np.random.Generator, start: Points, *, diameter_um: float) -> None:
    """A winding vessel that heads for the fovea, forks, and stops short of the avascular zone."""
    distance_mm = float(np.hypot(*start))
    steps = int(distance_mm * rng.uniform(0.5, 0.85) / 0.015)
    heading = np.arctan2(-start[1], -start[0]) + rng.normal(0, 0.45) + _wander(rng, steps, 0.4)
    path = start + 0.015 * np.cumsum(np.stack([np.cos(heading), np.sin(heading)], axis=-1), axis=0)
    path = path[np.hypot(*path.T) > 0.5]
    _draw(depth_um, path, diameter_um * np.linspace(1, 0.55, len(path)))
    if diameter_um > 44 and len(path) > 40:
        _branch(depth_um, rng, path[len(path) // 3], diameter_um=0.7 * diameter_um)


def _wander(rng: np.random.Generator, steps: int, size: float) -> Floats:
    return np.asarray(ndimage.gaussian_filter1d(rng.normal(size=steps), 14) * 7 * size)


def _draw(depth_um: Floats, path_mm: Points, diameter_um: Floats) -> None:
    centre = (path_mm + FIELD_MM) / CELL_MM
    offsets = np.indices((9, 9)).reshape(2, -1).T - 4
    cells = np.clip(np.rint(centre).astype(int)[:, None] + offsets, 0, len(depth_um) - 1)
    distance_um = np.linalg.norm(cells - centre[:, None], axis=-1) * CELL_MM * 1000
    chord = np.sqrt(np.maximum(diameter_um[:, None] ** 2 - 4 * distance_um**2, 0))
    np.maximum.at(depth_um, (cells[..., 0], cells[..., 1]), chord.astype(np.float32))


def _look_up(field: Floats, points_mm: Points) -> Floats:
    cells = np.moveaxis((points_mm + FIELD_MM) / CELL_MM, -1, 0)
    return np.asarray(ndimage.map_coordinates(field, cells, order=1))


def _waves(rng: np.random.Generator, points_mm: Points, *, wavelength_mm: float) -> Floats:
    """A smooth random field of SD 1 that can be evaluated anywhere."""
    count = 12
    frequencies = rng.normal(size=(2, count)) * 2 * np.pi / wavelength_mm / np.sqrt(2)
    phases = (points_mm @ frequencies + rng.uniform(0, 2 * np.pi, count)).astype(np.float32)
    return np.asarray(np.cos(phases).sum(axis=-1) * np.sqrt(2 / count))
