"""Known changes in a layer's thickness."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foveola.domain.arrays import Floats, Points
from foveola.domain.layers import Layer


@dataclass(frozen=True)
class Change:
    layer: Layer
    amount_um: Callable[[Points], Floats]  # signed, at points in mm from the fovea (x nasal, y superior)

    def apply(self, thickness_um: Floats, points_mm: Points) -> Floats:
        """Change one of the eight thickness maps. A layer thins to nothing at most."""
        changed = thickness_um.copy()
        index = list(Layer).index(self.layer)
        changed[index] = np.maximum(changed[index] + self.amount_um(points_mm), 0)
        return changed


def thinning(layer: Layer, um: float) -> Change:
    """The same loss everywhere."""
    return Change(layer, lambda points: np.full(points.shape[:-1], -um))


def wedge(layer: Layer, um: float, *, toward_deg: float, width_deg: float = 60.0) -> Change:
    """A loss in one sector, whose edges are 6° wide. 0° is nasal and 90° superior."""

    def amount_um(points: Points) -> Floats:
        angle = np.degrees(np.arctan2(points[..., 1], points[..., 0]))
        off_axis = np.abs((angle - toward_deg + 180) % 360 - 180)
        return np.asarray(-um * np.clip((width_deg / 2 - off_axis) / 6 + 0.5, 0, 1))

    return Change(layer, amount_um)


def swelling(
    layer: Layer, um: float, *, at_mm: tuple[float, float] = (0.0, 0.0), radius_mm: float = 1.0
) -> Change:
    """A Gaussian dome of height `um`, which has fallen to 37% at `radius_mm`."""
    return Change(layer, lambda points: um * np.exp(-((points - at_mm) ** 2).sum(axis=-1) / radius_mm**2))
