"""How far segmented boundaries lie from traced ones.

Reference for E_B and E_LDEV: Kajić et al. 2010, Eq. 9 to 12.
"""

from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from foveola.api import segment_bscan
from foveola.domain.arrays import Floats, Rows
from foveola.domain.errors import RefusedError
from foveola.domain.layers import Boundary, Layer
from foveola.lab.consensus import known_mean
from foveola.lab.speckle import degrade, measure_levels
from foveola.lab.tracings import Traced
from foveola.model.stage import Model
from foveola.pipeline import segment_alone

EVERY_BOUNDARY = tuple(Boundary)
CURVE_DB = (28.0, 24.0, 20.0, 16.0, 12.0)  # the paper goes down to 12
_INNER, _OUTER = np.array([layer.boundaries for layer in Layer]).T


@dataclass(frozen=True, kw_only=True, eq=False)
class Errors:
    """A row for each B-scan. Columns are boundaries, or layers in the order of `Layer`."""

    # Sums over A-scans, for each boundary:
    traced: Floats
    compared: Floats  # traced, and given a value
    absolute_um: Floats
    signed_um: Floats  # positive where ours is deeper
    # Shares of each layer's area; NaN where one of its boundaries is missing:
    basic: Floats
    deviation: Floats

    @classmethod
    def pooled(cls, parts: Iterable["Errors"]) -> "Errors":
        every = [vars(part) for part in parts]
        return cls(**{name: np.concatenate([part[name] for part in every]) for name in every[0]})

    @property
    def bscans(self) -> int:
        """How many have a tracing."""
        return int(self.traced.any(axis=1).sum())

    @property
    def mean_absolute_um(self) -> Floats:
        """For each boundary. NaN for one that was not traced."""
        return _ratio(self.absolute_um.sum(axis=0), self.compared.sum(axis=0))

    @property
    def mean_signed_um(self) -> Floats:
        return _ratio(self.signed_um.sum(axis=0), self.compared.sum(axis=0))

    @property
    def overall_um(self) -> float:
        return float(_ratio(self.absolute_um.sum(), self.compared.sum()))

    @property
    def missed(self) -> float:
        """The share of traced points that were given no value, and so are in no mean."""
        return float(1 - self.compared.sum() / max(self.traced.sum(), 1))

    @property
    def e_b(self) -> dict[Layer, float]:
        """The misplaced share of each layer (Eq. 12) and of the retina (Eq. 11): a mean over B-scans."""
        return dict(zip(Layer, known_mean(self.basic, axis=0).tolist(), strict=True))

    @property
    def e_ldev(self) -> dict[Layer, float]:
        """As `e_b`, from each boundary's RMS error, so that a narrow jump counts for more."""
        return dict(zip(Layer, known_mean(self.deviation, axis=0).tolist(), strict=True))

    @property
    def e_b_of_nine(self) -> float:
        """The total E_B, had all nine boundaries been compared and erred as the compared ones do."""
        share = (self.compared > 0).mean(axis=1)
        return float(known_mean(_ratio(self.basic[:, -1], share), axis=0))


def compare(
    ours: Rows, reference: Rows, *, axial_um: float, boundaries: Collection[Boundary] = EVERY_BOUNDARY
) -> Errors:
    """NaN means not traced, or not given a value.

    The paper's sums are divided by the width throughout. That changes nothing for whole lines, and lets
    lines of different lengths be added up.
    """
    chosen = np.isin(EVERY_BOUNDARY, list(boundaries))[:, None, None]
    error_px = np.where(chosen, ours.astype(float) - reference, np.nan)
    ours_px, reference_px = (rows[_OUTER] - rows[_INNER] for rows in (ours, reference))
    areas_px = known_mean(ours_px + reference_px, axis=2)
    retina_px = known_mean(reference_px[-1], axis=1)

    def shares(lines_px: Floats) -> Floats:
        layers = _ratio(lines_px[_INNER] + lines_px[_OUTER], areas_px)
        summed_px = known_mean(lines_px, axis=0) * np.isfinite(lines_px).sum(axis=0)
        return np.array([*layers[:-1], _ratio(summed_px, retina_px)]).T

    return Errors(
        traced=(np.isfinite(reference) & chosen).sum(axis=2).T,
        compared=np.isfinite(error_px).sum(axis=2).T,
        absolute_um=np.nansum(np.abs(error_px), axis=2).T * axial_um,
        signed_um=np.nansum(error_px, axis=2).T * axial_um,
        basic=shares(known_mean(np.abs(error_px), axis=2)),
        deviation=shares(np.sqrt(known_mean(error_px**2, axis=2))),
    )


def evaluate(traced: Traced, model: Model, *, boundaries: Collection[Boundary] = EVERY_BOUNDARY) -> Errors:
    return compare(
        segment_traced(traced, model), traced.rows, axial_um=traced.axial_um, boundaries=boundaries
    )


def evaluate_in_noise(
    traced: Traced,
    model: Model,
    *,
    boundaries: Collection[Boundary] = EVERY_BOUNDARY,
    clean: Rows | None = None,
) -> list[Errors]:
    """The errors on the clean B-scans, then at each dynamic range of `CURVE_DB`.

    A B-scan that has no background to make speckle from is in none of them.
    `clean` is the result of `segment_traced`, if the caller has it already.
    """
    rng = np.random.default_rng(0)
    noisy, rows = np.stack([traced.pixels] * len(CURVE_DB)), np.full_like(traced.rows, np.nan)
    for b, image in enumerate(traced.pixels):
        with suppress(RefusedError):
            levels = measure_levels(image, traced.bscan_geometry)
            noisy[:, b] = [degrade(image, levels, db, rng) for db in CURVE_DB]
            rows[:, b] = traced.rows[:, b]
    found = [segment_traced(traced, model) if clean is None else clean]
    found += [segment_traced(replace(traced, pixels=pixels), model) for pixels in noisy]
    return [compare(ours, rows, axial_um=traced.axial_um, boundaries=boundaries) for ours in found]


def between_graders(
    subjects: Iterable[Traced], *, boundaries: Collection[Boundary] = EVERY_BOUNDARY
) -> Errors | None:
    """Every pair of graders, on the lines that were kept (the paper's Table 1). None without a pair."""
    pairs = [
        compare(one, other, axial_um=subject.axial_um, boundaries=boundaries)
        for subject in subjects
        if subject.graders
        for one, other in combinations(subject.graders.kept.values(), 2)
    ]
    return Errors.pooled(pairs) if pairs else None


def segment_traced(traced: Traced, model: Model) -> Rows:
    """A raster is segmented whole, as by `foveola analyze`, and loose B-scans each alone. NaN if refused."""
    ours = np.full_like(traced.rows, np.nan)
    if traced.raster:
        with suppress(RefusedError):
            ours = segment_alone(traced.pixels, traced.raster, model).surfaces.rows
        return ours
    for b, image in enumerate(traced.pixels):
        with suppress(RefusedError):
            ours[:, b] = segment_bscan(
                image, axial_um=traced.axial_um, lateral_um=traced.lateral_um, model=model
            ).rows[:, 0]
    return ours


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.asarray(above / np.where(below > 0, below, np.nan))
