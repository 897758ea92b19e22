"""How far segmented boundaries lie from traced ones."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from foveola.api import segment_bscan
from foveola.domain.arrays import Floats, Ints
from foveola.domain.errors import RefusedError
from foveola.lab.tracings import Traced
from foveola.model.stage import Model


@dataclass(frozen=True, eq=False)
class Errors:
    """Sums over A-scans, for each boundary."""

    traced: Ints
    compared: Ints  # traced, and given a value
    absolute_um: Floats
    signed_um: Floats  # positive where ours is deeper

    @classmethod
    def pooled(cls, parts: Iterable["Errors"]) -> "Errors":
        return cls(*np.sum([list(vars(part).values()) for part in parts], axis=0))

    @property
    def mean_absolute_um(self) -> Floats:
        """For each boundary. NaN for one that was not traced."""
        return self.absolute_um / np.where(self.compared > 0, self.compared, np.nan)

    @property
    def mean_signed_um(self) -> Floats:
        return self.signed_um / np.where(self.compared > 0, self.compared, np.nan)

    @property
    def overall_um(self) -> float:
        return float(self.absolute_um.sum() / self.compared.sum()) if self.compared.any() else np.nan

    @property
    def missed(self) -> float:
        """The share of traced points that were given no value, and so are in no mean."""
        return float(1 - self.compared.sum() / max(self.traced.sum(), 1))


def evaluate(traced: Traced, model: Model) -> Errors:
    """Segment each B-scan on its own, as `foveola segment` does."""
    ours = np.full_like(traced.rows, np.nan)
    for b, image in enumerate(traced.pixels):
        try:
            surfaces = segment_bscan(
                image, axial_um=traced.axial_um, lateral_um=traced.lateral_um, model=model
            )
        except RefusedError:
            continue
        ours[:, b] = surfaces.rows[:, 0]
    error_um = (ours - traced.rows).astype(float) * traced.axial_um
    return Errors(
        traced=np.isfinite(traced.rows).sum(axis=(1, 2)),
        compared=np.isfinite(error_um).sum(axis=(1, 2)),
        absolute_um=np.nansum(np.abs(error_um), axis=(1, 2)),
        signed_um=np.nansum(error_um, axis=(1, 2)),
    )
