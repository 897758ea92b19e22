"""What the analysis of an eye's visits returns. Thinning is negative; a visit is named by its index."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from foveola.domain.arrays import Floats, Mask
from foveola.domain.layers import Layer
from foveola.domain.regions import Region
from foveola.report.trends.noise import NoiseFloor


class NoSlope(StrEnum):
    """Why a measure has no slope."""

    TOO_FEW_DAYS = "too_few_days"
    TOO_SHORT = "too_short"

    @property
    def explanation(self) -> str:
        if self is NoSlope.TOO_FEW_DAYS:
            return "A rate of change needs measurements on three different days."
        return "A rate of change needs measurements over six months or more."


class Pattern(StrEnum):
    """The shape of a measure's course."""

    UNKNOWN = "unknown"
    STABLE = "stable"
    SLOPE = "slope"
    STEP = "step"
    STEP_OR_SLOPE = "step_or_slope"
    TRANSIENT = "transient"
    IRREGULAR = "irregular"

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    Pattern.UNKNOWN: "A course needs measurements on two different days.",
    Pattern.STABLE: "These visits show no clear change beyond measurement noise.",
    Pattern.SLOPE: "The change is gradual.",
    Pattern.STEP: "The change is a step between visits.",
    Pattern.STEP_OR_SLOPE: "These visits cannot tell a step from a gradual change.",
    Pattern.TRANSIENT: "One day stands apart from those before and after it.",
    Pattern.IRREGULAR: "The values vary well beyond noise, and follow neither a line nor one step.",
}


@dataclass(frozen=True)
class Slope:
    """A rate with its 95% interval, all in µm a year."""

    um_per_year: float
    low: float
    high: float


@dataclass(frozen=True)
class Step:
    """`before` and `after` are neighbours unless the data leave the step's place open."""

    size_um: float
    before: int
    after: int


@dataclass(frozen=True)
class Excursion:
    """One day's departure from all the others. `visit` is that day's first."""

    size_um: float
    visit: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Trend:
    """One layer in one region."""

    layer: Layer
    region: Region
    floor: NoiseFloor
    baseline: int | None  # the first visit that is not left out
    change_um: Floats  # (visit,): joint values, from the baseline; NaN where a visit is left out
    limit_um: Floats  # (visit,): noise alone stays within ± this 95% of the time
    slope: Slope | None
    no_slope: NoSlope | None
    pattern: Pattern
    size_um: float  # the change that the pattern describes, over the whole series; 0 if stable or unknown
    step: Step | None  # for STEP, and for STEP_OR_SLOPE the step that would fit best
    excursion: Excursion | None  # for TRANSIENT

    @property
    def outside(self) -> Mask:
        """(visit,): whether the change from baseline passes the noise limit, in either direction."""
        return np.abs(self.change_um) > self.limit_um


@dataclass(frozen=True, kw_only=True)
class Headline:
    """A layer's thinning or thickening that stands out even among all the measures of the eye."""

    layer: Layer
    regions: tuple[Region, ...]  # the clearest first: `pattern`, `size_um` and `text` describe that one
    pattern: Pattern
    size_um: float
    text: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Trends:
    """One eye."""

    measures: Mapping[tuple[Layer, Region], Trend]
    flags: tuple[Headline, ...]  # at most one for each layer and direction
    noise_factor: float  # how many times its floors the whole eye scatters; 1 unless clearly more
    from_single_visits: bool  # slopes, patterns and flags use single-visit values: the mode shrinks change

    def __getitem__(self, measure: tuple[Layer, Region]) -> Trend:
        return self.measures[measure]
