"""The maps of a cohort. They name no patient."""

from functools import partial

import numpy as np

from foveola.domain.arrays import Floats
from foveola.domain.layers import Layer
from foveola.domain.scan import Eye
from foveola.report import grids
from foveola.report.norms import MIN_SHARE, Norms
from foveola.report.palette import VIRIDIS, Scale
from foveola.report.pdf import maps
from foveola.report.pdf.sheet import BODY, LEFT, RIGHT, SMALL, TITLE, Align, Sheet
from foveola.report.pdf.table import WITHHELD, layer_name

PER_ROW = 3
ROUND_UM = 10
SD_LIMITS_UM = (2, 4, 6, 10, 20, 30, 50, 100, 200)
VIEW = "6 × 6 mm around the fovea, shown as a right eye"


def render_norms_pdf(norms: Norms) -> bytes:
    """A page of median maps, and one of their variation."""
    sheet = Sheet("Cohort maps", partial(_draw_header, norms))
    scales = [_thickness_scale(values) for values in norms.maps.median_um]
    _draw_page(sheet, "Median thickness", norms.maps.median_um, norms.regions.median_um, scales, digits=0)
    _draw_notes(sheet, norms, "median")
    sheet.new_page()
    scales = [Scale(VIRIDIS, 0, maps.scale_limit(values, SD_LIMITS_UM)) for values in norms.maps.sd_um]
    _draw_page(sheet, "Variation: SD between eyes", norms.maps.sd_um, norms.regions.sd_um, scales, digits=1)
    _draw_notes(sheet, norms, "SD")
    return sheet.finish()


def _draw_header(norms: Norms, sheet: Sheet) -> None:
    sides = f"{norms.sides[Eye.OD]} right and {norms.sides[Eye.OS]} left, mirrored"
    sheet.text(LEFT, 40, "MACULAR OCT · AFTER KAJIĆ ET AL. 2010", SMALL)
    sheet.text(LEFT, 58, "Layer thickness in a cohort", TITLE)
    sheet.text(LEFT, 71, f"Model {norms.model}", BODY)
    sheet.text(RIGHT, 58, f"{norms.sides.total()} eyes", TITLE, align=Align.RIGHT)
    sheet.text(RIGHT, 71, sides, BODY, align=Align.RIGHT)


def _thickness_scale(values: Floats) -> Scale:
    known = values[np.isfinite(values)]
    low, high = np.quantile(known, (0.002, 0.995)) / ROUND_UM if known.size else (0, 1)
    return Scale(VIRIDIS, ROUND_UM * np.floor(low), ROUND_UM * (np.floor(high) + 1))


def _draw_page(
    sheet: Sheet, title: str, images: Floats, regions: Floats, scales: list[Scale], *, digits: int
) -> None:
    def label(value: float) -> str:
        return f"{value:.{digits}f}" if np.isfinite(value) else WITHHELD

    panels = [
        maps.Panel(
            title=layer_name(layer),
            values=image,
            scale=scale,
            grid=maps.ETDRS,
            labels={region: label(values[grids.REGION_INDEX[region]]) for region in maps.ETDRS.labels},
        )
        for layer, image, values, scale in zip(Layer, images, regions, scales, strict=True)
    ]
    sheet.heading(title, VIEW, keep=0)
    for first in range(0, len(panels), PER_ROW):
        maps.draw_panels(sheet, panels[first : first + PER_ROW], Eye.OD)
        sheet.y += 10


def _draw_notes(sheet: Sheet, norms: Norms, statistic: str) -> None:
    scanners = ", ".join(f"{name or 'unknown'} ({count})" for name, count in norms.scanners.most_common(4))
    sheet.paragraph(
        f"A number is the {statistic} of the eyes' means in that ETDRS sector, in µm. Each map has its own "
        f"scale, and is hatched where less than {MIN_SHARE:.0%} of the eyes, or only one, were measured. "
        "Each eye gives one scan; both eyes of a patient count, and are not independent. "
        f"Scans flagged for review, and included: {norms.to_review}."
    )
    if len(norms.scanners) > 1:
        scanners = (
            f"{len(norms.scanners)} models, whose differences add to the variation. The commonest: {scanners}"
        )
    sheet.paragraph(f"Scanners: {scanners}.")
