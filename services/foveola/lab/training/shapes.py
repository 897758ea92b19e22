"""Learn the statistical model's shapes from traced B-scans."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage

from foveola.domain.arrays import Floats
from foveola.domain.flat import AXIAL_UM, LATERAL_UM
from foveola.domain.layers import Boundary
from foveola.lab.training.components import learn_components
from foveola.lab.training.examples import Example
from foveola.model.statistical.shape import LAYERS, SAMPLES_MM, ShapeModel, columns_mm

COMPONENTS, HIDDEN = 12, 32
STARTS = 96  # examples kept to start a fit from
LAYER_SD = 0.08  # how much each layer of a drawn example is thickened or thinned
STRETCH_SD = 0.06  # and how much it is widened, as eyes differ in length
MIN_KNOWN = 0.03  # share of the examples that must have traced a sample
FOVEA_REACH_MM = 1.5  # how far the fovea's column is sought, and how far its symmetry is judged


def learn_shapes(examples: Sequence[Example], rng: np.random.Generator, *, hidden: int) -> ShapeModel:
    """Each of `examples` is varied at random, so one may be given many times."""
    placed = {example: from_fovea_mm(example) for example in set(examples)}
    traced, guessed = np.array(
        [
            sample_shape(
                example, placed[example] * rng.lognormal(0, STRETCH_SD), rng.lognormal(0, LAYER_SD, LAYERS)
            )
            for example in examples
        ],
        np.float32,
    ).swapaxes(0, 1)
    data = np.where(np.isfinite(traced).mean(axis=0) < MIN_KNOWN, guessed, traced)
    generator = torch.Generator().manual_seed(int(rng.integers(2**31)))
    components, codes = learn_components(
        torch.from_numpy(data), count=COMPONENTS, hidden=hidden, generator=generator
    )
    return ShapeModel(components=components, examples=codes[:STARTS])


def from_fovea_mm(example: Example) -> Floats:
    """Each A-scan's distance from the fovea's column, positive towards the optic disc.

    The retina below the nerve fibres is symmetric about that column, and they thicken towards the disc.
    """
    ilm, fibres, bm = example.rows[[Boundary.ILM, Boundary.RNFL_GCL, Boundary.BM]]
    x_mm, below = columns_mm(len(ilm)).numpy(), ndimage.gaussian_filter1d(bm - fibres, 3)
    arm_mm = np.arange(0, FOVEA_REACH_MM, 2 * LATERAL_UM / 1000)
    centres_mm = x_mm[np.abs(x_mm) <= min(FOVEA_REACH_MM, x_mm[-1] / 2), None]
    right, left = (np.interp(centres_mm + side * arm_mm, x_mm, below) for side in (1, -1))
    # Dividing by the relief keeps a flat stretch from passing as symmetric.
    centre_mm = centres_mm[np.argmin(((right - left).var(axis=1) + 0.1) / ((right + left).var(axis=1) + 1))]
    return np.asarray((x_mm - centre_mm) * (1 if np.cov(x_mm, fibres - ilm)[0, 1] >= 0 else -1))


def sample_shape(example: Example, x_mm: Floats, factors: Floats) -> tuple[Floats, Floats]:
    """One row of Eq. 1, with each layer scaled by its factor: NaN where not traced, and then guessed."""
    order = np.argsort(x_mm)
    thickness_um = ndimage.gaussian_filter1d(np.diff(example.rows, axis=0), 2) * factors[:, None] * AXIAL_UM
    at_mm, x_mm = SAMPLES_MM.numpy(), x_mm[order]
    guessed = np.array([np.interp(at_mm, x_mm, line[order]) for line in thickness_um.cumsum(axis=0)])
    known = np.array([np.interp(at_mm, x_mm, line[order], left=0, right=0) > 0.5 for line in example.known])
    return np.where(known[1:] & known[0], guessed, np.nan).ravel(), guessed.ravel()
