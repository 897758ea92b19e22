"""Write a `Scan` as a DICOM Ophthalmic Tomography file (PS3.3 A.52), for the demo and for tests."""

import hashlib
from dataclasses import replace
from pathlib import Path

from pydicom import Dataset
from pydicom.tag import Tag
from pydicom.uid import UID, OphthalmicTomographyImageStorage, generate_uid

from foveola.domain.scan import Scan, ScanInfo
from foveola.report.dicom.fields import SIDES, add_file_meta, coded, decimals, item

FRAME_MS = 250.0  # about what a Spectralis takes for an averaged B-scan
RETINA = ("5665001", "SCT", "Retina")
OCT_SCANNER = ("392012008", "SCT", "Optical Coherence Tomography Scanner")

# Type 2 attributes: they must be there, and a `Scan` has no value for them.
_EMPTY = (
    "PatientSex",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
    "PositionReferenceIndicator",
    "AcquisitionContextSequence",
    "AxialLengthOfTheEye",
    "HorizontalFieldOfView",
    "RefractiveStateSequence",
    "EmmetropicMagnification",
    "IntraOcularPressure",
    "PupilDilated",
    "LightPathFilterTypeStackCodeSequence",
)
# What the standard demands of every such file. The optics are those of a typical spectral-domain scanner.
_FIXED = {
    "SpecificCharacterSet": "ISO_IR 192",
    "SOPClassUID": OphthalmicTomographyImageStorage,
    "Modality": "OPT",
    "ImageType": ["ORIGINAL", "PRIMARY"],
    "SeriesNumber": 1,
    "AcquisitionNumber": 1,
    "InstanceNumber": 1,
    "DeviceSerialNumber": "0",
    "SoftwareVersions": "0",
    "DetectorType": "CCD",
    "DepthSpatialResolution": 7.0,
    "MaximumDepthDistortion": 0.5,
    "AlongScanSpatialResolution": 14.0,
    "MaximumAlongScanDistortion": 0.5,
    "AcrossScanSpatialResolution": 14.0,
    "MaximumAcrossScanDistortion": 0.5,
    "IlluminationWaveLength": 870.0,
    "IlluminationPower": 1200.0,
    "IlluminationBandwidth": 50.0,
    "ConcatenationFrameOffsetNumber": 0,
    "InConcatenationNumber": 1,
    "InConcatenationTotalNumber": 1,
    "BurnedInAnnotation": "NO",
    "LossyImageCompression": "00",
    "PresentationLUTShape": "IDENTITY",
    "SamplesPerPixel": 1,
    "PhotometricInterpretation": "MONOCHROME2",
    "BitsAllocated": 8,
    "BitsStored": 8,
    "HighBit": 7,
    "PixelRepresentation": 0,
}


def write_dicom(scan: Scan, path: Path) -> None:
    to_dataset(scan).save_as(path, enforce_file_format=True)


def to_dataset(scan: Scan) -> Dataset:
    """Uncompressed and 8-bit, with plane positions. A scan without a UID gets one from its content."""
    instance = scan.info.uid or _content_uid(scan)
    dataset = item(**_FIXED, **dict.fromkeys(_EMPTY), SOPInstanceUID=instance)
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID"):
        setattr(dataset, keyword, generate_uid(entropy_srcs=[instance, keyword]))
    dataset.AcquisitionDeviceTypeCodeSequence = coded(OCT_SCANNER)
    dataset.AnatomicRegionSequence = coded(RETINA)
    _add_info(dataset, scan.info)
    _add_frames(dataset, scan)
    dataset.NumberOfFrames, dataset.Rows, dataset.Columns = scan.pixels.shape
    dataset.AcquisitionDuration = len(scan.pixels) * FRAME_MS / 1000
    dataset.add_new("PixelData", "OB", scan.pixels.tobytes())
    add_file_meta(dataset)
    return dataset


def _content_uid(scan: Scan) -> UID:
    geometry = scan.geometry
    digest = hashlib.sha256(scan.pixels.tobytes())
    digest.update(geometry.starts_mm.tobytes())
    header = replace(scan.info, source=""), geometry.axial_um, geometry.lateral_um, geometry.direction
    return generate_uid(entropy_srcs=[digest.hexdigest(), repr(header)])


def _add_info(dataset: Dataset, info: ScanInfo) -> None:
    patient = info.patient
    dataset.PatientID, dataset.IssuerOfPatientID = patient.id, patient.issuer
    dataset.PatientName = patient.name.replace(", ", "^", 1)
    dataset.PatientBirthDate = f"{patient.birth_date:%Y%m%d}" if patient.birth_date else ""
    dataset.ImageLaterality = SIDES[info.eye]
    stamp = f"{info.acquired:%Y%m%d%H%M%S}" if info.acquired else ""
    dataset.AcquisitionDateTime = stamp
    dataset.StudyDate = dataset.ContentDate = stamp[:8]
    dataset.StudyTime = dataset.ContentTime = stamp[8:]
    maker, _, model = (info.scanner or "Unknown").rpartition(" ")
    dataset.Manufacturer, dataset.ManufacturerModelName = maker or model, model


def _add_frames(dataset: Dataset, scan: Scan) -> None:
    """The fundus view's x and y are the patient's x and z; depth is the patient's y."""
    geometry = scan.geometry
    measures = item(
        PixelSpacing=decimals([geometry.axial_um / 1000, geometry.lateral_um / 1000]),
        SliceThickness=decimals([geometry.gaps_mm.mean() if geometry.bscans > 1 else 0]),
    )
    cosines = decimals([geometry.direction[0], 0, geometry.direction[1], 0, 1, 0])
    anatomy = item(FrameLaterality=dataset.ImageLaterality, AnatomicRegionSequence=coded(RETINA))
    dataset.SharedFunctionalGroupsSequence = [
        item(
            PixelMeasuresSequence=[measures],
            PlaneOrientationSequence=[item(ImageOrientationPatient=cosines)],
            FrameAnatomySequence=[anatomy],
        )
    ]
    organization = generate_uid(entropy_srcs=[dataset.SOPInstanceUID, "DimensionOrganizationUID"])
    dataset.DimensionOrganizationSequence = [item(DimensionOrganizationUID=organization)]
    dataset.DimensionIndexSequence = [
        item(
            DimensionOrganizationUID=organization,
            DimensionIndexPointer=Tag("InStackPositionNumber"),
            FunctionalGroupPointer=Tag("FrameContentSequence"),
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(
            FrameContentSequence=[
                item(
                    FrameAcquisitionDateTime=dataset.AcquisitionDateTime,
                    FrameReferenceDateTime=dataset.AcquisitionDateTime,
                    FrameAcquisitionDuration=FRAME_MS,
                    StackID="1",
                    InStackPositionNumber=number,
                    DimensionIndexValues=number,
                )
            ],
            PlanePositionSequence=[item(ImagePositionPatient=decimals([x, 0, y]))],
        )
        for number, (x, y) in enumerate(geometry.starts_mm, start=1)
    ]
