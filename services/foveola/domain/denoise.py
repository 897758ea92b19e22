"""Speckle reduction by bivariate shrinkage of dual-tree complex wavelets.

Reference: Şendur and Selesnick 2002. They assume white noise. Speckle is spatially correlated, so here
every subband of every image gets its own estimate of the noise.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from foveola.domain.chunks import map_chunks
from foveola.domain.wavelet import DEPTH, WIDTH, forward, inverse

LEVELS = 4
STRENGTH = math.sqrt(3)  # the threshold's factor in the paper's model
FLAT_SHARE = 0.01  # of an image's mean energy at the finest level: below it lies padding, not noise
NOISE_SAMPLES = 400  # the fewest coefficients that a subband's median is taken from
MAX_ANISOTROPY = 3.0  # energy in one orientation beyond this many times the diagonals' is layers, not noise
CPU_CHUNK_PIXELS = 2**18  # so that the work stays in the cache
GPU_CHUNK_PIXELS = 2**24
TINY = 1e-20


def denoise(images: Tensor, *, levels: int = LEVELS) -> Tensor:
    """Denoise each of (batch, depth, width) on its own, on its device. The result is float32.

    The values may have any scale. Structures wider than about 2^levels pixels are left as they are.
    """
    if not len(images):
        return images.float()
    return torch.cat(map_chunks(lambda chunk: _denoise(chunk.float(), levels), in_chunks(images)))


def in_chunks(images: Tensor) -> tuple[Tensor, ...]:
    """Split a batch into the pieces that its device transforms fastest."""
    pixels = CPU_CHUNK_PIXELS if images.device.type == "cpu" else GPU_CHUNK_PIXELS
    return torch.split(images, max(pixels // (images.shape[1] * images.shape[2]), 1))


def _denoise(images: Tensor, levels: int) -> Tensor:
    pyramid = forward(images, levels=levels)
    energies = [band.real.square().addcmul_(band.imag, band.imag) for band in pyramid.bands]
    finest = energies[0].sum(dim=0)
    flat = (finest <= FLAT_SHARE * finest.mean(dim=(1, 2), keepdim=True)).float()
    parent = None
    for level in reversed(range(levels)):
        noise = _noise_energy(energies[level], functional.avg_pool2d(flat, 2**level) > 0.5)
        snr = energies[level].div_(noise + TINY)
        pyramid.bands[level].mul_(_gain(snr, parent))
        parent = snr
    return inverse(pyramid)


def _noise_energy(energy: Tensor, flat: Tensor) -> Tensor:
    """(orientation, batch, 1, 1), from the median, as most coefficients hold nothing but noise."""
    step = max(math.isqrt(flat[0].numel() // NOISE_SAMPLES), 1)
    sample = energy[..., ::step, ::step].masked_fill(flat[:, ::step, ::step], math.nan)
    # The energy of complex Gaussian noise is exponential, with its median at ln 2 of its mean.
    noise = sample.flatten(2).nanmedian(dim=2).values.nan_to_num() / math.log(2)
    return torch.minimum(noise, MAX_ANISOTROPY * (noise[1] + noise[4]) / 2)[..., None, None]


def _gain(snr: Tensor, parent: Tensor | None) -> Tensor:
    """How much of each coefficient to keep, given its energy and its parent's in units of the noise's."""
    signal = _window_mean(snr).sub_(1).clamp_(min=TINY)
    joint = snr + TINY**0.5
    if parent is not None:
        torch.unflatten(joint, DEPTH, (-1, 2)).add_(
            torch.stack([parent, parent], -1).flatten(-2)[..., None, :]
        )
    return signal.mul_(joint).rsqrt_().mul_(-STRENGTH).add_(1).clamp_(min=0)


def _window_mean(values: Tensor) -> Tensor:
    """Over the 5 × 5 coefficients around each."""
    padded = functional.pad(values, (2, 2, 2, 2), mode="replicate")
    for axis in (DEPTH, WIDTH):
        size = values.shape[axis]
        pairs = padded.narrow(axis, 0, size + 2) + padded.narrow(axis, 1, size + 2)
        padded = (pairs.narrow(axis, 0, size) + pairs.narrow(axis, 2, size)).add_(
            padded.narrow(axis, 4, size)
        )
    return padded.div_(25)
