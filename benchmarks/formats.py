"""Real files: how far results depend on their format, agree with the scanner's own, and fill the cache."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import foveola
from benchmarks.shared import DATA
from benchmarks.timing import command
from foveola.domain.layers import Boundary
from foveola.ingest.stage import read_line
from foveola.lab.scanner import grid_gaps_um, scanner_ilm_and_bm
from foveola.pipeline import segment_line
from tests.ingest.test_formats import turned
from tests.ingest.writers import write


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
    theirs = scanner_ilm_and_bm(path)
    return np.nanmean(np.abs(ours[[Boundary.ILM, Boundary.BM]] - theirs), axis=1) * line.geometry.axial_um


def line_scans():
    ilm, bm = np.max([line_errors_um(path) for path in (DATA / "vendor-files").glob("line-o?.vol")], axis=0)
    print(
        f"Line scans, from the scanner's own boundaries: at most {ilm:.1f} µm for the ILM, {bm:.1f} for BM."
    )


def sectors():
    most_um = np.abs(grid_gaps_um(DATA / "rfsw-rp" / "visit1" / "export.xml")).max()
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
