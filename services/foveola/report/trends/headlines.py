"""The few changes that lead a report, and their wording.

Each measure has a share of one budget of false alarms (a weighted Bonferroni test), so the budget
holds however the measures' errors are correlated.
"""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from foveola.domain.arrays import Floats
from foveola.domain.layers import Layer
from foveola.domain.regions import Region
from foveola.report.trends.noise import ANNULUS_SECTORS, MEASURES
from foveola.report.trends.results import Headline, Pattern, Trend

# The chance that a stable eye is flagged for each measure: 5.5% in all.
_PRIORITIES = {
    (Layer.GCIPL, Region.ANNULUS): 0.02,
    (Layer.RNFL, Region.ETDRS): 0.005,
    (Layer.TOTAL, Region.ETDRS): 0.005,
    (Layer.TOTAL, Region.CENTER): 0.005,
    **{(Layer.GCIPL, sector): 0.0025 for sector in ANNULUS_SECTORS},
}
_ALL_OTHERS = 0.005
BUDGETS = np.array([_PRIORITIES.get(m, _ALL_OTHERS / (len(MEASURES) - len(_PRIORITIES))) for m in MEASURES])

_UNCONFIRMED = "No later visit confirms this yet."
_PLACES = {
    Region.CENTER_POINT: "at the centre point",
    Region.CENTER: "in the central subfield",
    Region.ETDRS: "over the ETDRS grid",
    Region.SQUARE: "over the 5 mm square",
    Region.ANNULUS: "over the annulus",
}


def find_headlines(trends: Sequence[Trend], p: Floats, acquired: Sequence[datetime]) -> tuple[Headline, ...]:
    """Gather the measures whose `p` is within their budget by layer and direction, clearest first."""
    groups: dict[tuple[Layer, bool], list[Trend]] = {}
    flagged: list[int] = np.flatnonzero(p < BUDGETS).tolist()
    # Very large changes all have a p of 0, and are then ordered by size.
    for index in sorted(flagged, key=lambda i: (p[i] / BUDGETS[i], -abs(trends[i].size_um))):
        trend = trends[index]
        groups.setdefault((trend.layer, trend.size_um > 0), []).append(trend)
    return tuple(
        Headline(
            layer=lead.layer,
            regions=tuple(trend.region for trend in (lead, *others)),
            pattern=lead.pattern,
            size_um=lead.size_um,
            text=_describe(lead, acquired) + _elsewhere(len(others)),
        )
        for lead, *others in groups.values()
    )


def _describe(trend: Trend, acquired: Sequence[datetime]) -> str:
    name = "The retina" if trend.layer is Layer.TOTAL else trend.layer.value
    subject = f"{name} {_place(trend.region)}"
    amount = f"{abs(trend.size_um):.1f} µm {'thicker' if trend.size_um > 0 else 'thinner'}"
    days = [moment.date() for moment in acquired]
    seen = [day for day, change in zip(days, trend.change_um, strict=True) if np.isfinite(change)]

    if trend.excursion:
        return f"{subject} measured {amount} on {days[trend.excursion.visit]} than before and after."
    if trend.pattern is Pattern.IRREGULAR:
        return f"{subject} varied irregularly, and measured up to {amount} than on {seen[0]}."
    if trend.pattern is Pattern.STEP and trend.step:
        before, after = days[trend.step.before], days[trend.step.after]
        text = f"{subject} became {amount} in a step between {before} and {after}."
        if after == seen[-1]:
            return f"{text} {_UNCONFIRMED}"
        return f"{text} Only the first day shows the earlier level." if before == seen[0] else text

    text = f"{subject} became {amount} between {seen[0]} and {seen[-1]}"
    if slope := trend.slope:
        text += f" ({slope.um_per_year:+.1f} µm a year, 95% interval {slope.low:+.1f} to {slope.high:+.1f})"
    return f"{text}. {_UNCONFIRMED if len(set(seen)) == 2 else trend.pattern.explanation}"


def _place(region: Region) -> str:
    if region in ANNULUS_SECTORS:
        return f"in the {region.removeprefix('annulus_')} sector of the annulus"
    return _PLACES.get(region, f"in the {region.replace('_', ' ')} sector")


def _elsewhere(count: int) -> str:
    if count == 0:
        return ""
    return f" The change also shows in {count} other region{'s' if count > 1 else ''}."
