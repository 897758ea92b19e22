"""The arrays that one stage leaves in the store for the next. All of them can be computed again."""

from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec
import numpy as np
import zstandard

from foveola.domain.arrays import Bytes
from foveola.domain.geometry import Geometry
from foveola.domain.quality import Traits
from foveola.domain.series import Series
from foveola.domain.surfaces import Surfaces
from foveola.runtime.errors import MissingError
from foveola.runtime.layout import WORK
from foveola.runtime.store import Store

Payload = TypeVar("Payload")

# Speckle does not compress, and this level passes over it quickly. Evidence shrinks several times.
_ZSTD_LEVEL = -1
UNREADABLE = msgspec.MsgspecError, zstandard.ZstdError


@dataclass(frozen=True, eq=False)
class Weighed:
    """`Evidence` without its flattened scan, which is in the store already."""

    costs: Bytes
    model: str
    unusual_shape: bool


@dataclass(frozen=True, eq=False)
class Outline:
    """What is needed to judge a scan's quality."""

    surfaces: Surfaces
    geometry: Geometry
    traits: Traits


@dataclass(frozen=True, eq=False)
class Listed:
    series: Series
    scan_ids: tuple[str, ...]  # of its visits


def pack(payload: object) -> bytes:
    """Any nest of dataclasses, arrays and plain values."""
    packer = zstandard.ZstdCompressor(level=_ZSTD_LEVEL, write_checksum=True)
    return packer.compress(msgspec.msgpack.encode(payload, enc_hook=_flatten))


def unpack(packed: bytes, kind: type[Payload]) -> Payload:
    """Raises one of `UNREADABLE`."""
    return msgspec.msgpack.decode(zstandard.decompress(packed), type=kind, dec_hook=_rebuild)


def save(store: Store, key: str, payload: object) -> None:
    store.put(key, pack(payload), durable=False)


def load(store: Store, key: str, kind: type[Payload]) -> Payload:
    """Raises `MissingError`. Work that cannot be read is deleted first, so that it is made again."""
    try:
        return unpack(store.get(key), kind)
    except UNREADABLE:
        if key.startswith(f"{WORK}/"):  # a caller's wrong key must not cost an original
            store.delete(key)
        raise MissingError(key) from None


def _flatten(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return value.dtype.str, value.shape, np.ascontiguousarray(value).data


def _rebuild(_: type, parts: Any) -> Any:
    dtype, shape, content = parts
    return np.frombuffer(bytearray(content), dtype).reshape(shape)  # compiled code wants it writable
