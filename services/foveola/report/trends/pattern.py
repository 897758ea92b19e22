"""Which shape a measure's course has."""

from dataclasses import dataclass

import numpy as np

from foveola.domain.arrays import Ints
from foveola.report.trends.fit import MAX_FACTOR, Fit
from foveola.report.trends.results import Excursion, Pattern, Step

CHANGE_P = 0.05
# The lead in chi-square, a likelihood ratio of 20, by which one shape rules out another. Noise gives a
# given wrong shape this lead less than 1% of the time, however alike the two are.
MARGIN = 6.0
MIN_EXPLAINED = 0.8  # of the scatter: a large step with some wobble is still a step


@dataclass(frozen=True)
class Course:
    pattern: Pattern
    size_um: float = 0.0
    step: Step | None = None
    excursion: Excursion | None = None


def find_courses(fit: Fit, day_of_visit: Ints, span_years: list[float]) -> list[Course]:
    """One course a measure. `day_of_visit` is (measure, visit): an index of a day, or −1 if left out."""
    days = fit.present.sum(axis=1)
    gains = np.hstack([fit.line.gain, fit.steps.gain, fit.excursions.gain])
    factors = np.hstack([fit.line.factor, fit.steps.factor, fit.excursions.factor])
    factor = factors[np.arange(len(gains)), gains.argmax(axis=1)]
    irregular = (factor > MAX_FACTOR) & (gains.max(axis=1) < MIN_EXPLAINED * fit.scatter)

    stable, unknown = Course(Pattern.STABLE), Course(Pattern.UNKNOWN)
    courses = [stable if count > 1 else unknown for count in days.tolist()]
    for measure in np.flatnonzero(irregular).tolist():
        means_um = fit.means_um[measure, fit.present[measure]]
        courses[measure] = Course(Pattern.IRREGULAR, float(max(means_um - means_um[0], key=abs)))
    for measure in np.flatnonzero((fit.p < CHANGE_P) & ~irregular).tolist():
        margin = MARGIN * factor[measure] ** 2
        courses[measure] = _best_shape(fit, measure, day_of_visit[measure], span_years[measure], margin)
    return courses


def _best_shape(fit: Fit, measure: int, day_of_visit: Ints, span_years: float, margin: float) -> Course:
    line, steps, excursions = fit.line.gain[measure, 0], fit.steps.gain[measure], fit.excursions.gain[measure]
    if excursions.max() > max(line, steps.max()):
        day = excursions.argmax()
        excursion = Excursion(float(fit.excursions.size[measure, day]), int((day_of_visit == day).argmax()))
        return Course(Pattern.TRANSIENT, excursion.size_um, excursion=excursion)

    along_line_um = float(fit.line.size[measure, 0]) * span_years
    lead = steps.max() - line
    if lead <= -margin:
        return Course(Pattern.SLOPE, along_line_um)

    starts = np.flatnonzero(steps > steps.max() - margin)
    step = Step(
        float(fit.steps.size[measure, steps.argmax()]),
        before=int(np.flatnonzero((day_of_visit >= 0) & (day_of_visit < starts[0]))[-1]),
        after=int((day_of_visit == starts[-1]).argmax()),
    )
    if lead >= margin:
        return Course(Pattern.STEP, step.size_um, step)
    return Course(Pattern.STEP_OR_SLOPE, step.size_um if lead > 0 else along_line_um, step)
