"""The data and the schedule behind the shipped network.

Only sets whose terms allow it are read: Miami (Tian et al. 2015), RFSW (Wang et al. 2023),
OCTDL (Kulyabin et al. 2024) and that of Kermany et al. (2018).
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from foveola.domain.layers import Boundary
from foveola.ingest.image import SUFFIXES, read_image
from foveola.ingest.stage import read_scan
from foveola.lab.record import fingerprints
from foveola.lab.tracings import Traced, read_heidelberg_lines, read_traced
from foveola.lab.training.drift import Drift
from foveola.lab.training.examples import Example, phantom_examples, traced_examples
from foveola.lab.training.move import move_boundaries
from foveola.lab.training.network import Source, train
from foveola.lab.training.teacher import self_labelled, without_lag
from foveola.model.network import BoundaryNet

# One eye each. Subjects 1 and 8 are the same eye.
FOLDS = (("subject01", "subject08"), *((f"subject{number:02}",) for number in (2, 3, 4, 6, 7, 10)))
RFSW_LINES = {"ILM": Boundary.ILM, "INL": Boundary.INL_OPL, "BM": Boundary.BM}  # expert-corrected
# Experts and scanners draw the same edge at different heights. These are the rows by which each set's lines
# lie below ours. Training removes them, so that all sets teach one definition of total thickness. It lies
# between the Miami expert's and that of a Spectralis, which reads 2 rows thinner (docs/model.md).
MIAMI_DEEPER_PX = np.array([-0.45, 0, 0, 0, 0, 0, 0, 0, 0.07], np.float32)[:, None, None]
RFSW_DEEPER_PX = np.array([0.2, 0, 0, 0.4, 0, 0, 0, 0, 0.85], np.float32)[:, None, None]
PHANTOM_DEEPER_PX = np.array([-0.3, 0, 0, 0, 0, 0, 0, 0, 0], np.float32)[:, None]
# Rows by which the trained lines are moved deeper. Training places them only to about a tenth of a row, and
# the scanner's thickness and Bonn's BM leave less room than that.
MOVED_PX = np.array([0.02, 0, 0, 0, 0, 0, 0, 0, -0.06], np.float32)
# Axial and lateral µm. The single B-scans do not record theirs, so these are estimates.
UNLABELLED = {"rfsw-rp/visit2": (3.87, 11.6), "bscans/kermany": (3.87, 11.5), "bscans/octdl": (4.3, 9.0)}
PHANTOM_EYES = 50  # healthy, and as many diseased
PRETRAIN_STEPS = 3500
ROUNDS = (400, 3e-3), (600, 3e-3), (2100, 3e-3)  # steps and learning rate


@dataclass(frozen=True)
class Corpus:
    miami: dict[str, list[Example]]
    rfsw: list[Example]
    phantom: list[Example]
    diseased: list[Example]  # phantoms too
    unlabelled: list[Traced]  # one B-scan each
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
    unlabelled = list(_read_unlabelled(data))
    return Corpus(
        miami=miami,
        rfsw=traced_examples(rfsw),
        phantom=_phantoms(diseased=False),
        diseased=_phantoms(diseased=True),
        unlabelled=unlabelled,
        seen=fingerprints(one.pixels for one in (*subjects, rfsw, *unlabelled)),
    )


def _phantoms(*, diseased: bool) -> list[Example]:
    examples = phantom_examples(PHANTOM_EYES, diseased=diseased)
    return [replace(one, rows=np.maximum.accumulate(one.rows - PHANTOM_DEEPER_PX)) for one in examples]


def _read_unlabelled(data: Path) -> Iterator[Traced]:
    for folder, (axial_um, lateral_um) in UNLABELLED.items():
        paths = sorted(path for path in (data / folder).iterdir() if path.suffix in SUFFIXES)
        for path in paths[:: 1 + len(paths) // 40]:  # so that one dense volume does not outweigh the rest
            pixels = read_image(path)[None]
            rows = np.full((len(Boundary), 1, pixels.shape[2]), np.nan)
            yield Traced(name=path.name, pixels=pixels, rows=rows, axial_um=axial_um, lateral_um=lateral_um)


def pretrain(corpus: Corpus, *, device: torch.device, on_step: Callable[[float], None]) -> BoundaryNet:
    """A start that has seen no Miami eye, so that every fold can share it."""
    torch.manual_seed(0)
    net = BoundaryNet()
    sources = [Source(corpus.phantom, 0.5), Source(corpus.diseased, 0.33), Source(corpus.rfsw, 0.17)]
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
    """Learn from Miami. Each later round also learns from the last one's lines on the unlabelled scans."""
    subjects = [own for name, own in corpus.miami.items() if name not in leave_out]
    miami = [example for own in subjects for example in without_lag(own, net)]
    sources = [
        Source(miami, 0.7, Drift(len(miami))),
        Source(corpus.phantom, 0.06),
        Source(corpus.diseased, 0.06),
        Source(corpus.rfsw, 0.08),
    ]
    for seed, (steps, rate) in enumerate(ROUNDS, 1):
        labelled = [Source(list(self_labelled(corpus.unlabelled, net, device)), 0.1)] if seed > 1 else []
        train(net, sources + labelled, steps=steps, rate=rate, seed=seed, device=device, on_step=on_step)
    move_boundaries(net, MOVED_PX)
