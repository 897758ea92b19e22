"""Analyse files and folders one patient at a time, and write the results."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from foveola.batch.cache import content_hash, segment_cached
from foveola.batch.files import file_stem, make_folder, write_surfaces, write_whole
from foveola.batch.index import Analysis, EyeEntry, ScanEntry
from foveola.domain.errors import RefusedError, refusal_reason
from foveola.domain.options import Options
from foveola.domain.scan import Scan
from foveola.domain.series import Series
from foveola.ingest.stage import Found, Refused, Skipped, find_scans
from foveola.model.stage import load_model
from foveola.pipeline import Prepared, join_visits, prepare
from foveola.report import stage as report

Progress = Callable[[int, int], None]
"""Told the steps done so far, and their total."""


def analyze(
    paths: Iterable[str | Path] | str | Path,
    out: str | Path,
    options: Options | None = None,
    *,
    progress: Progress = lambda done, total: None,
) -> Analysis:
    """Measure every scan under `paths`, and write tables, surfaces and reports into the folder `out`.

    A scan that cannot be measured is listed with its reason, and the others are still done.
    """
    run = _Run(Path(out), options or Options())
    outcomes = list(find_scans(map(Path, [paths] if isinstance(paths, str | Path) else paths)))
    patients: dict[object, dict[int, Found]] = defaultdict(dict)
    for index, outcome in enumerate(one for one in outcomes if not isinstance(one, Skipped)):
        if isinstance(outcome, Refused):
            run.entries[index] = ScanEntry(source=outcome.source, reason=outcome.reason)
        else:
            patient = outcome.info.patient
            patients[(patient.issuer, patient.id) if patient.id else index][index] = outcome

    done, total = 0, sum(len(scans) + 1 for scans in patients.values())
    for scans in patients.values():
        prepared = {}
        for index, found in scans.items():
            progress(done, total)
            if one := run.prepare(index, found):
                prepared[index] = one
            done += 1
        progress(done, total)
        run.conclude(prepared)
        done += 1
    skipped = [
        ScanEntry(source=one.source, reason=one.reason) for one in outcomes if isinstance(one, Skipped)
    ]
    analysis = run.finish(tuple(skipped))
    progress(total, total)
    return analysis


class _Run:
    """Holds the numbers of all patients so far, and the pixels of none."""

    def __init__(self, out: Path, options: Options) -> None:
        self.model = load_model(options.method, options.device, options.model)
        make_folder(out)
        self.out, self.options = out, options
        self.entries: dict[int, ScanEntry] = {}
        self.eyes: list[EyeEntry] = []
        self.cohort = report.Cohort()
        self.stems: dict[int, str] = {}
        self.known: dict[str, tuple[int, str]] = {}  # by identity: the first index, and what it held

    def prepare(self, index: int, found: Found) -> Prepared | None:
        self.entries[index] = entry = ScanEntry(source=found.info.source)
        try:
            scan = found.load()
            content = content_hash(scan)
            if (first := self._first_of(index, scan, content)) != index:
                self.entries[index] = replace(entry, repeat_of=first)
                return None
            return prepare(scan, segment_cached(scan, content, self.model, self.out / "cache"))
        except Exception as error:
            self.entries[index] = replace(entry, reason=refusal_reason(error))
            return None

    def _first_of(self, index: int, scan: Scan, content: str) -> int:
        """A scan is its UID, or else what it holds."""
        info = scan.info
        holds = repr((content, info.patient.issuer, info.patient.id, info.eye.value, info.acquired))
        identity = sha256((info.uid or holds).encode()).hexdigest()
        first, held = self.known.setdefault(identity, (index, holds))
        if held != holds:
            raise RefusedError(
                f"it has the SOP Instance UID of {self.entries[first].source}, but other pixels, "
                "or another patient, eye or time"
            )
        self.stems[index] = file_stem(info, identity)
        return first

    def conclude(self, prepared: dict[int, Prepared]) -> None:
        """Join, measure and write one patient's scans."""
        index_of = {one.scan: index for index, one in prepared.items()}
        try:
            all_series = list(join_visits(list(prepared.values()), self.options.temporal))
            results = [report.measure(series, center=self.options.center) for series in all_series]
            eyes = [
                self._write(series, result, fellow, tuple(index_of[visit.scan] for visit in series.visits))
                for series, result, fellow in zip(
                    all_series, results, report.find_fellows(results), strict=True
                )
            ]
        except Exception as error:
            for index in prepared:
                self.entries[index] = ScanEntry(
                    source=self.entries[index].source, reason=refusal_reason(error)
                )
            return
        self.eyes += eyes
        for series, result in zip(all_series, results, strict=True):
            self.cohort.add(series, result)

    def _write(
        self,
        series: Series,
        result: report.SeriesResult,
        fellow: report.SeriesResult | None,
        indices: tuple[int, ...],
    ) -> EyeEntry:
        for index, visit, numbers in zip(indices, series.visits, result.visits, strict=True):
            stem, scan = self.stems[index], visit.scan
            surfaces, overlay = f"surfaces/{stem}.npz", f"overlays/{stem}{report.OVERLAY_SUFFIX}"
            write_surfaces(self.out / surfaces, visit.surfaces)
            write_whole(self.out / overlay, report.render_overlay(scan.pixels, scan.geometry, visit.surfaces))
            self.entries[index] = replace(
                self.entries[index], result=numbers, surfaces=surfaces, overlay=overlay
            )
        pdf = f"reports/{self.stems[indices[0]]}.pdf"
        write_whole(self.out / pdf, report.render_pdf(series, result, fellow=fellow))
        return EyeEntry(scans=indices, result=result, fellow=fellow, report=pdf)

    def finish(self, skipped: tuple[ScanEntry, ...]) -> Analysis:
        scans = tuple(
            entry
            if entry.repeat_of is None
            else replace(self.entries[entry.repeat_of], source=entry.source, repeat_of=entry.repeat_of)
            for _, entry in sorted(self.entries.items())
        )
        cohort = None
        if self.cohort.eyes > 1:
            write_whole(self.out / "cohort.pdf", report.render_cohort_pdf(self.cohort))
            cohort = {"report": "cohort.pdf", **self.cohort.summary()}
        analysis = Analysis(scans=scans, eyes=tuple(self.eyes), skipped=skipped, cohort=cohort)
        results = [eye.result for eye in self.eyes]
        for name, text in (
            ("thickness.csv", report.thickness_csv(results)),
            ("trends.csv", report.trends_csv(results)),
            ("results.json", analysis.to_json()),
        ):
            write_whole(self.out / name, text.encode(errors="backslashreplace"))
        return analysis
