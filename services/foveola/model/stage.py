"""Boundary probabilities for a flattened scan."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor

from foveola.domain.errors import FoveolaError
from foveola.domain.flat import COST_PER_NAT, Evidence, FlatScan
from foveola.domain.layers import Boundary
from foveola.domain.options import Device, Method
from foveola.model.network import BoundaryNet

SHIPPED = Path(__file__).parent / "weights"
CPU_BATCH, CUDA_BATCH = 2, 32  # B-scans; on a CPU a small batch stays in the cache


@dataclass(frozen=True)
class Model:
    name: str  # the method and a hash of its weights
    device: torch.device
    logits: Callable[[FlatScan, slice], Tensor]  # (B-scan, boundary, depth, A-scan) for some B-scans


def weights_path(method: Method, folder: Path = SHIPPED) -> Path:
    return folder / f"{method}.safetensors"


def choose_device(device: Device) -> torch.device:
    if device is Device.CPU or (device is Device.AUTO and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise FoveolaError("CUDA was asked for, but PyTorch finds no CUDA device here")
    return torch.device("cuda")


@cache
def load_model(
    method: Method = Method.NETWORK, device: Device = Device.AUTO, folder: Path = SHIPPED
) -> Model:
    stored = weights_path(method, folder).read_bytes()
    where = choose_device(device)
    net = BoundaryNet()
    net.load_state_dict(load(stored))
    net = net.frozen().to(where)

    def logits(flat: FlatScan, bscans: slice) -> Tensor:
        images = torch.from_numpy(flat.pixels[bscans, None]).to(where, memory_format=torch.channels_last)
        scores: Tensor = net(images)
        return scores

    return Model(f"{method}-{sha256(stored).hexdigest()[:8]}", where, logits)


def weigh_evidence(flat: FlatScan, model: Model) -> Evidence:
    bscans, depth, ascans = flat.pixels.shape
    costs = np.empty((len(Boundary), bscans, ascans, depth), np.uint8)
    batch = CUDA_BATCH if model.device.type == "cuda" else CPU_BATCH
    # TF32 would round a GPU's results enough to differ visibly from a CPU's.
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for start in range(0, bscans, batch):
            some = slice(start, start + batch)
            log_p = model.logits(flat, some).permute(1, 0, 3, 2).contiguous().log_softmax(dim=3)
            costs[:, some] = log_p.mul_(-COST_PER_NAT).add_(0.5).clamp_(max=255).to(torch.uint8).cpu().numpy()
    return Evidence(costs=costs, flat=flat, model=model.name)
