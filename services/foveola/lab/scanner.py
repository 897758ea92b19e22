"""What a Spectralis itself measured in the test data, to set beside our results."""

from pathlib import Path

import numpy as np
from defusedxml import ElementTree

from foveola.domain.arrays import Floats
from foveola.domain.layers import Boundary, Layer
from foveola.domain.regions import Region
from foveola.domain.surfaces import Surfaces
from foveola.ingest.stage import read_scan
from foveola.lab.tracings import read_heidelberg_lines
from foveola.report import grids
from foveola.report.measurement import thickness_maps

ZONES = {"C0": Region.CENTER} | {
    f"{side[0].upper()}{number}": Region(f"{ring}_{side}")
    for number, ring in ((1, "inner"), (2, "outer"))
    for side in ("superior", "nasal", "inferior", "temporal")
}
LINE_ASCANS, LINE_DEPTH = 768, 496  # of the real line scans, whose photographs are as wide and as high
LINES_AT = 2048 + LINE_ASCANS**2 + 256  # past the file's header, the photograph and the B-scan's header


def scanner_sectors_um(folder: Path) -> dict[Region, float]:
    """The total thickness that the scanner wrote into a Heidelberg XML export."""
    zones = ElementTree.parse(next(folder.glob("*.xml"))).find(".//ThicknessGrid").iter("Zone")
    return {ZONES[zone.findtext("Name")]: 1000 * float(zone.findtext("AvgThickness")) for zone in zones}


def scanner_center_mm(export: Path) -> Floats:
    """Where the scanner placed its grid."""
    root = ElementTree.parse(export)
    photo = next(image for image in root.iter("Image") if image.findtext("ImageType/Type") == "LOCALIZER")
    x, y = (
        float(root.findtext(f".//ThicknessGrid/CenterPos/Coord/{a}")) * float(photo.findtext(f".//Scale{a}"))
        for a in "XY"
    )
    return np.array([x, -y])


def grid_gaps_um(export: Path) -> Floats:
    """Our nine sectors from the scanner's own lines and centre, minus the scanner's."""
    scan, rows = read_scan(export), read_heidelberg_lines(export, {"ILM": Boundary.ILM, "BM": Boundary.BM})
    rows[: Boundary.BM] = rows[Boundary.ILM]
    placement = grids.place(scanner_center_mm(export), scan.info.eye)
    means = grids.Means.of(thickness_maps(Surfaces(rows, rows), scan.geometry, placement))
    theirs = scanner_sectors_um(export.parent)
    ours = np.array([means.value_um(Layer.TOTAL, region) for region in theirs], float)
    return np.asarray(ours - list(theirs.values()))


def scanner_ilm_and_bm(line_scan: Path) -> Floats:
    """The rows (2, A-scan) in one of the real `.vol` files. NaN where the scanner drew none."""
    rows = np.fromfile(line_scan, "<f4", 2 * LINE_ASCANS, offset=LINES_AT).reshape(2, -1)
    return np.where(rows < LINE_DEPTH, rows, np.nan)
