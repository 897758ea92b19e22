"""Retinal layer thickness and its change over time, from macular OCT. See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING

from foveola.domain.errors import FoveolaError, RefusedError
from foveola.domain.layers import Boundary, Layer
from foveola.domain.options import Center, Device, Method, Options, Temporal
from foveola.domain.regions import Region

if TYPE_CHECKING:
    from foveola.api import analyze_scans, segment_bscan
    from foveola.batch.run import analyze
    from foveola.domain.geometry import Geometry
    from foveola.domain.scan import Eye, Patient, Scan, ScanInfo
    from foveola.ingest.stage import Direction, Given, read_scan
    from foveola.model.stage import load_model

__all__ = [
    "Boundary",
    "Center",
    "Device",
    "Direction",
    "Eye",
    "FoveolaError",
    "Geometry",
    "Given",
    "Layer",
    "Method",
    "Options",
    "Patient",
    "RefusedError",
    "Region",
    "Scan",
    "ScanInfo",
    "Temporal",
    "analyze",
    "analyze_scans",
    "load_model",
    "read_scan",
    "segment_bscan",
]

# Imported on first use: torch alone takes over a second, which `foveola --help` should not wait for.
_HOMES = {
    **dict.fromkeys(("Eye", "Patient", "Scan", "ScanInfo"), "domain.scan"),
    **dict.fromkeys(("analyze_scans", "segment_bscan"), "api"),
    **dict.fromkeys(("Direction", "Given", "read_scan"), "ingest.stage"),
    "Geometry": "domain.geometry",
    "analyze": "batch.run",
    "load_model": "model.stage",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'foveola' has no attribute {name!r}")
    return getattr(import_module(f"foveola.{_HOMES[name]}"), name)
