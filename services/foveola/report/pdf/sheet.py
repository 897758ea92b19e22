"""A4 pages that fill from the top. Lengths are in points, and y runs down the page."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from importlib.metadata import version
from io import BytesIO

import numpy as np
from PIL import Image
from reportlab import rl_config
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from foveola.domain.arrays import Floats
from foveola.report.palette import ACCENT, INK, MUTED, RULE
from foveola.report.pdf import text as texts

PAGE_WIDTH, PAGE_HEIGHT = 595.0, 842.0
LEFT, RIGHT = 40.0, 555.0
WIDTH = RIGHT - LEFT
TOP, BOTTOM = 96.0, 796.0  # between the header and the footer
HEADING_HEIGHT = 25.0
NOTICE = "Research software, not a certified medical device. Not for diagnosis or treatment decisions."

rl_config.useA85 = 0  # ASCII85 in pure Python would take longer than all the drawing
_SAVING = threading.Lock()  # reportlab cuts its font subsets from one shared file position


@cache
def software() -> str:
    return f"Foveola {version('foveola')}"


class Align(Enum):
    """The value is the share of the text that lies left of its anchor."""

    LEFT = 0.0
    CENTER = 0.5
    RIGHT = 1.0


@dataclass(frozen=True)
class Style:
    size: float = 8.0
    color: str = INK
    font: str = texts.REGULAR

    @property
    def leading(self) -> float:
        return 1.35 * self.size


BODY = Style()
STRONG = Style(font=texts.BOLD)
SMALL = Style(6.8, MUTED)
HEADING = Style(10.5, ACCENT, texts.BOLD)
TITLE = Style(14, font=texts.BOLD)


@dataclass(frozen=True)
class Box:
    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height

    @property
    def middle(self) -> float:
        return self.left + self.width / 2


class Sheet:
    """Text is drawn as it is: nothing reads it as markup."""

    def __init__(self, title: str, header: Callable[["Sheet"], None]) -> None:
        self._canvas = Canvas(None, pagesize=(PAGE_WIDTH, PAGE_HEIGHT), pageCompression=1)
        self._canvas.setTitle(title)
        self._canvas.setAuthor(software())
        self._header = header
        self.y = TOP
        self._start_page()

    def new_page(self) -> None:
        self._canvas.showPage()
        self._start_page()

    def need(self, height: float) -> bool:
        """Turn the page if that much does not fit on it, and say whether it was turned."""
        if turn := self.y + height > BOTTOM:
            self.new_page()
        return turn

    def take(self, height: float) -> Box:
        """The next strip of the page."""
        self.need(height)
        self.y += height
        return Box(LEFT, self.y - height, WIDTH, height)

    def heading(self, title: str, note: str = "", *, keep: float) -> None:
        """`keep` is the height of what must follow on the same page."""
        self.need(HEADING_HEIGHT + keep)
        line = self.take(HEADING_HEIGHT).bottom - 7
        self.text(LEFT, line, title, HEADING)
        self.text(RIGHT, line, note, SMALL, align=Align.RIGHT)

    def paragraph(self, text: str, style: Style = SMALL, *, indent: float = 0.0) -> None:
        for line in texts.wrapped(text, style.font, style.size, WIDTH - indent):
            self.text(LEFT + indent, self.take(style.leading).bottom - 1, line, style, room=WIDTH - indent)

    def text(
        self, x: float, y: float, text: str, style: Style, *, align: Align = Align.LEFT, room: float = WIDTH
    ) -> None:
        """One line with its baseline at `y`, shortened to `room`."""
        text = texts.shortened(text, style.font, style.size, room)
        if not text:
            return
        if align is not Align.LEFT:
            x -= align.value * texts.width(text, style.font, style.size)
        line = self._canvas.beginText(x, PAGE_HEIGHT - y)
        line.setFont(style.font, style.size)
        line.textLine(texts.in_drawing_order(text))  # `textOut` would measure it again
        self._canvas.addLiteral(f"{_rgb(style.color)} rg {line.getCode()}")

    def lines(
        self, paths: Iterable[Floats | Sequence[tuple[float, float]]], color: str, width: float
    ) -> None:
        """Open paths, each of shape (point, 2)."""
        self._canvas.addLiteral(f"{_rgb(color)} RG {width} w 1 j {' '.join(map(_path, paths))} S")

    def rule(self, y: float, color: str = RULE) -> None:
        self.lines([[(LEFT, y), (RIGHT, y)]], color, 0.5)

    def fill(self, box: Box, color: str) -> None:
        place = f"{box.left:.2f} {PAGE_HEIGHT - box.bottom:.2f} {box.width:.2f} {box.height:.2f}"
        self._canvas.addLiteral(f"{_rgb(color)} rg {place} re f")

    def dot(self, x: float, y: float, diameter: float, color: str) -> None:
        self._canvas.addLiteral(f"q {_rgb(color)} RG {diameter} w 1 J {_path([(x, y), (x + 0.01, y)])} S Q")

    def image(self, box: Box, picture: Image.Image) -> None:
        file = BytesIO()
        picture.save(file, "JPEG", quality=88, subsampling=0)  # embedded as it is, with no second encoding
        file.seek(0)
        self._canvas.drawImage(ImageReader(file), box.left, PAGE_HEIGHT - box.bottom, box.width, box.height)

    def finish(self) -> bytes:
        pages = self._canvas.getPageNumber()
        self._canvas.showPage()
        self._canvas.beginForm("pages")
        self.text(RIGHT - 16, BOTTOM + 22, f"of {pages}", SMALL)
        self._canvas.endForm()
        with _SAVING:
            return bytes(self._canvas.getpdfdata())

    def _start_page(self) -> None:
        self._header(self)
        self.rule(TOP - 6, ACCENT)
        self.rule(BOTTOM + 11)
        self.text(LEFT, BOTTOM + 22, f"{software()}. {NOTICE}", SMALL)
        self.text(RIGHT - 18, BOTTOM + 22, f"Page {self._canvas.getPageNumber()}", SMALL, align=Align.RIGHT)
        self._canvas.doForm("pages")
        self.y = TOP


# Operators are written here because reportlab formats each number in slow Python.
def _path(points: Floats | Sequence[tuple[float, float]]) -> str:
    first, *rest = (f"{x:.2f} {PAGE_HEIGHT - y:.2f}" for x, y in np.asarray(points).tolist())
    return f"{first} m {' l '.join(rest or [first])} l"


@cache
def _rgb(color: str) -> str:
    return " ".join(f"{channel / 255:.3f}" for channel in bytes.fromhex(color[1:]))
