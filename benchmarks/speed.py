"""The time of each stage, and of the commands and the Python API, on phantoms written as DICOM.

Name any of `stages`, `small`, `sizes`, `visits` and `eyes` to run only those.
"""

import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
from PIL import Image
from pydicom import dcmread
from pydicom.uid import JPEG2000Lossless

import foveola
from benchmarks.tables import chosen, formatted, table
from benchmarks.timing import EYES, SIZES, command, copy_as_others, process, seconds, write_scans
from foveola.domain.options import Temporal
from foveola.model.stage import weigh_evidence
from foveola.pipeline import join_visits, prepare
from foveola.preprocess.stage import preprocess
from foveola.report.stage import measure, render_overlay, render_pdf
from foveola.segment.stage import segment_single

TENFOLD = {
    "512 B-scans over 49": ("A volume of 512 B-scans", "A volume of 49 B-scans"),
    "50 visits over 5": ("50 visits", "5 visits of one eye"),
    f"{EYES} eyes over {EYES // 10}": (f"{EYES} eyes", f"{EYES // 10} eyes"),
}


def analyze(folder, paths, *options, out=None, runs=1):
    """The least seconds and GB of the command."""
    return np.min(
        [command("analyze", *paths, "--out", out or mkdtemp(dir=folder), *options) for _ in range(runs)], 0
    )


def in_python(paths):
    """Seconds from files to PDFs in a process that is already running."""
    return seconds(lambda: [eye.pdf() for eye in foveola.analyze_scans(map(foveola.read_scan, paths))])


def each_stage(path):
    model, times = foveola.load_model(), {}

    def timed(name, work, *arguments):
        start = time.perf_counter()
        result = work(*arguments)
        times[name] = times.get(name, 0) + time.perf_counter() - start
        return result

    scan = timed("ingest", foveola.read_scan, path)
    flat = timed("preprocess", preprocess, scan.pixels, scan.geometry)
    single = timed("segment", segment_single, timed("model", weigh_evidence, flat, model))
    (series,) = timed("segment", lambda: list(join_visits([prepare(scan, single)], Temporal.PRESERVE)))
    timed("report", render_pdf, series, timed("report", measure, series), scan.pixels)
    timed("report", render_overlay, scan.pixels, scan.geometry, single.surfaces)
    return times


def one_volume(folder, ascans):
    """Seconds, by row."""
    paths = write_scans(folder, 9, one_eye=False, ascans=ascans)
    runs = [each_stage(path) for path in paths][1:]  # the first loads the compiled code
    cells = {name.capitalize(): f"{np.median([run[name] for run in runs]):.2f}" for name in runs[0]}
    one, nine = analyze(folder, paths[:1], runs=2)[0], analyze(folder, paths, runs=2)[0]
    cells["One more volume in a command, PDF included"] = f"{(nine - one) / 8:.2f}"
    cells["Python that only imports the chain"] = f"{python('import foveola.batch.run', runs=2):.1f}"
    cells["A cold command for one volume"] = f"{one:.1f}"
    for options in ("--dicom", "--method forest", "--method statistical"):
        cells[f"The same with `{options}`"] = f"{analyze(folder, paths[:1], *options.split(), runs=2)[0]:.1f}"
    dataset = dcmread(paths[0])
    dataset.compress(JPEG2000Lossless)
    dataset.save_as(paths[0])
    return cells | {"The same from JPEG 2000": f"{analyze(folder, paths[:1], runs=2)[0]:.1f}"}


def python(code, *, runs):
    return min(process(sys.executable, "-c", code)[0] for _ in range(runs))


def stages(folder):
    narrow, wide = one_volume(folder, 512), one_volume(folder, 1024)
    table(("Seconds", "512 A-scans", "1024 A-scans"), ((name, narrow[name], wide[name]) for name in narrow))
    helping = min(command("--help")[0] for _ in range(5))
    print(f"`foveola --help` takes {helping:.2f} s, and Python alone starts in {python('', runs=5):.2f} s.")
    return {}


def small(folder):
    scan = foveola.read_scan(write_scans(folder, 1, one_eye=True)[0])
    pixels, costs = np.concatenate([scan.pixels] * 4), {}
    images = [folder / f"{number}.png" for number in range(len(pixels))]
    for image, path in zip(pixels, images, strict=True):
        Image.fromarray(image).save(path)
    segment = partial(foveola.segment_bscan, axial_um=3.872, lateral_um=11.6)
    for name, count in ("One B-scan", 1), (f"{len(images)} B-scans", len(images)):
        cold = command("segment", *images[:count], "--spacing-um", "3.872,11.6", "--out", mkdtemp(dir=folder))
        warm = sum(seconds(segment, image, runs=5 if count == 1 else 1) for image in pixels[:count])
        costs[f"{name}, by `foveola segment`"] = *cold, warm
    return costs


def both_ways(folder, paths, out=None):
    return *analyze(folder, paths, out=out), in_python(paths)


def sizes(folder):
    return {
        f"A volume of {n} B-scans": both_ways(folder, write_scans(folder, 1, one_eye=True, bscans=n))
        for n in SIZES
    }


def visits(folder):
    paths, out = write_scans(folder, 21, one_eye=True), folder / "kept"
    return {
        "5 visits of one eye": both_ways(folder, paths[:5]),
        "20 visits": both_ways(folder, paths[:20], out),
        "A 21st, into the same folder": (*analyze(folder, paths, out=out), np.nan),
        "50 visits": both_ways(folder, copy_as_others(folder, paths, 50, one_eye=True)),
    }


def eyes(folder):
    paths = copy_as_others(folder, write_scans(folder, 5, one_eye=False), EYES)
    return {
        f"{EYES // 10} eyes": both_ways(folder, paths[: EYES // 10]),
        f"{EYES} eyes": (*analyze(folder, paths), np.nan),
        "The same, by `foveola cohort`": (*command("cohort", *paths, "--out", folder / "maps"), np.nan),
    }


def show(costs):
    """Each has a cold command's seconds and GB, and the Python API's seconds."""
    titles, rows = ("A cold command", "Its memory", "The Python API, warm"), []
    for name, (cold, gb, warm) in costs.items():
        rows.append([name, f"{cold:.1f} s", f"{gb:.2f} GB", *formatted([warm], ".2f", " s")])
    table(("Input", *titles), rows)
    rows = [
        [name, *formatted(np.divide(costs[large], costs[usual]), ".1f", " ×")]
        for name, (large, usual) in TENFOLD.items()
        if large in costs
    ]
    table(("Ten times the input", *titles), rows)


if __name__ == "__main__":
    found = {}
    with TemporaryDirectory() as scratch:
        in_python(write_scans(Path(scratch), 2, one_eye=True, bscans=25))
    for part in chosen(stages, small, sizes, visits, eyes):
        with TemporaryDirectory() as scratch:
            found |= part(Path(scratch))
    show(found)
