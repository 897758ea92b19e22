"""Write what a run has found for a scan or a series into its folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from pydicom import Dataset

from foveola.batch.dicom import visit_objects, write_objects
from foveola.batch.files import write_whole
from foveola.batch.index import EyeEntry, ScanEntry, visit_details
from foveola.batch.staging import REPORTS, SURFACES
from foveola.domain.arrays import Bytes
from foveola.domain.errors import refusal_reason
from foveola.domain.geometry import Geometry
from foveola.domain.series import Series
from foveola.domain.surfaces import Surfaces
from foveola.domain.threads import in_threads
from foveola.report import stage as report


@dataclass(frozen=True, kw_only=True, eq=False)
class Input:
    index: int  # among all of the run's
    source: str
    stem: str  # of its files' names
    pixels: Bytes
    headers: Callable[[], list[Dataset]] = list


@dataclass(frozen=True)
class Writer:
    folder: Path
    dicom: bool

    def series(
        self,
        series: Series,
        result: report.SeriesResult,
        fellow: report.SeriesResult | None,
        inputs: Sequence[Input],
    ) -> tuple[EyeEntry, list[ScanEntry]]:
        def visit(number: int) -> ScanEntry:
            one, numbers = series.visits[number], result.visits[number]
            entry = self.scan(inputs[number], one.scan.geometry, one.surfaces)
            return replace(entry, quality=numbers.quality, details=visit_details(numbers))

        entries = in_threads(visit, range(len(inputs)))
        for number, one in enumerate(inputs):
            objects = partial(visit_objects, series, result, number, pixels=one.pixels, fellow=fellow)
            entries[number] = self.objects(entries[number], one, objects)
        pdf, info = f"{REPORTS}/{inputs[0].stem}.pdf", result.visits[0].info
        write_whole(self.folder / pdf, report.render_pdf(series, result, inputs[-1].pixels, fellow=fellow))
        indices, patient = tuple(one.index for one in inputs), info.patient
        return EyeEntry(
            patient_id=patient.id, issuer=patient.issuer, eye=info.eye, scans=indices, report=pdf
        ), entries

    def scan(self, one: Input, geometry: Geometry, surfaces: Surfaces) -> ScanEntry:
        arrays, overlay = f"{SURFACES}/{one.stem}.npz", f"overlays/{one.stem}{report.OVERLAY_SUFFIX}"
        write_whole(self.folder / arrays, surfaces.to_npz())
        write_whole(self.folder / overlay, report.render_overlay(one.pixels, geometry, surfaces))
        return ScanEntry(source=one.source, surfaces=arrays, overlay=overlay)

    def objects(
        self, entry: ScanEntry, one: Input, objects_from: Callable[[list[Dataset]], list[Dataset]]
    ) -> ScanEntry:
        """A fault here costs the scan its DICOM objects, and not its numbers."""
        if not self.dicom:
            return entry
        try:
            return replace(entry, dicom=write_objects(self.folder, one.stem, objects_from(one.headers())))
        except Exception as error:
            return replace(entry, no_dicom=refusal_reason(error))
