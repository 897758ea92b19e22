"""The areas of the macula over which thickness is averaged."""

from enum import StrEnum


class Region(StrEnum):
    CENTER_POINT = "center_point"

    CENTER = "center"
    INNER_SUPERIOR = "inner_superior"
    INNER_NASAL = "inner_nasal"
    INNER_INFERIOR = "inner_inferior"
    INNER_TEMPORAL = "inner_temporal"
    OUTER_SUPERIOR = "outer_superior"
    OUTER_NASAL = "outer_nasal"
    OUTER_INFERIOR = "outer_inferior"
    OUTER_TEMPORAL = "outer_temporal"
    ETDRS = "etdrs"

    SQUARE = "square"

    ANNULUS = "annulus"
    ANNULUS_SUPERIOR = "annulus_superior"
    ANNULUS_SUPERONASAL = "annulus_superonasal"
    ANNULUS_INFERONASAL = "annulus_inferonasal"
    ANNULUS_INFERIOR = "annulus_inferior"
    ANNULUS_INFEROTEMPORAL = "annulus_inferotemporal"
    ANNULUS_SUPEROTEMPORAL = "annulus_superotemporal"
