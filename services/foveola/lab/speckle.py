"""Lower a B-scan's dynamic range with speckle synthesised from its own background.

Dynamic range is 10 log10 of the brightest band's intensity over the background's mean intensity.
Intensity is taken as the fourth power of the grey level, which undoes the Spectralis's display scale.
Reference: Kajić et al. 2010, section 3, after Efros and Freeman 2001.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from foveola.domain.arrays import Bytes, Floats
from foveola.domain.errors import RefusedError
from foveola.domain.geometry import Geometry
from foveola.ingest.heidelberg_vol import DISPLAY_POWER
from foveola.preprocess.stage import preprocess

PATCH_PX = (12, 24)  # several grains of speckle each way, so that seams are rare
BAND_UM = (12.0, 100.0)  # the window over which the brightest band is averaged, in depth and across
CLEAR_OF_RETINA_UM = 30.0  # above the ILM that thresholding finds
VITREOUS_UM = 400.0  # the depth of the strip that serves as background
MAX_BLACK_SHARE = 0.8  # a patch with more is padding; the scanner clips about a third of real background
PLAIN_PATCHES = (0.1, 0.8)  # quantiles of brightness; brighter patches hold floaters or the hyaloid


@dataclass(frozen=True, eq=False)
class Levels:
    peak: float  # the intensity of the brightest band in the median A-scan
    patches: Floats  # (patch, row, column): intensities of real background

    @property
    def floor(self) -> float:
        return float(self.patches.mean())

    @property
    def dynamic_range_db(self) -> float:
        return float(10 * np.log10(self.peak / self.floor))


def measure_levels(image: Bytes, geometry: Geometry) -> Levels:
    """Of one B-scan (depth, A-scan). Raises `RefusedError` if it shows no retina, or no noise above it."""
    flat = preprocess(image[None], geometry)
    ilm, _, rpe = flat.frame.to_native(flat.initial)[:, 0]
    first, last = flat.frame.imaged_rows[:, 0]
    rows, intensity = np.arange(len(image))[:, None], _intensity(image)
    imaged = (rows >= first) & (rows <= last)

    window = np.maximum(np.rint(np.divide(BAND_UM, (geometry.axial_um, geometry.lateral_um))), 1).astype(int)
    bands = ndimage.uniform_filter(intensity * imaged, window) * ((rows >= ilm) & (rows <= rpe))

    above_um = (ilm - rows) * geometry.axial_um - CLEAR_OF_RETINA_UM
    vitreous = np.where(imaged & (above_um > 0) & (above_um < VITREOUS_UM), intensity, np.nan)
    patches = sliding_window_view(vitreous, PATCH_PX)[::5, ::11].reshape(-1, *PATCH_PX)
    patches = patches[np.isfinite(patches).all(axis=(1, 2))]
    patches = patches[(patches == 0).mean(axis=(1, 2)) < MAX_BLACK_SHARE]
    if len(patches) == 0:
        raise RefusedError("it shows no background noise above the retina to synthesise speckle from")
    brightness = patches.mean(axis=(1, 2))
    low, high = np.quantile(brightness, PLAIN_PATCHES, method="nearest")
    return Levels(float(np.median(bands.max(axis=0))), patches[(brightness >= low) & (brightness <= high)])


def degrade(image: Bytes, levels: Levels, target_db: float, rng: np.random.Generator) -> Bytes:
    """Add speckle until the dynamic range is `target_db`. A B-scan that is already worse stays as it is."""
    ratio = 10 ** (target_db / 10)
    added = max(levels.peak - ratio * levels.floor, 0) / (ratio - 1)  # it raises the peak as well
    speckle = _fully_developed(_quilt(levels.patches, image.shape, rng), rng)
    greys = 255 * (_intensity(image) + added * speckle) ** (1 / DISPLAY_POWER)
    return np.asarray(np.minimum(np.rint(greys), 255), dtype=np.uint8)


def _intensity(image: Bytes) -> Floats:
    return np.asarray((image / np.float32(255)) ** DISPLAY_POWER)


def _quilt(patches: Floats, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Random patches side by side. Speckle has no structure wider than a grain, so they need no blending."""
    down, across = np.floor_divide(shape, PATCH_PX) + 1
    chosen = np.concatenate([patches, patches[:, ::-1, ::-1]])[
        rng.integers(2 * len(patches), size=(down, across))
    ]
    return np.asarray(chosen.swapaxes(1, 2).reshape(down * PATCH_PX[0], -1)[: shape[0], : shape[1]])


def _fully_developed(texture: Floats, rng: np.random.Generator) -> Floats:
    """The same grain with speckle's exponential intensities, of mean 1.

    A scanner subtracts its noise floor before display, which leaves the background's energy in sparse dots.
    Added as they are, those would hide far less of the retina than a real noise floor of the same mean.
    """
    shuffled = rng.permutation(texture.size)  # breaks ties, of which black has many
    order = shuffled[np.argsort(texture.ravel()[shuffled], kind="stable")]
    speckle = np.empty(texture.size, np.float32)
    speckle[order] = -np.log1p(-(np.arange(texture.size) + 0.5) / texture.size)
    return speckle.reshape(texture.shape)
