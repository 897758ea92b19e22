"""Nonlinear principal components: the generating function of Eq. 3 and 6 (Scholz et al. 2005)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from foveola.model.statistical.stored import Stored


@dataclass(frozen=True, kw_only=True, eq=False)
class Components(Stored):
    """A linear map plus one hidden layer. With no hidden units it is ordinary PCA.

    The codes of the training set have a mean of 0 and an SD of 1.
    """

    mean: Tensor  # (feature,)
    linear: Tensor  # (component, feature)
    inner: Tensor  # (component, hidden)
    bias: Tensor  # (hidden,)
    outer: Tensor  # (hidden, feature)

    def generate(self, codes: Tensor) -> Tensor:
        """(..., component) to (..., feature)."""
        return self.mean + codes @ self.linear + self._hidden(codes) @ self.outer

    def slopes(self, codes: Tensor) -> Tensor:
        """(..., component, feature): the derivative of `generate`."""
        return self.linear + (self.inner * (1 - self._hidden(codes) ** 2)[..., None, :]) @ self.outer

    def _hidden(self, codes: Tensor) -> Tensor:
        return torch.tanh(codes @ self.inner + self.bias)
