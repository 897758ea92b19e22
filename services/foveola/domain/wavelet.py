"""The two-dimensional dual-tree complex wavelet transform, for a batch of images on any device.

Reference: Kingsbury 2001, with his near-symmetric (5, 7)-tap filters at the first level and his 10-tap
Q-shift filters below it. Along each axis the samples of the two trees alternate.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain
from typing import NamedTuple, Self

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
BLOCK = 8  # outputs of one matrix product: more multiplies zeros, and fewer wastes vector lanes
# The orientations that the high-low, high-high and low-high quadrants hold (depth first).
PAIRS = ((0, 5), (1, 4), (2, 3))
TREE_GAIN = 0.5**0.5  # of the trees' sum and difference. Each quadrant takes it from one high-pass filter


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

    def scaled(self, gain: float) -> Self:
        return type(self)(self.step, [{at: tap * gain for at, tap in phase.items()} for phase in self.phases])

    def beside(self, other: Self) -> Self:
        """Both filters in one pass: the even outputs are this one's, and the odd ones the other's."""
        return type(self)(self.step, list(chain(*zip(self.phases, other.phases, strict=True))))

    def __call__(self, values: Tensor, axis: int, *, onto: Tensor | None = None) -> Tensor:
        """Filter along an axis, which is mirrored at its ends. `onto` is another filter's result, to add to.

        The axis comes out outermost in memory. Matrix products read either layout as fast, so filtering
        one image both ways copies and pads nothing, which would take as long as the arithmetic.
        """
        moved = values.movedim(axis, 0)
        lines, plan = moved.flatten(1), _plan(self, len(moved), values.dtype, values.device)
        shape, beta = (plan.outputs, lines.shape[1]), int(onto is not None)
        out = lines.new_empty(shape) if onto is None else onto.movedim(axis, 0).view(shape)
        (down, across), width = lines.stride(), shape[1]
        for matrices, first_input, first_output in plan.pieces:
            count, outputs, inputs = matrices.shape
            start = lines.storage_offset() + first_input * down
            windows = lines.as_strided((count, inputs, width), (plan.stride * down, down, across), start)
            blocks = out.as_strided(
                (count, outputs, width), (outputs * width, width, 1), first_output * width
            )
            blocks.baddbmm_(matrices, windows, beta=beta)
        return out.view(-1, *moved.shape[1:]).movedim(0, axis)


class _Piece(NamedTuple):
    matrices: Tensor  # (block, output, input): one matrix, repeated
    first_input: int
    first_output: int


@dataclass(frozen=True)
class _Plan:
    """A filter's banded matrix, cut into its two mirrored ends and the equal blocks between them."""

    pieces: list[_Piece]
    stride: int  # inputs from one block to the next
    outputs: int


@lru_cache(1024)
def _plan(filter_: Filter, size: int, dtype: torch.dtype, device: torch.device) -> _Plan:
    phases = len(filter_.phases)
    outputs, stride = size // filter_.step * phases, BLOCK // phases * filter_.step
    reach = max(abs(offset) for phase in filter_.phases for offset in phase)
    source = np.pad(np.arange(size), reach, "symmetric")

    def piece(start: int, stop: int, count: int) -> _Piece:
        matrix = np.zeros((stop - start, size))
        for output in range(start, stop):
            for offset, tap in filter_.phases[output % phases].items():
                matrix[output - start, source[reach + output // phases * filter_.step + offset]] += tap
        first, last = np.flatnonzero(matrix.any(axis=0))[[0, -1]].tolist()
        with torch.inference_mode(False):  # the matrix outlives the caller's mode
            band = torch.tensor(matrix[:, first : last + 1], dtype=dtype, device=device)
            return _Piece(band.expand(count, -1, -1), first, start)

    skipped = -(-reach // stride)
    count = (size - reach) // stride - skipped
    if count < 1:
        return _Plan([piece(0, outputs, 1)], stride, outputs)
    start, stop = skipped * BLOCK, (skipped + count) * BLOCK
    pieces = [piece(0, start, 1), piece(start, start + BLOCK, count), piece(stop, outputs, 1)]
    return _Plan(pieces, stride, outputs)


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
    lowpass = _mirror(_mirror(images, DEPTH, -depth % 2**levels), WIDTH, -width % 2**levels)
    bands = []
    for level in range(levels):
        plain, scaled = _analysis(first=not level)
        both = scaled(lowpass, WIDTH)
        smooth, detail = scaled(both[..., ::2], DEPTH), plain(both[..., 1::2], DEPTH)
        bands.append(_to_complex([smooth[:, 1::2], detail[:, 1::2], detail[:, ::2]]))
        lowpass = smooth[:, ::2]
    return Pyramid(lowpass=lowpass, bands=bands, shape=(depth, width))


def inverse(pyramid: Pyramid) -> Tensor:
    lowpass = pyramid.lowpass
    for level in reversed(range(len(pyramid.bands))):
        low, high, scaled = _synthesis(first=not level)
        high_low, high_high, low_high = _to_trees(pyramid.bands[level])
        smooth = scaled(high_low, DEPTH, onto=low(lowpass, DEPTH))
        detail = high(high_high, DEPTH, onto=low(low_high, DEPTH))
        lowpass = scaled(detail, WIDTH, onto=low(smooth, WIDTH))
    return lowpass[:, : pyramid.shape[0], : pyramid.shape[1]]


@cache
def _analysis(*, first: bool) -> tuple[Filter, Filter]:
    low, high = FIRST_ANALYSIS if first else LATER_ANALYSIS
    return low.beside(high), low.beside(high.scaled(TREE_GAIN))


@cache
def _synthesis(*, first: bool) -> tuple[Filter, Filter, Filter]:
    low, high = FIRST_SYNTHESIS if first else LATER_SYNTHESIS
    return low, high, high.scaled(TREE_GAIN)


def _mirror(values: Tensor, axis: int, after: int) -> Tensor:
    """Extend the far end of an axis by its mirror image, end samples included, however short it is."""
    if not after:
        return values
    index = np.pad(np.arange(values.shape[axis]), (0, after), "symmetric")[values.shape[axis] :]
    tail = values.index_select(axis, torch.as_tensor(index, device=values.device))
    return torch.cat([values, tail], axis)


def _row_trees(quadrant: Tensor) -> tuple[Tensor, ...]:
    """The even and the odd rows, with the two trees along each row as real and imaginary parts."""
    pairs = torch.view_as_complex(torch.unflatten(quadrant, WIDTH, (-1, 2)))
    return torch.unflatten(pairs, DEPTH, (-1, 2)).unbind(DEPTH)


def _to_complex(quadrants: Sequence[Tensor]) -> Tensor:
    """The sum and the difference of the trees are two complex wavelets of mirrored orientation."""
    trees = [_row_trees(quadrant) for quadrant in quadrants]
    band = trees[0][0].new_empty((6, *trees[0][0].shape))
    for (even, odd), (one, other) in zip(trees, PAIRS, strict=True):
        torch.add(even, odd, alpha=1j, out=band[one])
        torch.add(even, odd, alpha=-1j, out=band[other])
    return band


def _to_trees(band: Tensor) -> Iterator[Tensor]:
    _, batch, depth, width = band.shape
    for one, other in PAIRS:
        quadrant = band.real.new_empty((2 * depth, batch, 2 * width)).movedim(0, DEPTH)
        even, odd = _row_trees(quadrant)
        torch.add(band[one], band[other], out=even)
        torch.sub(band[other], band[one], out=odd).mul_(1j)
        yield quadrant
