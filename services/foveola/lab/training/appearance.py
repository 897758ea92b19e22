"""Give a reshaped example another appearance: lesions, shadows, another scanner's contrast and noise.

Greys run from 0 in the vitreous to 1 in the brightest band; lengths are in canonical pixels.
"""

import numpy as np
from scipy import ndimage

from foveola.domain.arrays import Floats
from foveola.lab.training import shape
from foveola.lab.training.shape import Shaped, bump, smooth_noise
from foveola.preprocess.flatten import DARKEST


def repaint(shaped: Shaped, rng: np.random.Generator) -> Floats:
    image = _add_lesions(shaped, rng)
    image = _vary_layers(image, shaped.knots, rng)
    image = _add_membranes(image, shaped.knots[0], rng)
    image = np.sign(image) * np.abs(image) ** np.exp(rng.normal(0, 0.22))
    image = _add_shadows(image, shaped.knots, rng)
    if rng.random() < 0.2:
        image = _raise_noise_floor(image, rng)
    return _vary_scanner(image, rng).astype(np.float32)


def _between(top: Floats, bottom: Floats, depth: int) -> Floats:
    """1 between two lines, 0 outside, with edges about two rows wide."""
    rows = np.arange(depth)[:, None]
    return np.asarray(np.clip((rows - top) / 2 + 0.5, 0, 1) - np.clip((rows - bottom) / 2 + 0.5, 0, 1))


def _grain(rng: np.random.Generator, size: tuple[int, ...], scale: tuple[float, ...]) -> Floats:
    grain = ndimage.gaussian_filter(rng.standard_normal(size, dtype=np.float32), scale, truncate=2.5)
    return np.asarray(grain / grain.std())


def _add_lesions(shaped: Shaped, rng: np.random.Generator) -> Floats:
    image, knots = shaped.image.astype(float), shaped.knots
    depth, width = image.shape
    rows, columns = np.arange(depth)[:, None], np.arange(width)

    def fill(mask: Floats, grey: float | Floats) -> None:
        image[:] += mask * (grey + rng.uniform(0.02, 0.06) * _grain(rng, image.shape, (0.7, 0.3)) - image)

    if (knots[shape.FLUID + 1] > knots[shape.FLUID] + 0.5).any():
        fill(_between(knots[shape.FLUID], knots[shape.FLUID + 1], depth), rng.uniform(0.02, 0.25))
    lift = knots[-1] - knots[shape.DEPOSIT]
    if (lift > 0.5).any():
        inside = rng.uniform(0.15, 0.7) + 0.06 * _grain(rng, image.shape, (2.5, 2))
        fill(_between(knots[shape.DEPOSIT], knots[-1], depth), inside)
        image += (
            np.exp(-((rows - knots[-1] + 1) ** 2) / 2.5) * np.minimum(lift / 6, 1) * rng.uniform(0.03, 0.3)
        )
        image *= 1 - rng.uniform(0, 0.4) * np.minimum(lift / 20, 1) * (rows > knots[-1])
    if shaped.swollen.any() and rng.random() < 0.85:
        grey = rng.uniform(0.02, 0.2)
        for band in (shape.INL, shape.ONL):
            top, height = knots[band], knots[band + 1] - knots[band]
            cysts = np.zeros_like(image)
            for a in rng.choice(width, rng.integers(0, 12), p=shaped.swollen**2 / (shaped.swollen**2).sum()):
                half = rng.uniform(0.2, 0.5)
                centre = top + height * rng.uniform(
                    half, 1 - half if band == shape.INL else max(0.8 - half, half)
                )
                radius = 1 + rng.uniform(0.03, 0.25) * height[a]
                reach = np.hypot((rows - centre) / (half * height + 0.1), (columns - a) / radius)
                cysts = np.maximum(cysts, np.clip((1 - reach) * 6, 0, 1) * (height[a] > 11))
            fill(cysts, grey)
    if shaped.cyst.any():
        wall = (1 - shaped.cyst**0.5) * (knots[shape.INL + 1] - knots[shape.INL]) / 2
        inside = _between(knots[shape.INL] + wall, knots[shape.INL + 1] - wall, depth)
        fill(inside, rng.uniform(0.02, 0.25))
    if rng.random() < (0.5 if shaped.swollen.any() or lift.any() else 0.03):  # exudates and migrated pigment
        for a in rng.integers(0, width, rng.integers(1, 10)):
            row, size = rng.uniform(knots[shape.INL, a], knots[shape.IS, a] + 1), rng.uniform(0.6, 2)
            image += rng.uniform(0.3, 0.7) * np.exp(
                -(((rows - row) / (1.7 * size)) ** 2) - ((columns - a) / size) ** 2
            )
    return np.asarray(image * (1 + 0.6 * shaped.bare * (rows > knots[-1])))


def _vary_layers(image: Floats, knots: Floats, rng: np.random.Generator) -> Floats:
    depth, width = image.shape
    if rng.random() < 0.5:
        for band in (shape.RNFL, shape.INL, shape.OPL, shape.ONL, shape.OS):
            change = 0.07 * (rng.normal() + smooth_noise(rng, width, 15))
            image = image * (1 + change * _between(knots[band], knots[band + 1], depth))
    if rng.random() < 0.12:  # a faded ellipsoid band
        faded = rng.uniform(0.2, 0.55) * bump(rng, width, rng.uniform(5, 50))
        image = image * (1 - faded * _between(knots[shape.OS] - 1, knots[shape.TIPS], depth))
    if rng.random() < 0.4:  # a brighter or darker choroid
        image = image * (1 + rng.normal(0, 0.17) * np.clip((np.arange(depth)[:, None] - knots[-1]) / 4, 0, 1))
    return image


def _add_membranes(image: Floats, ilm: Floats, rng: np.random.Generator) -> Floats:
    """A detached hyaloid; an epiretinal membrane or a mirror reflex on the ILM."""
    depth, width = image.shape
    if rng.random() < 0.15:
        line = ndimage.gaussian_filter1d(ilm, 12) - rng.uniform(6, 35) + 4 * smooth_noise(rng, width, 25)
        line = np.minimum(line, ilm - 1)
        glow = rng.uniform(0.1, 0.45) * np.exp(
            -(((np.arange(depth)[:, None] - line) / rng.uniform(1, 2)) ** 2)
        )
        image = image + glow * bump(rng, width, 60)
    if rng.random() < 0.3:  # it must not pass for a thin RNFL
        half = rng.uniform(1.2, 2.8)
        glow = rng.uniform(0.15, 0.55) * np.exp(-(((np.arange(depth)[:, None] - ilm - half) / half) ** 4))
        patches = np.clip(1 + rng.uniform(0, 0.5) * smooth_noise(rng, width, 3), 0, 1.2)
        image = image + glow * patches * bump(rng, width, rng.uniform(5, 70), power=4)
    return image


def _add_shadows(image: Floats, knots: Floats, rng: np.random.Generator) -> Floats:
    depth, width = image.shape
    for _ in range(rng.poisson(0.7)):  # vessels
        below = np.clip((np.arange(depth)[:, None] - knots[rng.integers(1, 4)]) / 10, 0, 1)
        image = image * (1 - rng.uniform(0.2, 0.75) * bump(rng, width, rng.uniform(1, 4)) * below)
    if rng.random() < 0.25:  # a floater, or the iris: on a log scale light is subtracted, on others divided
        shade = rng.uniform(0.3, 1.0) * bump(rng, width, rng.uniform(4, 35), power=rng.choice([2, 4]))
        dimmed = (
            np.maximum(image - shade, np.minimum(image, 0)) if rng.random() < 0.5 else image * (1 - shade)
        )
        floor = rng.uniform(0, 0.2) * (rng.random() < 0.3)
        image = dimmed + shade * (floor + rng.uniform(0.01, 0.09) * _grain(rng, image.shape, (0.6, 0.1)))
    return image


def _raise_noise_floor(image: Floats, rng: np.random.Generator) -> Floats:
    """A weak signal, as through a cataract. Speckle adds to the intensity, the grey's fourth power."""
    floor = 10 ** (-rng.triangular(10.5, 12, 24) / 10)
    fields = _grain(rng, (2, 2, *image.shape), (0, 0, rng.uniform(0.3, 0.9), 0))  # two A-scans make a pixel
    speckle = floor * (fields**2).mean(axis=1)
    greys = np.sqrt(np.sqrt(np.square(np.square(0.06 + 0.94 * image)) + speckle)).mean(axis=0)
    dark = 0.91 * floor**0.25
    return np.asarray((greys - dark) / (1.02 - dark))


def _vary_scanner(image: Floats, rng: np.random.Generator) -> Floats:
    width = image.shape[1]
    image = image * np.exp(rng.normal(0, 0.08) + 0.06 * smooth_noise(rng, width, 25)) + rng.normal(0, 0.02)
    if rng.random() < 0.25:
        image = ndimage.gaussian_filter(image, rng.uniform(0, (1.1, 0.8)))
    elif rng.random() < 0.3:  # undo the blur that warping added
        image = image + rng.uniform(0.3, 1.2) * (image - ndimage.gaussian_filter1d(image, 1.0, axis=0))
    if rng.random() < 0.7:
        grain = _grain(rng, image.shape, (rng.uniform(0.2, 0.9), rng.uniform(0.1, 0.5)))
        image = image + grain * min(rng.exponential(0.035), 0.14)
    return np.asarray(np.maximum(image, DARKEST))
