"""Merge several graders' tracings of one scan, in place of Kajić et al. 2010, section 2.4."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from foveola.domain.arrays import Floats, Rows

OUTLIER_UM = 20.0  # about three times the mean difference of two experts in edema (Chiu et al. 2015)


@dataclass(frozen=True, eq=False)
class Graders:
    kept: Mapping[str, Rows]  # each grader's tracing, with NaN for its outlying lines
    lines: Mapping[str, int]  # how many lines each drew
    outlying: Mapping[str, int]  # and lost

    @property
    def consensus(self) -> Rows:
        """The median of the graders who traced each point."""
        rows = np.array(list(self.kept.values()), np.float32)
        traced = np.isfinite(rows).any(axis=0)
        return np.where(traced, np.nanmedian(np.where(traced, rows, 0), axis=0), np.nan)


def screen(tracings: Mapping[str, Rows], *, axial_um: float) -> Graders:
    """Leave out each line (one boundary in one B-scan) that lies far from every other grader's.

    Of two graders who disagree neither can be trusted, so both lines go. A line with no rival stays.
    """
    nearest_um = {name: np.full(rows.shape[:2], np.nan) for name, rows in tracings.items()}
    for one, other in permutations(tracings, 2):
        apart_um = known_mean(np.abs(tracings[one] - tracings[other]), axis=2) * axial_um
        nearest_um[one] = np.fmin(nearest_um[one], apart_um)
    far = {name: um > OUTLIER_UM for name, um in nearest_um.items()}
    return Graders(
        kept={name: np.where(far[name][..., None], np.nan, rows) for name, rows in tracings.items()},
        lines={name: int(np.isfinite(rows).any(axis=2).sum()) for name, rows in tracings.items()},
        outlying={name: int(lines.sum()) for name, lines in far.items()},
    )


def known_mean(values: Floats, *, axis: int) -> Floats:
    """`np.nanmean` without its warning where nothing is known."""
    count = np.isfinite(values).sum(axis=axis)
    return np.asarray(np.nansum(values, axis=axis) / np.where(count > 0, count, np.nan))
