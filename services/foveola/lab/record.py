"""Weights that remember which B-scans they learned from, so that no accuracy is reported on those."""

from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from foveola.batch.files import write_whole
from foveola.domain.arrays import Bytes
from foveola.domain.errors import FoveolaError

KEY = "trained_on"
DIGITS = 16


def fingerprints(volumes: Iterable[Bytes]) -> frozenset[str]:
    """A hash of the pixels of every B-scan in some arrays (B-scan, depth, A-scan)."""
    return frozenset(sha256(bscan.tobytes()).hexdigest()[:DIGITS] for pixels in volumes for bscan in pixels)


def write_weights(path: Path, tensors: Mapping[str, Tensor], *, trained_on: Iterable[str]) -> None:
    """`trained_on` holds the `fingerprints` of all real B-scans behind the weights."""
    plain = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    write_whole(path, save(plain, metadata={KEY: " ".join(sorted(trained_on))}))


def read_record(path: Path) -> frozenset[str]:
    try:
        with safe_open(path, framework="numpy") as file:
            record = (file.metadata() or {}).get(KEY)
    except (OSError, SafetensorError) as error:
        raise FoveolaError(f"the model {path} is missing or damaged") from error
    if record is None:
        raise FoveolaError(f"{path} does not record what it was trained on, so no test of it can be trusted")
    return frozenset(record.split())
