"""Write a scan in each format, from the format's public description. Each gives the path to read."""

import copy
import struct
from datetime import datetime, timedelta

import nibabel
import numpy as np
from PIL import Image
from pydicom import uid

from foveola.domain.scan import Eye
from foveola.ingest.stage import Direction, Given
from foveola.lab.dicom_writer import to_dataset, write_dicom
from tests.ingest.files import encode, write_export
from tests.ingest.vol import write_vol

MM_A_DEGREE = 0.29
DIRECTIONS = {
    (1, 0): Direction.LEFT_TO_RIGHT,
    (-1, 0): Direction.RIGHT_TO_LEFT,
    (0, 1): Direction.INFERIOR_TO_SUPERIOR,
    (0, -1): Direction.SUPERIOR_TO_INFERIOR,
}


def describe(scan, *names):
    """What a user would give for an even raster: all of it, or just some facts."""
    geometry = scan.geometry
    step_mm = (geometry.starts_mm[-1] - geometry.starts_mm[0]) / (geometry.bscans - 1)
    facts = {
        "eye": scan.info.eye,
        "axial_um": geometry.axial_um,
        "lateral_um": geometry.lateral_um,
        "bscan_step_um": 1000 * float(np.hypot(*step_mm)),
        "bscan_direction": DIRECTIONS[tuple(np.rint(step_mm / np.hypot(*step_mm)))],
        "ascan_direction": DIRECTIONS[tuple(np.rint(geometry.direction))],
    }
    return Given(**{name: facts[name] for name in names or facts})


def e2e_records(scan, series=1, *, patient=1, pattern="OCT ART Volume"):
    """(patient, series, slice, sub, kind, content) for each record of one series."""
    geometry, info = scan.geometry, scan.info
    bscans, depth, ascans = scan.pixels.shape
    side = b"R" if info.eye is Eye.OD else b"L"
    family, _, given = (text.encode("latin-1") for text in info.patient.name.partition(", "))
    ticks = (info.acquired - datetime(1601, 1, 1)) // timedelta(microseconds=1) * 10
    records = [
        (
            patient,
            -1,
            -1,
            0xFFFF,
            9,
            struct.pack("<31s66sIc25s", given, family, 0, b"F", info.patient.id.encode()),
        ),
        (patient, series, -1, 0xFFFF, 11, bytes(14) + side + bytes(12)),
        (patient, series, -1, 0xFFFF, 3, bytes(4) + side + bytes(91)),
        (patient, series, -1, 0xFFFF, 9006, struct.pack("<2I256s", 1, 256, pattern.encode("utf-16-le"))),
        (patient, series, -1, 0, 2**30, struct.pack("<5I", 16, 0x02010201, 16, 4, 4) + bytes(16)),
    ]
    mantissa, exponent = np.frexp((np.arange(256) / 255) ** 4)
    codes = np.rint((exponent + 62) * 1024 + (2 * mantissa - 1) * 1024).astype("<u2")
    codes[0] = 0
    half = np.array(geometry.direction) * geometry.lateral_um / 2000
    for index, (pixels, points) in enumerate(zip(scan.pixels, geometry.points_mm, strict=True)):
        ends = np.array([points[0] - half, points[-1] + half]) * (1, -1) / MM_A_DEGREE
        header = struct.pack("<3I4fI2f", 0, depth, ascans, *ends.ravel(), 0, 0, geometry.axial_um / 1000)
        header += struct.pack("<fI2fI4I2fIQ", 0, 0, 0, 0, 0, ascans, bscans, index, 1, 0, 0, 0, ticks)
        image = struct.pack("<5I", 2 * pixels.size, 0x02200201, pixels.size, depth, ascans)
        records += [
            (patient, series, 2 * index, 0xFFFF, 10004, header.ljust(428, b"\0")),
            (patient, series, 2 * index, 1, 2**30, image + codes[pixels].tobytes()),
        ]
    return records


def write_e2e_records(path, records, *, per_directory=8):
    """In a shuffled order, and in directories that each have an unused entry."""
    records = [records[index] for index in np.random.default_rng(0).permutation(len(records))]
    content, previous = (
        bytearray(struct.pack("<12sI20x12sI20x4I", b"CMDb", 100, b"MDbMDir", 100, 0, 0, 0, 0)),
        0,
    )
    for first in range(0, len(records), per_directory):
        some, here = records[first : first + per_directory], len(content)
        content += struct.pack("<12sI20x4I", b"MDbDir", 100, len(some) + 1, here, previous, 0)
        content += bytes(44 * (len(some) + 1))
        for number, (patient, series, index, sub, kind, body) in enumerate(some):
            at, start = here + 52 + 44 * number, len(content)
            owner = struct.pack("<4i2H2I", patient, -1 if series < 0 else 1, series, index, sub, 0, kind, 0)
            content[at : at + 44] = struct.pack("<4I", at, start, len(body), 0) + owner
            content += struct.pack("<12s5I", b"MDbData", 0, at, start, len(body), 0) + owner + body
        previous = here
    struct.pack_into("<I", content, 76, previous)
    path.write_bytes(content)
    return path


def write_e2e(folder, scan):
    return write_e2e_records(folder / "scan.e2e", e2e_records(scan))


def write_fda(folder, scan, *, pattern=2):
    geometry, info = scan.geometry, scan.info
    bscans, depth, ascans = scan.pixels.shape
    frames = [encode(bscan, uid.JPEG2000Lossless) for bscan in scan.pixels]
    family, _, given = (text.encode("latin-1") for text in info.patient.name.partition(", "))
    born = info.patient.birth_date.timetuple()[:3]
    extent = geometry.width_mm, geometry.gaps_mm.mean() * bscans, geometry.axial_um
    chunks = {
        b"@HW_INFO_03": struct.pack("100s", b"3DOCT-2000"),
        b"@PATIENT_INFO_02": struct.pack(
            "<32s32s32s8xB3H504x", info.patient.id.encode(), given, family, 1, *born
        ),
        b"@CAPTURE_INFO_02": struct.pack("<2B104x6H", info.eye is Eye.OS, 2, *info.acquired.timetuple()[:6]),
        b"@PARAM_SCAN_04": struct.pack("<12x3d25x", *extent),
        b"@IMG_JPEG": struct.pack("<B6I", pattern, 0, 0, ascans, depth, bscans, 0xA02)
        + b"".join(struct.pack("<I", len(frame)) + frame for frame in frames),
    }
    body = b"".join(
        bytes([len(key)]) + key + struct.pack("<I", len(one)) + one for key, one in chunks.items()
    )
    (folder / "scan.fda").write_bytes(b"FOCTFDA" + struct.pack("<2I", 2, 1000) + body + b"\0")
    return folder / "scan.fda"


def write_img(folder, scan, *, protocol="Macular Cube", part="cube_z"):
    """Black below the scan's own rows, down to a Cirrus's 1024."""
    bscans, depth, ascans = scan.pixels.shape
    info, at = scan.info, scan.info.acquired
    when = f"{at.month}-{at.day}-{at.year}_{at.hour}-{at.minute}-{at.second}"
    path = folder / f"{info.patient.id}_{protocol} {ascans}x{bscans}_{when}_{info.eye}_sn0042_{part}.img"
    path.write_bytes(np.pad(scan.pixels, ((0, 0), (0, 1024 - depth), (0, 0)))[:, ::-1].tobytes())
    return path


def write_tiff(folder, scan, name="scan.tif", **options):
    first, *rest = map(Image.fromarray, scan.pixels)
    first.save(folder / name, save_all=True, append_images=rest, **options)
    return folder / name


def write_images(folder, scan, name="b{}.png"):
    """Numbered from 7 and without zeros in front, so that the order of the names is wrong."""
    (folder / "bscans").mkdir(exist_ok=True)
    for number, bscan in enumerate(scan.pixels, start=7):
        Image.fromarray(bscan).save(folder / "bscans" / name.format(number), compress_level=0)
    return folder / "bscans"


def write_nifti(
    folder, scan, name="scan.nii", *, axes=(2, 1, 0), unit="mm", values=None, kind=nibabel.Nifti1Image
):
    geometry = scan.geometry
    mm = np.array([geometry.gaps_mm.mean(), geometry.axial_um / 1000, geometry.lateral_um / 1000])
    zooms = {"mm": mm, "micron": 1000 * mm, "unknown": np.ones(3)}[unit][list(axes)]
    image = kind((scan.pixels if values is None else values).transpose(axes), np.diag([*zooms, 1]))
    image.header.set_xyzt_units(unit)
    nibabel.save(image, folder / name)
    return folder / name


def dicom_parts(scan, frames):
    """One instance for each B-scan, or with several `frames` to a file a concatenation."""
    whole, parts = to_dataset(scan), []
    del whole.PixelData
    groups = list(whole.PerFrameFunctionalGroupsSequence)
    del whole.PerFrameFunctionalGroupsSequence
    starts = range(0, len(scan.pixels), frames)
    for number, start in enumerate(starts, start=1):
        part = copy.deepcopy(whole)
        part.PerFrameFunctionalGroupsSequence = groups[start : start + frames]
        part.NumberOfFrames = len(part.PerFrameFunctionalGroupsSequence)
        part.add_new("PixelData", "OB", scan.pixels[start : start + frames].tobytes())
        part.SOPInstanceUID = uid.generate_uid(entropy_srcs=[whole.SOPInstanceUID, str(number)])
        if frames == 1:
            part.InstanceNumber = number
        else:
            part.ConcatenationUID = uid.generate_uid(entropy_srcs=[whole.SOPInstanceUID])
            part.SOPInstanceUIDOfConcatenationSource = whole.SOPInstanceUID
            part.ConcatenationFrameOffsetNumber = start
            part.InConcatenationNumber, part.InConcatenationTotalNumber = number, len(starts)
        parts.append(part)
    return parts


def save_parts(folder, parts):
    """Without an extension, and named against their order."""
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(parts):
        part.save_as(folder / f"IM{999 - number}", enforce_file_format=True)
    return folder


def _write_whole_dicom(folder, scan):
    write_dicom(scan, folder / "scan.dcm")
    return folder / "scan.dcm"


_DIRECTIONS = ("bscan_direction", "ascan_direction")
_ALL = ("eye", "axial_um", "lateral_um", "bscan_step_um", *_DIRECTIONS)
# Each format's writer, and the facts that the format does not record.
FORMATS = {
    "dicom": (_write_whole_dicom, ()),
    "instances": (lambda folder, scan: save_parts(folder / "parts", dicom_parts(scan, 1)), ()),
    "concatenation": (lambda folder, scan: save_parts(folder / "parts", dicom_parts(scan, 4)), ()),
    "xml": (write_export, ()),
    "vol": (lambda folder, scan: write_vol(folder / "scan.vol", scan), ()),
    "e2e": (write_e2e, ("lateral_um",)),
    "fda": (write_fda, _DIRECTIONS),
    "img": (write_img, _ALL[1:]),
    "tiff": (write_tiff, _ALL),
    "images": (write_images, _ALL),
    "nifti": (write_nifti, ("eye", *_DIRECTIONS)),
}


def write(name, folder, scan):
    """The path, and just what the format lacks."""
    writer, lacks = FORMATS[name]
    folder.mkdir(parents=True, exist_ok=True)
    return writer(folder, scan), describe(scan, *lacks) if lacks else Given()
