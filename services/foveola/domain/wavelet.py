"""The two-dimensional dual-tree complex wavelet transform, for a batch of images on any device.

Reference: Kingsbury 2001, with his near-symmetric (5, 7)-tap filters at the first level and his 10-tap
Q-shift filters below it. Along each axis the samples of the two trees alternate.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import torch
from torch import Tensor

NEAR_SYMMETRIC_5 = np.array([-1, 5, 12, 5, -1]) / 20
NEAR_SYMMETRIC_7 = np.array([-3, -15, 73, 170, 73, -15, -3]) / 280
Q_SHIFT = np.array(
    [
        0.0511304052838317,
        -0.0139753702468888,
        -0.1098360516659709,
        0.2638395610589376,
        0.7666284677930372,
        0.5636557101270515,
        0.0008736226952171,
        -0.1002312195074762,
        -0.0016896812725282,
        -0.0061818818921164,
    ]
)
DEPTH, WIDTH = -2, -1
BLOCK = 16  # outputs of one matrix product: more multiplies zeros, and fewer wastes vector lanes
# The orientations that the high-low, high-high and low-high quadrants hold (depth first).
PAIRS = ((0, 5), (1, 4), (2, 3))


@dataclass(frozen=True, eq=False)
class Filter:
    """Output `len(phases) × n + p` is the sum of `tap × input[step × n + offset]` over `phases[p]`."""

    step: int
    phases: Sequence[Mapping[int, float]]  # offset to tap

    @classmethod
    def centered(cls, taps: Sequence[float] | np.ndarray) -> Self:
        return cls(1, [{k - len(taps) // 2: float(tap) for k, tap in enumerate(taps)}])

    def transposed(self) -> Self:
        phases: list[dict[int, float]] = [{} for _ in range(self.step)]
        for p, phase in enumerate(self.phases):
            for offset, tap in phase.items():
                phases[offset % self.step][p - offset // self.step * len(self.phases)] = tap
        return type(self)(len(self.phases), phases)

    def __call__(self, values: Tensor, axis: int) -> Tensor:
        """Filter along DEPTH or WIDTH, which is mirrored at its ends."""
        matrix, before = _block_matrix(self, values.dtype, values.device)
        size, stride = values.shape[axis], BLOCK // len(self.phases) * self.step
        after = -size % stride + matrix.shape[1] - stride - before
        windows = _mirror(values, axis, before, after).unfold(axis, matrix.shape[1], stride)
        blocks = windows.contiguous() @ matrix.T if axis == WIDTH else matrix @ windows.mT
        return blocks.flatten(axis - 1, axis).narrow(axis, 0, size // self.step * len(self.phases))


@cache
def _block_matrix(filter_: Filter, dtype: torch.dtype, device: torch.device) -> tuple[Tensor, int]:
    """The matrix that makes BLOCK outputs from a window of inputs, and how far back the window starts.

    A matrix product is several times as fast as a one-channel convolution, or a sum of shifted copies.
    """
    offsets = [offset for phase in filter_.phases for offset in phase]
    before, repeats = -min(offsets), BLOCK // len(filter_.phases)
    matrix = np.zeros(
        (repeats, len(filter_.phases), before + (repeats - 1) * filter_.step + max(offsets) + 1)
    )
    for n, p in np.ndindex(matrix.shape[:2]):
        for offset, tap in filter_.phases[p].items():
            matrix[n, p, before + n * filter_.step + offset] = tap
    with torch.inference_mode(False):  # the matrix outlives the caller's mode
        return torch.as_tensor(matrix.reshape(BLOCK, -1), dtype=dtype, device=device), before


def _tree(taps: np.ndarray, start: int) -> dict[int, float]:
    return {start + 2 * k: float(tap) for k, tap in enumerate(taps)}


def _modulated(taps: np.ndarray) -> np.ndarray:
    """The high-pass partner of a low-pass filter."""
    return np.asarray(taps * (-1.0) ** (np.arange(len(taps)) - len(taps) // 2))


_Q_HIGH = _modulated(Q_SHIFT)
# Each is a low-pass and a high-pass filter. The Q-shift pair is orthonormal, so its transpose undoes it.
FIRST_ANALYSIS = Filter.centered(NEAR_SYMMETRIC_5), Filter.centered(_modulated(NEAR_SYMMETRIC_7))
FIRST_SYNTHESIS = Filter.centered(NEAR_SYMMETRIC_7), Filter.centered(_modulated(NEAR_SYMMETRIC_5))
LATER_ANALYSIS = (
    Filter(4, [_tree(Q_SHIFT, -8), _tree(Q_SHIFT[::-1], -7)]),
    Filter(4, [_tree(_Q_HIGH, -7), _tree(_Q_HIGH[::-1], -8)]),
)
LATER_SYNTHESIS = LATER_ANALYSIS[0].transposed(), LATER_ANALYSIS[1].transposed()


@dataclass(frozen=True, kw_only=True, eq=False)
class Pyramid:
    lowpass: Tensor  # (batch, depth, width)
    # Finest first, each complex (orientation, batch, depth, width). The six orientations
    # answer to edges at about 15°, 45°, ... 165°.
    bands: Sequence[Tensor]
    shape: tuple[int, int]  # of the images


def forward(images: Tensor, *, levels: int) -> Pyramid:
    """Transform (batch, depth, width). The far edges are first mirrored up to a multiple of 2^levels."""
    _, depth, width = images.shape
    lowpass = _mirror(_mirror(images, DEPTH, 0, -depth % 2**levels), WIDTH, 0, -width % 2**levels)
    bands = []
    for level in range(levels):
        low, high = LATER_ANALYSIS if level else FIRST_ANALYSIS
        smooth, detail = low(lowpass, WIDTH), high(lowpass, WIDTH)
        bands.append(_to_complex([high(smooth, DEPTH), high(detail, DEPTH), low(detail, DEPTH)]))
        lowpass = low(smooth, DEPTH)
    return Pyramid(lowpass=lowpass, bands=bands, shape=(depth, width))


def inverse(pyramid: Pyramid) -> Tensor:
    lowpass = pyramid.lowpass
    for level in reversed(range(len(pyramid.bands))):
        low, high = LATER_SYNTHESIS if level else FIRST_SYNTHESIS
        high_low, high_high, low_high = _to_trees(pyramid.bands[level])
        smooth = low(lowpass, DEPTH).add_(high(high_low, DEPTH))
        detail = low(low_high, DEPTH).add_(high(high_high, DEPTH))
        lowpass = low(smooth, WIDTH).add_(high(detail, WIDTH))
    return lowpass[:, : pyramid.shape[0], : pyramid.shape[1]]


def _mirror(values: Tensor, axis: int, before: int, after: int) -> Tensor:
    """Extend an axis by its mirror image, end samples included, however short it is."""
    if not before and not after:
        return values
    size = values.shape[axis]
    if max(before, after) > size:
        index = torch.as_tensor(np.pad(np.arange(size), (before, after), "symmetric"), device=values.device)
        return values.index_select(axis, index)
    head, tail = values.narrow(axis, 0, before), values.narrow(axis, size - after, after)
    return torch.cat([head.flip(axis), values, tail.flip(axis)], axis)


def _row_trees(quadrant: Tensor) -> tuple[Tensor, ...]:
    """The even and the odd rows, with the two trees along each row as real and imaginary parts."""
    return torch.view_as_complex(quadrant.unflatten(WIDTH, (-1, 2))).unflatten(DEPTH, (-1, 2)).unbind(DEPTH)


def _to_complex(quadrants: Sequence[Tensor]) -> Tensor:
    """The sum and the difference of the trees are two complex wavelets of mirrored orientation."""
    trees = [_row_trees(quadrant) for quadrant in quadrants]
    band = trees[0][0].new_empty((6, *trees[0][0].shape))
    for (even, odd), (one, other) in zip(trees, PAIRS, strict=True):
        torch.add(even, odd, alpha=1j, out=band[one])
        torch.add(even, odd, alpha=-1j, out=band[other])
    torch.view_as_real(band).mul_(0.5**0.5)
    return band


def _to_trees(band: Tensor) -> Iterator[Tensor]:
    _, batch, depth, width = band.shape
    for one, other in PAIRS:
        quadrant = band.real.new_empty((batch, 2 * depth, 2 * width))
        even, odd = _row_trees(quadrant)
        torch.add(band[one], band[other], out=even)
        torch.sub(band[other], band[one], out=odd).mul_(1j)
        yield quadrant.mul_(0.5**0.5)
