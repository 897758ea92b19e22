"""Inverse nonlinear PCA, which learns from data with missing values (Scholz et al. 2005).

There is no encoder: the codes are learned along with the weights, and a missing value adds no error.
"""

import torch
from torch import Tensor

from foveola.model.statistical.components import Components
from foveola.model.statistical.descent import descend

FILL_ROUNDS = 15
STEPS, RATE = 500, 0.02
DECAY = 2e-5  # of the squared weights, against the mean squared error in units of the data's variance
CODE_DECAY = 2e-3


def learn_components(
    data: Tensor, *, count: int, hidden: int, generator: torch.Generator
) -> tuple[Components, Tensor]:
    """The components of (example, feature), and each example's code. NaN is missing.

    Every feature must be known in some example. With no hidden units the result is linear PCA.
    """
    known, mean = data.isfinite(), data.nanmean(dim=0)
    scale = (data - mean).square().nanmean().sqrt().clamp(min=1e-6)
    centred = ((data - mean) / scale).nan_to_num()

    def loss(
        codes: Tensor, mean: Tensor, linear: Tensor, inner: Tensor, bias: Tensor, outer: Tensor
    ) -> Tensor:
        model = Components(mean=mean, linear=linear, inner=inner, bias=bias, outer=outer)
        error = ((model.generate(codes) - centred) * known).square().sum() / known.sum()
        weights = linear.square().sum() + inner.square().sum() + outer.square().sum()
        return error + DECAY * weights + CODE_DECAY * codes.square().mean()

    codes, linear = _linear_start(centred, known, count)
    inner = torch.randn(count, hidden, generator=generator) / count**0.5
    bias, outer = torch.randn(hidden, generator=generator) / 2, torch.zeros(hidden, len(mean))
    start = [codes, torch.zeros_like(mean), linear, inner, bias, outer]
    codes, shift, linear, inner, bias, outer = descend(loss, start, steps=STEPS, rate=RATE)

    middle, spread = codes.mean(dim=0), codes.std(dim=0, correction=0).clamp(min=1e-3)
    components = Components(
        mean=mean + scale * (shift + middle @ linear),
        linear=scale * spread[:, None] * linear,
        inner=spread[:, None] * inner,
        bias=bias + middle @ inner,
        outer=scale * outer,
    )
    return components, (codes - middle) / spread


def _linear_start(centred: Tensor, known: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Codes and axes by Eq. 2, filling the gaps from the last round's result."""
    filled = centred
    for _ in range(FILL_ROUNDS):
        axes = torch.linalg.eigh(filled.T @ filled).eigenvectors[:, -count:].flip(1)
        codes = filled @ axes
        filled = torch.where(known, centred, codes @ axes.T)
    spread = codes.square().mean(dim=0).sqrt().clamp(min=1e-3)
    return codes / spread, (axes * spread).T
