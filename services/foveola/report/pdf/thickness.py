"""The first page: the latest visit's verdict, maps, B-scan and sector tables."""

from collections.abc import Sequence

import numpy as np

from foveola.domain.arrays import Bytes
from foveola.domain.layers import Layer
from foveola.domain.quality import Flag, Verdict
from foveola.domain.regions import Region
from foveola.domain.series import Visit
from foveola.report import grids
from foveola.report.measurement import thickness_maps
from foveola.report.palette import MUTED, VIRIDIS, Scale
from foveola.report.pdf import maps
from foveola.report.pdf.bscan import draw_bscan
from foveola.report.pdf.sheet import BODY, BOTTOM, HEADING_HEIGHT, STRONG, Align, Sheet, Style
from foveola.report.pdf.table import (
    PARTIAL,
    WITHHELD,
    Column,
    Row,
    draw_banner,
    draw_table,
    layer_name,
    marked,
)
from foveola.report.results import VisitResult

MAPPED = {Layer.TOTAL: maps.ETDRS, Layer.GCIPL: maps.ANNULUS, Layer.RNFL: maps.ETDRS}
# Fixed, so that one colour means one thickness in every report.
RANGES_UM = {Layer.TOTAL: (150, 450), Layer.GCIPL: (0, 120), Layer.RNFL: (0, 100)}
TABLE_KEEP = 60.0  # the annulus table with its marks
MARKS = (
    f"{PARTIAL} Partial: less than {grids.FULL_COVERAGE:.0%} of the region was measured, which can bias its "
    f"mean.  {WITHHELD} Withheld: less than {grids.MIN_COVERAGE:.0%}."
)

_ETDRS_TITLES = {
    Region.CENTER: "Centre\n1 mm",
    **{r: r.replace("_", "\n").capitalize() for r in (*grids.INNER_SECTORS, *grids.OUTER_SECTORS)},
    Region.ETDRS: "Whole\ngrid",
}
_ANNULUS_TITLES = {
    **{region: region.removeprefix("annulus_").capitalize() for region in grids.ANNULUS_SECTORS},
    Region.ANNULUS: "Whole annulus",
}
_ROW_ORDER = (Layer.TOTAL, *(layer for layer in Layer if layer is not Layer.TOTAL))


def draw_verdict(sheet: Sheet, result: VisitResult, remarks: Sequence[str]) -> None:
    verdict = result.quality.verdict
    reasons = [flag.explanation for flag in result.quality.flags] or ["The automatic checks found no fault."]
    answer = "Excluded" if Flag.EXCLUDED in result.quality.flags else verdict.capitalize()
    draw_banner(sheet, "Scan quality", answer, [*reasons, *remarks], alert=verdict is not Verdict.GOOD)


def draw_thickness(sheet: Sheet, visit: Visit, result: VisitResult, pixels: Bytes) -> None:
    if result.quality.verdict is Verdict.UNUSABLE:
        draw_bscan(sheet, visit, result, pixels)
        sheet.y += 6
        sheet.paragraph("No map or thickness is given for an unusable scan.", BODY)
        return
    _draw_maps(sheet, visit, result)
    draw_bscan(sheet, visit, result, pixels)
    sheet.heading("ETDRS grid", "Mean thickness in µm", keep=TABLE_KEEP)
    _draw_sectors(sheet, result, _ROW_ORDER, _ETDRS_TITLES)
    if sheet.y + HEADING_HEIGHT + TABLE_KEEP > BOTTOM:  # each page explains its own marks
        sheet.paragraph(MARKS)
    sheet.heading("Elliptical annulus", "Mean thickness in µm", keep=TABLE_KEEP)
    _draw_sectors(sheet, result, (Layer.GCIPL, Layer.RNFL), _ANNULUS_TITLES)
    sheet.paragraph(MARKS)


def _draw_maps(sheet: Sheet, visit: Visit, result: VisitResult) -> None:
    layers = thickness_maps(visit.surfaces, visit.scan.geometry, result.placement)
    layers = grids.as_map(np.where(grids.seen_points(layers), layers, np.nan))
    panels = [
        maps.Panel(
            title=layer_name(layer),
            values=layers[grids.LAYER_INDEX[layer]],
            scale=Scale(VIRIDIS, *RANGES_UM[layer]),
            grid=grid,
            labels={region: marked(result.thickness, layer, region, digits=0) for region in grid.labels},
        )
        for layer, grid in MAPPED.items()
    ]
    note = "6 × 6 mm in fundus view; hatched where not measured"
    sheet.heading("Thickness", note, keep=maps.row_height(len(panels)))
    maps.draw_panels(sheet, panels, result.info.eye)
    sheet.y -= 6


def _draw_sectors(
    sheet: Sheet, result: VisitResult, layers: Sequence[Layer], titles: dict[Region, str]
) -> None:
    """The last region is the whole grid, whose volume ends each row."""
    whole = list(titles)[-1]
    rows = []
    for layer in layers:
        volume = result.volume_mm3(layer, whole)
        cells = [marked(result.thickness, layer, region) for region in titles]
        cells.append(WITHHELD if volume is None else f"{volume:.2f}" + PARTIAL * cells[-1].endswith(PARTIAL))
        rows.append(Row([layer_name(layer), *cells], STRONG if layer is layers[0] else BODY))
    shares = [f"{grids.whole_percent(result.coverage(region))}%" for region in titles]
    rows.append(Row(["Coverage", *shares, ""], Style(7, MUTED)))
    columns = [Column("", 1, Align.LEFT), *map(Column, titles.values())]
    draw_table(sheet, [*columns, Column("Volume\nmm³" if whole is Region.ETDRS else "Volume, mm³")], rows)
