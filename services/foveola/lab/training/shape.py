"""Give an example another anatomy: each layer its own thickness, and now and then a disease.

Lengths are in canonical pixels: 3.87 µm in depth and 23 µm across.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from foveola.domain.arrays import Floats, Mask
from foveola.domain.layers import Boundary
from foveola.lab.training.examples import Example
from foveola.lab.warp import warp_depth

# The nine boundaries and three more knots cut an A-scan into these bands.
RNFL, GCIPL, INL, OPL, ONL, IS, OS, FLUID, TIPS, RPE, DEPOSIT = range(11)
BOUNDARY_KNOTS = [0, 1, 2, 3, 4, 5, 6, 8, 11]
DISEASED_PX = 28  # from IS-OS to BM: an example with more has lesions of its own
SPREAD = np.array([0.3, 0.22, 0.18, 0.18, 0.2, 0.1, 0.1, 0, 0.15, 0.1, 0])  # SD of ln(thickness factor)


@dataclass(frozen=True, eq=False)
class Shaped:
    image: Floats
    knots: Floats  # (12, A-scan)
    known: Mask  # (boundary, A-scan)
    swollen: Floats  # (A-scan,): 0 to 1, where cysts belong
    cyst: Floats  # (A-scan,): the share of the INL that one large cyst fills
    bare: Floats  # (A-scan,): 0 to 1, where the RPE is lost and more light reaches the choroid

    @property
    def rows(self) -> Floats:
        return self.knots[BOUNDARY_KNOTS]


def reshape(example: Example, shape: tuple[int, int], rng: np.random.Generator, *, ill: bool) -> Shaped:
    depth, width = shape
    image, rows, known = _window(example, width, rng)
    tips_end = rows[Boundary.OS_RPE] + 0.4 * (rows[Boundary.BM] - rows[Boundary.OS_RPE])
    source = np.array([*rows[:8], rows[7], tips_end, rows[8], rows[8]])
    bands = np.diff(source, axis=0)
    vigour = rng.choice([0.3, 1.0, 1.0])
    for band, spread in zip(bands, SPREAD, strict=True):
        band *= np.exp(vigour * spread * (rng.normal() + 0.5 * smooth_noise(rng, width, 18)))

    swollen, cyst, bare = _nowhere(width)
    if rng.random() < 0.08:
        bands[[RNFL, GCIPL]] *= rng.uniform(0.35, 0.8, (2, 1))
    elif rng.random() < 0.2:  # as under the arcades and towards the optic disc
        bands[RNFL] = np.minimum(bands[RNFL] * rng.uniform(1.5, 3.5), np.maximum(bands[RNFL], 45))
        bands[GCIPL] *= rng.uniform(0.55, 1)
    if ill and known[Boundary.IS_OS].any() and bands[OS:].sum(axis=0).max() < DISEASED_PX:
        swollen, cyst, bare = _add_disease(bands, rng, room_px=depth - 110)

    floor = rng.uniform(0, 1) ** 3 * (
        5 * smooth_noise(rng, width, 35) + rng.normal(0, 9) * np.linspace(-1, 1, width)
    )
    floor -= floor.max()
    bands *= min(1.0, (depth - 22 + floor.min()) / bands.sum(axis=0).max())
    heights = np.concatenate([np.cumsum(bands[::-1], axis=0)[::-1], np.zeros((1, width))])
    knots = floor - heights
    knots += rng.uniform(6 - knots.min(), max(depth - 14, 6 - knots.min()))
    return Shaped(warp_depth(image, source, knots, depth), knots, known, swollen, cyst, bare)


def smooth_noise(rng: np.random.Generator, width: int, scale_px: float) -> Floats:
    """SD 1, varying over about `scale_px`."""
    phases = rng.normal(size=(4, 1)) * np.arange(width) / scale_px + rng.uniform(0, 2 * np.pi, (4, 1))
    return np.asarray(np.cos(phases).sum(axis=0) / np.sqrt(2))


def bump(rng: np.random.Generator, width: int, radius_px: float, *, power: float = 2.0) -> Floats:
    """0 to 1, at a random place. A higher power gives a flatter top and steeper sides."""
    return np.asarray(np.exp(-(np.abs((np.arange(width) - rng.uniform(0, width)) / radius_px) ** power)))


def _nowhere(width: int) -> list[Floats]:
    return list(np.zeros((3, width)))


def _window(example: Example, width: int, rng: np.random.Generator) -> tuple[Floats, Floats, Mask]:
    total = example.image.shape[1]
    step = min(np.exp(rng.normal(0, 0.13)), (total - 1) / width)
    # Starts are drawn past both ends and clipped, so that the edges of a scan are seen as often as the rest.
    start = np.clip(rng.uniform(-0.2 * width, total - 0.8 * width * step), 0, total - 1 - width * step)
    columns = np.rint(start + step * np.arange(width)).astype(int)[:: rng.choice([-1, 1])]
    return example.image[:, columns], example.rows[:, columns], example.known[:, columns]


def _add_disease(bands: Floats, rng: np.random.Generator, *, room_px: float) -> tuple[Floats, Floats, Floats]:
    width = bands.shape[1]
    swollen, cyst, bare = _nowhere(width)
    tall = room_px > 40
    if rng.random() < (0.75 if tall else 0.15):  # edema
        swollen = bump(rng, width, rng.uniform(15, 60), power=rng.uniform(1.3, 2.5))
        shares = rng.dirichlet([0.25, 0.7, 0.15, 1.2])
        bands[[GCIPL, INL, OPL, ONL]] += np.outer(shares, swollen) * rng.uniform(0.25, 1) * room_px
        if rng.random() < 0.45:  # one large cyst, which pushes the OPL down into the swollen ONL
            centre = np.argmax(swollen) + rng.normal(0, 5)
            cyst = np.sqrt(np.maximum(1 - ((np.arange(width) - centre) / rng.uniform(5, 18)) ** 2, 0))
            taken = bands[[GCIPL, OPL, ONL]] * cyst * rng.uniform(0.4, 0.9, (3, 1))
            bands[[GCIPL, OPL, ONL]] -= taken
            bands[INL] += taken.sum(axis=0)
    if rng.random() < 0.15:  # subretinal fluid
        dome = np.maximum(bump(rng, width, rng.uniform(12, 45)) - 0.25, 0)
        bands[FLUID] += dome * rng.uniform(0.2, 1) * room_px
    if rng.random() < (0.3 if tall else 0.5):  # drusen, or a detachment of the RPE
        for _ in range(rng.integers(1, 7)):
            radius = rng.uniform(2.5, 12) if rng.random() < 0.85 else rng.uniform(12, 35)
            dome = np.maximum(bump(rng, width, radius) - 0.15, 0) * radius * rng.uniform(0.6, 2.8)
            bands[DEPOSIT] = np.maximum(bands[DEPOSIT], dome)
        squeeze = np.exp(-ndimage.gaussian_filter1d(bands[DEPOSIT], 1) / rng.uniform(15, 50))
        bands[[ONL, IS, OS, TIPS]] *= squeeze
    if rng.random() < (0.15 if tall else 0.45):  # loss of the photoreceptors, outer segments first
        loss = bump(rng, width, rng.uniform(15, 120), power=4)
        bands[[OS, TIPS]] *= 1 - np.minimum(1.4 * loss, 1)
        bands[IS] *= 1 - loss**2
        bands[ONL] *= 1 - rng.uniform(0.3, 0.97) * loss
        bands[OPL] *= 1 - rng.uniform(0, 0.6) * loss
        bands[RNFL] *= 1 + rng.uniform(0, 1) * loss
        if rng.random() < 0.25:
            bare = loss**4
            bands[RPE] *= 1 - 0.65 * bare
    return swollen, cyst, bare
