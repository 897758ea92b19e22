"""The nine boundaries and the layers between them."""

from enum import IntEnum, StrEnum


class Boundary(IntEnum):
    """From the vitreous outwards. The value is the index into an array of surfaces."""

    ILM = 0
    RNFL_GCL = 1
    IPL_INL = 2
    INL_OPL = 3
    OPL_ONL = 4
    ELM = 5
    IS_OS = 6
    OS_RPE = 7
    BM = 8

    @property
    def label(self) -> str:
        return self.name.replace("_", "-")


class Layer(StrEnum):
    RNFL = "RNFL"
    GCIPL = "GCIPL"
    INL = "INL"
    OPL = "OPL"
    ONL = "ONL"
    IS = "IS"
    OS = "OS"
    RPE = "RPE"
    TOTAL = "total"

    @property
    def boundaries(self) -> tuple[Boundary, Boundary]:
        """The inner and the outer boundary."""
        if self is Layer.TOTAL:
            return Boundary.ILM, Boundary.BM
        index = list(Layer).index(self)
        return Boundary(index), Boundary(index + 1)
