"""Write each scan's results as DICOM files."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from pydicom import Dataset

from foveola.batch.files import write_whole
from foveola.batch.staging import DICOM
from foveola.domain.arrays import Bytes
from foveola.domain.code import code_hash
from foveola.domain.series import Series
from foveola.report import stage as report


def visit_objects(
    series: Series,
    result: report.SeriesResult,
    index: int,
    sources: Sequence[Dataset],
    pixels: Bytes,
    fellow: report.SeriesResult | None,
) -> list[Dataset]:
    """A run that gives the same numbers gives the same UIDs, so that a PACS keeps one copy."""
    if sources and result.visits[index].info.patient.id and not sources[0].get("PatientID"):
        sources = []  # the user gave the ID, so the file's study is not known to be this patient's
    numbers = report.thickness_csv(filter(None, (result, fellow)))
    issue = _issue(f"{result.visits[index].info} {result.temporal} {result.center} {numbers}")
    pdf = report.visit_pdf(series, result, index, pixels, fellow=fellow)
    return report.result_objects(series, result, index, sources, pdf, issue)


def refusal_objects(sources: Sequence[Dataset], reason: str) -> list[Dataset]:
    return report.refusal_objects(sources, reason, _issue(reason)) if sources else []


def _issue(content: str) -> report.Issue:
    return report.Issue(seed=f"{code_hash()} {content}", created=datetime.now())


def write_objects(folder: Path, stem: str, objects: Iterable[Dataset]) -> tuple[str, ...]:
    """Gives their paths from `folder`."""
    paths = []
    for dataset in objects:
        layers = (f"-{one.LUTLabel.lower()}" for one in dataset.get("RealWorldValueMappingSequence", ()))
        paths.append(f"{DICOM}/{stem}/{report.Kind.of(dataset)}{next(layers, '')}.dcm")
        write_whole(folder / paths[-1], report.encode(dataset))
    return tuple(paths)
