"""Sequence items, codes and values in the forms that DICOM allows."""

from collections import defaultdict
from collections.abc import Iterable
from io import BytesIO
from typing import Any

from pydicom import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian

from foveola.domain.scan import Eye
from foveola.report.dicom.issue import Reference

Code = tuple[str, str, str]
"""Value, scheme and meaning."""

MAX_LINE = 64  # characters of a long string or a name, PS3.5 6.2
SIDES = {Eye.OD: "R", Eye.OS: "L"}
SIDE_CODES = {Eye.OD: ("24028007", "SCT", "Right"), Eye.OS: ("7771000", "SCT", "Left")}
EYE = ("81745001", "SCT", "Eye")
MICROMETRE = ("um", "UCUM", "micrometer")
SOURCE_IMAGE = ("121322", "DCM", "Source image for image processing operation")


def item(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def add_file_meta(dataset: Dataset) -> None:
    """So that it can be saved or sent."""
    dataset.preamble = bytes(128)
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
    dataset.file_meta.MediaStorageSOPInstanceUID = dataset.SOPInstanceUID
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian


def encode(dataset: Dataset) -> bytes:
    dataset.save_as(file := BytesIO(), enforce_file_format=True)
    return file.getvalue()


def coded(code: Code, **more: Any) -> list[Dataset]:
    """A code sequence of one item."""
    value, scheme, meaning = code
    return [item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning, **more)]


def decimals(values: Iterable[float]) -> list[str]:
    """A decimal string holds 16 characters."""
    return [f"{value:z.8g}" for value in values]


def line(text: str) -> str:
    """One value of a long string. A backslash would start a second."""
    return "".join(c if c.isprintable() and c != "\\" else " " for c in text).strip()[:MAX_LINE]


def person(name: str) -> str:
    """From "Family, Given", as `Patient.name` has it."""
    return line(name.replace("=", " ").replace(", ", "^", 1))


def instance(reference: Reference, **more: Any) -> Dataset:
    return item(
        ReferencedSOPClassUID=reference.sop_class_uid,
        ReferencedSOPInstanceUID=reference.sop_instance_uid,
        **more,
    )


def by_series(references: Iterable[Reference], keyword: str, **more: Any) -> list[Dataset]:
    """An item for each series, with its instances under `keyword`."""
    series = defaultdict(list)
    for reference in references:
        series[reference.series_uid].append(instance(reference, **more))
    return [item(SeriesInstanceUID=uid, **{keyword: instances}) for uid, instances in series.items()]


def by_study(references: Iterable[Reference], own_study: str, **more: Any) -> list[Dataset]:
    """The Hierarchical SOP Instance Reference Macro, PS3.3 C.17.2.1."""
    studies = defaultdict(list)
    for reference in references:
        studies[reference.study_uid or own_study].append(reference)
    return [
        item(StudyInstanceUID=uid, ReferencedSeriesSequence=by_series(some, "ReferencedSOPSequence", **more))
        for uid, some in studies.items()
    ]
