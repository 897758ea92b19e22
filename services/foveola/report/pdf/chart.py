"""A plot of values against time."""

import math
from dataclasses import dataclass

import numpy as np

from foveola.domain.arrays import Floats, Points
from foveola.report.palette import MUTED, RULE
from foveola.report.pdf.sheet import SMALL, STRONG, Align, Box, Sheet
from foveola.report.pdf.text import signed


@dataclass(frozen=True)
class Axes:
    box: Box
    x_range: tuple[float, float]
    y_range: tuple[float, float]

    def __call__(self, x: Floats, y: Floats) -> Points:
        """(point, 2): data to the page."""
        across = np.interp(x, self.x_range, (self.box.left + 5, self.box.right - 5))
        return np.column_stack([across, np.interp(y, self.y_range, (self.box.bottom, self.box.top))])


def draw_axes(sheet: Sheet, area: Box, title: str, x: Floats, y: Floats, *, x_label: str) -> Axes:
    """Axes that hold zero and all of `x` and `y`, with round ticks."""
    box = Box(area.left + 27, area.top + 17, area.width - 36, area.height - 42)
    y_ticks, digits = _ticks(float(np.nanmin(y, initial=-1)), float(np.nanmax(y, initial=1)))
    end = float(x.max(initial=0)) or 1.0
    axes = Axes(box, (0.0, end), (y_ticks[0], y_ticks[-1]))
    sheet.text(box.middle, area.top + 8, title, STRONG, align=Align.CENTER)
    for tick, (_, level) in zip(y_ticks, axes(np.zeros_like(y_ticks), y_ticks), strict=True):
        sheet.lines([[(box.left, level), (box.right, level)]], RULE if tick else MUTED, 0.4)
        sheet.text(box.left - 3, level + 2.3, signed(tick, digits), SMALL, align=Align.RIGHT)
    x_ticks, digits = _ticks(0, end)
    x_ticks = x_ticks[x_ticks <= end * 1.01]
    for tick, (across, _) in zip(x_ticks, axes(x_ticks, np.zeros_like(x_ticks)), strict=True):
        sheet.lines([[(across, box.bottom), (across, box.bottom + 2.5)]], MUTED, 0.4)
        sheet.text(across, box.bottom + 10, f"{tick:.{digits}f}", SMALL, align=Align.CENTER)
    sheet.text(box.middle, box.bottom + 20, x_label, SMALL, align=Align.CENTER)
    return axes


def _ticks(low: float, high: float) -> tuple[Floats, int]:
    """Round values that span a range, and the decimals that they need."""
    power = math.floor(math.log10((high - low) / 5))
    step = next(s for s in (f * 10.0**power for f in (1, 2, 5, 10)) if (high - low) / s <= 5)
    ticks = np.arange(math.floor(low / step), math.ceil(high / step) + 1) * step
    return ticks, max(0, -math.floor(math.log10(step)))
