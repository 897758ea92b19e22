"""The report on a cohort. It names no patient."""

from functools import partial
from itertools import cycle

import numpy as np

from foveola.domain.options import Temporal
from foveola.domain.scan import Eye
from foveola.report import grids
from foveola.report.cohort import MAPPED_LAYERS, Arm, Cohort
from foveola.report.palette import CURVE_COLORS, RED_TO_BLUE, VIRIDIS, Scale
from foveola.report.pdf import maps
from foveola.report.pdf.chart import draw_axes
from foveola.report.pdf.sheet import BODY, LEFT, RIGHT, SMALL, TITLE, Align, Sheet
from foveola.report.pdf.table import WITHHELD, Column, Row, draw_table
from foveola.report.pdf.text import signed

CHART_HEIGHT = 170.0
RATE_LIMITS_UM = (2, 5, 10, 30, 100)  # a year
STATISTICS = {
    "total_change_um": "Total, last visit minus baseline, µm",
    "rms_residual_um": "Total, RMS residual of a linear fit, µm",
    **{f"{layer}_um_per_year": f"{layer}, µm a year" for layer in MAPPED_LAYERS},
}


def render_cohort_pdf(cohort: Cohort) -> bytes:
    """Lang's figures, with the visits segmented together beside each segmented alone."""
    sheet = Sheet("Cohort report", partial(_draw_header, cohort))
    arms = {"Each visit alone": cohort.single}
    if cohort.modes - {Temporal.OFF}:
        arms = {"Visits together": cohort.joint, **arms}
    _draw_curves(sheet, arms)
    _draw_statistics(sheet, arms)
    _draw_rates(sheet, arms)
    return sheet.finish()


def _draw_header(cohort: Cohort, sheet: Sheet) -> None:
    sheet.text(LEFT, 40, "MACULAR OCT · AFTER LANG ET AL. 2015", SMALL)
    sheet.text(LEFT, 58, "Change in a cohort", TITLE)
    sheet.text(RIGHT, 58, f"{cohort.eyes} eye{'s' * (cohort.eyes != 1)}", TITLE, align=Align.RIGHT)
    if cohort.eyes:
        models, modes = ", ".join(sorted(cohort.models)), ", ".join(sorted(cohort.modes))
        sheet.text(LEFT, 71, f"Model {models}; temporal mode {modes}", BODY)


def _draw_curves(sheet: Sheet, arms: dict[str, Arm]) -> None:
    sheet.heading(
        "Total thickness in the 5 × 5 mm square", "Change in µm; one line an eye", keep=CHART_HEIGHT
    )
    every = [curve for arm in arms.values() for curve in arm.curves]
    years = np.array([year for curve in every for year in curve.years])
    change_um = np.array([um for curve in every for um in curve.change_um])
    for area, (title, arm) in zip(
        maps.columns(sheet.take(CHART_HEIGHT), len(arms)), arms.items(), strict=True
    ):
        axes = draw_axes(sheet, area, title, years, change_um, x_label="years since baseline")
        for curve, color in zip(arm.curves, cycle(CURVE_COLORS)):
            sheet.lines([axes(curve.years, curve.change_um)], color, 0.8)


def _draw_statistics(sheet: Sheet, arms: dict[str, Arm]) -> None:
    sheet.heading("Means over the square", keep=80)
    columns = [Column("", 2.5, Align.LEFT)]
    for title in arms:
        columns += [Column(f"{title}\n{name}") for name in ("Eyes", "Mean", "SD")]
    summaries = [arm.summary() for arm in arms.values()]
    rows = []
    for key, name in STATISTICS.items():
        cells = [name]
        for eyes, mean, sd in (summary[key].values() for summary in summaries):
            cells += [str(eyes), WITHHELD if mean is None else signed(mean, 2).lstrip("+")]
            cells += [WITHHELD if sd is None else f"{sd:.2f}"]
        rows.append(Row(cells))
    draw_table(sheet, columns, rows)
    sheet.paragraph(
        "Each eye is measured over the area that its visits share. A residual needs three different days, "
        "and a rate two visits six months apart. Both eyes of a patient count, and are not independent."
    )


def _draw_rates(sheet: Sheet, arms: dict[str, Arm]) -> None:
    for index, layer in enumerate(MAPPED_LAYERS):
        means = [grids.as_map(arm.rate_maps.mean[index]) for arm in arms.values()]
        sds = [grids.as_map(arm.rate_maps.sd[index]) for arm in arms.values()]
        limit = maps.scale_limit(np.array(means), RATE_LIMITS_UM)
        scales = (
            Scale(RED_TO_BLUE, -limit, limit),
            Scale(VIRIDIS, 0, maps.scale_limit(np.array(sds), RATE_LIMITS_UM)),
        )
        panels = [
            maps.Panel(
                title=f"{name}, {title.lower()}",
                values=values,
                scale=scale,
                grid=maps.ETDRS,
                labels={},
                unit="µm a year",
            )
            for name, scale, images in zip(("Mean", "SD"), scales, (means, sds), strict=True)
            for title, values in zip(arms, images, strict=True)
        ]
        note = "Shown as a right eye, with left eyes mirrored; hatched where too few eyes were measured"
        sheet.heading(f"{layer} change a year", note, keep=maps.row_height(len(panels)))
        maps.draw_panels(sheet, panels, Eye.OD)
