"""Experiments on series of visits: how steady the numbers are, and how much of a known change they show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foveola.domain.arrays import Floats, Rows
from foveola.domain.layers import Layer
from foveola.domain.options import Temporal
from foveola.domain.regions import Region
from foveola.domain.scan import Scan
from foveola.domain.series import Series
from foveola.domain.surfaces import Surfaces
from foveola.lab.alter import warp_in
from foveola.lab.phantom import Change
from foveola.model.stage import Model
from foveola.pipeline import join_visits, prepare, segment_alone
from foveola.report.grids import ANNULUS_SECTORS, LAYER_INDEX, REGION_INDEX
from foveola.report.stage import measure
from foveola.segment.stage import Single, segment_series

GCIPL = LAYER_INDEX[Layer.GCIPL]
ANNULUS = REGION_INDEX[Region.ANNULUS]
SECTORS = [REGION_INDEX[region] for region in ANNULUS_SECTORS]


@dataclass(frozen=True, eq=False)
class Trial:
    """Visits of one eye, segmented alone and aligned once, so that every mode starts from the same."""

    series: Series
    singles: tuple[Single, ...]
    scans: tuple[Scan, ...]

    @classmethod
    def of(cls, scans: Sequence[Scan], model: Model) -> Self:
        """The scans are in time order, and must align."""
        singles = tuple(segment_alone(scan.pixels, scan.geometry, model) for scan in scans)
        (series,) = join_visits(list(map(prepare, scans, singles)), Temporal.OFF)
        return cls(series, singles, tuple(scans))

    def joint(self, mode: Temporal) -> list[Surfaces]:
        transforms = [visit.alignment.transform for visit in self.series.visits]
        return segment_series(self.singles, transforms, mode)

    def thickness_um(self, mode: Temporal) -> Floats:
        """(visit, layer, region), as reported."""
        return self._measure(self.joint(mode))

    def true_um(self, truths: Sequence[Rows]) -> Floats:
        """The same for known surfaces, on the same grid."""
        return self._measure([Surfaces(rows, np.ones_like(rows)) for rows in truths])

    def changed(self, changes: Sequence[Sequence[Change]], model: Model) -> tuple[Self, Floats]:
        """The trial with each visit's changes warped into its pixels, and the true change in every mean."""
        visits = self.series.visits
        before = [visit.single.rows for visit in visits]
        warped = [
            warp_in(scan, visit.single.rows, own, fovea_mm=numbers.placement.offset_mm)
            for scan, visit, numbers, own in zip(
                self.scans, visits, measure(self.series).visits, changes, strict=True
            )
        ]
        scans, after = zip(*warped, strict=True)
        return self.of(scans, model), self.true_um(after) - self.true_um(before)

    def _measure(self, surfaces: Sequence[Surfaces]) -> Floats:
        visits = tuple(replace(v, surfaces=s) for v, s in zip(self.series.visits, surfaces, strict=True))
        return np.array([one.thickness.um for one in measure(replace(self.series, visits=visits)).visits])


def scatter_um(values_um: Floats) -> float:
    """The SD over visits, which are the first axis, pooled over the other axes."""
    values_um = values_um.reshape(len(values_um), -1)
    values_um = values_um[:, np.isfinite(values_um).sum(axis=0) > 1]
    return float(np.sqrt(np.nanvar(values_um, axis=0, ddof=1).mean()))


def error_correlation(joint_um: Floats, single_um: Floats) -> float:
    """Between consecutive visits' joint errors, if their single errors are independent.

    A few repeats cannot show it directly, as their common error is unknown. But they do show how much of
    each visit's error joint segmentation hands to each other visit, and the correlation follows.
    """
    visits = len(joint_um)
    known = np.isfinite(joint_um + single_um).all(axis=0)
    joint_um, single_um = joint_um[:, known], single_um[:, known]
    mixing = np.eye(visits)
    for t in range(visits):
        handed = np.linalg.lstsq((single_um - single_um[t]).T, joint_um[t] - single_um[t])[0]
        mixing[t] += handed - handed.sum() * np.eye(visits)[t]
    mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)
    return float(np.diagonal(mixing @ mixing.T, 1).mean())


def recovered(reported_um: Floats, true_um: Floats) -> float:
    """The share of a true course (visit,) that is reported: the slope of one against the other."""
    return float(np.polyfit(true_um, reported_um, 1)[0])
