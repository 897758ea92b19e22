"""How many B-scans with a large error are flagged, among degraded copies of eyes never trained on."""

import numpy as np

from benchmarks.shared import DATA, duke
from benchmarks.tables import share, table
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


def row(name, judged):
    wrong = [one.flagged for one in judged if one.error_um > WRONG_UM]
    right = [one.flagged for one in judged if one.error_um < WRONG_UM / 2]
    clean = [one.flagged for one in judged if one.fault == "none"]
    refused = [np.isnan(one.error_um) for one in judged]
    return name, *map(share, (wrong, right, clean, refused))


if __name__ == "__main__":
    cirrus = read_traced(DATA / "nr206-cirrus", axial_um=4.0, lateral_um=8.0)
    sets = {"Duke": duke(), "NR206": cirrus, "Phantoms": phantoms()}
    found = {name: list(judge(subjects, load_model())) for name, subjects in sets.items()}
    found["All three"] = [one for own in found.values() for one in own]
    titles = "Flagged", "Error over 10 µm", "Error under 5 µm", "Not degraded", "Refused"
    table(titles, map(row, found, found.values()))
