import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from foveola.domain.errors import RefusedError
from foveola.ingest.image import read_image
from foveola.ingest.intensity import to_bytes


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        ("png", "L"),
        ("png", "RGBA"),
        ("png", "LA"),
        ("png", "P"),
        ("tif", "RGB"),
        ("bmp", "P"),
        ("jpg", "RGB"),
    ],
)
def test_a_picture_gives_its_grey_values(tmp_path, scan, suffix, mode):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(scan.pixels[0]).convert(mode).save(path, quality=98)
    np.testing.assert_allclose(read_image(path), scan.pixels[0].astype(int), atol=3 * (suffix == "jpg"))


@pytest.mark.parametrize(("suffix", "dtype"), [("png", "<u2"), ("tif", "<u2"), ("tif", ">u2")])
def test_a_sixteen_bit_picture_is_scaled_and_not_clipped(tmp_path, scan, suffix, dtype):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray((scan.pixels[0].astype(int) * 200).astype(dtype)).save(path)
    np.testing.assert_array_equal(read_image(path), scan.pixels[0])


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda image, path: None, "no such file"),
        (lambda image, path: path.touch(), "empty"),
        (lambda image, path: image.save(path, "GIF"), "not a PNG"),
        (lambda image, path: image.save(path, save_all=True, append_images=[image]), "several pages"),
        (lambda image, path: image.convert("F").save(path), "unsigned integers"),
        (lambda image, path: image.resize((8, 8)).save(path), "too small"),
        (lambda image, path: image.resize((9000, 32)).save(path), "past the limit"),
    ],
)
def test_another_kind_of_file_is_refused(tmp_path, scan, write, cause):
    write(Image.fromarray(scan.pixels[0]), tmp_path / "a.tif")
    with pytest.raises(RefusedError, match=cause):
        read_image(tmp_path / "a.tif")


@given(st.integers(1, 257), st.integers(20, 255))
def test_widened_pixels_are_restored_exactly_however_dim(factor, brightest):
    pixels = np.random.default_rng(0).integers(0, brightest + 1, (2, 40, 40), dtype=np.uint16)
    np.testing.assert_array_equal(to_bytes(pixels * factor), pixels)


def test_padding_and_a_hot_pixel_do_not_darken_a_twelve_bit_volume():
    wide = np.random.default_rng(0).integers(0, 4096, (4, 256, 256), dtype=np.uint16)
    wide[:, :, :10], wide[0, 100, 100] = 65535, 50000
    np.testing.assert_allclose(to_bytes(wide), np.minimum(wide / 16, 255), atol=1.5)


@pytest.mark.parametrize(("level", "expected"), [(0, 0), (65535, 255)])
def test_a_blank_volume_stays_blank(level, expected):
    assert (to_bytes(np.full((2, 40, 40), level, dtype=np.uint16)) == expected).all()
