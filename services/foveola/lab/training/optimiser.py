"""Muon (Jordan et al. 2024) for the network's hidden kernels, and AdamW for the rest."""

import torch
from torch import Tensor
from torch.optim.lr_scheduler import OneCycleLR

from foveola.model.network import BoundaryNet

WARM_SHARE = 0.08  # of the steps, in which the rate rises
MAX_GRADIENT = 2.0
MOMENTUM = 0.95
STEP_RMS = 0.2  # about that of AdamW's steps, so that both take one rate


class Optimiser:
    """One cycle of the learning rate. Muon reaches the same loss in fewer steps than AdamW alone.

    `torch.optim.Muon` takes no kernels, and works in bfloat16, which is slow on most CPUs.
    """

    def __init__(self, net: BoundaryNet, *, steps: int, rate: float) -> None:
        self.net = net
        hidden = (p for part in (net.down, net.context, net.narrow, net.up) for p in part.parameters())
        self.momenta = {kernel: torch.zeros_like(kernel) for kernel in hidden if kernel.ndim == 4}
        others = [p for p in net.parameters() if p not in self.momenta]
        adam = torch.optim.AdamW(others, rate, weight_decay=0.03, fused=True)
        plain = torch.optim.SGD(list(self.momenta), rate, weight_decay=0.1)
        self.schedules = [
            OneCycleLR(one, rate, total_steps=steps, pct_start=WARM_SHARE, cycle_momentum=one is adam)
            for one in (adam, plain)
        ]

    def descend(self, loss: Tensor) -> None:
        self.net.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self.net.parameters(), MAX_GRADIENT)
        for kernel, momentum in self.momenta.items():
            assert kernel.grad is not None
            ahead = kernel.grad.lerp(momentum.lerp_(kernel.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
            kernel.grad.copy_(orthogonalised(ahead).view(kernel.shape) * STEP_RMS * max(ahead.shape) ** 0.5)
        for schedule in self.schedules:
            schedule.optimizer.step()
            schedule.step()


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with values near 1, by five Newton-Schulz steps."""
    matrix = matrix / (matrix.square().sum().sqrt() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
