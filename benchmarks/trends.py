"""Coverage, false flags, power and speed of the trend statistics, on simulated thickness."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from foveola.domain.layers import Layer
from foveola.domain.options import Temporal
from foveola.domain.regions import Region
from foveola.lab import trend_simulation as sim
from foveola.report.trends import Pattern, analyze_trends
from foveola.report.trends.noise import JOINT_EFFECTS

DAYS = (3, 4, 6, 10, 20)
ANNULUS = Layer.GCIPL, Region.ANNULUS
SECTOR = Layer.GCIPL, Region.ANNULUS_INFEROTEMPORAL
CENTER = Layer.TOTAL, Region.CENTER
CLINIC = sim.Scenario(days=4, repeat_chance=0.3)
REGIONS_ALIKE = replace(CLINIC, region_correlation=0.9)
ALL_ALIKE = replace(REGIONS_ALIKE, layer_correlation=0.9)


def header(title: str, days: tuple[int, ...] = DAYS) -> None:
    print(f"\n| {title} | " + " | ".join(f"{count} days" for count in days) + " |")
    print("| --- " * (len(days) + 1) + "|")


def row(
    name: str, scenario: sim.Scenario, share: Callable[[sim.Scenario], float], days: tuple[int, ...] = DAYS
) -> None:
    cells = (f"{share(replace(scenario, days=count)):.1%}" for count in days)
    print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


def print_coverage() -> None:
    header("Intervals that hold a slope of −2 µm a year")
    coverage = partial(sim.coverage, um_per_year=-2.0, eyes=50)
    for mode in JOINT_EFFECTS:
        row(f"`{mode}`, one scan a day", sim.Scenario(days=3, temporal=mode), coverage)
        row(f"`{mode}`, with repeats", replace(CLINIC, temporal=mode), coverage)
    row("Floaters at 30% of visits", replace(CLINIC, floater_chance=0.3), coverage)
    row("Noise twice the floor", replace(CLINIC, noise=2), coverage)
    coverage = partial(coverage, eyes=300)  # correlated series say less each
    row("All measures correlated", ALL_ALIKE, coverage)
    row("All measures correlated, noise twice the floor", replace(ALL_ALIKE, noise=2), coverage)


def print_false_flags() -> None:
    days = (2, *DAYS)
    header("Stable eyes with any flag", days)
    rate = partial(sim.flag_rate, eyes=2000)
    row("Independent errors", CLINIC, rate, days)
    row("Regions correlated", REGIONS_ALIKE, rate, days)
    rate = partial(sim.flag_rate, eyes=300)
    row("Floaters at 30% of visits", replace(CLINIC, floater_chance=0.3), rate, days)
    row("Noise twice the floor", replace(CLINIC, noise=2), rate, days)


def print_power() -> None:
    days = (2, *DAYS)
    header("Changes flagged", days)
    for name, course, measure in (
        ("1 µm a year, GCIPL annulus", sim.linear(-1, ANNULUS), ANNULUS),
        ("10 µm wedge, one GCIPL sector", sim.step(-10, SECTOR), SECTOR),
        ("12 µm step, GCIPL annulus", sim.step(-12, ANNULUS), ANNULUS),
        ("150 µm swelling on one day, central subfield", sim.swelling(150, CENTER), CENTER),
    ):
        row(name, replace(CLINIC, course=course), partial(sim.flag_rate, measure=measure, eyes=300), days)


def print_patterns() -> None:
    header("Pattern in the GCIPL annulus: step / slope / cannot tell")
    for name, course in (("12 µm step", sim.step(-12, ANNULUS)), ("3 µm a year", sim.linear(-3, ANNULUS))):
        cells = []
        for days in DAYS:
            eyes = sim.simulated_trends(replace(CLINIC, days=days, course=course), eyes=200)
            found = Counter(trends[ANNULUS].pattern for trends in eyes)
            shown = (Pattern.STEP, Pattern.SLOPE, Pattern.STEP_OR_SLOPE)
            cells.append(" / ".join(f"{100 * found[pattern] / found.total():.0f}" for pattern in shown) + "%")
        print(f"| {name} | " + " | ".join(cells) + " |")


def print_speed() -> None:
    print()
    for name, course in (("stable", sim.STABLE), ("every measure changing", sim.step(-12))):
        eye = sim.simulate(sim.Scenario(days=20, course=course), np.random.default_rng(0))
        start = time.process_time()
        for _ in range(50):
            analyze_trends(*eye, temporal=Temporal.PRESERVE)
        print(f"20 visits, {name}: {(time.process_time() - start) / 50 * 1000:.1f} ms of CPU time")


if __name__ == "__main__":
    print_speed()
    print_coverage()
    print_false_flags()
    print_power()
    print_patterns()
