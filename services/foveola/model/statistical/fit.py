"""The first stage: fit shape and texture to whole B-scans, by minimising Eq. 7."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from foveola.domain.flat import AXIAL_UM
from foveola.domain.layers import Boundary
from foveola.model.statistical.descent import descend
from foveola.model.statistical.shape import CENTRES_MM, DISC_MM, Pose, ShapeModel, columns_mm
from foveola.model.statistical.texture import Texture, TextureModel, pooled

INITIAL = [Boundary.ILM, Boundary.IS_OS, Boundary.BM]  # the rows of `FlatScan.initial`
# Eq. 7 counts the paper's pixels, 2.3 µm deep and 512 to a B-scan. This is its second term for 1 µm RMS.
PER_INITIAL_UM = 3 * math.sqrt(3 * 512) / 512 / 2.3
CODE_WEIGHT = 0.01  # of the squared codes: keeps them within what the training set spans
CENTRE_STEP_MM = 0.2  # moves the fovea as far in a step as one SD moves a code
STEPS, RATE = 50, 0.25


@dataclass(frozen=True, kw_only=True, eq=False)
class Bscans:
    """Flattened B-scans, with what preprocessing found in them."""

    original: Tensor  # (B-scan, depth, A-scan)
    denoised: Tensor
    initial: Tensor  # (B-scan, 3, A-scan), in rows
    visible: Tensor  # (B-scan, A-scan): 1 or 0

    @cached_property
    def x_mm(self) -> Tensor:
        return columns_mm(self.visible.shape[1]).to(self.visible.device)

    @cached_property
    def texture(self) -> Texture:
        return Texture.of(self.original, self.denoised, self.visible)


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    rows: Tensor  # (B-scan, boundary, A-scan)
    from_fovea_mm: Tensor  # (B-scan, A-scan), positive towards the optic disc
    objective: Tensor  # (B-scan,)
    novelty_um: Tensor  # (B-scan, A-scan): see `ShapeModel.novelty_um`


def fit_bscans(bscans: Bscans, shape: ShapeModel, texture: TextureModel) -> Fit:
    """All B-scans at once. Each is fitted as a right and as a left eye, and keeps the better fit."""
    right, left = (_fit_side(bscans, shape, texture, side) for side in (1, -1))
    better = right.objective <= left.objective
    return Fit(
        rows=torch.where(better[:, None, None], right.rows, left.rows),
        from_fovea_mm=torch.where(better[:, None], right.from_fovea_mm, left.from_fovea_mm),
        objective=torch.minimum(right.objective, left.objective),
        novelty_um=torch.where(better[:, None], right.novelty_um, left.novelty_um),
    )


def _fit_side(bscans: Bscans, shape: ShapeModel, texture: TextureModel, side: int) -> Fit:
    x_mm, initial, share = pooled(bscans.x_mm), pooled(bscans.initial), bscans.texture.share
    ilm = initial[:, :1]
    misfits = shape.misfits((initial[:, 1:] - ilm) * AXIAL_UM, share, x_mm, INITIAL[1:], side=side)
    closest, examples = misfits.flatten(1).argmin(dim=1), len(shape.examples)
    codes, centre_mm = shape.examples[closest % examples], CENTRES_MM.to(x_mm.device)[closest // examples]

    def posed(shift: Tensor) -> Pose:
        return Pose(centre_mm + CENTRE_STEP_MM * shift, torch.full_like(shift, side))

    # The model knows no optic disc, so one at the edge of a wide scan must not bend the fit.
    share = share * (posed(torch.zeros_like(centre_mm)).in_model(x_mm) < DISC_MM) + 1e-9
    share = share / share.sum(dim=1, keepdim=True)
    macula = replace(bscans.texture, share=share)

    def objective(s: Tensor, t: Tensor, shift: Tensor) -> Tensor:
        rows = ilm + shape.samples_um(s) @ posed(shift).basis(x_mm) / AXIAL_UM
        # The paper compares T⁻¹(G) with t, which a free t makes zero for any shape. So compare G with T(t).
        unlike = macula.features(rows) / texture.scale - texture.components.generate(t)
        astray_um2 = ((rows[:, INITIAL] - initial) * AXIAL_UM).square().mean(dim=1)
        return (
            unlike.square().mean(dim=1).sqrt()
            + PER_INITIAL_UM * ((astray_um2 * share).sum(dim=1) + 1e-6).sqrt()
            + CODE_WEIGHT * torch.cat([s, t], dim=1).square().sum(dim=1)
        )

    usual = codes.new_zeros(len(codes), len(texture.components.linear))
    s, t, shift = descend(
        lambda *values: objective(*values).sum(),
        [codes, usual, torch.zeros_like(centre_mm)],
        steps=STEPS,
        rate=RATE,
    )
    basis = posed(shift).basis(bscans.x_mm)
    return Fit(
        rows=bscans.initial[:, :1] + shape.samples_um(s) @ basis / AXIAL_UM,
        from_fovea_mm=posed(shift).in_model(bscans.x_mm),
        objective=objective(s, t, shift),
        novelty_um=(shape.novelty_um(s)[:, None] @ basis)[:, 0],
    )
