"""Gradient descent, for fitting and for learning."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

MOMENTUM, MEMORY = 0.8, 0.98


def descend(loss: Callable[..., Tensor], start: Sequence[Tensor], *, steps: int, rate: float) -> list[Tensor]:
    """Minimise `loss(*values)` by Adam, with a rate that falls to zero.

    `torch.optim` would do, but its first use imports the compiler, which takes longer than a whole fit.
    """
    values = [value.clone().requires_grad_() for value in start]
    means, squares = ([torch.zeros_like(value) for value in values] for _ in range(2))
    for step in range(1, steps + 1):
        with torch.enable_grad():
            slopes = torch.autograd.grad(loss(*values), values)
        size = rate * math.cos(math.pi / 2 * step / (steps + 1)) ** 2
        size *= math.sqrt(1 - MEMORY**step) / (1 - MOMENTUM**step)
        for value, slope, mean, square in zip(values, slopes, means, squares, strict=True):
            mean.lerp_(slope, 1 - MOMENTUM)
            square.lerp_(slope * slope, 1 - MEMORY)
            value.detach().addcdiv_(mean, square.sqrt().add_(1e-10), value=-size)
    return [value.detach() for value in values]
