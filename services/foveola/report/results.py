"""The numbers of one eye. They hold no pixels, and a withheld value is None."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from foveola.domain.arrays import Floats
from foveola.domain.geometry import Affine
from foveola.domain.layers import Layer
from foveola.domain.options import Center, Temporal
from foveola.domain.quality import Quality, Verdict
from foveola.domain.regions import Region
from foveola.domain.scan import ScanInfo
from foveola.domain.series import Alignment
from foveola.report.grids import MIN_COVERAGE, Means, area_mm2
from foveola.report.trends import Trends
from foveola.report.trends.fit import DAYS_A_YEAR


@dataclass(frozen=True, kw_only=True, eq=False)
class VisitResult:
    info: ScanInfo
    quality: Quality
    fovea_mm: tuple[float, float]  # in this scan's fundus coordinates
    alignment: Alignment
    placement: Affine  # lays the series' one grid on this scan
    thickness: Means  # of the joint surfaces, on the series' grid
    single: Means  # of this scan's own surfaces, on its own grid
    change: Means  # from baseline, over the area common to the visits
    single_change: Means  # the same, had each scan been segmented alone

    def thickness_um(self, layer: Layer, region: Region) -> float | None:
        return self.thickness.value_um(layer, region)

    def single_visit_um(self, layer: Layer, region: Region) -> float | None:
        """The value that no other visit ever changes."""
        return self.single.value_um(layer, region)

    def change_um(self, layer: Layer, region: Region) -> float | None:
        return self.change.value_um(layer, region)

    def volume_mm3(self, layer: Layer, region: Region) -> float | None:
        """Mean thickness times the region's full area."""
        thickness_um = self.thickness_um(layer, region)
        if thickness_um is None or region is Region.CENTER_POINT:
            return None
        return thickness_um / 1000 * area_mm2(region)

    def coverage(self, region: Region) -> float:
        """The share of the region that was measured, from 0 to 1."""
        return self.thickness.coverage(region)

    def withheld(self, region: Region) -> str | None:
        """Why the region has no thickness, if it has none."""
        if self.quality.verdict is Verdict.UNUSABLE:
            return "the scan is unusable"
        if self.coverage(region) < MIN_COVERAGE:
            return f"less than {MIN_COVERAGE:.0%} of the region was measured"
        return None

    @property
    def shift_mm(self) -> tuple[float, float]:
        """How far the alignment moves the grid's centre from where it lay in the baseline."""
        here = self.placement.offset_mm
        x, y = here - self.alignment.transform.inverse(here)
        return float(x), float(y)


@dataclass(frozen=True, kw_only=True, eq=False)
class SeriesResult:
    """Visits of one eye in time order. The first is the baseline."""

    visits: tuple[VisitResult, ...]
    model: str
    temporal: Temporal
    center: Center
    trends: Trends

    @property
    def years(self) -> Floats:
        """(visit,): the time since baseline."""
        times = [visit.info.acquired or datetime.min for visit in self.visits]
        return np.array([(time - times[0]) / timedelta(days=DAYS_A_YEAR) for time in times])
