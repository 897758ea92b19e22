"""Decision trees as plain arrays, and their compiled evaluator."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from foveola.domain.arrays import Bytes, Floats, Ints
from foveola.domain.jit import jit
from foveola.domain.layers import Boundary
from foveola.model.forest.features import FEATURES, Features

DTYPES = {"feature": torch.uint8, "threshold": torch.uint8, "child": torch.int16, "vote": torch.float32}
# Most pixels are nowhere near a boundary. Where the first trees agree on that, the rest are not asked.
SCREEN_TREES = 3
SCREEN_VOTES = 0.02  # their sum


@dataclass(frozen=True, kw_only=True, eq=False)
class Forest:
    """Every array is (boundary, tree, node). Node 0 is the root."""

    feature: Bytes
    threshold: Bytes
    child: Ints  # for a feature up to the threshold; the next node is for one above it. 0 in a leaf
    vote: Floats  # in a leaf, the share of training pixels that lay on the boundary

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> Self:
        """Raises `RuntimeError` unless every walk stays inside the arrays and ends: `_walk` checks nothing."""
        if {name: tensor.dtype for name, tensor in tensors.items()} != DTYPES:
            raise RuntimeError("these are not the arrays of a forest")
        shape, *others = {tensor.shape for tensor in tensors.values()}
        if others or len(shape) != 3 or shape[0] != len(Boundary) or 0 in shape:
            raise RuntimeError("the forest's arrays have the wrong shape")
        forest = cls(**{name: tensor.contiguous().numpy() for name, tensor in tensors.items()})
        onwards = (forest.child > np.arange(shape[2])) & (forest.child < shape[2] - 1)
        if not (onwards | (forest.child == 0)).all():
            raise RuntimeError("a node of the forest points backwards or outside its tree")
        if forest.feature.max() >= len(FEATURES):
            raise RuntimeError("a node of the forest reads an unknown feature")
        if not ((forest.vote >= 0) & (forest.vote <= 1)).all():
            raise RuntimeError("a vote of the forest is not between 0 and 1")
        return forest

    def tensors(self) -> dict[str, Tensor]:
        return {name: torch.from_numpy(array) for name, array in vars(self).items()}

    def votes(self, features: Features, *, screen: bool = True) -> Floats:
        """(boundary, depth, A-scan): the mean over the trees. With `screen`, 0 where the first say no."""
        planes, offsets = features.planes.ravel(), features.offsets.astype(np.uint64)
        votes = np.zeros((len(Boundary), *features.shape), np.float32)
        least = SCREEN_VOTES if screen else 0.0
        for k, out in enumerate(votes):
            _walk(
                planes,
                offsets[self.feature[k]],
                self.threshold[k],
                self.child[k],
                self.vote[k],
                least,
                out.ravel(),
            )
        return votes


@jit
def _walk(
    planes: Bytes, offset: Ints, threshold: Bytes, child: Ints, vote: Floats, least: float, out: Floats
) -> None:
    """One tree at a time, so that it stays in the cache. Unsigned indices spare numba's test for negatives."""
    pixels = np.arange(len(out)).astype(np.uint64)
    for tree in range(len(child)):
        if tree == SCREEN_TREES:
            out[out < least] = 0
            pixels = np.flatnonzero(out >= least).astype(np.uint64)
        offsets, thresholds, children, votes = offset[tree], threshold[tree], child[tree], vote[tree]
        for pixel in pixels:
            node = np.uint64(0)
            while children[node]:
                node = np.uint64(children[node]) + np.uint64(planes[pixel + offsets[node]] > thresholds[node])
            out[pixel] += votes[node]
    out /= len(child)
