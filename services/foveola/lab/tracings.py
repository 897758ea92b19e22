"""B-scans with traced boundaries, for training and for evaluation."""

from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from defusedxml import ElementTree

from foveola.domain.arrays import Bytes, Rows
from foveola.domain.errors import FoveolaError
from foveola.domain.geometry import Geometry
from foveola.domain.layers import Boundary
from foveola.ingest.image import read_image

TRACING = "grader1.npz"


@dataclass(frozen=True, kw_only=True, eq=False)
class Traced:
    name: str
    pixels: Bytes  # (B-scan, depth, A-scan)
    rows: Rows  # NaN where not traced
    axial_um: float
    lateral_um: float
    raster: Geometry | None = None  # where the B-scans lie, if they form a volume

    @property
    def bscan_geometry(self) -> Geometry:
        return Geometry.bscan(self.pixels.shape[2], axial_um=self.axial_um, lateral_um=self.lateral_um)


def read_traced(folder: Path, *, axial_um: float, lateral_um: float) -> list[Traced]:
    """Every folder under `folder` that holds PNG B-scans and their tracing."""
    traced = []
    for tracing in sorted(folder.rglob(TRACING)):
        bscans = [read_image(path) for path in sorted(tracing.parent.rglob("*.png"))]
        try:
            with np.load(tracing) as stored:
                rows = stored["surfaces"].astype(np.float32)
        except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
            raise FoveolaError(f"{tracing} is not an .npz file with an array `surfaces`") from error
        shapes = {bscan.shape for bscan in bscans}
        if len(shapes) != 1 or rows.shape != (len(Boundary), len(bscans), bscans[0].shape[1]):
            raise FoveolaError(
                f"{tracing} has shape {rows.shape}, which does not fit the PNG files beside it"
            )
        name = tracing.parent.name
        traced.append(
            Traced(name=name, pixels=np.array(bscans), rows=rows, axial_um=axial_um, lateral_um=lateral_um)
        )
    if not traced:
        raise FoveolaError(f"there is no {TRACING} under {folder}")
    return traced


def read_heidelberg_lines(export: Path, names: dict[str, Boundary]) -> Rows:
    """The named lines of a Heidelberg XML export's B-scans. Other boundaries are NaN."""
    images = [image for image in ElementTree.parse(export).iter("Image") if image.findall(".//SegLine")]
    ascans = int(images[0].findtext(".//Width"))
    rows = np.full((len(Boundary), len(images), ascans), np.nan, np.float32)
    for b, image in enumerate(images):
        for line in image.iter("SegLine"):
            if (name := line.findtext("Name")) in names:
                rows[names[name], b] = line.findtext("Array").split()
    rows[rows > 1e30] = np.nan  # 3e+038 marks a missing point
    return rows
