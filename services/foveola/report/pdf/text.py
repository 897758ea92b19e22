"""Fonts, and any text made fit to draw with them."""

import re
import unicodedata
from datetime import date, datetime
from functools import cache, lru_cache
from pathlib import Path

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

REGULAR = "DejaVuSansCondensed"
BOLD = "DejaVuSansCondensed-Bold"
MAX_CHARACTERS = 2000  # more than any box holds
NOT_SHOWN = "[cannot be shown]"

# Digits and the marks that part a path or a name end a word, so that the rest of an ID can be read.
_WORD = re.compile(r"[^ 0-9/\\,_]+")
_NOT_SHOWN_RUN = re.compile(rf"{re.escape(NOT_SHOWN)}(?:[ ,]+{re.escape(NOT_SHOWN)})+")
# What a wrong character set leaves: UTF-8 or another script read as Latin-1, or marks in place of letters.
_MISREAD = re.compile(r"[\xc2-\xf4][\x80-\xbf]|[\xa1-\xff]{4}|\?\?|\ufffd")
_HEBREW = re.compile(r"[\u05d0-\u05f4]+(?:[ ,.'\"\u05be-]+[\u05d0-\u05f4]+)*")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def day(when: date | None) -> str:
    """With the month in letters, which no country misreads."""
    return f"{when.day} {_MONTHS[when.month - 1]} {when.year}" if when else "date unknown"


def moment(when: datetime | None) -> str:
    return f"{day(when)}, {when:%H:%M}" if when else day(when)


def signed(value: float, digits: int = 1) -> str:
    return f"{value:+z.{digits}f}".replace("-", "−") if round(value, digits) else f"{0:.{digits}f}"


def drawable(text: str, font: str) -> str:
    """One line, in which a word that would not come out right is replaced whole by `NOT_SHOWN`.

    Only our embedded fonts are used: in a font of the reader's, a name may be blank on another screen.
    """
    if not (text.isascii() and text.isprintable()) or "??" in text:
        text = _MISREAD.sub("\0", unicodedata.normalize("NFC", text))
        text = "".join(_glyph(character, font) for character in text)
        text = _WORD.sub(lambda word: NOT_SHOWN if "\0" in word[0] else word[0], text)
        text = _NOT_SHOWN_RUN.sub(NOT_SHOWN, text)
    return " ".join(text.split())


def in_drawing_order(text: str) -> str:
    return _HEBREW.sub(lambda match: match[0][::-1], text)


@lru_cache(1024)
def width(text: str, font: str, size: float) -> float:
    _load(font)
    return float(pdfmetrics.stringWidth(text, font, size))


def shortened(text: str, font: str, size: float, room: float) -> str:
    """The text on one line, with its middle cut out if it is too long: IDs and paths differ at their ends."""
    text = drawable(text, font)
    keep = min(len(text), MAX_CHARACTERS)
    while True:
        short = text if keep == len(text) else f"{text[: keep - keep // 2]}…{text[len(text) - keep // 2 :]}"
        needed = width(short, font, size)
        if needed <= room or keep == 0:
            return short
        keep = min(keep - 1, int(keep * room / needed))


def wrapped(text: str, font: str, size: float, room: float) -> list[str]:
    lines, left, space = [""], room, width(" ", font, size)
    for word in drawable(text[:MAX_CHARACTERS], font).split():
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
def _glyph(character: str, font: str) -> str:
    """What stands for a character, or NUL if nothing can."""
    category = unicodedata.category(character)
    if character.isspace():
        return " "
    if category == "Cf":  # invisible, such as a mark of direction
        return ""
    # Letters are set one after the other, which neither joins Arabic nor places a mark on its letter.
    right_to_left = unicodedata.bidirectional(character) in ("R", "AL")
    if category[0] in "CM" or (right_to_left and not "\u05be" <= character <= "\u05f4"):
        return "\0"
    for spelling in (character, unicodedata.normalize("NFKC", character)):  # as for full-width Latin
        if all(ord(part) <= 0xFFFF and ord(part) in _load(font) for part in spelling):  # reportlab's limit
            return spelling
    return "\0"
