"""The page on change: findings, maps, plots over time and rates."""

import numpy as np

from foveola.domain.layers import Layer
from foveola.domain.quality import Verdict
from foveola.domain.regions import Region
from foveola.domain.series import Series
from foveola.report import grids
from foveola.report.measurement import thickness_maps
from foveola.report.palette import ACCENT, ALERT, BAND, RED_TO_BLUE, Scale
from foveola.report.pdf import maps
from foveola.report.pdf.chart import draw_axes
from foveola.report.pdf.sheet import BODY, LEFT, STRONG, Align, Box, Sheet
from foveola.report.pdf.table import (
    PARTIAL,
    WITHHELD,
    Column,
    Row,
    draw_banner,
    draw_table,
    layer_name,
    marked,
    region_name,
)
from foveola.report.pdf.text import day, moment, signed
from foveola.report.pdf.thickness import MAPPED, MARKS
from foveola.report.results import SeriesResult
from foveola.report.trends import Pattern, Trend
from foveola.report.trends.fit import DAYS_A_YEAR

CHART_HEIGHT = 112.0
MAP_LIMITS_UM = (10, 20, 50, 100, 300)
NOT_A_LINE = (Pattern.STEP, Pattern.TRANSIENT, Pattern.IRREGULAR)
PLOTTED = ((Layer.TOTAL, Region.ETDRS), (Layer.GCIPL, Region.ANNULUS), (Layer.RNFL, Region.ETDRS))
TABULATED = (
    *PLOTTED,
    (Layer.TOTAL, Region.CENTER),
    *((Layer.GCIPL, sector) for sector in grids.ANNULUS_SECTORS),
    *((layer, Region.ETDRS) for layer in Layer if layer not in MAPPED),
)


def draw_headline(sheet: Sheet, result: SeriesResult) -> None:
    """One line for the first page. Only findings that allow for the number of measures count."""
    flags, since = result.trends.flags, day(result.visits[0].info.acquired)
    if flags:
        found = (
            f"{layer_name(f.layer).replace('Total', 'retina')} {'thicker' if f.size_um > 0 else 'thinner'} "
            f"({region_name(f.regions[0])}{' and elsewhere' * (len(f.regions) > 1)})"
            for f in flags
        )
        answer, reasons = "Beyond noise", [f"Since {since}: {', '.join(found)}. Details follow this page."]
    elif all(trend.pattern is Pattern.UNKNOWN for trend in result.trends.measures.values()):
        answer, reasons = "Not assessed", [Pattern.UNKNOWN.explanation]
    else:
        answer = "Not established"
        reasons = [f"No change since {since} is clear enough to be a finding. That does not rule one out."]
    gcipl = result.trends[Layer.GCIPL, Region.ANNULUS]
    if rate := _rate(result, gcipl):
        reasons.append(f"GCIPL over the annulus: {rate[0]} µm a year (95% interval {rate[1]}).")
    if doubtful := sum(visit.quality.verdict is not Verdict.GOOD for visit in result.visits[:-1]):
        reasons.append(f"Earlier visits that need review: {doubtful}. See the list of scans.")
    draw_banner(sheet, "Change", answer, reasons, alert=bool(flags))


def draw_change(sheet: Sheet, series: Series, result: SeriesResult) -> None:
    first, last = (day(result.visits[index].info.acquired) for index in (0, -1))
    note = "Latest visit minus baseline; red is thinner, blue thicker"
    sheet.heading(f"Change from {first} to {last}", note, keep=2 * maps.row_height(len(MAPPED)))
    for flag in result.trends.flags:
        sheet.need(3 * BODY.leading)
        sheet.dot(LEFT + 3, sheet.y + 7, 3.5, ALERT)
        sheet.paragraph(flag.text, BODY, indent=10)
    sheet.y += 5
    _draw_maps(sheet, series, result)
    sheet.heading(
        "Over time", "Change in µm; noise alone stays in the band 95% of the time", keep=CHART_HEIGHT
    )
    for area, measure in zip(maps.columns(sheet.take(CHART_HEIGHT), len(PLOTTED)), PLOTTED, strict=True):
        _draw_chart(sheet, area, result, result.trends[measure])
    _draw_rates(sheet, result)
    _draw_visits(sheet, result)


def _draw_maps(sheet: Sheet, series: Series, result: SeriesResult) -> None:
    before, after = (
        thickness_maps(series.visits[i].surfaces, series.visits[i].scan.geometry, result.visits[i].placement)
        for i in (0, -1)
    )
    changes = grids.as_map(after - before)[[grids.LAYER_INDEX[layer] for layer in MAPPED]]
    changes = np.where(np.isfinite(changes), grids.blur(changes), np.nan)
    latest, panels = result.visits[-1], []
    for (layer, grid), change in zip(MAPPED.items(), changes, strict=True):
        limit = maps.scale_limit(change, MAP_LIMITS_UM)
        digits = int(limit == MAP_LIMITS_UM[0])  # longer numbers would not fit their sectors
        labels = {r: marked(latest.change, layer, r, digits=digits, sign=True) for r in grid.labels}
        scale = Scale(RED_TO_BLUE, -limit, limit)
        panels.append(
            maps.Panel(title=layer_name(layer), values=change, scale=scale, grid=grid, labels=labels)
        )
    maps.draw_panels(sheet, panels, latest.info.eye)


def _draw_chart(sheet: Sheet, area: Box, result: SeriesResult, trend: Trend) -> None:
    units = ((1, "years"), (12, "months"), (DAYS_A_YEAR, "days"), (DAYS_A_YEAR * 24, "hours"))
    per_year, unit = next((u for u in units if result.years[-1] * u[0] >= 2), units[-1])
    times, used = result.years * per_year, np.isfinite(trend.change_um)
    title = f"{layer_name(trend.layer)}, {region_name(trend.region)}{_mark(result, trend)}"
    extent_um = np.concatenate([trend.change_um, trend.limit_um, -trend.limit_um])
    axes = draw_axes(sheet, area, title, times, extent_um, x_label=f"{unit} since baseline")
    if used.sum() < 2:
        sheet.text(axes.box.middle, axes.box.top + 12, "Too little common area", BODY, align=Align.CENTER)
        return
    # Each follow-up has a limit of its own, which the band shows from the visit before it.
    above, below = (axes(times[used], side * trend.limit_um[used]) for side in (1, -1))
    for (left, _), (right, top), (_, bottom) in zip(above[:-1], above[1:], below[1:], strict=True):
        sheet.fill(Box(left - 2, top, right - left + 4, bottom - top), BAND)
    points = axes(times[used], trend.change_um[used])
    sheet.lines([axes(times[[0, -1]], np.zeros(2))], ACCENT, 0.25)
    sheet.lines([points], ACCENT, 0.9)
    for (x, y), outside in zip(points, trend.outside[used], strict=True):
        sheet.dot(x, y, 5 if outside else 3.5, ALERT if outside else ACCENT)


def _draw_rates(sheet: Sheet, result: SeriesResult) -> None:
    trends = result.trends
    flagged = {(flag.layer, region) for flag in trends.flags for region in flag.regions}
    shown = dict.fromkeys([*TABULATED, *((flag.layer, flag.regions[0]) for flag in trends.flags)])
    columns = [
        Column("Layer", 0.85, Align.LEFT),
        Column("Region", 2.7, Align.LEFT),
        Column("Change\nµm"),
        Column("Noise limit\nµm"),
        Column("Rate\nµm a year"),
        Column("95% interval", 1.7),
        Column("Course", 1.5),
        Column("Noise SD\nµm"),
        Column("Source of SD", 1.5, Align.LEFT),
    ]
    sheet.heading("Rates of change", "Findings are in bold", keep=80)
    draw_table(
        sheet, columns, [Row(_cells(result, trends[m]), STRONG if m in flagged else BODY) for m in shown]
    )
    notes = list(dict.fromkeys(why.explanation for m in shown if (why := trends[m].no_slope)))
    if any(trends[m].pattern in NOT_A_LINE for m in shown):
        notes += ["A step, a transient or an irregular course is given no rate."]
    notes += ["Limits, intervals and courses hold for one measure each, so a few show change by chance."]
    notes += ["Only the findings allow for that."]
    if trends.noise_factor > 1:
        notes += [
            f"This eye scatters {trends.noise_factor:.1f} times the noise SD, and the limits include it."
        ]
    if trends.from_single_visits:
        notes += ["This temporal mode shrinks change, so rates and findings use single-visit values."]
    sheet.paragraph(" ".join([*notes, MARKS]))


def _cells(result: SeriesResult, trend: Trend) -> list[str]:
    """A region that the baseline or the latest visit lacks has no change here, but may have a rate."""
    change = marked(result.visits[-1].change, trend.layer, trend.region, sign=True)
    return [
        layer_name(trend.layer),
        region_name(trend.region),
        change,
        WITHHELD if change == WITHHELD else f"±{trend.limit_um[-1]:.1f}",
        *(_rate(result, trend) or (WITHHELD, WITHHELD)),
        "within noise" if trend.pattern is Pattern.STABLE else trend.pattern.replace("_", " "),
        f"{trend.floor.between_days_um:.2f}",
        trend.floor.source,
    ]


def _rate(result: SeriesResult, trend: Trend) -> tuple[str, str] | None:
    """The slope and its interval, unless a line misdescribes the course: a step is no yearly loss."""
    slope = trend.slope
    if slope is None or trend.pattern in NOT_A_LINE:
        return None
    interval = f"{signed(slope.low, 2)} to {signed(slope.high, 2)}"
    return signed(slope.um_per_year, 2) + _mark(result, trend), interval


def _mark(result: SeriesResult, trend: Trend) -> str:
    return PARTIAL * result.visits[trend.baseline or 0].change.is_partial(trend.region)


def _draw_visits(sheet: Sheet, result: SeriesResult) -> None:
    measures = TABULATED[:4]
    columns = [Column("Visit", 0.4, Align.LEFT), Column("Acquired", 1.4, Align.LEFT)]
    columns += [Column(f"{layer_name(layer)}, {region_name(region)}") for layer, region in measures]
    rows = [
        Row([str(number), moment(visit.info.acquired), *(marked(visit.thickness, *m) for m in measures)])
        for number, visit in enumerate(result.visits, 1)
    ]
    sheet.heading("Thickness at each visit", "In µm, over what each visit covers", keep=70)
    draw_table(sheet, columns, rows)
