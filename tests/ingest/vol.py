"""Write a Heidelberg .vol file, field after field as its specification lists them."""

import struct
from datetime import date, datetime, timedelta

import numpy as np

from foveola.domain.scan import Eye

BSCAN_HEADER_BYTES = 512
PHOTO_PX = (24, 16)


def write_vol(path, scan, *, pattern=3):
    geometry, info = scan.geometry, scan.info
    bscans, depth, ascans = scan.pixels.shape
    ticks = (info.acquired - datetime(1601, 1, 1)) // timedelta(microseconds=1) * 10
    born = (info.patient.birth_date or date(1899, 12, 30)) - date(1899, 12, 30)
    parts = [
        struct.pack("<12s3i", b"HSF-OCT-103", ascans, bscans, depth),
        struct.pack("<3d", geometry.lateral_um / 1000, 0.2, geometry.axial_um / 1000),
        struct.pack("<2i2did", *PHOTO_PX, 0.011, 0.011, 30, 0.0),
        struct.pack("<4sQ2i", b"OD" if info.eye is Eye.OD else b"OS", ticks, pattern, BSCAN_HEADER_BYTES),
        struct.pack("<32xi21s3xd", 5, info.patient.id.encode("latin-1"), born.days),
    ]
    parts = [b"".join(parts).ljust(2048, b"\0"), bytes(PHOTO_PX[0] * PHOTO_PX[1])]
    half = np.array(geometry.direction) * geometry.lateral_um / 2000
    for pixels, points in zip(scan.pixels, geometry.points_mm, strict=True):
        ends = np.array([points[0] - half, points[-1] + half]) * (1, -1)
        header = struct.pack("<12si4d", b"HSF-BS-103", BSCAN_HEADER_BYTES, *ends.ravel())
        parts += [header.ljust(BSCAN_HEADER_BYTES, b"\0"), ((pixels / 255) ** 4).astype("<f4").tobytes()]
    path.write_bytes(b"".join(parts))
    return path
