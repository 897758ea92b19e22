"""The shape of a B-scan: 26 samples of each boundary's distance from the ILM (Eq. 1 and 6).

The samples lie at fixed distances from the fovea's column, so one model serves any width and either eye.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from foveola.domain.flat import LATERAL_UM
from foveola.domain.layers import Boundary
from foveola.model.statistical.components import Components
from foveola.model.statistical.stored import Stored

SAMPLES = 26
LAYERS = len(Boundary) - 1
REACH_MM = 4.2  # of the outermost samples; beyond them the shape stays as it is there
DISC_MM = 3.2  # the optic disc may begin this far from the fovea
DENSE_MM = 1.0  # within this of the fovea the samples are 0.2 mm apart, and further out up to 0.7
SAMPLES_MM = DENSE_MM * torch.sinh(torch.linspace(-1, 1, SAMPLES) * math.asinh(REACH_MM / DENSE_MM))
CENTRES_MM = torch.linspace(-2.4, 2.4, 41)  # where the fovea's column is sought, from the middle of the scan
OFF_CENTRE_UM2 = 4.0  # the mean squared misfit that a fovea 1 mm off centre must make up for
LEVEL_SHARE = 0.9  # of a difference in mean thickness is forgiven, as eyes differ in that above all


@dataclass(frozen=True, eq=False)
class Pose:
    """How B-scans lie in the model."""

    centre_mm: Tensor  # (B-scan,): the fovea's column, from the middle of the scan
    side: Tensor  # (B-scan,): 1 if the nerve fibres thicken towards the last A-scan, else −1

    def in_model(self, x_mm: Tensor) -> Tensor:
        """(B-scan, column): mm from the fovea's column, positive towards the optic disc."""
        return (x_mm - self.centre_mm[:, None]) * self.side[:, None]

    def basis(self, x_mm: Tensor) -> Tensor:
        """(B-scan, sample, column): the weights that interpolate the samples at some columns."""
        reach = torch.asinh(self.in_model(x_mm) / DENSE_MM) / math.asinh(REACH_MM / DENSE_MM)
        place = (reach.clamp(-1, 1) + 1) * (SAMPLES - 1) / 2
        return (1 - (place[:, None] - torch.arange(SAMPLES, device=x_mm.device)[:, None]).abs()).relu()


def columns_mm(ascans: int) -> Tensor:
    """The A-scans of a flattened scan, from its middle."""
    return (torch.arange(ascans) - (ascans - 1) / 2) * LATERAL_UM / 1000


@dataclass(frozen=True, kw_only=True, eq=False)
class ShapeModel(Stored):
    components: Components  # of (layer × sample) distances in µm
    examples: Tensor  # (example, component): codes of training B-scans, to start from

    def __post_init__(self) -> None:
        """Try the tensors now, so that a foreign or damaged file fails as it is loaded."""
        if not self.samples_um(self.examples).isfinite().all():
            raise RuntimeError("the shape model holds values that are not numbers")

    def samples_um(self, codes: Tensor) -> Tensor:
        """(B-scan, boundary, sample): depth below the ILM, whose own row is 0."""
        below = torch.unflatten(self.components.generate(codes), -1, (LAYERS, SAMPLES))
        return torch.nn.functional.pad(below, (0, 0, 1, 0))

    def novelty_um(self, codes: Tensor) -> Tensor:
        """(B-scan, sample): how far any boundary lies outside the range of the training examples."""
        own, (low, high) = self.samples_um(codes), self.samples_um(self.examples).aminmax(dim=0)
        return (own - own.clamp(low, high)).abs().amax(dim=1)

    def misfits(
        self, seen_um: Tensor, weight: Tensor, x_mm: Tensor, boundaries: Sequence[Boundary], *, side: int
    ) -> Tensor:
        """(B-scan, centre, example) in µm²: how unlike each posed example some depths below the ILM are.

        `seen_um` is (B-scan, boundary, column), and `weight` (B-scan, column).
        """
        centres_mm = CENTRES_MM.to(x_mm.device)
        basis = Pose(centres_mm, torch.full_like(centres_mm, side)).basis(x_mm)
        samples_um = self.samples_um(self.examples)[:, list(boundaries)]
        usual_um = samples_um.mean(dim=(0, 2))[:, None]  # taken off both, to keep the squares small
        templates = torch.einsum("eks,psc->kcpe", samples_um - usual_um, basis).flatten(2)
        share = weight / weight.sum(dim=1, keepdim=True).clamp(min=1e-6)
        misfit = (OFF_CENTRE_UM2 * centres_mm**2).repeat_interleave(len(self.examples))
        for template, seen in zip(templates, (seen_um - usual_um).unbind(1), strict=True):
            level = share @ template - (share * seen).sum(dim=1, keepdim=True)
            squares = torch.cat([share, -2 * share * seen], dim=1) @ torch.cat([template**2, template])
            misfit = squares.addcmul_(level, level, value=-LEVEL_SHARE).add_(misfit)
        return torch.unflatten(misfit, 1, (len(centres_mm), -1))
