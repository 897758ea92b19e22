"""Fit the shape model to points that are already placed, any of which may be missing or wrong."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from foveola.domain.layers import Boundary
from foveola.model.statistical.shape import CENTRES_MM, DISC_MM, LAYERS, REACH_MM, SAMPLES, Pose, ShapeModel

POSING = [Boundary.RNFL_GCL, Boundary.INL_OPL, Boundary.BM]  # these show the side, the pit and the size
STARTS = 32  # of the model's examples
PLACED_SD_UM = 10.0  # how well the model follows a boundary, widened as neighbouring points err alike
OUTLIER_UM = 12.0
CENTRE_SD_MM = 0.1  # of the fovea's column, about the one that the search found
STEPS = 4


@dataclass(frozen=True, kw_only=True, eq=False)
class Placed:
    depth_um: Tensor  # (B-scan, boundary, column): below the model's ILM
    from_fovea_mm: Tensor  # (B-scan, column), positive towards the optic disc


def fit_points(shape: ShapeModel, depth_um: Tensor, weight: Tensor, x_mm: Tensor) -> Placed:
    """Robust Gauss-Newton steps towards depths (B-scan, boundary, column) of one volume.

    Only distances within a column count, so tilt and curvature do not, and the ILM may be missing.
    """
    codes, start = _start(shape, depth_um, weight, x_mm)
    from_fovea_mm = start.in_model(x_mm)
    weight = weight * ((from_fovea_mm > -REACH_MM) & (from_fovea_mm < DISC_MM))[:, None]
    values = functional.pad(codes, (0, 1))  # the last one moves the fovea's column

    def basis(shift: Tensor) -> Tensor:
        return Pose(start.centre_mm + CENTRE_SD_MM * shift, start.side).basis(x_mm)

    robust = weight
    for _ in range(STEPS):
        codes, here = values[:, :-1], basis(values[:, -1])
        samples_um = shape.samples_um(codes)
        fitted_um = samples_um @ here
        left_um = _centred(depth_um - fitted_um, robust)
        robust = weight / (1 + (left_um / OUTLIER_UM) ** 2)
        by_code = functional.pad(
            torch.unflatten(shape.components.slopes(codes), 2, (LAYERS, SAMPLES)), (0, 0, 1, 0)
        )
        by_code = torch.unflatten(by_code.flatten(1, 2) @ here, 1, (-1, len(Boundary)))
        by_shift = samples_um @ basis(values[:, -1] + 1) - fitted_um
        slopes = _centred(torch.cat([by_code, by_shift[:, None]], dim=1), robust[:, None]).flatten(2)
        weighted = slopes * (robust.flatten(1)[:, None] / PLACED_SD_UM**2)
        wanted = (weighted @ left_um.flatten(1)[..., None])[..., 0] - values
        values = values + torch.linalg.solve(weighted @ slopes.mT + torch.eye(values.shape[1]), wanted)
    return Placed(
        depth_um=shape.samples_um(values[:, :-1]) @ basis(values[:, -1]), from_fovea_mm=from_fovea_mm
    )


def _centred(values: Tensor, weight: Tensor) -> Tensor:
    """(..., boundary, column), less each column's weighted mean."""
    share = weight / weight.sum(dim=-2, keepdim=True).clamp(min=1e-6)
    return values - (values * share).sum(dim=-2, keepdim=True)


def _start(shape: ShapeModel, depth_um: Tensor, weight: Tensor, x_mm: Tensor) -> tuple[Tensor, Pose]:
    """The closest example. The whole volume has a say in each pose, since a shadow may hide the pit."""
    few = ShapeModel(components=shape.components, examples=shape.examples[:STARTS])
    seen_um, usable = depth_um[:, POSING] - depth_um[:, :1], weight[:, [Boundary.ILM, *POSING]].amin(dim=1)
    sides = [few.misfits(seen_um, usable, x_mm, POSING, side=side) for side in (1, -1)]
    misfit, example = torch.cat(sides, dim=1).min(dim=2)
    pose = (misfit + len(misfit) ** 0.5 * misfit.mean(dim=0)).argmin(dim=1)
    codes = few.examples[example.gather(1, pose[:, None])[:, 0]]
    return codes, Pose(CENTRES_MM[pose % len(CENTRES_MM)], 1.0 - 2 * (pose // len(CENTRES_MM)))
