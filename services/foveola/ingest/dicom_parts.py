"""Volumes that come as several DICOM files: one instance a B-scan, or a concatenation."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np
from pydicom import Dataset

from foveola.domain.errors import RefusedError
from foveola.ingest.dicom_fields import frame_count, integer, numbers, text

_ALIKE = ("PatientID", "IssuerOfPatientID", "Rows", "Columns", "BitsAllocated", "PhotometricInterpretation")


@dataclass(frozen=True, slots=True)
class Part:
    """One file of a volume. It keeps no header, because a drive may hold a great many."""

    path: Path
    volume: str
    instance: str


def volume_uid(dataset: Dataset) -> str:
    """What the file shares with the other parts of its volume. Empty if it is whole."""
    if _is_concatenated(dataset):
        return text(dataset, "ConcatenationUID") or text(dataset, "SeriesInstanceUID")
    return text(dataset, "SeriesInstanceUID") if frame_count(dataset) == 1 else ""


def group(parts: Iterable[Part]) -> list[list[Path]]:
    """The files of each volume. A second copy of the files is a second volume."""
    copies: Counter[tuple[str, str]] = Counter()
    volumes = defaultdict(list)
    for part in parts:
        copies[part.volume, part.instance] += 1
        volumes[part.volume, copies[part.volume, part.instance]].append(part.path)
    return list(volumes.values())


def in_order(datasets: list[Dataset]) -> list[int]:
    """The indices of a volume's files, by their own numbers. Refuses a volume with a part missing."""
    if len({tuple(text(dataset, keyword) for keyword in _ALIKE) for dataset in datasets}) > 1:
        raise RefusedError("the files of its series differ in their patient, or in the size of their B-scans")
    if _is_concatenated(datasets[0]):
        return _concatenation_order(datasets)
    if len(datasets) == 1:
        return [0]
    instances = [integer(dataset, "InstanceNumber") for dataset in datasets]
    if (np.diff(sorted(instances)) != 1).any():
        raise RefusedError(
            f"a B-scan is missing or doubled: the series has {len(instances)} files, "
            f"numbered {min(instances)} to {max(instances)}"
        )
    return sorted(range(len(datasets)), key=instances.__getitem__)


def _is_concatenated(dataset: Dataset) -> bool:
    """A whole OCT file calls itself part 1 of 1, and the total is optional."""
    total = numbers(dataset, "InConcatenationTotalNumber")
    return bool(total[0] > 1 if total.size else text(dataset, "ConcatenationUID"))


def _concatenation_order(datasets: list[Dataset]) -> list[int]:
    offsets = [integer(dataset, "ConcatenationFrameOffsetNumber") for dataset in datasets]
    order = sorted(range(len(datasets)), key=offsets.__getitem__)
    expected = list(accumulate((frame_count(datasets[index]) for index in order[:-1]), initial=0))
    total = numbers(datasets[0], "InConcatenationTotalNumber")
    if sorted(offsets) != expected or (total != len(datasets)).any():
        raise RefusedError(
            f"the volume is split over several files, and with {len(datasets)} a part is missing"
        )
    return order
