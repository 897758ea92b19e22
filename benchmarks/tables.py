"""Benchmarks print the docs' own tables."""

import sys
from itertools import chain


def table(titles, rows):
    """In Markdown, each row as it comes. A short row ends in empty cells."""
    print()
    for cells in chain([titles, ["---"] * len(titles)], rows):
        cells = [*map(str, cells), *[""] * (len(titles) - len(cells))]
        print("|" + "".join(f" {cell} |" if cell else " |" for cell in cells), flush=True)
    print()


def formatted(values, style, unit=""):
    """NaN leaves its cell empty."""
    return ["" if value != value else f"{value:{style}}{unit}" for value in values]


def error_cells(errors, lines=slice(None), style=".1f"):
    """The mean, each of those boundaries, and the share that was given no value."""
    return (
        f"{errors.overall_um:.2f}",
        *formatted(errors.mean_absolute_um[lines], style),
        f"{errors.missed:.1%}",
    )


def share(flags):
    return f"{sum(flags)} of {len(flags)}"


def chosen(*parts):
    """The functions that the command line names, or all."""
    by_name = {part.__name__: part for part in parts}
    if unknown := {*sys.argv[1:]} - {*by_name}:
        sys.exit(f"there is no part {min(unknown)}: name any of {', '.join(by_name)}")
    return [part for name, part in by_name.items() if name in sys.argv[1:] or not sys.argv[1:]]
