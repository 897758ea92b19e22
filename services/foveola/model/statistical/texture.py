"""Four texture features for each layer: G of Eq. 5."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from foveola.model.statistical.components import Components
from foveola.model.statistical.stored import Stored

FEATURES = 4
POOLED_ASCANS = 6  # 138 µm, finer than the shape's samples
EDGE_SCALES_PX = (1.0, 2.0, 4.0)
MIN_AREA_PX = 0.5  # a layer's mean thickness; keeps one that vanishes from dividing by zero


@dataclass(frozen=True, kw_only=True, eq=False)
class TextureModel(Stored):
    components: Components  # of features in units of `scale`
    scale: Tensor  # (feature,): the SD over the training set


@dataclass(frozen=True, kw_only=True, eq=False)
class Texture:
    """B-scans in pooled columns, summed down each, so that a layer's features take one look-up a boundary."""

    sums: Tensor  # (B-scan, 3, depth + 1, column): of the original, the denoised image, and its square
    edges: Tensor  # (B-scan, 1, depth, column)
    share: Tensor  # (B-scan, column): each column's weight in a mean

    @classmethod
    def of(cls, original: Tensor, denoised: Tensor, visible: Tensor) -> Self:
        maps = pooled(torch.stack([original, denoised, denoised**2], dim=1))
        smooth = torch.stack([blur(maps[:, 1].mT, scale).mT * scale for scale in EDGE_SCALES_PX]).mean(dim=0)
        weight = pooled(visible) + 1e-6
        return cls(
            sums=functional.pad(maps.cumsum(dim=2), (0, 0, 1, 0)),
            edges=torch.gradient(smooth, dim=1)[0][:, None],
            share=weight / weight.sum(dim=1, keepdim=True),
        )

    def features(self, rows: Tensor) -> Tensor:
        """(B-scan, 4 × layer) for rows (B-scan, boundary, column), free of the retina's gain and offset.

        They are the mean of the original, the mean and SD of the denoised image, and the lower edge.
        """
        share = self.share[:, None, :, None]
        totals = (at_rows(self.sums, rows[:, None] + 0.5) @ share)[..., 0]
        depth_px = (rows[:, None] @ share)[..., 0]
        original, mean, square = (totals.diff() / depth_px.diff().clamp(min=MIN_AREA_PX)).unbind(1)
        edge = (at_rows(self.edges, rows[:, None, 1:]) @ share)[:, 0, :, 0]
        spread = (square - mean**2).clamp(min=1e-4).sqrt()
        level, contrast = mean.mean(dim=1, keepdim=True), (mean.var(dim=1, keepdim=True) + 1e-3).sqrt()
        return torch.cat([original - level, mean - level, spread, edge], dim=1) / contrast


def pooled(values: Tensor) -> Tensor:
    """Means over groups of A-scans, along the last axis."""
    lines = values.reshape(-1, 1, values.shape[-1])
    return functional.avg_pool1d(lines, POOLED_ASCANS, ceil_mode=True).reshape(*values.shape[:-1], -1)


def blur(values: Tensor, sd_px: float) -> Tensor:
    """A Gaussian filter along the last axis."""
    places = torch.arange(values.shape[-1], device=values.device)
    distance = (places[:, None] - places).abs() / sd_px
    # Cut off, because the denormal numbers in its tails would slow the product many times.
    kernel = torch.exp(-0.5 * distance.clamp(max=4) ** 2) * (distance < 4)
    return values @ (kernel / kernel.sum(dim=0))


def at_rows(maps: Tensor, rows: Tensor) -> Tensor:
    """Interpolate (..., depth, column) at rows (..., any number, column)."""
    rows = rows.clamp(0, maps.shape[-2] - 1.001)
    above = rows.long().expand(*maps.shape[:-2], -1, -1)
    return torch.lerp(maps.gather(-2, above), maps.gather(-2, above + 1), rows.frac())
