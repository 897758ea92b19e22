"""Tables that run on over pages, lists of facts, and banners."""

from collections.abc import Sequence
from dataclasses import dataclass

from foveola.domain.layers import Layer
from foveola.domain.regions import Region
from foveola.report.grids import Means
from foveola.report.palette import ACCENT, ALERT, MUTED, TINT
from foveola.report.pdf import text as texts
from foveola.report.pdf.sheet import BODY, LEFT, SMALL, STRONG, WIDTH, Align, Box, Sheet, Style

ROW_HEIGHT = 11.5
PADDING = 4.0
PARTIAL = "*"
WITHHELD = "–"


@dataclass(frozen=True)
class Column:
    title: str  # a line break makes two lines
    share: float = 1.0  # of the width, relative to the other columns
    align: Align = Align.RIGHT


@dataclass(frozen=True)
class Row:
    cells: Sequence[str]
    style: Style = BODY


def layer_name(layer: Layer) -> str:
    return "Total" if layer is Layer.TOTAL else layer.value


def region_name(region: Region) -> str:
    return "ETDRS grid" if region is Region.ETDRS else region.replace("_", " ").replace("center", "centre")


def marked(means: Means, layer: Layer, region: Region, *, digits: int = 1, sign: bool = False) -> str:
    """A value as it is printed everywhere: with its mark if partial, and a dash if withheld."""
    value = means.value_um(layer, region)
    if value is None:
        return WITHHELD
    number = texts.signed(value, digits) if sign else f"{value:z.{digits}f}"
    return number + PARTIAL * means.is_partial(region)


def draw_table(sheet: Sheet, columns: Sequence[Column], rows: Sequence[Row]) -> None:
    unit = WIDTH / sum(column.share for column in columns)

    def draw_cells(cells: Sequence[str], y: float, style: Style) -> None:
        left = LEFT
        for column, cell in zip(columns, cells, strict=True):
            room = column.share * unit - 2 * PADDING
            x = left + PADDING + column.align.value * room
            if column.align is Align.RIGHT and cell.endswith(PARTIAL):  # the mark hangs, so digits line up
                x += texts.width(PARTIAL, style.font, style.size)
            sheet.text(x, y, cell, style, align=column.align, room=room + PADDING)
            left += column.share * unit

    def draw_titles() -> None:
        titles = [column.title.split("\n") for column in columns]
        depth = max(map(len, titles))
        sheet.need(depth * SMALL.leading + 3 * ROW_HEIGHT)
        for line in zip(*([""] * (depth - len(title)) + title for title in titles), strict=True):
            draw_cells(line, sheet.take(SMALL.leading).bottom - 1, SMALL)
        sheet.rule(sheet.take(2.5).bottom, MUTED)

    draw_titles()
    for index, row in enumerate(rows):
        if sheet.need(ROW_HEIGHT):
            draw_titles()
        strip = sheet.take(ROW_HEIGHT)
        if index % 2:
            sheet.fill(strip, TINT)
        draw_cells(row.cells, strip.bottom - 3, row.style)
    sheet.rule(sheet.y)
    sheet.y += 3


def draw_facts(sheet: Sheet, facts: dict[str, str]) -> None:
    """Names on the left, each with a paragraph on the right."""
    for name, fact in facts.items():
        sheet.need(3 * BODY.leading)
        sheet.text(LEFT, sheet.y + BODY.leading - 1, name, STRONG)
        sheet.paragraph(fact, BODY, indent=78)
        sheet.y += 3


def draw_banner(sheet: Sheet, topic: str, answer: str, reasons: Sequence[str], *, alert: bool) -> None:
    """A short answer in large type, with its reasons beside it."""
    indent = 112.0
    lines = [
        line for text in reasons for line in texts.wrapped(text, BODY.font, BODY.size, WIDTH - indent - 8)
    ]
    box = sheet.take(max(len(lines), 2) * BODY.leading + 7)
    color = ALERT if alert else ACCENT
    sheet.fill(box, TINT)
    sheet.fill(Box(box.left, box.top, 3, box.height), color)
    sheet.text(box.left + 11, box.top + 10.5, topic, SMALL)
    sheet.text(box.left + 11, box.top + 22.5, answer, Style(10.5, color, texts.BOLD), room=indent - 15)
    top = box.top + (box.height - len(lines) * BODY.leading) / 2 + 8
    for index, line in enumerate(lines):
        sheet.text(box.left + indent, top + index * BODY.leading, line, BODY)
    sheet.y += 3
