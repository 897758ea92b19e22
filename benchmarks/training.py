"""Train the network on three Duke subjects, and compare it with its start on the other two.

Takes as long as the training, about five minutes. An argument names a start other than the shipped network.
"""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from foveola.domain.layers import Boundary
from foveola.lab.evaluation import Errors, compare, evaluate, evaluate_in_noise, segment_traced
from foveola.lab.tracings import Traced, read_traced
from foveola.lab.training.recipe import read_miami
from foveola.model.stage import SHIPPED, Model, load_model

AXIAL_UM, LATERAL_UM = 3.87, 11.4
MATCHING = [line for line in Boundary if line not in (Boundary.ELM, Boundary.OS_RPE)]


def train(subjects: list[Path], start: Path, out: str) -> None:
    command = [Path(sys.executable).with_name("foveola"), "train", *subjects, "--out", out]
    began = time.perf_counter()
    subprocess.run([*command, "--spacing-um", f"{AXIAL_UM},{LATERAL_UM}", "--start", start], check=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"Training: {time.perf_counter() - began:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of CPU")


def show(name: str, parts: list[Errors]) -> None:
    errors = Errors.pooled(parts)
    each = "".join(f"{um:9.2f}" for um in errors.mean_absolute_um[MATCHING])
    print(f"{name:<22}{errors.overall_um:6.2f}{each}{errors.missed:10.1%}")


def accuracy(tests: list[Path], models: dict[str, Model]) -> None:
    """Against each expert's whole tracing: their consensus would leave out the hardest lines."""
    first, second = (read_traced(*tests, axial_um=AXIAL_UM, lateral_um=LATERAL_UM, grader=n) for n in (1, 2))
    print(
        f"{'Absolute error, µm':<22}{'mean':>6}{''.join(f'{x.label:>9}' for x in MATCHING)}{'no value':>10}"
    )
    for name, model in models.items():
        show(name, [evaluate(one, model, boundaries=MATCHING) for one in first + second])
    pairs = zip(first, second, strict=True)
    show(
        "expert 1 against 2",
        [compare(a.rows, b.rows, axial_um=AXIAL_UM, boundaries=MATCHING) for a, b in pairs],
    )
    for name, model in models.items():
        curves = [evaluate_in_noise(one, model, boundaries=MATCHING) for one in first + second]
        clean, *_, weakest = (Errors.pooled(level).overall_um for level in zip(*curves, strict=True))
        print(f"{name} at 12 dB: {weakest:.2f} µm, {weakest / clean:.2f} times its clean error")


def drift(name: str, subjects: list[Traced], before: Model, after: Model) -> None:
    """How far the ELM moves, which Duke's experts did not trace. This is no accuracy, so any eye will do."""
    moved = []
    for one in subjects:
        rows = segment_traced(one, after) - segment_traced(one, before)
        moved.append(
            rows[Boundary.ELM, np.isfinite(one.rows[Boundary.BM])]
        )  # which leaves out the optic disc
    um = np.concatenate(moved) * AXIAL_UM
    print(f"The ELM moves on {name} by {np.nanmean(um):+.2f} µm, or {np.nanmean(np.abs(um)):.2f} unsigned")


def main() -> None:
    data, start = Path(os.environ["FOVEOLA_TEST_DATA"]), Path(sys.argv[1]) if sys.argv[1:] else SHIPPED
    subjects = sorted((data / "duke-dme").glob("subject*"))
    with TemporaryDirectory() as out:
        train(subjects[:3], start, out)
        before, after = load_model(folder=start), load_model(folder=Path(out))
    accuracy(subjects[3:], {"start": before, "trained on Duke": after})
    drift("Duke", read_traced(*subjects[3:], axial_um=AXIAL_UM, lateral_um=LATERAL_UM), before, after)
    drift("Miami", read_miami(data), before, after)


if __name__ == "__main__":
    main()
