"""Boundary probabilities for a flattened scan."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib import import_module
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor

from foveola.domain.arrays import Bytes
from foveola.domain.errors import FoveolaError
from foveola.domain.flat import COST_PER_NAT, Evidence, FlatScan
from foveola.domain.options import Device, Method

SHIPPED = Path(__file__).parent / "weights"

Scorer = Callable[[FlatScan], Iterator[Tensor]]
"""Logits (B-scan, boundary, depth, A-scan), for a softmax down each A-scan, a few B-scans at a time."""


@dataclass(frozen=True)
class Model:
    method: Method
    name: str  # the method and a hash of its weights
    scorer: Scorer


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
    method: Method = Method.NETWORK, device: Device = Device.AUTO, folder: Path | None = None
) -> Model:
    """The shipped model, or the one that `foveola train` wrote into `folder`."""
    method, where = Method(method), choose_device(Device(device))
    path = weights_path(method, folder or SHIPPED)
    try:
        stored = path.read_bytes()
        # Each method's module has `scorer(tensors, device) -> Scorer`, and is imported only if used.
        scorer = import_module(f"foveola.model.{method}").scorer(load(stored), where)
    except OSError as error:
        raise FoveolaError(f"cannot read the model {path}: {error.strerror}") from error
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise FoveolaError(f"{path} is damaged, or is not a Foveola {method} model") from error
    return Model(method, f"{method}-{sha256(stored).hexdigest()[:8]}", scorer)


def weigh_evidence(flat: FlatScan, model: Model) -> Evidence:
    # TF32 would round a GPU's results enough to differ visibly from a CPU's.
    with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        costs = np.concatenate([_costs(logits) for logits in model.scorer(flat)], axis=1)
    return Evidence(costs=costs, flat=flat, model=model.name)


def _costs(logits: Tensor) -> Bytes:
    log_p = logits.permute(1, 0, 3, 2).contiguous().log_softmax(dim=3)
    return log_p.mul_(-COST_PER_NAT).add_(0.5).clamp_(max=255).to(torch.uint8).cpu().numpy()
