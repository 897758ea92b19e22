"""The parts of the model as named tensors, which is how a weights file holds them."""

from collections.abc import Mapping
from typing import Self, get_type_hints

from torch import Tensor


class Stored:
    """A dataclass whose fields are tensors, or other `Stored` dataclasses."""

    @classmethod
    def load(cls, tensors: Mapping[str, Tensor], prefix: str = "") -> Self:
        return cls(
            **{
                name: tensors[prefix + name] if kind is Tensor else kind.load(tensors, f"{prefix}{name}.")
                for name, kind in get_type_hints(cls).items()
            }
        )

    def tensors(self, prefix: str = "") -> dict[str, Tensor]:
        named: dict[str, Tensor] = {}
        for name, value in vars(self).items():
            if isinstance(value, Stored):
                named |= value.tensors(f"{prefix}{name}.")
            else:
                named[prefix + name] = value.detach().contiguous()
        return named
