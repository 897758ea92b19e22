"""B-scans with their boundaries drawn in, for checking a segmentation by eye."""

from io import BytesIO

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from foveola.domain.arrays import Bytes, Floats, Ints
from foveola.domain.geometry import Geometry
from foveola.domain.layers import Boundary
from foveola.domain.surfaces import Surfaces
from foveola.report.palette import BOUNDARY_COLORS, RULE

OVERLAY_SUFFIX = ".jpg"
SHEET_PLACES = (0.08, 0.28, 0.44, 0.5, 0.7, 0.92)  # across the volume; closer where the fovea mostly is
SHEET_COLUMNS = 2
TILE_WIDTH_PX = 720
SINGLE_WIDTH_PX = 1200
DEPTH_STRETCH = 2.5  # as scanners show it: at true scale the layers are too thin to judge
MARGIN_UM = 110.0
LEGEND_PX = 28
GAP_PX = 4


def retina_rows(lines: Floats, depth_px: int, axial_um: float) -> slice:
    """The rows that hold a B-scan's lines (boundary, A-scan), with a margin. All rows if it has none."""
    known = np.clip(lines[np.isfinite(lines)], 0, depth_px - 1)
    if not known.size:
        return slice(0, depth_px)
    margin = MARGIN_UM / axial_um
    return slice(max(int(known.min() - margin), 0), min(int(known.max() + margin) + 1, depth_px))


def unbroken_runs(line: Floats, *, step: int) -> list[Ints]:
    """Every `step`-th A-scan, and the last, of each stretch in which a line is known."""
    edges = np.flatnonzero(np.diff(np.isfinite(line), prepend=False, append=False))
    return [np.append(np.arange(start, stop - 1, step), stop - 1) for start, stop in edges.reshape(-1, 2)]


def render_overlay(pixels: Bytes, geometry: Geometry, surfaces: Surfaces) -> bytes:
    """One B-scan, or six spread over a volume, cropped to the retina. A file of type `OVERLAY_SUFFIX`."""
    chosen = geometry.order[np.unique(np.rint(np.array(SHEET_PLACES) * (geometry.bscans - 1))).astype(int)]
    count = len(chosen)
    columns = min(SHEET_COLUMNS, count)
    width = SINGLE_WIDTH_PX if count == 1 else TILE_WIDTH_PX
    tiles = [_tile(pixels[index], surfaces.rows[:, index], geometry, width) for index in chosen]

    heights = [max(t.height for t in tiles[i : i + columns]) + GAP_PX for i in range(0, count, columns)]
    tops = np.cumsum([LEGEND_PX, *heights]).tolist()
    sheet = Image.new("RGB", (columns * (width + GAP_PX) - GAP_PX, tops[-1] - GAP_PX))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(14)
    for position, (index, tile) in enumerate(zip(chosen, tiles, strict=True)):
        left, top = position % columns * (width + GAP_PX), tops[position // columns]
        sheet.paste(tile, (left, top))
        if count > 1:
            draw.text((left + 6, top + 3), f"B-scan {index + 1} of {geometry.bscans}", RULE, font)
    for boundary in Boundary:
        left = 8 + 110 * boundary
        draw.line([(left, LEGEND_PX / 2), (left + 18, LEGEND_PX / 2)], BOUNDARY_COLORS[boundary], 3)
        draw.text((left + 24, LEGEND_PX / 2), boundary.label, RULE, font, anchor="lm")

    file = BytesIO()
    sheet.save(file, "JPEG", quality=88, subsampling=0)  # subsampled colour would smear the lines
    return file.getvalue()


def _tile(bscan: Bytes, lines: Floats, geometry: Geometry, width: int) -> Image.Image:
    rows = retina_rows(lines, len(bscan), geometry.axial_um)
    crop = bscan[rows]
    zoom_x = width / geometry.ascans
    natural = len(crop) * zoom_x * DEPTH_STRETCH * geometry.axial_um / geometry.lateral_um
    height = round(np.clip(natural, width / 5, width))
    tile = Image.fromarray(crop).resize((width, height), Image.Resampling.BILINEAR).convert("RGB")
    draw = ImageDraw.Draw(tile)
    for boundary, line in zip(Boundary, lines, strict=True):
        for run in unbroken_runs(line, step=max(1, round(2 / zoom_x))):
            x, y = (run + 0.5) * zoom_x, (line[run] - rows.start + 0.5) * height / len(crop)
            draw.line(list(zip(x.tolist(), y.tolist(), strict=True)), BOUNDARY_COLORS[boundary])
    return tile
