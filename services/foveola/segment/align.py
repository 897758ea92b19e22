"""Align two visits in the fundus plane, and tell whether they show the same eye.

A search over rotations and scales finds the basin; affine registration by mutual information finds its
floor (Lang et al. 2015, 2.3).
"""

from itertools import product

import numpy as np
import SimpleITK as sitk  # noqa: N813
from scipy import fft

from foveola.domain.arrays import Floats
from foveola.domain.geometry import Affine
from foveola.domain.series import Alignment
from foveola.segment.landmarks import CELL_MM, Landmarks

RELIEF_WEIGHT = 1.0
SEARCH_CELL_MM, SEARCH_CELLS = 0.09, 128
MAX_SHIFT_MM = 2.4
USUAL_POSES = tuple(product(np.arange(-12, 13, 3), 1.05 ** np.arange(-2, 3)))  # degrees and scales
RARE_POSES = tuple(product(np.arange(-21, 22, 3), 1.05 ** np.arange(-4, 5)))
MIN_MATCH = 0.3
MIN_OVERLAP_MM2 = 6.0


def align(fixed: Landmarks, moving: Landmarks) -> Alignment | None:
    """The map from `fixed` to `moving`, or None if their vessels do not match under any."""
    for poses in (USUAL_POSES, RARE_POSES):
        transform = register(fixed, moving, search(fixed, moving, poses))
        match = vessel_match(fixed, moving, transform)
        if match >= MIN_MATCH:
            return Alignment(transform, match)
    return None


def vessel_match(fixed: Landmarks, moving: Landmarks, transform: Affine) -> float:
    """The correlation of the vessel patterns. Thickness is left out: every eye has a pit."""
    points = transform(fixed.points_mm)
    both = fixed.known & (moving.sample(moving.known.astype(np.float32), points) > 0.5)
    if both.sum() * CELL_MM**2 < MIN_OVERLAP_MM2:
        return 0.0
    one, other = fixed.vessels[both], moving.sample(moving.vessels, points[both])
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-9))


def search(fixed: Landmarks, moving: Landmarks, poses: tuple[tuple[float, float], ...]) -> Affine:
    """The pose and shift with the highest cross-correlation."""
    steps_mm = fft.fftfreq(SEARCH_CELLS, 1 / SEARCH_CELLS) * SEARCH_CELL_MM
    grid_mm = np.stack(np.meshgrid(steps_mm, steps_mm), axis=-1)
    allowed = np.linalg.norm(grid_mm, axis=-1) <= MAX_SHIFT_MM
    spectrum = fft.rfft2(moving.sample(_projection(moving), moving.center_mm + grid_mm))
    image = _projection(fixed)

    def attempt(rotation_deg: float, scale: float) -> tuple[float, Affine]:
        pose = Affine.similarity(rotation_deg=rotation_deg, scale=scale)
        turned = fixed.sample(image, fixed.center_mm + pose.inverse(grid_mm))
        scores = fft.irfft2(spectrum * fft.rfft2(turned).conj())[allowed] / scale
        shift_mm = moving.center_mm + grid_mm[allowed][scores.argmax()] - pose(fixed.center_mm)
        return float(scores.max()), Affine(pose.matrix, shift_mm)

    return max((attempt(*pose) for pose in poses), key=lambda found: found[0])[1]


def register(fixed: Landmarks, moving: Landmarks, start: Affine) -> Affine:
    transform = sitk.AffineTransform(2)
    transform.SetCenter(fixed.center_mm.tolist())
    transform.SetMatrix(start.matrix.ravel().tolist())
    transform.SetTranslation((start(fixed.center_mm) - fixed.center_mm).tolist())
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(24)
    method.SetMetricFixedMask(_image(fixed, fixed.known.astype(np.uint8), every=2))
    method.SetMetricMovingMask(_image(moving, moving.known.astype(np.uint8)))
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(0.04, 3e-4, 60, 0.6, 1e-8)
    method.SetOptimizerScales([4.0] * 4 + [1.0] * 2)  # the matrix acts at about 2 mm from the centre
    method.SetInitialTransform(transform, inPlace=True)
    method.SetNumberOfWorkUnits(1)  # threads would add up in another order at each run
    try:
        method.Execute(_image(fixed, _projection(fixed), every=2), _image(moving, _projection(moving)))
    except RuntimeError:  # too little overlap, which the match then shows
        return start
    return Affine(np.reshape(transform.GetMatrix(), (2, 2)), np.array(transform.TransformPoint((0.0, 0.0))))


def _projection(landmarks: Landmarks) -> Floats:
    return landmarks.vessels + np.float32(RELIEF_WEIGHT) * landmarks.relief


def _image(landmarks: Landmarks, values: np.ndarray, *, every: int = 1) -> sitk.Image:
    image = sitk.GetImageFromArray(values[::every, ::every])
    image.SetOrigin(landmarks.origin_mm.tolist())
    image.SetSpacing([CELL_MM * every] * 2)
    return image
