"""What sets one issue of a visit's results apart, in plain values that JSON can carry."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Self

from pydicom import Dataset
from pydicom.uid import (
    UID,
    EncapsulatedPDFStorage,
    MacularGridThicknessAndVolumeReportStorage,
    OphthalmicThicknessMapStorage,
)


class Kind(StrEnum):
    PDF = "pdf"
    GRID = "grid"
    THICKNESS = "thickness"
    HEIGHTS = "heights"

    @property
    def sop_class(self) -> UID:
        return _SOP_CLASSES[self]

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return next(kind for kind in cls if kind.sop_class == dataset.SOPClassUID)


_SOP_CLASSES = {
    Kind.PDF: EncapsulatedPDFStorage,
    Kind.GRID: MacularGridThicknessAndVolumeReportStorage,
    Kind.THICKNESS: OphthalmicThicknessMapStorage,
    Kind.HEIGHTS: UID("1.2.840.10008.5.1.4.1.1.66.8"),  # Height Map Segmentation, which pydicom 3.0 lacks
}


@dataclass(frozen=True, kw_only=True)
class Reference:
    """An object that is stored somewhere."""

    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str
    study_uid: str = ""  # empty for the study of the object that refers to it

    @classmethod
    def to(cls, dataset: Dataset) -> Self:
        return cls(
            sop_class_uid=str(dataset.SOPClassUID),
            sop_instance_uid=str(dataset.SOPInstanceUID),
            series_uid=str(dataset.SeriesInstanceUID),
            study_uid=str(dataset.StudyInstanceUID),
        )


@dataclass(frozen=True, kw_only=True)
class SignOff:
    name: str
    at: datetime
    organization: str = ""  # else the institution that made the scan


@dataclass(frozen=True, kw_only=True)
class Issue:
    seed: str  # of every UID: keep it for a retry, and change it for a revision
    created: datetime  # its date and time of day are written as they are, so give it on the clinic's clock
    kinds: tuple[Kind, ...] = tuple(Kind)
    replaces: tuple[Reference, ...] = ()
    sign_off: SignOff | None = None
