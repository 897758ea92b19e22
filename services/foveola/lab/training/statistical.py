"""Train the statistical shape and texture model (Kajić et al. 2010, section 2.3)."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from foveola.domain.denoise import denoise
from foveola.domain.layers import Boundary
from foveola.lab.training.components import learn_components
from foveola.lab.training.examples import Example
from foveola.lab.training.network import Source
from foveola.lab.training.recipe import Corpus
from foveola.lab.training.shapes import HIDDEN, learn_shapes
from foveola.model.statistical import refine
from foveola.model.statistical.descent import descend
from foveola.model.statistical.fit import Bscans, Fit, fit_bscans
from foveola.model.statistical.method import StatisticalModel
from foveola.model.statistical.refine import AscanModel
from foveola.model.statistical.texture import FEATURES, TextureModel, pooled

SHAPES, IMAGES = 800, 128  # drawn from the examples
TEXTURE_COMPONENTS, TEXTURE_HIDDEN = 2, 6
GAMMA_SD, MAX_NOISE = 0.25, 0.2  # of the variation in the images, which stands for other scanners
MARGIN_PX = 24  # kept above and below the retina
UNTRACED_SD_PX, UNTRACED_WEIGHT = 6.0, 10.0  # what an offset is taken to be, and for how many A-scans
PROFILE_STEPS, PROFILE_RATE, PROFILE_BATCH = 400, 0.08, 384


def shipped_statistical(
    corpus: Corpus, *, leave_out: Collection[str] = (), hidden: int = HIDDEN
) -> dict[str, Tensor]:
    """The shipped model. It knows healthy eyes only, so that other shapes stand out."""
    sources = [Source(corpus.miami_without(leave_out), 0.75), Source(corpus.phantom, 0.25)]
    return train_statistical(sources, hidden=hidden)


def train_statistical(sources: Sequence[Source], *, seed: int = 0, hidden: int = HIDDEN) -> dict[str, Tensor]:
    """The tensors of a weights file. With no `hidden` units the shape's components are linear."""
    rng = np.random.default_rng(seed)
    generator = torch.Generator().manual_seed(seed)
    shape = learn_shapes(_draw(sources, SHAPES, rng), rng, hidden=hidden)
    bscans, rows, known = _batch(_draw(sources, IMAGES, rng), rng)
    texture = _learn_texture(bscans, rows, known, generator)
    fit = fit_bscans(bscans, shape, texture)
    ascan = _learn_profiles(_learn_offsets(bscans, fit, rows, known), bscans, fit, rows, known, generator)
    return StatisticalModel(shape=shape, texture=texture, ascan=ascan).tensors()


def _draw(sources: Sequence[Source], count: int, rng: np.random.Generator) -> list[Example]:
    """Examples by their sources' shares, in random order. None repeats before all of its source are drawn."""
    total = sum(source.share for source in sources if source.examples)
    drawn = [
        source.examples[int(index)]
        for source in sources
        if source.examples
        for index in np.resize(rng.permutation(len(source.examples)), round(count * source.share / total))
    ]
    return [drawn[index] for index in rng.permutation(len(drawn))]


def _batch(examples: Sequence[Example], rng: np.random.Generator) -> tuple[Bscans, Tensor, Tensor]:
    """B-scans padded to one size, with their traced rows and where these are known."""
    width = max(example.image.shape[1] for example in examples)
    depth = int(max(np.ptp(example.rows) for example in examples)) + 2 * MARGIN_PX
    parts = []
    for example in examples:
        top = int(example.rows.min()) - MARGIN_PX
        image = example.image.take(np.arange(top, top + depth), axis=0, mode="clip")
        image = np.sign(image) * np.abs(image) ** rng.lognormal(0, GAMMA_SD)
        image += rng.normal(0, MAX_NOISE * rng.random() ** 2, image.shape)
        spare = width - image.shape[1]
        pad = (0, 0), (spare // 2, spare - spare // 2)
        parts.append(
            [np.pad(part, pad, "edge") for part in (image, example.initial - top, example.rows - top)]
            + [np.pad(part, pad) for part in (example.known, np.ones_like(image[:1]))]
        )
    images, initial, rows, known, visible = (
        torch.tensor(np.array(part), dtype=torch.float32) for part in zip(*parts, strict=True)
    )
    bscans = Bscans(original=images, denoised=denoise(images), initial=initial, visible=visible[:, 0])
    return bscans, rows, known


def _learn_texture(bscans: Bscans, rows: Tensor, known: Tensor, generator: torch.Generator) -> TextureModel:
    """A layer whose lines are mostly guessed is missing, unless that holds for every example."""
    features = bscans.texture.features(pooled(rows))
    traced = known.sum(dim=2) > bscans.visible.sum(dim=1, keepdim=True) / 2
    missing = ~(traced[:, :-1] & traced[:, 1:]).repeat(1, FEATURES)
    scale = features.std(dim=0).clamp(min=0.02)
    components, _ = learn_components(
        (features / scale).masked_fill(missing & ~missing.all(dim=0), torch.nan),
        count=TEXTURE_COMPONENTS,
        hidden=TEXTURE_HIDDEN,
        generator=generator,
    )
    return TextureModel(components=components, scale=scale)


def _learn_offsets(bscans: Bscans, fit: Fit, rows: Tensor, known: Tensor) -> AscanModel:
    """The statistics of Eq. 8's matrix in each segment, by least squares on its known entries."""
    pull, follow, spread = [], [], []
    for segment in range(refine.SEGMENTS):
        own = (refine.segments(fit) == segment) & (bscans.visible > 0)
        misfits, offsets, weight = (
            part.mT[own] for part in (refine.misfits(bscans, fit), rows - fit.rows, known)
        )
        normal = torch.einsum("ak,ai,aj->kij", weight, misfits, misfits) + UNTRACED_WEIGHT * torch.eye(3)
        pull.append(torch.linalg.solve(normal, (weight * offsets).T @ misfits).T)
        left = (offsets - misfits @ pull[-1]) * weight
        above = torch.nn.functional.pad(left, (1, -1)) * weight
        follow.append((left * above).sum(dim=0) / (above.square().sum(dim=0) + UNTRACED_WEIGHT))
        total = (left - follow[-1] * above).abs().sum(dim=0) + UNTRACED_WEIGHT * UNTRACED_SD_PX
        spread.append(total / (weight.sum(dim=0) + UNTRACED_WEIGHT))  # the mean of |t| is its scale
    return AscanModel(
        pull=torch.stack(pull),
        follow=torch.stack(follow),
        spread_px=torch.stack(spread).clamp(min=0.5),
        profile=torch.zeros(len(Boundary), refine.TEXTURES, 2 * refine.FLANK_PX + 1),
    )


def _learn_profiles(
    model: AscanModel, bscans: Bscans, fit: Fit, rows: Tensor, known: Tensor, generator: torch.Generator
) -> AscanModel:
    """The weights that make the traced offsets most probable."""
    expected = model.expected(bscans, fit)
    profiles = refine.profiles(bscans, expected)
    distance = (rows - expected)[..., None] - refine.offsets_px(rows.device)
    target = ((1 - distance.abs()).relu() * known[..., None]).transpose(0, 1)
    masks = [(refine.segments(fit) == index) & (bscans.visible > 0) for index in range(refine.SEGMENTS)]
    groups = [(profiles[:, own], target[:, own]) for own in masks]
    turns = iter(
        torch.multinomial(
            torch.stack(masks).sum(dim=(1, 2)).float(), PROFILE_STEPS, True, generator=generator
        )
    )

    def balanced(profile: Tensor) -> AscanModel:
        """Weights that sum to zero give no score to a profile without features."""
        return replace(model, profile=profile - profile.mean(dim=2, keepdim=True))

    def loss(profile: Tensor) -> Tensor:
        segment = int(next(turns))
        across, wanted = groups[segment]
        chosen = torch.randint(across.shape[1], (PROFILE_BATCH,), generator=generator)
        probability, _ = balanced(profile).weigh(across[:, chosen], segment)
        return -(wanted[:, chosen] * (probability + 1e-4).log()).sum() / PROFILE_BATCH

    return balanced(*descend(loss, [model.profile], steps=PROFILE_STEPS, rate=PROFILE_RATE))
