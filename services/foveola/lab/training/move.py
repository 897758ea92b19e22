"""Move a trained network's boundaries by a small part of a row."""

import torch

from foveola.domain.arrays import Floats
from foveola.model.network import BoundaryNet


def move_boundaries(net: BoundaryNet, deeper_px: Floats) -> None:
    """Each of the last layer's three taps is shifted, and spread over the three again by a parabola."""
    kernel = net.head.weight.detach()  # (boundary, channel, tap, 1)
    at = torch.tensor([-1.0, 0.0, 1.0]) - torch.from_numpy(deeper_px).float().view(-1, 1)
    spread = torch.stack([at * (at - 1) / 2, 1 - at**2, at * (at + 1) / 2], dim=1).to(kernel.device)
    kernel.copy_(torch.einsum("knt,kctw->kcnw", spread, kernel))
