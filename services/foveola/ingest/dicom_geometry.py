"""Where the B-scans of an Ophthalmic Tomography file lie.

Plane positions (PS3.3 C.7.6.16.2.3) give millimetres. Frame locations on the fundus photo (C.8.17.10) give
the layout, and the slice distance its scale. A mirrored map looks plausible, so a file whose two sources
disagree is refused, and one that has neither needs its directions from the user.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from pydicom import Dataset

from foveola.domain.arrays import Floats, Points
from foveola.domain.errors import RefusedError
from foveola.domain.geometry import Geometry
from foveola.ingest import raster
from foveola.ingest.dicom_fields import groups, numbers, table, text
from foveola.ingest.draft import EVEN_RASTER, SPACINGS
from foveola.ingest.given import Given

FUNDUS_AXES = [0, 2]  # of the patient's: +x (their left) is the fundus view's right, and +z is superior
DEPTH_AXIS = 1  # +y is posterior
MIN_DEPTH_COSINE = 0.9  # B-scans look into the eye, give or take 25°
AGREEMENT_DEG = 10.0  # between the two sources' directions
AGREEMENT_SHARE = 0.1  # between two estimates of a distance
SPACING_TOLERANCE = 1e-3  # between the frames' own pixel spacings
ROUNDING_PX = 1.0  # some scanners give frame locations in whole photo pixels


@dataclass(frozen=True, eq=False)
class _Lines:
    """B-scans in the fundus view, in mm or in photo pixels."""

    starts: Points
    direction: tuple[float, float]
    length: float = 0.0  # from the first A-scan to the last; only the photo gives it

    @property
    def normal(self) -> Points:
        return np.array([-self.direction[1], self.direction[0]])


def read_layout(
    datasets: list[Dataset], *, ascans: int
) -> tuple[Given, tuple[str, ...], Callable[[Given], Geometry] | None]:
    """The `recorded` spacings, and the `needs` and `place` of a `Draft`."""
    measures = groups(datasets, "PixelMeasuresSequence")
    axial_um, lateral_um = _pixel_spacing_um(measures)
    spacings = Given(axial_um=axial_um, lateral_um=lateral_um, bscan_step_um=_slice_distance_um(measures[0]))
    photo, planes = _on_photo(datasets), _from_planes(datasets)
    if planes and photo:
        _check_agreement(planes, photo)
    if lines := planes or photo:
        return spacings, SPACINGS if planes else (*SPACINGS, "bscan_step_um"), partial(_place, lines, ascans)
    return spacings, EVEN_RASTER, None


def _place(lines: _Lines, ascans: int, facts: Given) -> Geometry:
    axial_um, lateral_um = (facts.known[name] for name in SPACINGS)
    if lines.length:
        length_mm = (ascans - 1) * lateral_um / 1000
        lines = _scaled(lines, length_mm=length_mm, distance_mm=facts.known["bscan_step_um"] / 1000)
    return Geometry(
        axial_um=axial_um,
        lateral_um=lateral_um,
        ascans=ascans,
        starts_mm=lines.starts,
        direction=lines.direction,
    )


def _pixel_spacing_um(measures: list[Dataset]) -> tuple[float, float] | tuple[None, None]:
    spacings = table(measures, "PixelSpacing", 2)
    if spacings is None or (spacings <= 0).any():
        return None, None
    if not np.allclose(spacings, spacings[0], rtol=SPACING_TOLERANCE):
        raise RefusedError("its B-scans differ in pixel spacing")
    return 1000 * float(spacings[0, 0]), 1000 * float(spacings[0, 1])


def _slice_distance_um(measures: Dataset) -> float | None:
    for keyword in ("SpacingBetweenSlices", "SliceThickness"):
        distance = numbers(measures, keyword)
        if len(distance) == 1 and distance[0] != 0:
            return 1000 * abs(float(distance[0]))
    return None


def _from_planes(datasets: list[Dataset]) -> _Lines | None:
    """None where the planes are absent or placeholders: all at one place, or not looking into the eye."""
    positions = table(groups(datasets, "PlanePositionSequence"), "ImagePositionPatient", 3)
    cosines = table(groups(datasets, "PlaneOrientationSequence"), "ImageOrientationPatient", 6)
    if positions is None or cosines is None:
        return None
    along, down = cosines[:, :3], cosines[:, 3:]
    if (down[:, DEPTH_AXIS] < -MIN_DEPTH_COSINE).any():
        raise RefusedError("its orientation says that the B-scans are upside down, which is not supported")
    if (down[:, DEPTH_AXIS] < MIN_DEPTH_COSINE).any():
        return None
    lines = _Lines(positions[:, FUNDUS_AXES], raster.common_direction(along[:, FUNDUS_AXES]))
    return lines if np.ptp(lines.starts, axis=0).any() else None


def _on_photo(datasets: list[Dataset]) -> _Lines | None:
    locations = groups(datasets, "OphthalmicFrameLocationSequence")
    shapes = {text(location, "OphthalmicImageOrientation") for location in locations}
    if "NONLINEAR" in shapes:
        raise raster.not_a_raster("circle or curved")
    if "TRANSVERSE" in shapes:
        raise raster.not_a_raster("transverse (en face)")
    ends = table(locations, "ReferenceCoordinates", 4)
    if ends is None or not np.ptp(ends, axis=0).any():
        return None
    points = ends.reshape(-1, 2, 2)[..., ::-1] * (1, -1)  # from (row, column); a smaller row is superior
    vectors = points[:, 1] - points[:, 0]
    return _Lines(points[:, 0], raster.common_direction(vectors), float(np.hypot(*vectors.T).mean()))


def _check_agreement(planes: _Lines, photo: _Lines) -> None:
    """The two must agree on which way the B-scans run and on their order. The planes have the finer say."""
    turned = np.dot(planes.direction, photo.direction) < np.cos(np.radians(AGREEMENT_DEG))
    across_px = (photo.starts @ planes.normal)[np.argsort(planes.starts @ planes.normal, kind="stable")]
    if turned or (np.maximum.accumulate(across_px) - across_px).max() > ROUNDING_PX:
        raise RefusedError(
            "the plane positions and the frame locations on the photo contradict each other, "
            "so the scan could be mirrored or turned"
        )


def _scaled(photo: _Lines, *, length_mm: float, distance_mm: float) -> _Lines:
    """From photo pixels to mm. A B-scan's length gives a scale, which must bear out the slice distance."""
    mm_per_px = length_mm / photo.length
    across_px = photo.starts @ photo.normal
    gaps_px = np.diff(np.sort(across_px))
    across_mm: Floats = across_px * mm_per_px
    if gaps_px.min() > 0 and np.ptp(gaps_px) <= ROUNDING_PX:  # even, so the stated distance is the finer
        across_mm = np.argsort(np.argsort(across_px)) * distance_mm
        gaps_px = gaps_px.mean(keepdims=True)
    low_mm, high_mm = gaps_px.min() * mm_per_px, gaps_px.max() * mm_per_px
    if not low_mm * (1 - AGREEMENT_SHARE) <= distance_mm <= high_mm * (1 + AGREEMENT_SHARE):
        raise RefusedError(
            f"the spacing between B-scans is contradictory: {1000 * distance_mm:.0f} µm as stated, "
            f"{1000 * mm_per_px * np.median(gaps_px):.0f} µm by the frame locations"
        )
    along_mm = photo.starts @ photo.direction * mm_per_px
    return _Lines(np.outer(along_mm, photo.direction) + np.outer(across_mm, photo.normal), photo.direction)
