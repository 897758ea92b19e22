"""What `foveola evaluate` reports, as text and as JSON."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foveola.domain.errors import FoveolaError
from foveola.domain.layers import Boundary, Layer
from foveola.lab.evaluation import (
    CURVE_DB,
    Errors,
    between_graders,
    compare,
    evaluate_in_noise,
    segment_traced,
)
from foveola.lab.holdout import Trial
from foveola.lab.tracings import Traced
from foveola.report.summary import Json, rounded

Z_95 = 1.96  # the band of the paper's Fig. 8

Row = Sequence[str | float]


@dataclass(frozen=True, kw_only=True)
class Scores:
    subjects: dict[str, Errors]
    models: dict[str, str]  # that segmented each subject
    left_out: list[str]
    no_prior: list[str]
    graders: Errors | None
    curve: dict[str, Errors]  # by dynamic range, from clean downwards; empty if not asked for

    @property
    def pooled(self) -> Errors:
        return Errors.pooled(self.subjects.values())

    def summary(self) -> Json:
        return {
            **_summary(self.pooled),
            "subjects": {
                name: {"model": self.models[name], **_summary(own)} for name, own in self.subjects.items()
            },
            "left_out_as_learned": self.left_out,
            "without_shape_prior": self.no_prior,
            "between_graders": self.graders and _summary(self.graders),
            "dynamic_range": {level: _summary(errors) for level, errors in self.curve.items()},
        }

    def lines(self) -> Iterator[str]:
        pooled, models = self.pooled, set(self.models.values())
        model = next(iter(models)) if len(models) == 1 else f"{len(models)} models"
        yield f"{model} on {pooled.bscans} B-scans of {len(self.subjects)} subjects"
        yield from _tables(pooled, self.graders)
        rows: list[Row] = [
            (name, str(own.bscans), own.overall_um, 100 * own.e_b[Layer.TOTAL], 100 * own.missed)
            for name, own in self.subjects.items()
        ]
        yield from _table("Subject", "B-scans", "Absolute µm", "E_B %", "No value %", rows=rows)
        if self.curve:
            clean_um = self.curve["clean"].overall_um
            rows = [
                (level, own.overall_um, own.overall_um / clean_um, *_bands(own), 100 * own.missed)
                for level, own in self.curve.items()
            ]
            yield from _table("Range", "Absolute µm", "× clean", "E_B %", "E_LDEV %", "No value %", rows=rows)
            yield f"On {self.curve['clean'].bscans} B-scans; ± is {Z_95} SD over them."


def score(trial: Trial, boundaries: Collection[Boundary], *, noise: bool) -> Scores:
    subjects, errors, models, curves = [], {}, {}, []
    for subject, model in trial.unseen:
        subjects.append(subject)
        ours = segment_traced(subject, model)
        errors[subject.name] = compare(ours, subject.rows, axial_um=subject.axial_um, boundaries=boundaries)
        models[subject.name] = model.name
        if noise:
            curves.append(evaluate_in_noise(subject, model, boundaries=boundaries, clean=ours))
    if not any(own.bscans for own in errors.values()):
        raise FoveolaError("every traced boundary is ignored, so there is nothing to compare")
    levels = ["clean", *(f"{db:g} dB" for db in CURVE_DB)]
    return Scores(
        subjects=errors,
        models=models,
        left_out=trial.seen,
        no_prior=trial.no_prior,
        graders=between_graders(subjects, boundaries=boundaries),
        curve=dict(zip(levels, map(Errors.pooled, zip(*curves, strict=True)), strict=noise)),
    )


def grader_lines(subjects: Sequence[Traced]) -> Iterator[str]:
    """What the consensus left out."""
    for subject in subjects:
        if (graders := subject.graders) and any(graders.outlying.values()):
            lost = (f"{n} of {graders.lines[name]} by {name}" for name, n in graders.outlying.items() if n)
            yield f"Outlying lines left out of {subject.name}: {', '.join(lost)}"


def _tables(ours: Errors, graders: Errors | None) -> Iterator[str]:
    """The graders' variability stands beside our error, as the yardstick for it."""
    both = [ours, graders] if graders else [ours]
    columns = [ours.mean_absolute_um, ours.mean_signed_um, *(own.mean_absolute_um for own in both[1:])]
    rows: list[Row] = [(b.label, *(um[b] for um in columns)) for b in Boundary if ours.traced[:, b].any()]
    rows.append(("Mean", ours.overall_um, "", *(own.overall_um for own in both[1:])))
    yield from _table("Boundary", "Absolute µm", "Signed µm", *["Graders µm"] * bool(graders), rows=rows)
    yield f"Traced points given no value, and in no mean: {ours.missed:.1%}"

    titles = ["E_B %", "E_LDEV %", "Graders E_B", "Graders E_LDEV"][: 2 * len(both)]
    shares = [measure for own in both for measure in (own.e_b, own.e_ldev)]
    rows = [
        (layer, *(100 * own[layer] for own in shares)) for layer in Layer if np.isfinite(shares[0][layer])
    ]
    yield from _table("Layer", *titles, rows=rows)
    if np.isfinite(ours.e_b_of_nine):
        yield f"Total E_B scaled to nine boundaries: {ours.e_b_of_nine:.1%}"


def _table(*titles: str, rows: Iterable[Row]) -> Iterator[str]:
    cells = [titles, *([_cell(value) for value in row] for row in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    yield ""
    for name, *values in cells:
        yield "   ".join([name.ljust(first), *map(str.rjust, values, widths)]).rstrip()


def _cell(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:.2f}" if np.isfinite(value) else "–"


def _bands(errors: Errors) -> Iterator[str]:
    for shares in (errors.basic[:, -1], errors.deviation[:, -1]):
        known = 100 * shares[np.isfinite(shares)]
        yield f"{known.mean():.1f} ± {Z_95 * known.std():.1f}" if len(known) else "–"


def _summary(errors: Errors) -> Json:
    per_boundary = zip(Boundary, errors.mean_absolute_um, errors.mean_signed_um, strict=True)
    return {
        "bscans": errors.bscans,
        "absolute_um": rounded(errors.overall_um, 4),
        "no_value": rounded(errors.missed, 4),
        "e_b_of_nine": rounded(errors.e_b_of_nine, 4),
        "boundaries": {
            boundary.label: {"absolute_um": rounded(absolute, 4), "signed_um": rounded(signed, 4)}
            for boundary, absolute, signed in per_boundary
        },
        "layers": {
            x: {"e_b": rounded(errors.e_b[x], 4), "e_ldev": rounded(errors.e_ldev[x], 4)} for x in Layer
        },
    }
