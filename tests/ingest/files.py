"""Small scans, and the files that scanners would make of them."""

import io
import struct
from datetime import date, datetime
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from foveola.domain.errors import RefusedError
from foveola.domain.geometry import Geometry
from foveola.domain.scan import Eye, Patient, Scan, ScanInfo
from foveola.ingest.stage import read_scan

INFO = ScanInfo(
    eye=Eye.OS,
    patient=Patient(id="007", name="Müller, Zoë", birth_date=date(1970, 2, 3)),
    acquired=datetime(2021, 3, 4, 9, 8, 7),
    scanner="Heidelberg Engineering Spectralis",
)
EVEN_MM = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
PHOTO_MM = 0.012  # a photo pixel


def small_scan(*, across_mm=EVEN_MM, angle_deg=0.0, info=INFO):
    """Smooth, but different in every B-scan and under every flip."""
    cos, sin = np.cos(np.radians(angle_deg)), np.sin(np.radians(angle_deg))
    geometry = Geometry(
        axial_um=3.872,
        lateral_um=50.0,
        ascans=48,
        starts_mm=np.outer(across_mm, (-sin, cos)) + np.array([4.0, -4.0]),
        direction=(cos, sin),
    )
    bscan, row, column = np.indices((len(across_mm), 40, 48))
    pixels = np.rint(127.5 + 127.5 * np.sin(bscan + row / 5 + column / 17)).astype(np.uint8)
    return Scan(pixels=pixels, geometry=geometry, info=info)


def assert_same_scan(read, scan, *, within_mm=1e-6):
    np.testing.assert_array_equal(read.pixels, scan.pixels)
    assert read.geometry.axial_um == pytest.approx(scan.geometry.axial_um)
    got, wanted = (each.geometry.points_mm - each.geometry.center_mm for each in (read, scan))
    np.testing.assert_allclose(got, wanted, atol=within_mm, rtol=0)


def refusal(path):
    with pytest.raises(RefusedError) as caught:
        read_scan(path)
    return str(caught.value)


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def add_frame_locations(dataset, geometry, *, whole_pixels=False):
    for frame, points in zip(dataset.PerFrameFunctionalGroupsSequence, geometry.points_mm, strict=True):
        ends = np.array([(-y, x) for x, y in points[[0, -1]]]).ravel() / PHOTO_MM
        coordinates = (ends.round() if whole_pixels else ends).tolist()
        frame.OphthalmicFrameLocationSequence = [
            item(ReferenceCoordinates=coordinates, OphthalmicImageOrientation="LINEAR")
        ]


def drop_planes(dataset):
    for frame in dataset.PerFrameFunctionalGroupsSequence:
        del frame.PlanePositionSequence


def set_pixels(dataset, pixels, *, bits=16):
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 8 * pixels.itemsize, bits, bits - 1
    dataset.add_new("PixelData", "OW", pixels.tobytes())


def set_frames(dataset, frames, syntax):
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.add_new("PixelData", "OB", encapsulate(frames))
    dataset["PixelData"].is_undefined_length = True


def encode(image, syntax):
    if syntax == uid.JPEGLosslessSV1:
        return _lossless_jpeg(image)
    buffer = io.BytesIO()
    if syntax == uid.JPEGBaseline8Bit:
        Image.fromarray(image).save(buffer, "JPEG", quality=98)
    else:
        Image.fromarray(image).save(buffer, "JPEG2000", no_jp2=True)
    return buffer.getvalue()


def _lossless_jpeg(image):
    """ITU-T T.81 annex H with predictor 1, and a five-bit code for each of the 17 sizes of a difference."""
    precision = 8 * image.itemsize
    values = image.astype(int)
    predicted = np.roll(values, 1, axis=1)
    predicted[:, 0] = [1 << (precision - 1), *values[:-1, 0]]
    codes = []
    for difference in ((values - predicted + 32768) % 65536 - 32768).ravel().tolist():
        size = difference.bit_length()
        extra = (difference - (difference < 0)) % (1 << size)
        codes.append(f"{size:05b}" + (f"{extra:0{size}b}" if 0 < size < 16 else ""))
    bits = "".join(codes)
    bits += "1" * (-len(bits) % 8)
    body = int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\0")
    frame = struct.pack(">HHBHH4B", 0xFFC3, 11, precision, *image.shape, 1, 1, 0x11, 0)
    table = struct.pack(">HH34B", 0xFFC4, 36, 0, 0, 0, 0, 0, 17, *[0] * 11, *range(17))
    start = struct.pack(">HH6B", 0xFFDA, 8, 1, 1, 0, 1, 0, 0)
    return b"\xff\xd8" + frame + table + start + body + b"\xff\xd9"


def write_export(folder, *scans):
    """A Heidelberg XML export of one patient, with a study for each scan. Returns the XML's path."""
    folder.mkdir(parents=True, exist_ok=True)
    patient = scans[0].info.patient
    family, given = patient.name.split(", ")
    studies = "".join(_study(folder, scan, number) for number, scan in enumerate(scans))
    root = ElementTree.fromstring(
        f"<HEDX><BODY><Patient><ID>5</ID><PatientID>{patient.id}</PatientID><LastName>{family}</LastName>"
        f"<FirstNames>{given}</FirstNames><Birthdate>{_date(patient.birth_date)}</Birthdate>"
        f"{studies}</Patient></BODY></HEDX>"
    )
    ElementTree.indent(root)
    path = folder / "export.xml"
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
    return path


def edit_export(path, where, text):
    """Set the text of all the elements that an XPath finds, or with None remove them."""
    tree = ElementTree.parse(path)
    parents = {child: parent for parent in tree.iter() for child in parent}
    elements = tree.findall(f".//{where}")
    assert elements
    for element in elements:
        element.text = text
        if text is None:
            parents[element].remove(element)
    tree.write(path)


def _date(day):
    return f"<Date><Year>{day.year}</Year><Month>{day.month}</Month><Day>{day.day}</Day></Date>"


def _study(folder, scan, number):
    geometry, time = scan.geometry, scan.info.acquired
    side = f"<Laterality>{'R' if scan.info.eye is Eye.OD else 'L'}</Laterality>"
    images = [f"<Image>{side}<ImageType><Type>LOCALIZER</Type></ImageType></Image>"]
    half = np.array(geometry.direction) * geometry.lateral_um / 2000
    for index, (pixels, points) in enumerate(zip(scan.pixels, geometry.points_mm, strict=True)):
        name = f"{number}A{99 - index}.tif"  # names sort against the B-scans' order
        Image.fromarray(pixels).convert("RGB").save(folder / name, compression="tiff_lzw")
        start, end = (
            f"<Coord><X>{x:.3f}</X><Y>{-y:.3f}</Y></Coord>" for x, y in (points[0] - half, points[-1] + half)
        )
        images.append(
            f"<Image>{side}<AcquisitionTime><Time><Hour>{time.hour}</Hour><Minute>{time.minute}</Minute>"
            f"<Second>{time.second}.25</Second></Time></AcquisitionTime>"
            f"<ImageType><Type>OCT</Type></ImageType><OphthalmicAcquisitionContext>"
            f"<Width>{geometry.ascans}</Width><Height>{len(pixels)}</Height>"
            f"<ScaleX>{geometry.lateral_um / 1000:.4f}</ScaleX>"
            f"<ScaleY>{geometry.axial_um / 1000:.4f}</ScaleY>"
            f"<Start>{start}</Start><End>{end}</End></OphthalmicAcquisitionContext>"
            f"<ImageData><ExamURL>file:///C:\\Export\\{name}</ExamURL></ImageData></Image>"
        )
    return (
        f"<Study><StudyDate>{_date(time)}</StudyDate><Series><Type>Volume</Type>"
        "<ExaminedStructure>Retina</ExaminedStructure><GeneralEquipment>"
        "<Manufacturer>Heidelberg Engineering</Manufacturer>"
        "<ManufacturerModelName>Spectralis</ManufacturerModelName></GeneralEquipment>"
        f"<NumImages>{len(images)}</NumImages>{''.join(images)}</Series></Study>"
    )
