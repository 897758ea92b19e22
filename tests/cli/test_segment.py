import numpy as np
import pytest
from PIL import Image

from foveola.lab.scanner import scanner_ilm_and_bm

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


def test_an_image_needs_a_spacing(foveola, tmp_path):
    done = foveola("segment", "scan.png", "--out", tmp_path)
    assert done.status == 2
    assert "--spacing-um" in done.err


def test_real_line_scans_agree_with_the_scanners_ilm_and_bm(foveola, data, tmp_path):
    done = foveola("segment", *sorted((data / "vendor-files").iterdir()), "--out", tmp_path)
    assert done.status == 1
    assert "circle.vol: this is a circle scan" in done.err
    assert (tmp_path / "one-bscan.npz").exists()
    for name in ("line-od", "line-os"):
        theirs = scanner_ilm_and_bm(data / "vendor-files" / f"{name}.vol")
        with np.load(tmp_path / f"{name}.npz") as stored:
            errors_um = 3.872 * np.abs(stored["surfaces"][[0, 8], 0] - theirs)
        assert np.isfinite(errors_um).mean() > 0.8  # the scanner's BM has gaps
        assert (np.nanmean(errors_um, axis=1) < 5).all(), np.nanmean(errors_um, axis=1)
