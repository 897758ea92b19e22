"""Read DICOM attributes that may be absent, empty or malformed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.multival import MultiValue

from foveola.domain.arrays import Floats
from foveola.domain.errors import RefusedError


def value(dataset: Dataset, keyword: str) -> Any:
    """None if the attribute is absent or malformed."""
    try:
        return dataset.get(keyword)
    except Exception:  # pydicom converts on first access, and each type fails in its own way
        return None


def text(dataset: Dataset, keyword: str) -> str:
    found = value(dataset, keyword)
    parts = found if isinstance(found, MultiValue) else [found]
    return "\\".join(str(part) for part in parts if part is not None).strip()


def numbers(dataset: Dataset, keyword: str) -> Floats:
    """Empty unless all the values are finite numbers."""
    try:
        found = np.array(value(dataset, keyword), dtype=float, ndmin=1)
    except (TypeError, ValueError):
        return np.empty(0)
    return found if np.isfinite(found).all() else np.empty(0)


def integer(dataset: Dataset, keyword: str) -> int:
    found = numbers(dataset, keyword)
    if len(found) != 1:
        raise RefusedError(f"the header has no valid {keyword}")
    return int(found[0])


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    return list(value(dataset, keyword) or ())


def frame_count(dataset: Dataset) -> int:
    return integer(dataset, "NumberOfFrames") if "NumberOfFrames" in dataset else 1


def groups(datasets: Sequence[Dataset], keyword: str) -> list[Dataset]:
    """A functional group of each frame: its own, else the shared one, else the file's own attributes."""
    found = []
    for dataset in datasets:
        shared = items(dataset, "SharedFunctionalGroupsSequence")
        default = (items(shared[0], keyword) if shared else []) or [dataset]
        frames = items(dataset, "PerFrameFunctionalGroupsSequence")
        found += [(items(frame, keyword) or default)[0] for frame in frames] or default[:1]
    return found


def table(frames: list[Dataset], keyword: str, width: int) -> Floats | None:
    """(frame, width), or None unless every frame has that many numbers."""
    distinct = {id(frame): frame for frame in frames}  # a shared group is read once
    rows = {key: numbers(frame, keyword) for key, frame in distinct.items()}
    if not rows or any(len(row) != width for row in rows.values()):
        return None
    return np.array([rows[id(frame)] for frame in frames])
