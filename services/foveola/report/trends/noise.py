"""How much a thickness varies when the eye has not changed.

An error has three parts: the day's, which repeats on that day share; the scan's, which joint
segmentation correlates between visits; and what a weak scan has borrowed from the other visits.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from foveola.domain.arrays import Floats, Ints
from foveola.domain.layers import Layer
from foveola.domain.options import Temporal
from foveola.domain.regions import Region

MEASURES = tuple(product(Layer, Region))
"""Every layer and region, in the order of a flattened (layer, region) array."""

ANNULUS_SECTORS = tuple(region for region in Region if region.startswith("annulus_"))
WHOLE_GRIDS = (Region.ETDRS, Region.SQUARE, Region.ANNULUS)

# The SD in one sitting as a share of the SD between days: about 0.5 of 1.16 µm for GCIPL on Cirrus,
# and assumed for every other measure.
SAME_DAY_SHARE = 0.43

# The error of a joint value, in units of its distance from the single-visit value: 0.72 is measured on
# real repeats, which lack the variation between days. A value that was taken from other visits says little
# about its own day, so it must not count as a full visit.
BORROWED_ERROR = 1.0


@dataclass(frozen=True, kw_only=True)
class JointEffect:
    """What a temporal mode does to the errors of a series."""

    correlation: float  # between the scan errors of consecutive visits; it decays geometrically
    shrinks_change: bool  # if so no interval around joint values holds the true slope


JOINT_EFFECTS = {  # the correlations are measured on real repeats, by benchmarks/longitudinal.py
    Temporal.OFF: JointEffect(correlation=0.0, shrinks_change=False),
    Temporal.PAPER: JointEffect(correlation=0.2, shrinks_change=True),
    Temporal.PRESERVE: JointEffect(correlation=0.01, shrinks_change=False),
}


@dataclass(frozen=True)
class NoiseFloor:
    between_days_um: float  # SD of one measurement of an unchanged eye, over different days
    citation: str | None = None

    @property
    def same_day_um(self) -> float:
        """The SD of one measurement among repeats on one day."""
        return SAME_DAY_SHARE * self.between_days_um

    @property
    def assumed(self) -> bool:
        return self.citation is None

    @property
    def source(self) -> str:
        return self.citation or "assumed"


_PUBLISHED = {
    (Layer.GCIPL, Region.ANNULUS): NoiseFloor(1.16, "Mwanza 2011"),
    # The middle of the sectors' published range, 1.43 to 2.15 µm.
    **{(Layer.GCIPL, sector): NoiseFloor(1.8, "Mwanza 2011") for sector in ANNULUS_SECTORS},
    # Cirrus's repeatability coefficient, 4.63 µm, is 1.96 √2 times the SD.
    (Layer.TOTAL, Region.CENTER): NoiseFloor(1.67, "Terry 2016"),
}


def noise_floor(layer: Layer, region: Region) -> NoiseFloor:
    """The published retest figure of a measure, or else one assumed from the nearest that is published."""
    if (layer, region) in _PUBLISHED:
        return _PUBLISHED[layer, region]
    if layer in (Layer.OPL, Layer.ONL):  # Henle's fibres move the line between them as the beam tilts
        grid_um, sector_um, point_um = 2.0, 3.5, 6.0
    elif layer is Layer.TOTAL:
        grid_um, sector_um, point_um = 1.7, 2.5, 5.0
    else:
        grid_um, sector_um, point_um = 1.2, 1.8, 4.0
    if region is Region.CENTER_POINT:
        return NoiseFloor(point_um)
    return NoiseFloor(grid_um if region in WHOLE_GRIDS else sector_um)


FLOORS = tuple(noise_floor(*measure) for measure in MEASURES)
_VARIANCES_UM2 = np.array([floor.between_days_um**2 for floor in FLOORS])


def error_covariance(days: Ints, *, correlation: float = 0.0, borrowed_um: Floats | float = 0.0) -> Floats:
    """(measure, visit, visit), in µm². `borrowed_um` is joint minus single, as (measure, visit)."""
    visits = np.arange(len(days))
    of_day = days[:, None] == days
    of_scan = correlation ** np.abs(visits[:, None] - visits)
    shape = (1 - SAME_DAY_SHARE**2) * of_day + SAME_DAY_SHARE**2 * of_scan
    covariance: Floats = _VARIANCES_UM2[:, None, None] * shape
    covariance[:, visits, visits] += (BORROWED_ERROR * np.nan_to_num(borrowed_um)) ** 2
    return covariance
