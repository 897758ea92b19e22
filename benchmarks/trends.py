"""Coverage, false flags and power of the trend statistics, on simulated thickness."""

from collections import Counter
from dataclasses import replace
from functools import partial

from benchmarks.tables import table
from foveola.domain.layers import Layer
from foveola.domain.regions import Region
from foveola.lab import trend_simulation as sim
from foveola.report.trends import Pattern
from foveola.report.trends.noise import JOINT_EFFECTS

DAYS = (3, 4, 6, 10, 20)
FLAG_DAYS = (2, *DAYS)
ANNULUS = Layer.GCIPL, Region.ANNULUS
SECTOR = Layer.GCIPL, Region.ANNULUS_INFEROTEMPORAL
CENTER = Layer.TOTAL, Region.CENTER
CLINIC = sim.Scenario(days=4, repeat_chance=0.3)
REGIONS_ALIKE = replace(CLINIC, region_correlation=0.9)
ALL_ALIKE = replace(REGIONS_ALIKE, layer_correlation=0.9)


def row(name, scenario, share, days=DAYS):
    return name, *(f"{share(replace(scenario, days=count)):.1%}" for count in days)


def coverage():
    held = partial(sim.coverage, um_per_year=-2.0, eyes=50)
    for mode in JOINT_EFFECTS:
        yield row(f"`{mode}`, one scan a day", sim.Scenario(days=3, temporal=mode), held)
        yield row(f"`{mode}`, with repeats", replace(CLINIC, temporal=mode), held)
    yield row("Floaters at 30% of visits", replace(CLINIC, floater_chance=0.3), held)
    yield row("Noise twice the floor", replace(CLINIC, noise=2), held)
    held = partial(held, eyes=300)  # correlated series say less each
    yield row("All measures correlated", ALL_ALIKE, held)
    yield row("All measures correlated, noise twice the floor", replace(ALL_ALIKE, noise=2), held)


def false_flags():
    rate = partial(sim.flag_rate, eyes=2000)
    yield row("Independent errors", CLINIC, rate, FLAG_DAYS)
    yield row("Regions correlated", REGIONS_ALIKE, rate, FLAG_DAYS)
    rate = partial(sim.flag_rate, eyes=300)
    yield row("Floaters at 30% of visits", replace(CLINIC, floater_chance=0.3), rate, FLAG_DAYS)
    yield row("Noise twice the floor", replace(CLINIC, noise=2), rate, FLAG_DAYS)


def power():
    for name, course, measure in (
        ("1 µm a year, GCIPL annulus", sim.linear(-1, ANNULUS), ANNULUS),
        ("10 µm wedge, one GCIPL sector", sim.step(-10, SECTOR), SECTOR),
        ("12 µm step, GCIPL annulus", sim.step(-12, ANNULUS), ANNULUS),
        ("150 µm swelling on one day, central subfield", sim.swelling(150, CENTER), CENTER),
    ):
        rate = partial(sim.flag_rate, measure=measure, eyes=300)
        yield row(name, replace(CLINIC, course=course), rate, FLAG_DAYS)


def patterns():
    for name, course in (("12 µm step", sim.step(-12, ANNULUS)), ("3 µm a year", sim.linear(-3, ANNULUS))):
        cells = []
        for days in DAYS:
            eyes = sim.simulated_trends(replace(CLINIC, days=days, course=course), eyes=200)
            found = Counter(trends[ANNULUS].pattern for trends in eyes)
            shown = (Pattern.STEP, Pattern.SLOPE, Pattern.STEP_OR_SLOPE)
            cells.append(" / ".join(f"{100 * found[pattern] / found.total():.0f}" for pattern in shown) + "%")
        yield name, *cells


if __name__ == "__main__":
    for title, days, rows in (
        ("Intervals that hold a slope of −2 µm a year", DAYS, coverage),
        ("Stable eyes with any flag", FLAG_DAYS, false_flags),
        ("Changes flagged", FLAG_DAYS, power),
        ("Pattern in the GCIPL annulus: step / slope / cannot tell", DAYS, patterns),
    ):
        table((title, *(f"{count} days" for count in days)), rows())
