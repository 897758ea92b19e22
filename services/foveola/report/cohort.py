"""Change over many eyes, after Lang et al. 2015, section 3."""

from dataclasses import dataclass, field

import numpy as np

from foveola.domain.arrays import Floats
from foveola.domain.layers import Layer
from foveola.domain.options import Temporal
from foveola.domain.regions import Region
from foveola.domain.series import Series
from foveola.report import grids
from foveola.report.measurement import thickness_maps
from foveola.report.results import SeriesResult
from foveola.report.summary import Json, rounded
from foveola.report.trends.analysis import MIN_DAYS, MIN_SPAN_DAYS
from foveola.report.trends.fit import DAYS_A_YEAR

MAPPED_LAYERS = (Layer.RNFL, Layer.GCIPL)
_MAPPED = [grids.LAYER_INDEX[layer] for layer in MAPPED_LAYERS]


@dataclass(frozen=True, kw_only=True, eq=False)
class Curve:
    """One eye's change in total thickness over the square."""

    years: Floats
    change_um: Floats
    residual_um: float | None  # RMS about a straight line; None with fewer than three days


class Moments:
    """The running mean and SD of each element of equal arrays, in which NaN counts as absent."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._sums = np.zeros((3, *shape))

    def add(self, values: Floats) -> None:
        known = np.nan_to_num(values)
        self._sums += np.array([np.isfinite(values), known, known**2])

    @property
    def count(self) -> Floats:
        return np.asarray(self._sums[0])

    @property
    def mean(self) -> Floats:
        return np.asarray(self._sums[1] / np.where(self.count > 0, self.count, np.nan))

    @property
    def sd(self) -> Floats:
        squares = np.maximum(self._sums[2] - self.count * self.mean**2, 0)
        return np.asarray(np.sqrt(squares / np.where(self.count > 1, self.count - 1, np.nan)))


@dataclass(frozen=True, eq=False)
class Arm:
    """The cohort as one way of segmenting sees it. Rates are in µm a year, for `MAPPED_LAYERS`."""

    curves: list[Curve] = field(default_factory=list)
    rate_maps: Moments = field(default_factory=lambda: Moments((len(_MAPPED), len(grids.lattice()))))
    square_rates: Moments = field(default_factory=lambda: Moments((len(_MAPPED),)))

    def add(self, result: SeriesResult, changes: list[grids.Means], maps_um: Floats) -> None:
        """`maps_um` is (visit, mapped layer, point)."""
        square_um = np.array([means.um[:, grids.REGION_INDEX[Region.SQUARE]] for means in changes])
        total_um = square_um[:, grids.LAYER_INDEX[Layer.TOTAL]]
        used = np.isfinite(total_um)
        days = np.array([v.info.acquired.toordinal() if v.info.acquired else 0 for v in result.visits])
        if used.any():
            years, change_um, residual_um = result.years[used], total_um[used], None
            if len(set(days[used])) >= MIN_DAYS:
                line_um = np.polyval(np.polyfit(years, change_um, 1), years)
                residual_um = float(np.sqrt(np.mean((change_um - line_um) ** 2)))
            self.curves.append(Curve(years=years, change_um=change_um, residual_um=residual_um))
        self.rate_maps.add(_rates(days - days[0], maps_um))
        self.square_rates.add(_rates(days - days[0], square_um[:, _MAPPED]))

    def summary(self) -> Json:
        residuals = [curve.residual_um for curve in self.curves if curve.residual_um is not None]
        rates = self.square_rates
        return {
            "total_change_um": _spread([float(curve.change_um[-1]) for curve in self.curves]),
            "rms_residual_um": _spread(residuals),
            **{f"{x}_um_per_year": _statistics(rates, (i,)) for i, x in enumerate(MAPPED_LAYERS)},
        }


class Cohort:
    """Takes one series at a time. Keeps a few numbers of each, and no pixels or identities.

    Maps are anatomical, so left eyes are mirrored. A series of one visit adds nothing.
    """

    def __init__(self) -> None:
        self.joint, self.single = Arm(), Arm()
        self.eyes = 0
        self.models: set[str] = set()
        self.modes: set[Temporal] = set()

    def add(self, series: Series, result: SeriesResult) -> None:
        if len(result.visits) < 2:
            return
        self.eyes += 1
        self.models.add(result.model)
        self.modes.add(result.temporal)
        pairs = list(zip(series.visits, result.visits, strict=True))
        joint = [thickness_maps(v.surfaces, v.scan.geometry, r.placement)[_MAPPED] for v, r in pairs]
        single = [thickness_maps(v.single, v.scan.geometry, r.placement)[_MAPPED] for v, r in pairs]
        self.joint.add(result, [visit.change for visit in result.visits], np.array(joint))
        self.single.add(result, [visit.single_change for visit in result.visits], np.array(single))

    def summary(self) -> Json:
        """Statistics over the square, ready for JSON."""
        return {"eyes": self.eyes, "joint": self.joint.summary(), "single_visit": self.single.summary()}


def _rates(days: Floats, values_um: Floats) -> Floats:
    """The least-squares slope along the first axis. NaN where the known values span under six months."""
    when: np.ma.MaskedArray = np.ma.array(
        np.broadcast_to(days, values_um.T.shape).T, mask=np.isnan(values_um), dtype=float
    )
    around = when - when.mean(axis=0)
    slope = (around * np.nan_to_num(values_um)).sum(axis=0) / (around**2).sum(axis=0) * DAYS_A_YEAR
    span_days = (when.max(axis=0) - when.min(axis=0)).filled(0)
    return np.where(span_days >= MIN_SPAN_DAYS, slope.filled(np.nan), np.nan)


def _spread(values: list[float]) -> Json:
    moments = Moments(())
    for value in values:
        moments.add(np.array(value))
    return _statistics(moments, ())


def _statistics(moments: Moments, index: tuple[int, ...]) -> Json:
    mean, sd = float(moments.mean[index]), float(moments.sd[index])
    return {"eyes": int(moments.count[index]), "mean": rounded(mean), "sd": rounded(sd)}
