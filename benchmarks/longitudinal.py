"""Each temporal mode's scatter beside the change that it recovers, on real repeats and on phantoms."""

from dataclasses import replace
from datetime import datetime
from functools import partial
from unittest.mock import patch

import numpy as np

from benchmarks.shared import DATA
from benchmarks.tables import formatted, table
from foveola.domain.geometry import Affine
from foveola.domain.layers import Layer
from foveola.domain.options import Temporal
from foveola.domain.regions import Region
from foveola.lab import longitudinal as lab
from foveola.lab.alter import DENSE_FLOATERS, Floaters, add_floaters, dim, shade, show_henle
from foveola.lab.longitudinal import ANNULUS, GCIPL, SECTORS, Trial, scatter_um
from foveola.lab.phantom import Anatomy, phantom_visit, swelling, thinning, wedge
from foveola.lab.phantom.visit import INFO
from foveola.lab.real_scans import interleaved_repeats
from foveola.model.stage import load_model
from foveola.report.grids import LAYER_INDEX, REGION_INDEX
from foveola.segment import paper

WEIGHTS = 0.03, 0.1, 0.3
MODES = "off", "preserve", *(f"paper {weight}" for weight in WEIGHTS)
TOTAL, OPL, CENTER = LAYER_INDEX[Layer.TOTAL], LAYER_INDEX[Layer.OPL], REGION_INDEX[Region.CENTER]
WEDGE = REGION_INDEX[Region.ANNULUS_INFEROTEMPORAL]
SIDES = [REGION_INDEX[Region.INNER_NASAL], REGION_INDEX[Region.INNER_TEMPORAL]]
COURSES = {
    "1 µm a visit": (lambda t: thinning(Layer.GCIPL, t), GCIPL, ANNULUS),
    "a 12 µm step": (lambda t: thinning(Layer.GCIPL, 12 * (t > 1)), GCIPL, ANNULUS),
    "a 10 µm wedge": (lambda t: wedge(Layer.GCIPL, 10 * (t > 1), toward_deg=210), GCIPL, WEDGE),
    "a 150 µm swelling": (lambda t: swelling(Layer.ONL, 150 * (t == 2)), TOTAL, CENTER),
}
FLOATERS = {"light": Floaters(transmission=0.4), "dark": Floaters(), "dense": DENSE_FLOATERS}
PLACINGS = 3  # of each kind of floater
MODEL = load_model()


def row(name, values, style=".2f"):
    return name, *formatted(values, style)


def by_mode(trial):
    """Thickness, for each of `MODES`."""
    found = [trial.thickness_um(mode) for mode in (Temporal.OFF, Temporal.PRESERVE)]
    for weight in WEIGHTS:
        with patch.object(paper, "segment_jointly", partial(paper.segment_jointly, weight=weight)):
            found.append(trial.thickness_um(Temporal.PAPER))
    return found


def measured(scans):
    return by_mode(Trial.of(scans, MODEL))


def rows(scans):
    trial = Trial.of(scans, MODEL)
    clean = by_mode(trial)
    yield row("SD of the GCIPL annulus, µm", [scatter_um(um[:, GCIPL, ANNULUS]) for um in clean])
    yield row("SD of its sectors", [scatter_um(um[:, GCIPL, SECTORS]) for um in clean])
    yield row("SD of total thickness in those sectors", [scatter_um(um[:, TOTAL, SECTORS]) for um in clean])
    yield from nuisances(trial, clean)
    for name, (course, layer, region) in COURSES.items():
        changed, true_um = trial.changed([[course(t)] for t in range(len(scans))], MODEL)
        shown = [after - before for before, after in zip(clean, by_mode(changed), strict=True)]
        at = np.s_[:, layer, region]
        yield row(f"Reported of {name}", [lab.recovered(um[at], true_um[at]) for um in shown], ".1%")
        if region == WEDGE:
            for light in (0.6, 0.3):
                plain, thinned = (measured(shaded_late(one, light)) for one in (trial, changed))
                shares = [
                    lab.recovered((b - a)[at], true_um[at]) for a, b in zip(plain, thinned, strict=True)
                ]
                yield row(f"The same under a shadow that leaves {light:.0%} of the light", shares, ".1%")
    yield row("Its leak into the other visits, µm", [np.abs(um[at][[0, 1, 3]]).max() for um in shown])
    yield row("Correlation of consecutive errors", [lab.error_correlation(um, clean[0]) for um in clean])


def shaded_late(trial, light):
    """A shadow over the whole wedge, at the two visits that have it."""
    scans, rng = [visit.scan for visit in trial.series.visits], np.random.default_rng(0)
    return scans[:2] + [
        shade(scan, scan.geometry.center_mm - (1.2, 0.65), 1.0, light, rng) for scan in scans[2:]
    ]


def nuisances(trial, clean):
    visits, rng = trial.series.visits, np.random.default_rng(0)
    for name, floaters in FLOATERS.items():
        runs = [measured([add_floaters(v.scan, floaters, rng) for v in visits]) for _ in range(PLACINGS)]
        shaded = np.moveaxis(runs, 0, -1)[:, :, GCIPL, SECTORS]  # (mode, visit, sector, placing)
        scatter = np.array([scatter_um(um) for um in shaded])
        yield row(f"SD of GCIPL sectors with {name} floaters", scatter)
    yield row("That is below `off` by", [np.nan, *(1 - scatter[1:] / scatter[0])], ".0%")
    left_um = [um - own[:, GCIPL, SECTORS, None] for um, own in zip(shaded, clean, strict=True)]
    moved_um = [np.sqrt(np.nanmean((um - shaded[0]) ** 2)) or np.nan for um in shaded]
    yield row(
        "Error left there, over the distance moved",
        np.sqrt(np.nanmean(np.square(left_um), (1, 2, 3))) / moved_um,
    )
    scans = [visit.scan for visit in visits]
    weak = dim(scans[2], np.full(scans[2].pixels.shape[::2], 0.4), noise=20, rng=rng)
    runs = measured([*scans[:2], weak, *scans[3:]])
    yield row("SD of GCIPL sectors with one weak scan", [scatter_um(um[:, GCIPL, SECTORS]) for um in runs])
    scans[1::2] = (show_henle(visits[t].scan, visits[t].single.rows, side=2 - t) for t in (1, 3))
    yield row(
        "SD of OPL sectors with Henle's fibres", [scatter_um(um[:, OPL, SIDES]) for um in measured(scans)]
    )


def phantom_repeats():
    rng = np.random.default_rng(0)
    return [
        phantom_visit(
            Anatomy(20),
            info=replace(INFO, acquired=datetime(2020 + t, 1, 6)),
            pose=Affine.similarity(shift_mm=rng.normal(0, 0.12, 2), rotation_deg=rng.normal(0, 2)),
            seed=t,
        ).scan
        for t in range(4)
    ]


if __name__ == "__main__":
    table(("Interleaved real repeats", *MODES), rows(interleaved_repeats(DATA)))
    table(("Phantom", *MODES), rows(phantom_repeats()))
