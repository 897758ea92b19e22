"""Choices that the command line offers. This module imports nothing slow, so that `--help` is quick."""

from enum import StrEnum


class Direction(StrEnum):
    """Left and right are those of the fundus view."""

    INFERIOR_TO_SUPERIOR = "inferior-to-superior"
    SUPERIOR_TO_INFERIOR = "superior-to-inferior"
    LEFT_TO_RIGHT = "left-to-right"
    RIGHT_TO_LEFT = "right-to-left"
    TEMPORAL_TO_NASAL = "temporal-to-nasal"
    NASAL_TO_TEMPORAL = "nasal-to-temporal"

    def vector(self, nasal_sign: int) -> tuple[float, float]:
        ends = {"superior": (0, 1), "inferior": (0, -1), "right": (1, 0), "left": (-1, 0)}
        ends |= {"nasal": (nasal_sign, 0), "temporal": (-nasal_sign, 0)}
        x, y = ends[self.rpartition("-")[2]]
        return float(x), float(y)


class DateOrder(StrEnum):
    """How to read a date such as 03/04/2021."""

    DMY = "dmy"
    MDY = "mdy"
