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
SCREEN_VOTES = 0.1  # their sum
BLOCK = 512  # pixels


@dataclass(frozen=True, kw_only=True, eq=False)
class Forest:
    """Every array is (boundary, tree, node). Node 0 is the root."""

    feature: Bytes
    threshold: Bytes
    child: Ints  # for a feature up to the threshold; the next node is for one above it. 0 in a leaf
    vote: Floats  # in a leaf, the share of training pixels that lay on the boundary. 0 elsewhere

    @classmethod
    def from_tensors(cls, tensors: dict[str, Tensor]) -> Self:
        """Raises `RuntimeError` unless every walk stays in its tree and ends. The evaluator trusts this."""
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
        planes, offsets = features.planes.ravel(), features.offsets.astype(np.uint32)
        sums = np.zeros((len(Boundary), np.prod(features.shape)), np.float32)
        for k, total in enumerate(sums):
            trees = offsets[self.feature[k]], self.threshold[k], self.child[k], self.vote[k]
            pixels = np.arange(len(total), dtype=np.uint32)
            _add_votes(total, pixels, planes, *(array[:SCREEN_TREES] for array in trees))
            if screen:
                total *= total >= SCREEN_VOTES
                pixels = pixels[total > 0]
            _add_votes(total, pixels, planes, *(array[SCREEN_TREES:] for array in trees))
        return np.asarray(sums.reshape(-1, *features.shape) / self.child.shape[1])


@jit
def _add_votes(
    total: Floats, pixels: Ints, planes: Bytes, offset: Ints, threshold: Bytes, child: Ints, vote: Floats
) -> None:
    """Take a block of pixels down a tree together, a level at a time.

    Their steps neither branch nor wait for each other, so the CPU overlaps them. Indices are unsigned,
    which spares numba's test for negative ones.
    """
    walking, nodes = np.empty(BLOCK, np.uint32), np.empty(BLOCK, np.uint16)
    for tree in range(len(child)):
        offsets, thresholds, children, votes = offset[tree], threshold[tree], child[tree], vote[tree]
        for start in range(0, len(pixels), BLOCK):
            count = min(BLOCK, len(pixels) - start)
            for i in range(count):
                walking[i], nodes[i] = pixels[start + i], 0
            while count:
                kept = np.uint64(0)
                for i in range(count):
                    pixel, node = walking[i], nodes[i]
                    total[pixel] += votes[node]
                    walking[kept] = pixel
                    nodes[kept] = children[node] + (planes[pixel + offsets[node]] > thresholds[node])
                    kept += np.uint64(children[node] != 0)
                count = int(kept)
