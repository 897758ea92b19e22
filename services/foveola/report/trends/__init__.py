"""Change over an eye's visits, judged against measurement noise. docs/trends.md gives the method.

    trends = analyze_trends(acquired, joint_um, single_um, temporal=series.temporal)

`acquired` holds the visits' datetimes in time order. Both arrays are (visit, layer, region), in the
order of `Layer` and `Region`: mean thickness over the area that the visits have in common, from
`Visit.surfaces` and from `Visit.single`, and NaN where a visit is left out of a region. Any number of
visits from one upwards works, repeats on one day included. Visits are named by their index.

    trends.flags               the eye's headlines, most important first; print each `.text`
    trends.noise_factor        above 1 if the eye scatters more than the floors; limits include it
    trend = trends[Layer.GCIPL, Region.ANNULUS]          `trends.measures` holds all of them
    trend.slope                `Slope` with `um_per_year`, `low`, `high`; or None, and then
    trend.no_slope             gives the reason, worded in `.explanation`
    trend.change_um            (visit,): from the visit `trend.baseline`; NaN where left out
    trend.limit_um             (visit,): the 95% noise limit of that change
    trend.outside              (visit,): whether the change passes the limit, either way
    trend.pattern              a `Pattern`, worded in `.explanation`
    trend.step                 `Step` with `size_um` and the visits `before` and `after`, or None
    trend.excursion            `Excursion` with `size_um` and `visit`, or None
    trend.floor                `NoiseFloor` with `between_days_um`, `assumed` and `source`

Intervals, `outside` and `pattern` each hold for one measure, so among the 171 of a stable eye a few
show change by chance. Only `flags` allows for that: lead a report with it and with nothing else.
"""

from foveola.report.trends.analysis import analyze_trends
from foveola.report.trends.noise import NoiseFloor, noise_floor
from foveola.report.trends.results import Excursion, Headline, NoSlope, Pattern, Slope, Step, Trend, Trends

__all__ = [
    "Excursion",
    "Headline",
    "NoSlope",
    "NoiseFloor",
    "Pattern",
    "Slope",
    "Step",
    "Trend",
    "Trends",
    "analyze_trends",
    "noise_floor",
]
