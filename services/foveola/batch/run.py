"""Analyse files and folders one patient at a time, and write the results."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from foveola.batch.dicom import refusal_objects
from foveola.batch.files import file_stem, safe_name, write_whole
from foveola.batch.index import Analysis, EyeEntry, Ledger, ScanEntry
from foveola.batch.segmenting import Segmented, segment_each
from foveola.batch.staging import COHORT_PDF, INDEX, staging
from foveola.batch.writing import Input, Writer
from foveola.domain.errors import FoveolaError, OtherPatternError, RefusedError, refusal_reason
from foveola.domain.options import Options
from foveola.domain.threads import single_core_blas
from foveola.ingest.stage import (
    DateOrder,
    Found,
    Given,
    Line,
    NoScan,
    Refused,
    Skipped,
    find_scans,
    read_visits,
)
from foveola.model.stage import load_model
from foveola.pipeline import Prepared, SegmentedBscan, join_visits
from foveola.report import stage as report

MAX_CAUSES = 5  # in one message
NO_GRID = "this is a line scan: its boundaries were found, but it has no grid or trend"

Progress = Callable[[int, int], None]
"""Told the steps done so far, and their total."""


def analyze(
    paths: Iterable[str | Path] | str | Path,
    out: str | Path,
    options: Options | None = None,
    *,
    visits: str | Path | None = None,
    date_order: DateOrder | None = None,
    given: Given | None = None,
    dicom: bool = False,
    progress: Progress = lambda done, total: None,
) -> Analysis:
    """Measure every scan under `paths`, and write tables, surfaces and reports into the folder `out`.

    What a file does not record comes from the table `visits`, and then from `given`. A scan that cannot be
    measured is listed with its reason, and the others are still done. Until the end, `out` keeps its
    earlier results; after an interruption, the same call reuses the scans already segmented. With `dicom`,
    each scan's results are also written as DICOM objects.
    """
    options, out = options or Options(), Path(out)
    files = [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]
    table = read_visits(Path(visits), date_order) if visits else None
    model = load_model(options.method, options.device, options.model)
    with staging(out) as folder, single_core_blas():
        run = _Run(Writer(folder, dicom), options)
        outcomes = list(find_scans(files, visits=table, given=given))
        _spare_earlier_results(out, outcomes)
        patients = run.sort(outcomes)
        scans = [found for own in patients for found in own.values()]
        done, total = 0, len(scans) + len(patients)
        with closing(segment_each(scans, model, out)) as segmented:
            for own in patients:
                for index, found in own.items():
                    progress(done, total)
                    run.take(index, found, next(segmented))
                    done += 1
                progress(done, total)
                run.conclude()
                done += 1
        analysis = run.finish()
    progress(total, total)
    return analysis


def _spare_earlier_results(out: Path, outcomes: list[Found | Refused | Skipped]) -> None:
    """A mistyped path, the wrong folder or a drive that is not mounted must not empty the tables."""
    if os.path.lexists(out / INDEX) and all(isinstance(one, NoScan | Skipped) for one in outcomes):
        causes = [f"; {one.source}: {one.reason}" for one in outcomes if isinstance(one, NoScan)]
        first = "".join(causes[:MAX_CAUSES])
        raise FoveolaError(f"no scan was found, so the results in {out} are left as they are{first}")


class _Run:
    """Holds a short entry for each scan so far, and the pixels and numbers of one patient."""

    def __init__(self, writer: Writer, options: Options) -> None:
        self.writer, self.options = writer, options
        self.ledger = Ledger(writer.folder)
        self.entries: list[ScanEntry] = []
        self.skipped: list[ScanEntry] = []
        self.eyes: list[EyeEntry] = []
        self.cohort = report.Cohort()
        self.known: dict[str, tuple[int, str]] = {}  # by identity: the first index, and what it held
        self.at_hand: dict[Prepared, Input] = {}

    def sort(self, outcomes: Iterable[Found | Refused | Skipped]) -> list[dict[int, Found | Line]]:
        """Each patient's scans by their index."""
        patients: dict[object, dict[int, Found | Line]] = defaultdict(dict)
        for outcome in outcomes:
            index = len(self.entries)
            if isinstance(outcome, Found):
                patient = outcome.info.patient
                patients[(patient.issuer, patient.id) if patient.id else index][index] = outcome
                self.entries.append(ScanEntry(source=outcome.info.source))
                continue
            if isinstance(outcome, Line):
                patients[index][index] = outcome
            entries = self.skipped if isinstance(outcome, Skipped) else self.entries
            entries.append(ScanEntry(source=outcome.source, reason=outcome.reason))
        return list(patients.values())

    def take(self, index: int, found: Found | Line, work: Future[Segmented]) -> None:
        """Enter a scan as refused, a repeat or a line scan, or keep it to join its patient's visits."""
        source = self.entries[index].source
        try:
            done = work.result()
            if isinstance(done.outcome, SegmentedBscan):
                stem = f"{safe_name(Path(source).stem)}_line_{done.identity[:10]}"
                line = Input(index=index, source=source, stem=stem, pixels=done.pixels)
                entry = self.writer.scan(line, found.geometry, done.outcome)
                self.entries[index] = replace(entry, reason=NO_GRID, quality=done.outcome.quality)
            elif isinstance(found, Found):
                self._take_volume(index, found, done)
        except Exception as error:
            self._refuse([index], error)

    def _take_volume(self, index: int, found: Found, done: Segmented) -> None:
        info, outcome = found.info, done.outcome
        first, held = self.known.setdefault(done.identity, (index, done.holds))
        if held != done.holds:
            raise RefusedError(
                f"it has the SOP Instance UID of {self.entries[first].source}, but other pixels, "
                "or another patient, eye or time"
            )
        stem = file_stem(info, done.identity)
        one = Input(index=index, source=info.source, stem=stem, pixels=done.pixels, headers=found.headers)
        if first != index:
            self.entries[index] = replace(self.entries[index], repeat_of=first)
        elif isinstance(outcome, Prepared):
            self.at_hand[outcome] = one
        elif isinstance(outcome, Exception):
            self._refuse([index], outcome)
            if isinstance(outcome, RefusedError) and not isinstance(outcome, OtherPatternError):
                notice = partial(refusal_objects, reason=str(outcome))
                self.entries[index] = self.writer.objects(self.entries[index], one, notice)

    def _refuse(self, indices: Iterable[int], error: Exception) -> None:
        for index in indices:
            self.entries[index] = ScanEntry(source=self.entries[index].source, reason=refusal_reason(error))

    def conclude(self) -> None:
        """Join, measure and write the scans of the patient at hand."""
        inputs = {prepared.scan: one for prepared, one in self.at_hand.items()}
        try:
            all_series = list(join_visits(list(self.at_hand), self.options.temporal))
            results = [report.measure(series, center=self.options.center) for series in all_series]
            eyes = []
            for series, result, fellow in zip(all_series, results, report.find_fellows(results), strict=True):
                eye, entries = self.writer.series(
                    series, result, fellow, [inputs[v.scan] for v in series.visits]
                )
                for index, entry in zip(eye.scans, entries, strict=True):
                    self.entries[index] = entry
                eyes.append((eye, report.eye_summary(result, fellow)))
            text = self.ledger.render(results, eyes)
        except Exception as error:
            self._refuse((one.index for one in inputs.values()), error)
            return
        finally:
            self.at_hand.clear()
        self.ledger.append(text)
        self.eyes += [eye for eye, _ in eyes]
        for series, result in zip(all_series, results, strict=True):
            self.cohort.add(series, result)

    def finish(self) -> Analysis:
        scans = tuple(
            entry
            if entry.repeat_of is None
            else replace(self.entries[entry.repeat_of], source=entry.source, repeat_of=entry.repeat_of)
            for entry in self.entries
        )
        cohort = None
        if self.cohort.eyes > 1:
            write_whole(self.writer.folder / COHORT_PDF, report.render_cohort_pdf(self.cohort))
            cohort = {"report": COHORT_PDF, **self.cohort.summary()}
        analysis = Analysis(scans=scans, eyes=tuple(self.eyes), skipped=tuple(self.skipped), cohort=cohort)
        self.ledger.close(analysis)
        return analysis
