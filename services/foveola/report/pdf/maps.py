"""Maps in fundus view, superior up, with a grid and its values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from foveola.domain.arrays import Bytes, Floats, Map, Mask, Points
from foveola.domain.regions import Region
from foveola.domain.scan import Eye
from foveola.report import grids
from foveola.report.palette import INK, WHITE, Scale
from foveola.report.pdf import text as texts
from foveola.report.pdf.sheet import SMALL, STRONG, WIDTH, Align, Box, Sheet, Style

MAX_SIDE = 146.0
PICTURE_PX = 450
VALUE = Style(6.8)


@dataclass(frozen=True)
class Grid:
    """What is drawn of a grid, in anatomical mm."""

    outlines: Sequence[Points]
    labels: Mapping[Region, Points]


@dataclass(frozen=True, kw_only=True, eq=False)
class Panel:
    title: str
    values: Map  # as `grids.as_map` gives it
    scale: Scale
    grid: Grid
    labels: Mapping[Region, str]
    unit: str = "µm"


def _toward(degrees: Floats | float, radius_mm: Floats | float) -> Points:
    angle = np.radians(degrees)
    return np.stack([radius_mm * np.cos(angle), radius_mm * np.sin(angle)], axis=-1)


def _grid(radii_mm: Sequence[float], rings: Sequence[Mapping[Region, int]], aspect: float) -> Grid:
    def between(degrees: float, inner_mm: float, outer_mm: float, shares: Floats | float) -> Points:
        x, y = _toward(degrees, 1.0)
        return _toward(degrees, (inner_mm + shares * (outer_mm - inner_mm)) / np.hypot(x / aspect, y))

    ellipses = [_toward(np.linspace(0, 360, 73), radius) * (aspect, 1) for radius in radii_mm]
    edges = [middle + 180 / len(rings[0]) for middle in rings[0].values()]
    spokes = [between(edge, radii_mm[0], radii_mm[-1], np.array([0.0, 1.0])) for edge in edges]
    labels = {
        region: between(middle, radii_mm[index], radii_mm[index + 1], 0.55)
        for index, ring in enumerate(rings)
        for region, middle in ring.items()
    }
    return Grid([*ellipses, *spokes], labels)


_RINGS = _grid(grids.ETDRS_RADII_MM, [grids.INNER_SECTORS, grids.OUTER_SECTORS], 1.0)
ETDRS = Grid(_RINGS.outlines, {Region.CENTER: np.zeros(2), **_RINGS.labels})
ANNULUS = _grid(grids.ANNULUS_RADII_MM, [grids.ANNULUS_SECTORS], grids.ANNULUS_ASPECT)


def row_height(count: int) -> float:
    """The height of a row of that many maps, with their titles and scales."""
    return _side(count) + 50


def _side(count: int) -> float:
    return min(MAX_SIDE, WIDTH / count - 22)


def scale_limit(values: Floats, limits: Sequence[float]) -> float:
    """The first of a few fixed limits that holds nearly all values, so that most reports share a scale."""
    known = np.abs(values[np.isfinite(values)])
    return next((limit for limit in limits if np.sum(known > limit) <= 0.02 * known.size), limits[-1])


def columns(strip: Box, count: int) -> list[Box]:
    return [Box(strip.left + i * WIDTH / count, strip.top, WIDTH / count, strip.height) for i in range(count)]


def fundus_picture(rgb: Bytes, seen: Mask, eye: Eye, *, side_px: int = PICTURE_PX) -> Image.Image:
    """Turn an anatomical map into the view of the eye from the front, hatched where nothing was seen."""
    view = np.s_[::-1, :: eye.nasal_sign]
    size = (side_px, side_px)
    picture = Image.fromarray(rgb[view]).resize(size, Image.Resampling.BILINEAR)
    if not seen.all():
        # Grown by a cell, to cover the colour that enlarging smears out of the unseen cells.
        unseen = Image.fromarray(~seen[view]).convert("L").resize(size, Image.Resampling.BILINEAR)
        steps = np.arange(side_px, dtype=np.int16)
        hatch = np.where((steps[:, None] + steps) % 14 < 3, np.uint8(150), np.uint8(214))
        picture.paste(Image.fromarray(hatch), mask=unseen.point([0] * 24 + [255] * 232))
    return picture


def draw_compass(sheet: Sheet, box: Box, eye: Eye) -> None:
    left, right = ["T", "N"][:: eye.nasal_sign]
    level = box.top + box.height / 2 + 2.5
    for x, y, letter in (
        (box.middle, box.top - 2.5, "S"),
        (box.middle, box.bottom + 7.5, "I"),
        (box.left - 4.5, level, left),
        (box.right + 4.5, level, right),
    ):
        sheet.text(x, y, letter, SMALL, align=Align.CENTER)


def draw_panels(sheet: Sheet, panels: Sequence[Panel], eye: Eye) -> None:
    """One row of maps."""
    side = _side(len(panels))
    for column, panel in zip(columns(sheet.take(row_height(len(panels))), len(panels)), panels, strict=True):
        box = Box(column.middle - side / 2, column.top + 20, side, side)
        sheet.text(box.middle, column.top + 8, panel.title, STRONG, align=Align.CENTER)
        sheet.image(box, fundus_picture(panel.scale(panel.values), np.isfinite(panel.values), eye))
        draw_compass(sheet, box, eye)
        _draw_grid(sheet, box, panel, eye)
        _draw_scale(sheet, Box(box.left + 10, box.bottom + 13, side - 20, 5), panel)


def _draw_grid(sheet: Sheet, box: Box, panel: Panel, eye: Eye) -> None:
    zoom = np.array([eye.nasal_sign, -1]) * box.width / (2 * grids.HALF_FIELD_MM)
    origin = np.array([box.middle, box.top + box.height / 2])
    ink = INK if panel.scale.low < 0 else WHITE  # a scale of change is pale in the middle
    sheet.lines([origin + zoom * outline for outline in panel.grid.outlines], ink, 0.5)
    for region, label in panel.labels.items():
        x, y = origin + zoom * panel.grid.labels[region]
        half = texts.width(label, VALUE.font, VALUE.size) / 2 + 1.3
        sheet.fill(Box(x - half, y - 4.2, 2 * half, 8.4), WHITE)
        sheet.text(x, y + 2.5, label, VALUE, align=Align.CENTER)


def _draw_scale(sheet: Sheet, box: Box, panel: Panel) -> None:
    scale = panel.scale
    sheet.image(box, Image.fromarray(scale(np.linspace(scale.low, scale.high, 128)[None])))
    for share in (0.0, 0.5, 1.0):
        value = scale.low + share * (scale.high - scale.low)
        number = f"{value:+g}".replace("-", "−") if scale.low < 0 and value else f"{value:g}"
        label = f"{number} {panel.unit}" if share == 0.5 else number
        sheet.text(box.left + share * box.width, box.bottom + 8, label, SMALL, align=Align.CENTER)
