import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from foveola.domain.denoise import denoise
from foveola.ingest.image import read_image

LAYERS = np.full((192, 160), 40.0)
LAYERS[70:85], LAYERS[85:110], LAYERS[110:118] = 150, 80, 200


def speckled(sd=20.0, grain_px=0.0):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=LAYERS.shape), grain_px)
    return LAYERS + noise * sd / noise.std()


def denoised(image):
    return denoise(torch.from_numpy(image)[None])[0].numpy()


def rms(error):
    return np.sqrt(np.mean(np.square(error, dtype=float)))


@pytest.mark.parametrize("sd", [3, 30])
@pytest.mark.parametrize(("grain_px", "share_left"), [(0, 0.35), (1, 0.55)])
def test_white_and_correlated_noise_of_unknown_level_is_reduced(sd, grain_px, share_left):
    assert rms(denoised(speckled(sd, grain_px)) - LAYERS) < share_left * sd


def test_a_clean_image_keeps_its_edges():
    assert np.abs(denoised(LAYERS) - LAYERS).max() < 1


@pytest.mark.parametrize("grey", [0, 255])
def test_padding_does_not_fool_the_noise_estimate(grey):
    padded = np.pad(speckled(), ((200, 50), (100, 40)), constant_values=grey)
    error = (denoised(padded)[200:-50, 100:-40] - LAYERS)[8:-8, 8:-8]
    assert rms(error) < 1.15 * rms(denoised(speckled()) - LAYERS)


def test_the_result_follows_the_scale_of_the_greys():
    np.testing.assert_allclose(denoised(speckled() / 255) * 255, denoised(speckled()), atol=0.02)


def test_an_image_is_not_affected_by_its_batch():
    batch = torch.from_numpy(np.array([speckled(3), speckled(40), 0 * LAYERS]))
    np.testing.assert_allclose(denoise(batch), [denoised(image) for image in batch.numpy()], atol=0.02)


@given(st.integers(0, 2), st.integers(1, 40), st.integers(1, 40), st.integers(0, 255))
def test_an_even_image_of_any_size_is_unchanged(batch, depth, width, grey):
    images = torch.full((batch, depth, width), grey, dtype=torch.uint8)
    np.testing.assert_allclose(denoise(images), images, atol=0.01)


def test_the_work_stays_on_the_device_of_the_images():
    assert denoise(torch.empty((2, 40, 30), device="meta")).device.type == "meta"


def test_real_speckle_is_reduced_more_than_by_a_median_filter(data):
    noisy, truth = (read_image(data / f"bscans/bioptigen/01-{kind}.png") for kind in ("noisy", "averaged"))
    median = ndimage.median_filter(noisy, (5, 15)).astype(float)
    assert rms(denoised(noisy.copy()) - truth) < 0.95 * rms(median - truth)
