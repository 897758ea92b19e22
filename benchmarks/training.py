"""Train the network on three Duke subjects, and compare it with its start on the other two.

Takes as long as the training, about five minutes. An argument names a start other than the shipped network.
"""

import resource
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.shared import DATA, miami
from benchmarks.tables import error_cells, table
from foveola.domain.layers import Boundary
from foveola.lab.evaluation import CURVE_DB, Errors, compare, evaluate_in_noise, segment_traced
from foveola.lab.tracings import Traced, read_traced
from foveola.model.stage import SHIPPED, Model, load_model

AXIAL_UM, LATERAL_UM = 3.87, 11.4
MATCHING = [line for line in Boundary if line not in (Boundary.ELM, Boundary.OS_RPE)]


def train(subjects: list[Path], start: Path, out: str) -> None:
    command = [Path(sys.executable).with_name("foveola"), "train", *subjects, "--out", out]
    subprocess.run([*command, "--spacing-um", f"{AXIAL_UM},{LATERAL_UM}", "--start", start], check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"It took {usage.ru_utime + usage.ru_stime:.0f} s of CPU time.")


def row(name: str, parts: Iterable[Errors]) -> tuple[str, ...]:
    return name, *error_cells(Errors.pooled(parts), MATCHING, ".2f")


def accuracy(tests: list[Path], models: dict[str, Model]) -> None:
    """Against each expert's whole tracing: their consensus would leave out the hardest lines."""
    first, second = (read_traced(*tests, axial_um=AXIAL_UM, lateral_um=LATERAL_UM, grader=n) for n in (1, 2))
    clean, weak = [], []
    for name, model in models.items():
        curves = [evaluate_in_noise(one, model, boundaries=MATCHING) for one in first + second]
        clean.append(row(name, (curve[0] for curve in curves)))
        weak.append(row(f"{name}, at {CURVE_DB[-1]:.0f} dB", (curve[-1] for curve in curves)))
    pairs = zip(first, second, strict=True)
    experts = (compare(a.rows, b.rows, axial_um=AXIAL_UM, boundaries=MATCHING) for a, b in pairs)
    table(
        ("Absolute error, µm", "Mean", *(line.label for line in MATCHING), "No value"),
        (*clean, row("One expert against the other", experts), *weak),
    )


def drift(name: str, subjects: list[Traced], before: Model, after: Model) -> None:
    """How far the ELM moves, which Duke's experts did not trace. This is no accuracy, so any eye will do."""
    moved = []
    for one in subjects:
        rows = segment_traced(one, after) - segment_traced(one, before)
        off_the_disc = np.isfinite(one.rows[Boundary.BM])
        moved.append(rows[Boundary.ELM, off_the_disc])
    um = np.concatenate(moved) * AXIAL_UM
    print(f"The ELM moved by {np.nanmean(um):+.1f} µm on {name} ({np.nanmean(np.abs(um)):.1f} µm unsigned).")


def main() -> None:
    start = Path(sys.argv[1]) if sys.argv[1:] else SHIPPED
    subjects = sorted((DATA / "duke-dme").glob("subject*"))
    with TemporaryDirectory() as out:
        train(subjects[:3], start, out)
        before, after = load_model(folder=start), load_model(folder=Path(out))
    accuracy(subjects[3:], {"The start": before, "Trained on Duke": after})
    drift(
        "the test eyes", read_traced(*subjects[3:], axial_um=AXIAL_UM, lateral_um=LATERAL_UM), before, after
    )
    drift("Miami", miami(), before, after)


if __name__ == "__main__":
    main()
