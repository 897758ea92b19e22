"""Train the boundary network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from foveola.lab.training.appearance import repaint
from foveola.lab.training.drift import Drift
from foveola.lab.training.examples import Example
from foveola.lab.training.optimiser import Optimiser
from foveola.lab.training.shape import reshape
from foveola.model.network import BoundaryNet

BATCH = 8
CROP_PX, TALL_CROP_PX = (128, 96), (208, 64)
TALL_SHARE = 0.2  # of batches, all diseased
ILL_SHARE = 0.25  # of the other examples
TARGET_SD_PX = 0.8
L1_WEIGHT = 0.3


@dataclass(frozen=True)
class Source:
    examples: Sequence[Example]
    share: float
    drift: Drift | None = None  # of its lines, which training measures and leaves out


def train(
    net: BoundaryNet,
    sources: Sequence[Source],
    *,
    steps: int,
    rate: float,
    seed: int,
    device: torch.device,
    on_step: Callable[[float], None] = lambda loss: None,
) -> None:
    """Train `net` in place. Boundaries that an example does not know add nothing to the loss."""
    rng = np.random.default_rng(seed)
    net.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = Optimiser(net, steps=steps, rate=rate)
    shares = np.array([source.share for source in sources])
    # Half precision saves a third of the time on a CPU that has the instructions, and is slow on others.
    half = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    torch.set_flush_denormal(True)  # the tails of a softmax otherwise slow a CPU several times
    try:
        for _ in range(steps):
            chosen = (sources[index] for index in rng.choice(len(sources), BATCH, p=shares / shares.sum()))
            drawn = [(source, int(rng.integers(len(source.examples)))) for source in chosen]
            images, rows, known = (part.to(device) for part in _batch(drawn, rng))
            with torch.autocast(device.type, torch.bfloat16, enabled=half):
                logits = net(images.contiguous(memory_format=torch.channels_last))
            loss, gaps = _loss(logits.float(), rows, known)
            optimiser.descend(loss)
            for (source, index), gaps_px in zip(drawn, gaps.detach().cpu().numpy(), strict=True):
                if source.drift:
                    source.drift.learn(index, gaps_px)
            on_step(loss.item())
    finally:
        torch.set_flush_denormal(False)


def _batch(drawn: Sequence[tuple[Source, int]], rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
    tall = rng.random() < TALL_SHARE
    images, rows, known = [], [], []
    for source, index in drawn:
        ill = tall or rng.random() < ILL_SHARE
        shaped = reshape(source.examples[index], TALL_CROP_PX if tall else CROP_PX, rng, ill=ill)
        images.append(repaint(shaped, rng)[None])
        rows.append(shaped.rows - (source.drift.deeper_px[index] if source.drift else 0))
        known.append(shaped.known)
    return (
        torch.from_numpy(np.array(images)),
        torch.from_numpy(np.array(rows, np.float32)),
        torch.from_numpy(np.array(known)),
    )


def _loss(logits: Tensor, rows: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """Cross-entropy against a narrow Gaussian, plus the gap from the mean to the true row. And those gaps."""
    log_p = logits.transpose(2, 3).contiguous().log_softmax(dim=3)
    depth = torch.arange(log_p.shape[3], device=logits.device, dtype=torch.float32)
    near = (rows.round()[..., None] + torch.arange(-3, 4, device=logits.device)).clamp(0, len(depth) - 1)
    target = torch.softmax(-0.5 * ((near - rows[..., None]) / TARGET_SD_PX) ** 2, dim=3)
    entropy = -(target * log_p.gather(3, near.long())).sum(dim=3)
    gaps = (rows - log_p.exp() @ depth) * known
    losses = entropy * known + L1_WEIGHT * 4 * torch.log1p(gaps.abs() / 4)
    return losses.sum() / known.sum().clamp(min=1), gaps
