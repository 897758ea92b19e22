"""Where results are filed: the patient, study, series and equipment that every object carries."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from importlib.metadata import version
from typing import Any

from pydicom import Dataset
from pydicom.uid import UID, OphthalmicTomographyImageStorage, generate_uid

from foveola.domain.errors import RefusedError
from foveola.domain.scan import Eye, Patient
from foveola.report.dicom.fields import MAX_LINE, add_file_meta, by_study, coded, item, line, person
from foveola.report.dicom.issue import Issue, Kind, Reference, SignOff
from foveola.report.dicom.source import text, value
from foveola.report.pdf.text import day

MAKER = "Foveola"
VERSION = version("foveola")
FIRST_SERIES_NUMBER = 9001  # after the scanner's own series
UTF_8 = "ISO_IR 192"

_MODALITIES = {Kind.PDF: "DOC", Kind.GRID: "SR", Kind.THICKNESS: "OPM", Kind.HEIGHTS: "SEG"}
_REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex"),
    *("StudyDate", "StudyTime", "StudyID", "AccessionNumber", "ReferringPhysicianName"),
)
_OPTIONAL = (
    *("IssuerOfPatientID", "IssuerOfPatientIDQualifiersSequence", "IssuerOfAccessionNumberSequence"),
    "StudyDescription",
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Filing:
    """One issue of one scan's results."""

    issue: Issue
    sources: Sequence[Dataset]  # in stored frame order; none if the scan is not DICOM
    patient: Patient
    eye: Eye | None
    acquired: datetime | None
    corrected: bool = False  # somebody moved its boundaries

    @cached_property
    def source(self) -> Dataset:
        return self.sources[0] if self.sources else Dataset()

    def uid(self, role: str) -> UID:
        """A seed that is used again for another scan, or after a sign-off, still gives other UIDs."""
        scan = text(self.source, "SOPInstanceUID") or f"{self.patient.id} {self.eye} {self.acquired}"
        return generate_uid(entropy_srcs=[ascii((self.issue.seed, scan, self.signer, role))])

    @cached_property
    def study_uid(self) -> str:
        return text(self.source, "StudyInstanceUID") or self.uid("study")

    @cached_property
    def references(self) -> list[Reference]:
        """To each source. None if an anonymiser removed their UIDs."""
        found = [
            Reference(
                sop_class_uid=OphthalmicTomographyImageStorage,
                sop_instance_uid=text(source, "SOPInstanceUID"),
                series_uid=text(source, "SeriesInstanceUID"),
            )
            for source in self.sources
        ]
        return found if all(one.sop_instance_uid and one.series_uid for one in found) else []

    @property
    def acquisition_time(self) -> str:
        return f"{self.acquired:%Y%m%d%H%M%S}" if self.acquired else ""

    @property
    def signer(self) -> str:
        return person(self.issue.sign_off.name) if self.issue.sign_off else ""

    @property
    def verification(self) -> str:
        return "VERIFIED" if self.issue.sign_off else "UNVERIFIED"

    @property
    def origin(self) -> str:
        return "semi-automatic" if self.corrected else "automatic"

    @property
    def standing(self) -> str:
        """A sentence on who made the result, and who answers for it."""
        return f"{self.origin.capitalize()} result, {signature(self.issue.sign_off)}."

    def copied(self, keywords: Iterable[str]) -> dict[str, Any]:
        """Those of the source's attributes that have a value."""
        return {key: deepcopy(value(self.source, key)) for key in keywords if text(self.source, key)}

    def predecessors(self, kinds: Iterable[Kind]) -> dict[str, list[Dataset]]:
        """The attribute that names the replaced objects of these kinds, if there are any."""
        classes = {kind.sop_class for kind in kinds}
        replaced = [one for one in self.issue.replaces if one.sop_class_uid in classes]
        purpose = coded(("121360", "DCM", "Replaced report"))
        studies = by_study(replaced, self.study_uid, PurposeOfReferenceCodeSequence=purpose)
        return {"PredecessorDocumentsSequence": studies} if studies else {}

    def file(self, kind: Kind, title: str, content: Dataset, *, number: int = 1) -> Dataset:
        """Complete an object's own `content`, so that it can be saved or sent."""
        date, time = f"{self.issue.created:%Y%m%d}", f"{self.issue.created:%H%M%S}"
        state = "signed" if self.issue.sign_off else f"{self.origin}, unverified"
        dataset = item(
            SOPClassUID=kind.sop_class,
            SOPInstanceUID=self.uid(f"{title} {number}"),
            StudyInstanceUID=self.study_uid,
            SeriesInstanceUID=self.uid(title),
            Modality=_MODALITIES[kind],
            SeriesNumber=FIRST_SERIES_NUMBER + list(Kind).index(kind) + 10 * (self.eye is Eye.OS),
            SeriesDescription=" ".join(filter(None, (MAKER, title, self.eye, f"({state})"))),
            InstanceNumber=number,
            **dict.fromkeys(("SeriesDate", "ContentDate", "InstanceCreationDate"), date),
            **dict.fromkeys(("SeriesTime", "ContentTime", "InstanceCreationTime"), time),
            Manufacturer=MAKER,
            ManufacturerModelName=MAKER,
            DeviceSerialNumber="0",  # it must have a value, and software has none
            SoftwareVersions=VERSION,
        )
        dataset.update(content)
        # The source's character set is one that its PACS can read, and it holds all that is copied.
        if not self.sources or not _is_ascii(dataset):
            dataset.SpecificCharacterSet = UTF_8
        else:
            dataset.update(item(**self.copied(["SpecificCharacterSet"])))
        dataset.update(item(**dict.fromkeys(_REQUIRED)))
        dataset.update(self._source_study() if self.sources else self._new_study())
        add_file_meta(dataset)
        return dataset

    def _source_study(self) -> Dataset:
        """Whole elements, because pydicom checks a new value, and quotes a faulty one in a warning."""
        study = Dataset()
        for keyword in (*_REQUIRED, *_OPTIONAL):
            if text(self.source, keyword):
                study.add(deepcopy(self.source[keyword]))
        return study

    def _new_study(self) -> Dataset:
        patient = self.patient
        if (line(patient.id), line(patient.issuer)) != (patient.id, patient.issuer):  # cut, two could be one
            raise RefusedError(
                f"DICOM cannot hold the patient's ID or its issuer: each must have at most {MAX_LINE} "
                "characters, and no backslash or line break"
            )
        return item(
            PatientName=person(patient.name),
            PatientID=patient.id,
            PatientBirthDate=f"{patient.birth_date:%Y%m%d}" if patient.birth_date else "",
            StudyDate=self.acquisition_time[:8],
            StudyTime=self.acquisition_time[8:],
            **({"IssuerOfPatientID": patient.issuer} if patient.issuer else {}),
        )


def signature(sign_off: SignOff | None) -> str:
    return f"signed by {line(sign_off.name)} on {day(sign_off.at)}" if sign_off else "not verified"


def _is_ascii(dataset: Dataset) -> bool:
    texts = (element.value for element in dataset.iterall() if element.VR in ("LO", "LT", "PN", "ST", "UT"))
    return all(str(found).isascii() for found in texts)
