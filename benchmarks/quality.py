"""How many B-scans with a large error are flagged, among degraded copies of eyes never trained on."""

import os
from pathlib import Path

import numpy as np

from foveola.lab.degrade import judge
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.lab.tracings import Traced, read_traced
from foveola.model.stage import load_model

WRONG_UM = 10.0


def phantoms():
    for seed in range(60, 64):
        one = phantom_visit(Anatomy(seed))
        some = np.s_[4::10]
        yield Traced(
            name="", pixels=one.scan.pixels[some], rows=one.rows[:, some], axial_um=3.872, lateral_um=11.6
        )


def share(flags):
    return f"{sum(flags)} of {len(flags)}"


def main(data):
    sets = {
        "Duke": read_traced(data / "duke-dme", axial_um=3.87, lateral_um=11.4, grader=1),
        "NR206": read_traced(data / "nr206-cirrus", axial_um=4.0, lateral_um=8.0),
        "Phantoms": phantoms(),
    }
    print("| Flagged | Error over 10 µm | Error under 5 µm | Not degraded | Refused |\n" + "| --- " * 5 + "|")
    for name, subjects in sets.items():
        judged = list(judge(subjects, load_model()))
        wrong = [one.flagged for one in judged if one.error_um > WRONG_UM]
        right = [one.flagged for one in judged if one.error_um < WRONG_UM / 2]
        clean = [one.flagged for one in judged if one.fault == "none"]
        refused = [np.isnan(one.error_um) for one in judged]
        print(f"| {name} | " + " | ".join(map(share, (wrong, right, clean, refused))) + " |")


if __name__ == "__main__":
    main(Path(os.environ["FOVEOLA_TEST_DATA"]))
