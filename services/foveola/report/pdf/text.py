"""Fonts, and any text made fit to draw with them."""

import re
import unicodedata
from datetime import date, datetime
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont

REGULAR = "DejaVuSansCondensed"
BOLD = "DejaVuSansCondensed-Bold"
MAX_CHARACTERS = 2000  # more than any box holds

# East Asian fonts are too large to ship. PDF readers bring these, each with the characters of one codec.
_READER_FONTS = {"HeiseiKakuGo-W5": "shift_jis", "STSong-Light": "gbk", "HYGothic-Medium": "euc_kr"}
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u065f\u066e-\u06ef]+(?: +[\u0590-\u065f\u066e-\u06ef]+)*")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def day(when: date | None) -> str:
    """With the month in letters, which no country misreads."""
    return f"{when.day} {_MONTHS[when.month - 1]} {when.year}" if when else "date unknown"


def moment(when: datetime | None) -> str:
    return f"{day(when)}, {when:%H:%M}" if when else day(when)


def signed(value: float, digits: int = 1) -> str:
    return f"{value:+z.{digits}f}".replace("-", "−") if round(value, digits) else f"{0:.{digits}f}"


def runs(text: str, font: str) -> list[tuple[str, str]]:
    """Split one line into (font, text), in drawing order. A character that no font has becomes U+FFFD."""
    _load(font)
    if text.isascii() and text.isprintable():
        return [(font, text)]
    text = _RIGHT_TO_LEFT.sub(lambda match: match[0][::-1], unicodedata.normalize("NFC", text))
    glyphs = groupby((_glyph(character, font) for character in text), key=lambda glyph: glyph[0])
    return [(name, "".join(character for _, character in group)) for name, group in glyphs]


def width(text: str, font: str, size: float) -> float:
    return sum(pdfmetrics.stringWidth(part, name, size) for name, part in runs(text, font))


def shortened(text: str, font: str, size: float, room: float) -> str:
    """The text on one line, with its middle cut out if it is too long: IDs and paths differ at their ends."""
    text = " ".join(text.split())
    keep = min(len(text), MAX_CHARACTERS)
    while True:
        short = text if keep == len(text) else f"{text[: keep - keep // 2]}…{text[len(text) - keep // 2 :]}"
        needed = width(short, font, size)
        if needed <= room or keep == 0:
            return short
        keep = min(keep - 1, int(keep * room / needed))


def wrapped(text: str, font: str, size: float, room: float) -> list[str]:
    lines, left, space = [""], room, width(" ", font, size)
    for word in text[:MAX_CHARACTERS].split():
        needed = width(word, font, size)
        if needed > left and lines[-1]:
            lines.append("")
            left = room
        lines[-1] += f" {word}" if lines[-1] else word
        left -= needed + space
    return lines


@cache
def _load(name: str) -> frozenset[int]:
    """Register one of our fonts, and give the characters that it has."""
    font = TTFont(name, str(Path(__file__).with_name("fonts") / f"{name}.ttf"))
    pdfmetrics.registerFont(font)
    return frozenset(font.face.charToGlyph)


@lru_cache(4096)
def _glyph(character: str, font: str) -> tuple[str, str]:
    if not character.isprintable():
        return font, " "
    if ord(character) <= 0xFFFF:  # reportlab's text maps stop here
        if ord(character) in _load(font):
            return font, character
        for name, codec in _READER_FONTS.items():
            if character.encode(codec, errors="ignore"):
                pdfmetrics.registerFont(UnicodeCIDFont(name))
                return name, character
    return font, "\ufffd"
