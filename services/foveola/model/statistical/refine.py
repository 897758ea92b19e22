"""The second stage: refine each A-scan, with a model of its offsets from the first stage (Eq. 8).

Each boundary's offset depends on the one above it. That makes a chain, so every combination of offsets is
weighed exactly, and no search can stop at a wrong edge.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from foveola.domain.layers import Boundary
from foveola.model.statistical.fit import INITIAL, Bscans, Fit
from foveola.model.statistical.stored import Stored
from foveola.model.statistical.texture import at_rows, blur

SEGMENT_EDGES_MM = (-0.6, 0.6, 2.2)  # temporal, foveal, nasal, and near the optic disc
SEGMENTS = len(SEGMENT_EDGES_MM) + 1
REACH_PX = 14  # of an offset
FLANK_PX = 8  # of the profile across a boundary
NARROW_PX, WIDE_PX = 1.0, 5.0  # smoothing along a boundary
TEXTURES = 3  # the narrow profile, the wide one, and the wide one's square
MAX_GAIN = 2.0  # in a shadow; a darker one gives weaker evidence
TAIL_FREEDOM = 4.0  # of Student's t: a vessel or a thinned layer is rare, not impossible
MAX_MISFIT_PX = 25.0


@dataclass(frozen=True, kw_only=True, eq=False)
class AscanModel(Stored):
    pull: Tensor  # (segment, 3, boundary): the expected offset, as a linear function of `misfits`
    follow: Tensor  # (segment, boundary): the share of the offset above that a boundary takes over
    spread_px: Tensor  # (segment, boundary): the scale of what is left
    profile: Tensor  # (boundary, texture, row): weights that score the texture across a boundary

    def expected(self, bscans: Bscans, fit: Fit) -> Tensor:
        """Rows (B-scan, boundary, A-scan) before the texture is looked at."""
        pull = self.pull[segments(fit)]
        offsets = torch.einsum("bja,bajk->bka", misfits(bscans, fit), pull)
        return fit.rows + blur(offsets, NARROW_PX)

    def weigh(self, profiles: Tensor, segment: int) -> tuple[Tensor, Tensor]:
        """For A-scans (boundary, A-scan, profile) of one segment: each offset's probability, and the
        logarithm of how much more the whole A-scan looks like layers than a featureless one does.
        """
        offsets = offsets_px(profiles.device)
        step = offsets - self.follow[segment, :, None, None] * offsets[:, None]
        prior = (1 + (step / self.spread_px[segment, :, None, None]) ** 2 / TAIL_FREEDOM) ** (
            -(TAIL_FREEDOM + 1) / 2
        )
        prior = prior / prior.sum(dim=2, keepdim=True)  # (boundary, offset above, offset)

        padded = [functional.pad(self.profile, (row, 2 * REACH_PX - row)) for row in range(len(offsets))]
        scores = profiles @ torch.stack(padded, dim=3).flatten(1, 2)
        best = scores.detach().amax(dim=2, keepdim=True)
        likely = (scores - best).clamp(min=-20).exp().unbind()

        down, totals = [], []
        above = torch.full_like(likely[0], 1 / len(offsets))
        for boundary in range(len(Boundary)):
            joint = above @ prior[boundary] * likely[boundary]
            totals.append(joint.sum(dim=1, keepdim=True))
            above = joint / totals[-1]
            down.append(above)
        up = [torch.ones_like(above)]
        for boundary in reversed(range(1, len(Boundary))):
            up.insert(0, (up[0] * likely[boundary]) @ prior[boundary].T / totals[boundary])
        return torch.stack(down) * torch.stack(up), (torch.stack(totals).log() + best).sum(dim=0)[:, 0]


@dataclass(frozen=True, kw_only=True, eq=False)
class Refined:
    rows: Tensor  # (B-scan, boundary, A-scan)
    sd_px: Tensor  # same shape
    layered: Tensor  # (B-scan, A-scan): the second value of `AscanModel.weigh`


def refine_ascans(bscans: Bscans, fit: Fit, model: AscanModel) -> Refined:
    rows, segment = model.expected(bscans, fit), segments(fit)
    across, offsets = profiles(bscans, rows), offsets_px(rows.device)
    moments = rows.new_empty(len(Boundary), *segment.shape, 2)
    layered = rows.new_empty(segment.shape)
    for index in range(SEGMENTS):
        own = segment == index
        probability, layered[own] = model.weigh(across[:, own], index)
        moments[:, own] = probability @ torch.stack([offsets, offsets**2], dim=1)
    mean, square = moments.transpose(0, 1).unbind(3)
    return Refined(rows=rows + mean, sd_px=(square - mean**2).relu().sqrt(), layered=layered)


def offsets_px(device: torch.device) -> Tensor:
    return torch.arange(-REACH_PX, REACH_PX + 1.0, device=device)


def segments(fit: Fit) -> Tensor:
    """(B-scan, A-scan): which of the four models an A-scan belongs to."""
    return torch.bucketize(fit.from_fovea_mm, fit.rows.new_tensor(SEGMENT_EDGES_MM))


def misfits(bscans: Bscans, fit: Fit) -> Tensor:
    """(B-scan, 3, A-scan): 1, and how far the initial IS-OS and end of the RPE lie below the fit."""
    misfit = (bscans.initial - fit.rows[:, INITIAL])[:, 1:].clamp(-MAX_MISFIT_PX, MAX_MISFIT_PX)
    return functional.pad(misfit, (0, 0, 1, 0), value=1.0)


def profiles(bscans: Bscans, rows: Tensor) -> Tensor:
    """(boundary, B-scan, A-scan, texture × row): the image across each boundary, at an even brightness."""
    depth = torch.arange(bscans.denoised.shape[1], device=rows.device)[:, None]
    inside = (depth >= rows[:, :1]) & (depth <= rows[:, -1:])
    bright = blur((bscans.denoised * inside).sum(dim=1) / inside.sum(dim=1).clamp(min=1), NARROW_PX)
    usual = (bright * bscans.visible).sum(dim=1) / bscans.visible.sum(dim=1).clamp(min=1)
    image = bscans.denoised / torch.maximum(bright, usual[:, None] / MAX_GAIN).clamp(min=0.1)[:, None]

    reach = torch.arange(-REACH_PX - FLANK_PX, REACH_PX + FLANK_PX + 1, device=rows.device)[:, None]
    across = at_rows(image[:, None].expand(-1, len(Boundary), -1, -1), rows[:, :, None] + reach) - 1
    narrow, wide = blur(across, NARROW_PX), blur(across, WIDE_PX)
    return torch.cat([narrow, wide, wide**2], dim=2).permute(1, 0, 3, 2)
