import numpy as np
import pytest
from PIL import Image

SPACING = "--spacing-um", "3.872,11.6"


def save(path, pixels):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def test_images_with_one_name_both_get_surfaces_and_a_blank_one_is_refused(foveola, phantom, tmp_path):
    images = [save(tmp_path / str(b) / "scan.png", phantom.scan.pixels[b]) for b in (24, 10)]
    blank = save(tmp_path / "blank.png", np.zeros((100, 100), np.uint8))
    done = foveola("segment", *images, blank, *SPACING, "--out", tmp_path / "out")
    assert done.status == 1
    assert "blank.png: the image is blank" in done.err
    for stem, b in (("scan", 24), ("scan-2", 10)):
        with np.load(tmp_path / "out" / f"{stem}.npz") as stored:
            assert np.abs(stored["surfaces"] - phantom.rows[:, b, None]).mean() < 0.5
    assert len(list((tmp_path / "out").glob("*-overlay.jpg"))) == 2


@pytest.mark.parametrize(("spacing", "cause"), [("3,87,11,6", "two numbers"), ("0.0039,0.011", "plausible")])
def test_a_wrong_spacing_is_wrong_usage(foveola, tmp_path, spacing, cause):
    done = foveola("segment", "scan.png", "--spacing-um", spacing, "--out", tmp_path)
    assert done.status == 2
    assert cause in done.err
