import dtcwt
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from foveola.domain.wavelet import forward, inverse


@pytest.fixture
def oracle(monkeypatch):
    """The `dtcwt` package, with the two functions that NumPy 2 removed."""
    monkeypatch.setattr(np, "asfarray", lambda values, dtype=float: np.asarray(values, dtype), raising=False)
    monkeypatch.setattr(
        np, "issubsctype", lambda a, b: np.issubdtype(getattr(a, "dtype", a), b), raising=False
    )
    return dtcwt.Transform2d(biort="near_sym_a", qshift="qshift_a")


@pytest.mark.parametrize(("depth", "width", "levels"), [(48, 80, 4), (20, 36, 2), (33, 17, 1), (496, 64, 3)])
def test_coefficients_match_the_dtcwt_package(oracle, depth, width, levels):
    images = np.random.default_rng(0).normal(size=(2, depth, width))
    ours = forward(torch.from_numpy(images), levels=levels)
    for b, image in enumerate(images):
        theirs = oracle.forward(image, nlevels=levels)
        np.testing.assert_allclose(ours.lowpass[b], theirs.lowpass, atol=1e-12)
        for band, expected in zip(ours.bands, theirs.highpasses, strict=True):
            np.testing.assert_allclose(band[:, b].permute(1, 2, 0), expected, atol=1e-12)


@given(st.integers(1, 3), st.integers(1, 70), st.integers(1, 70), st.integers(1, 5))
def test_the_inverse_reconstructs_images_of_any_size(batch, depth, width, levels):
    images = torch.from_numpy(np.random.default_rng(0).normal(size=(batch, depth, width)))
    np.testing.assert_allclose(inverse(forward(images, levels=levels)), images, atol=1e-12)


def test_an_edge_has_nearly_the_same_energy_wherever_it_lies():
    edges = (
        (torch.arange(64)[None, :, None] >= torch.arange(28, 36)[:, None, None]).float().expand(-1, -1, 16)
    )
    energy = forward(edges, levels=3).bands[2].abs().square().sum(dim=(0, 2, 3))
    assert energy.max() / energy.min() < 1.25
