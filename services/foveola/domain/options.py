"""The choices that a user can make about an analysis."""

from dataclasses import dataclass
from enum import StrEnum


class Method(StrEnum):
    """What gives the boundary probabilities."""

    NETWORK = "network"
    FOREST = "forest"
    STATISTICAL = "statistical"


class Temporal(StrEnum):
    """How the visits of an eye inform each other."""

    PRESERVE = "preserve"
    PAPER = "paper"
    OFF = "off"


class Center(StrEnum):
    """Where the grids are centred."""

    FOVEA = "fovea"
    SCAN = "scan"


class Device(StrEnum):
    """Where the network runs."""

    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


@dataclass(frozen=True, kw_only=True)
class Options:
    method: Method = Method.NETWORK
    temporal: Temporal = Temporal.OFF
    center: Center = Center.FOVEA
    device: Device = Device.AUTO
