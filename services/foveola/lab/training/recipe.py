"""The data and the schedule behind the shipped network.

Only sets whose terms allow it are read: Miami (Tian et al. 2015) and RFSW (Wang et al. 2023).
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from foveola.domain.layers import Boundary
from foveola.ingest.stage import read_scan
from foveola.lab.record import fingerprints
from foveola.lab.tracings import Traced, read_heidelberg_lines, read_traced
from foveola.lab.training.examples import Example, phantom_examples, traced_examples
from foveola.lab.training.network import Source, train
from foveola.model.network import BoundaryNet

# Subjects 1 and 8 are one eye, so they stay together.
FOLDS = (
    ("subject01", "subject08"),
    ("subject02", "subject03"),
    ("subject04", "subject06"),
    ("subject07", "subject10"),
)
RFSW_LINES = {"ILM": Boundary.ILM, "INL": Boundary.INL_OPL, "BM": Boundary.BM}  # expert-corrected
# Experts draw the same edge at slightly different heights. These are the rows by which each set's lines lie
# below the steepest point of the ILM's and BM's edges in its own images (for INL-OPL, below Miami's line).
# Training removes them, so that all sets and the phantom teach one definition of total thickness.
MIAMI_DEEPER_PX = np.array([-0.15, 0, 0, 0, 0, 0, 0, 0, 0.4], np.float32)[:, None, None]
RFSW_DEEPER_PX = np.array([1.2, 0, 0, 0.4, 0, 0, 0, 0, 0.9], np.float32)[:, None, None]
PHANTOM_EYES = 60
PRETRAIN_STEPS, FINISH_STEPS = 2500, 4500


@dataclass(frozen=True)
class Corpus:
    miami: dict[str, list[Example]]
    rfsw: list[Example]
    phantom: list[Example]
    seen: frozenset[str]  # the fingerprints of the real B-scans

    def miami_without(self, subjects: Collection[str]) -> list[Example]:
        return [example for name, own in self.miami.items() if name not in subjects for example in own]


def read_miami(data: Path) -> list[Traced]:
    return read_traced(data / "miami-healthy", axial_um=3.87, lateral_um=11.0)


def read_corpus(data: Path) -> Corpus:
    export = data / "rfsw-rp" / "visit1" / "export.xml"
    scan = read_scan(export)
    rfsw = Traced(
        name="rfsw",
        pixels=scan.pixels,
        rows=read_heidelberg_lines(export, RFSW_LINES) - RFSW_DEEPER_PX,
        axial_um=scan.geometry.axial_um,
        lateral_um=scan.geometry.lateral_um,
    )
    subjects = read_miami(data)
    miami = {one.name: traced_examples(replace(one, rows=one.rows - MIAMI_DEEPER_PX)) for one in subjects}
    seen = fingerprints(one.pixels for one in (*subjects, rfsw))
    return Corpus(miami, traced_examples(rfsw), phantom_examples(PHANTOM_EYES), seen)


def pretrain(corpus: Corpus, *, device: torch.device, on_step: Callable[[float], None]) -> BoundaryNet:
    """A start that has seen no Miami eye, so that every fold can share it."""
    torch.manual_seed(0)
    net = BoundaryNet()
    sources = [Source(corpus.phantom, 0.85), Source(corpus.rfsw, 0.15)]
    train(net, sources, steps=PRETRAIN_STEPS, rate=5e-3, seed=0, device=device, on_step=on_step)
    return net


def finish(
    net: BoundaryNet,
    corpus: Corpus,
    *,
    leave_out: Collection[str],
    device: torch.device,
    on_step: Callable[[float], None],
) -> None:
    sources = [
        Source(corpus.miami_without(leave_out), 0.74),
        Source(corpus.phantom, 0.14),
        Source(corpus.rfsw, 0.12),
    ]
    train(net, sources, steps=FINISH_STEPS, rate=4e-3, seed=1, device=device, on_step=on_step)
