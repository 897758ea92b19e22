"""NIfTI-1 and NIfTI-2, plain or gzipped.

Converters fill in an orientation whether they know it or not, so the affine is never used.
"""

import gzip
from collections.abc import Iterator
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header

from foveola.domain.arrays import Bytes
from foveola.domain.errors import RefusedError
from foveola.domain.scan import check_size
from foveola.ingest import raster
from foveola.ingest.draft import Draft, versions
from foveola.ingest.given import Given
from foveola.ingest.intensity import LEVELS, NO_VALUE, to_bytes
from foveola.ingest.outcome import Doubtful
from foveola.ingest.series import Reading, each_series

MAX_INFLATION = 1032  # no deflated stream grows by more
MAX_OFFSET = 2**26  # of the pixels, after the header's extensions
_UM = {"meter": 1e6, "mm": 1e3, "micron": 1.0}


def claims(path: Path, head: bytes) -> bool:
    return path.name.lower().endswith((".nii", ".nii.gz"))


def read(path: Path) -> Iterator[Reading]:
    return each_series(path, [partial(_draft, path)], refused=Doubtful)


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open(path: Path) -> Any:
    return gzip.open(path) if _is_gzipped(path) else path.open("rb")


def _header(file: Any) -> Any:
    head = file.read(Nifti2Header.sizeof_hdr)
    kinds: tuple[Any, ...] = Nifti1Header, Nifti2Header
    for kind in kinds:
        if kind.may_contain_header(head):
            return kind(head[: kind.sizeof_hdr], check=False)
    raise RefusedError("it is cut short or not a NIfTI file")


def _draft(path: Path) -> Draft:
    with _open(path) as file:
        header = _header(file)
    sides, dtype = [int(side) for side in header.get_data_shape()], header.get_data_dtype()
    if len(sides) < 3 or any(side != 1 for side in sides[3:]) or dtype.kind not in "uif":
        raise RefusedError("it is not one greyscale volume of three dimensions")
    zooms, unit = [float(zoom) for zoom in header.get_zooms()[:3]], header.get_xyzt_units()[0]
    recorded = Given()
    if unit in _UM and len(set(zooms)) > 1:  # equal ones are a placeholder
        depth, along, across = np.argsort(zooms, kind="stable").tolist()
        axial_um, lateral_um, step_um = (zooms[axis] * _UM[unit] for axis in (depth, along, across))
        recorded = Given(axial_um=axial_um, lateral_um=lateral_um, bscan_step_um=step_um)
    elif sides[2] <= min(sides[:2]):
        along, depth, across = range(3)
    else:
        raise RefusedError("it has no voxel size to tell its axes apart: store it as (A-scan, depth, B-scan)")
    shape = sides[across], sides[depth], sides[along]
    check_size(*shape)
    raster.check_count(shape[0])
    offset, room = header.get_data_offset(), path.stat().st_size * (MAX_INFLATION if _is_gzipped(path) else 1)
    if not header.sizeof_hdr <= offset <= MAX_OFFSET or offset + prod(shape) * dtype.itemsize > room:
        raise RefusedError("the file is damaged or cut short")
    return Draft(
        source=str(path),
        files=versions(path),
        shape=shape,
        pixels=partial(_pixels, path.absolute(), (across, depth, along)),
        recorded=recorded,
        maybe_other=True,
    )


def _pixels(path: Path, axes: tuple[int, int, int]) -> Bytes:
    with _open(path) as file:
        header = _header(file)
        sides, dtype = header.get_data_shape()[:3], header.get_data_dtype()
        file.seek(header.get_data_offset())
        content = file.read(prod(sides) * dtype.itemsize)
        if file.read(1):  # reaching the end also has gzip test its checksum
            raise RefusedError("it holds more pixels than its header declares")
    values = np.frombuffer(content, dtype).reshape(sides, order="F").transpose(axes)
    slope, intercept = header.get_slope_inter()
    if dtype.kind == "u" and dtype.itemsize <= 2 and slope in (None, 1) and not intercept:
        return to_bytes(values)
    return to_bytes(_levels(values, slope or 1.0, intercept or 0.0))


def _levels(values: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """Any numbers as 16-bit levels, a B-scan at a time. What is not a number is black."""

    def bscans() -> Iterator[np.ndarray]:
        for bscan in values:
            with np.errstate(all="ignore"):
                scaled = bscan.astype(float) * slope + intercept
            yield np.where(np.abs(scaled) < NO_VALUE, scaled, 0)

    ranges = np.array([(bscan.min(), bscan.max()) for bscan in bscans()])
    low, high = ranges.min(), ranges.max()
    if low < -high / 255:
        raise RefusedError("it has negative pixels, so it is not on a display scale")
    scale = 255 if high <= 1 + 1 / 255 else min(1, (LEVELS - 2) / high)
    return np.stack([np.rint(np.maximum(bscan, 0) * scale).astype(np.uint16) for bscan in bscans()])
