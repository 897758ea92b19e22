"""Generalised least squares of a line, of every step and of every one-day excursion, for all measures.

Each shape is a level plus one term, so their residuals can be compared directly. Repeats are first
averaged into their day: they agree closely, and would otherwise hide the scatter between days.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, ndtr

from foveola.domain.arrays import Floats, Ints, Mask
from foveola.domain.layers import Layer

DAYS_A_YEAR = 365.25

# Residuals replace the floor only when it would give such residuals this rarely. Taking the larger of
# the two every time would make intervals too wide for an eye that is at the floor.
EXCESS_P = 0.05
MIN_EYE_FACTOR = 1.4
# Scatter beyond this many floors is change, not noise: a large swelling must not excuse itself.
MAX_FACTOR = 3.0

# How a measure's chance of a false alarm is shared among the shapes.
LINE_SHARE, STEPS_SHARE, EXCURSIONS_SHARE = 0.5, 0.4, 0.1


@dataclass(frozen=True, kw_only=True, eq=False)
class Shapes:
    """Fits of one kind, each array as (measure, candidate)."""

    size: Floats  # µm a year for the line, else µm
    error: Floats  # standard error of `size` at the noise floor
    gain: Floats  # the chi-square that the term explains; −inf where a measure lacks this candidate
    factor: Floats  # how many times the floor the noise is, if this shape is the truth

    @property
    def p(self) -> Floats:
        """(measure,): how often noise alone gives a candidate as strong as the best (Bonferroni)."""
        z = np.sqrt(np.maximum(self.gain, 0)) / np.minimum(self.factor, MAX_FACTOR)
        candidates = np.maximum(np.isfinite(self.gain).sum(axis=1), 1)
        return np.asarray(2 * ndtr(-z.max(axis=1)) * candidates)


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    means_um: Floats  # (measure, day)
    present: Mask  # (measure, day)
    scatter: Floats  # (measure,): chi-square around a constant
    eye_factor: float
    line: Shapes  # one candidate
    steps: Shapes  # candidate d: the new level starts on day d
    excursions: Shapes  # candidate d: day d alone differs

    @property
    def p(self) -> Floats:
        """(measure,): an upper bound on how often a stable measure shows any shape this clearly."""
        line = self.line.p
        shares = [line / LINE_SHARE, self.steps.p / STEPS_SHARE, self.excursions.p / EXCURSIONS_SHARE]
        # Through two days the line and the step are one and the same test.
        return np.where(self.present.sum(axis=1) > 2, np.min(shares, axis=0), line)


def fit_shapes(days: Ints, values_um: Floats, covariance: Floats) -> Fit:
    """Fit (measure, visit) values, NaN where left out, taken on the numbered `days`."""
    unique = np.unique(days)
    means_um, present, weight = _by_day(days == unique[:, None], values_um, covariance)
    weighted = (weight @ means_um[..., None])[..., 0]
    scatter = (weighted * means_um).sum(axis=1)
    freedom = present.sum(axis=1, keepdims=True) - 2

    rank = present.cumsum(axis=1)
    later = present & (rank > 1)
    kinds = [
        ((unique - unique[0])[None] / DAYS_A_YEAR, freedom >= 0),
        (np.triu(np.ones((len(unique), len(unique)))), later),
        (np.eye(len(unique)), later & (rank < rank[:, -1:])),  # the first or last day alone is a step
    ]
    fits = []
    for terms, valid in kinds:
        information = np.where(valid, ((terms @ weight) * terms).sum(axis=2), np.nan)
        size = weighted @ terms.T / information
        fits.append((size, information**-0.5, np.where(valid, size**2 * information, -np.inf)))

    eye_factor = _eye_factor(scatter - fits[0][2][:, 0], freedom[:, 0])
    line, steps, excursions = (
        Shapes(
            size=size, error=error, gain=gain, factor=_factor(scatter[:, None] - gain, freedom, eye_factor)
        )
        for size, error, gain in fits
    )
    return Fit(
        means_um=means_um,
        present=present,
        scatter=scatter,
        eye_factor=eye_factor,
        line=line,
        steps=steps,
        excursions=excursions,
    )


def _by_day(on_day: Mask, values_um: Floats, covariance: Floats) -> tuple[Floats, Mask, Floats]:
    """Each day's mean, whether it has one, and the means' inverse covariance with the level taken out."""
    seen = np.isfinite(values_um)
    share = on_day * (seen / np.diagonal(covariance, axis1=1, axis2=2))[:, None]
    total = share.sum(axis=2)
    present = total > 0
    share /= np.where(present, total, 1)[..., None]
    means_um = (share @ np.where(seen, values_um, 0)[..., None])[..., 0]

    # A missing day gets a variance of 1 for the inversion, and loses it again afterwards.
    filler = ~present[..., None] * np.eye(len(on_day))
    weight = np.linalg.inv(share @ covariance @ share.mT + filler) - filler
    level = weight.sum(axis=2, keepdims=True)
    norm = np.where(present.any(axis=1), level.sum(axis=(1, 2)), 1)
    return means_um, present, weight - level * level.mT / norm[:, None, None]


def _eye_factor(residual: Floats, freedom: Ints) -> float:
    """How much noisier than its floors the whole eye is.

    One measure's few residuals say little, but all of them together do. The median over regions and
    then over layers ignores a real change in a few of either.
    """
    ratios = (residual / chdtri(np.maximum(freedom, 1), 0.5)).reshape(len(Layer), -1)
    usable = (freedom > 0).reshape(ratios.shape)
    layers = [np.median(row[keep]) for row, keep in zip(ratios, usable, strict=True) if keep.any()]
    if len(layers) <= len(Layer) // 2:
        return 1.0
    factor = float(np.sqrt(max(np.median(layers), 0)))
    return min(factor, MAX_FACTOR) if factor >= MIN_EYE_FACTOR else 1.0


def _factor(residual: Floats, freedom: Ints, eye_factor: float) -> Floats:
    """The eye's factor, or a fit's own scatter where that is clearly larger."""
    safe = np.maximum(freedom, 1)
    clear = (freedom > 0) & (residual > eye_factor**2 * chdtri(safe, EXCESS_P))
    return np.sqrt(np.where(clear, residual / safe, eye_factor**2))
