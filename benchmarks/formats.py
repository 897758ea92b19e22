"""Real files: how far results depend on their format, agree with the scanner's own, and fill the cache."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from defusedxml import ElementTree

import foveola
from benchmarks.shared import DATA
from benchmarks.timing import command
from foveola.domain.layers import Boundary, Layer
from foveola.domain.surfaces import Surfaces
from foveola.ingest.stage import read_line
from foveola.lab.real_scans import scanner_sectors_um
from foveola.lab.tracings import read_heidelberg_lines
from foveola.pipeline import segment_line
from foveola.report import grids
from foveola.report.measurement import thickness_maps
from tests.ingest.test_formats import turned
from tests.ingest.writers import write

LINE_ASCANS = 768  # of the two real line scans, whose fundus photographs are as wide and as high
LINES_AT = 2048 + LINE_ASCANS**2 + 256  # past the file's header, the photograph and the B-scan's header


def other_formats():
    def sectors_um(scan):
        return foveola.analyze_scans([scan])[0].result.visits[0].thickness.um

    scan = foveola.read_scan(DATA / "dicom")
    copies = {
        "a mirrored `.e2e`": ("e2e", turned(scan, ascans=-1)),
        "an `.img` in reverse order": ("img", turned(scan, bscans=-1)),
    }
    expected = sectors_um(scan)
    for name, (kind, copy) in copies.items():
        with TemporaryDirectory() as folder:
            found = sectors_um(foveola.read_scan(*write(kind, Path(folder), copy)))
        most_um = np.nanmax(np.abs(found - expected))
        print(f"As {name}, every layer and region is within {most_um:.2f} µm of the DICOM file's.")


def line_errors_um(path):
    line = read_line(path)
    ours = segment_line(line.pixels(), line.geometry, foveola.load_model()).rows[:, 0]
    theirs = np.fromfile(path, "<f4", 2 * LINE_ASCANS, offset=LINES_AT).reshape(2, -1)
    theirs[theirs >= 496] = np.nan
    return np.nanmean(np.abs(ours[[Boundary.ILM, Boundary.BM]] - theirs), axis=1) * line.geometry.axial_um


def line_scans():
    ilm, bm = np.max([line_errors_um(path) for path in (DATA / "vendor-files").glob("line-o?.vol")], axis=0)
    print(
        f"Line scans, from the scanner's own boundaries: at most {ilm:.1f} µm for the ILM, {bm:.1f} for BM."
    )


def sectors():
    export = DATA / "rfsw-rp" / "visit1" / "export.xml"
    scan, root = foveola.read_scan(export), ElementTree.parse(export)
    photo = next(image for image in root.iter("Image") if image.findtext("ImageType/Type") == "LOCALIZER")
    x, y = (
        float(root.findtext(f".//ThicknessGrid/CenterPos/Coord/{a}")) * float(photo.findtext(f".//Scale{a}"))
        for a in "XY"
    )
    rows = read_heidelberg_lines(export, {"ILM": Boundary.ILM, "BM": Boundary.BM})
    rows[: Boundary.BM] = rows[Boundary.ILM]
    placement = grids.place(np.array([x, -y]), scan.info.eye)
    means = grids.Means.of(thickness_maps(Surfaces(rows, rows), scan.geometry, placement))
    theirs = scanner_sectors_um(export.parent)
    most_um = max(abs(means.value_um(Layer.TOTAL, region) - um) for region, um in theirs.items())
    print(
        f"Given a scanner's lines and grid centre, the nine sectors are within {most_um:.1f} µm of its own."
    )


def cached():
    path = DATA / "dicom" / "healthy-od.dcm"
    with TemporaryDirectory() as out:
        command("analyze", path, "--out", out)
        size = sum(file.stat().st_size for file in Path(out, "cache").rglob("*") if file.is_file())
    print(f"A real volume of {path.stat().st_size / 1e6:.1f} MB leaves {size / 1e6:.0f} MB in `cache/`.")


if __name__ == "__main__":
    cached()
    other_formats()
    line_scans()
    sectors()
