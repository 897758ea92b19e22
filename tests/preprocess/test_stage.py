import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from foveola.domain.errors import RefusedError
from foveola.domain.flat import AXIAL_UM, LATERAL_UM
from foveola.domain.geometry import Geometry
from foveola.domain.layers import Boundary, Layer
from foveola.ingest.image import read_image
from foveola.lab.phantom import Anatomy, phantom_visit, swelling
from foveola.lab.phantom.render import Optics
from foveola.lab.tracings import read_traced
from foveola.preprocess.stage import preprocess

INITIAL = [Boundary.ILM, Boundary.IS_OS, Boundary.BM]


def raster(bscans=3, ascans=512, axial_um=3.87, lateral_um=11.6):
    return Geometry.raster(bscans, ascans, axial_um=axial_um, lateral_um=lateral_um, bscan_step_um=400)


def phantom(geometry=None, **options):
    return phantom_visit(Anatomy(1), geometry=geometry or raster(), **options)


def errors_um(flat, rows):
    return np.abs(flat.frame.to_native(flat.initial) - rows[INITIAL]) * flat.frame.native.axial_um


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tilt": 0.35, "depth_px": 900},
        {"tilt": -0.35, "depth_px": 900},
        {"changes": [swelling(Layer.ONL, 700)], "depth_px": 700},
        {"changes": [swelling(Layer.ONL, 350, radius_mm=10)]},
        {"motion_um": 200},
        {"optics": Optics(speckle=40)},
        {"geometry": raster(ascans=1024, axial_um=1.95, lateral_um=5.8), "depth_px": 1024},
        {"geometry": raster(ascans=200, axial_um=7, lateral_um=30), "depth_px": 256},
    ],
    ids=["healthy", "tilted", "tilted back", "swollen", "thick", "moving", "noisy", "fine", "coarse"],
)
def test_the_retina_is_outlined_flat_and_inside_the_crop(options):
    eye = phantom(**options)
    flat = preprocess(eye.scan.pixels, eye.scan.geometry)
    rows = flat.frame.from_native(eye.rows)
    assert rows.min() > 8
    assert rows.max() < flat.pixels.shape[1] - 8
    assert np.ptp(rows[Boundary.BM]) < 5
    assert errors_um(flat, eye.rows).mean(axis=(1, 2)).max() < 7  # a row of the reduced scan is 7.7
    assert flat.frame.visible.all()
    assert flat.frame.geometry.axial_um == AXIAL_UM
    assert flat.frame.geometry.lateral_um == pytest.approx(LATERAL_UM, rel=0.01)


def test_the_ilm_follows_a_dark_fovea():
    eye = phantom()
    assert errors_um(preprocess(eye.scan.pixels, eye.scan.geometry), eye.rows)[0, 1, 220:292].max() < 12


def test_the_rpe_is_followed_under_a_shadow():
    eye = phantom()
    pixels, depth = eye.scan.pixels.copy(), np.arange(496)[:, None]
    shaded = (depth > eye.rows[Boundary.IPL_INL][:, None]) & (np.abs(np.arange(512) - 400) < 25)
    pixels[shaded] //= 3
    assert errors_um(preprocess(pixels, eye.scan.geometry), eye.rows)[2].max() < 20


def test_the_crop_does_not_depend_on_brightness_or_contrast():
    scan = phantom().scan
    usual, dim = (preprocess(p, scan.geometry).pixels for p in (scan.pixels, scan.pixels // 2 + 60))
    assert np.abs(usual - dim).mean() < 0.02
    assert np.median(usual[:, :8]) == pytest.approx(0, abs=0.05)
    assert np.median(usual.max(axis=1)) == pytest.approx(1.1, abs=0.15)


def test_white_borders_are_missing_values():
    eye = phantom()
    pixels, depth, ascan = eye.scan.pixels.copy(), np.arange(496)[:, None], np.arange(512)
    pixels[:, (depth < 20 + ascan / 5) | (depth > 470 - ascan / 8) | (ascan < 30)] = 255
    flat = preprocess(pixels, eye.scan.geometry)
    assert errors_um(flat, eye.rows)[..., 40:].mean() < 4
    assert not flat.frame.visible[:, :12].any()
    assert flat.frame.visible[:, 20:].all()
    assert not flat.pixels[..., :12].any()


def test_a_blink_hides_only_its_own_bscan():
    scan = phantom().scan
    pixels = scan.pixels.copy()
    pixels[1] = np.random.default_rng(0).integers(0, 40, pixels[1].shape)
    assert preprocess(pixels, scan.geometry).frame.visible.mean(axis=1).tolist() == [1, 0, 1]


def test_rows_survive_the_round_trip_between_frames():
    eye = phantom(raster(ascans=1024, axial_um=2.6, lateral_um=5.8), depth_px=700, tilt=0.1)
    frame = preprocess(eye.scan.pixels, eye.scan.geometry).frame
    error = frame.to_native(frame.from_native(eye.rows)) - eye.rows
    assert np.abs(error).mean() < 0.05
    assert np.abs(error.mean()) < 0.005


@pytest.mark.parametrize("axial_um", [1.95, 3.87, 7.0])
def test_an_edge_of_the_crop_lies_where_the_frame_says(axial_um):
    eye = phantom(raster(axial_um=axial_um), depth_px=round(1900 / axial_um), optics=Optics(speckle=2))
    flat = preprocess(eye.scan.pixels, eye.scan.geometry)
    ilm, steps = flat.frame.from_native(eye.rows)[Boundary.ILM, 0], np.arange(-3, 3.01, 0.05)
    points = np.broadcast_arrays(ilm + steps[:, None], np.arange(len(ilm)))
    profile = ndimage.map_coordinates(flat.pixels[0], points).mean(axis=1)
    assert steps[np.gradient(profile).argmax()] == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize("grey", [0, 90, 255])
def test_a_blank_scan_is_refused(grey):
    with pytest.raises(RefusedError, match="blank"):
        preprocess(np.full((3, 496, 512), grey, np.uint8), raster())


@pytest.mark.parametrize("grain_px", [(0, 0), (1, 1), (4, 4), (8, 8), (2, 20)])
@pytest.mark.parametrize("grey", [20, 110])
def test_noise_is_refused_however_smooth(grain_px, grey):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(3, 496, 512)), (0, *grain_px))
    with pytest.raises(RefusedError, match="only noise"):
        preprocess(np.clip(grey + noise * 30 / noise.std(), 0, 255).astype(np.uint8), raster())


def test_a_scan_too_narrow_to_flatten_is_refused():
    with pytest.raises(RefusedError, match="mm wide"):
        preprocess(phantom().scan.pixels[..., :30], raster(ascans=30))


@given(st.integers(1, 330), st.integers(0, 300), st.integers(44, 200), st.booleans())
def test_any_piece_of_a_scan_is_refused_or_gives_ordered_finite_lines(depth, top, ascans, register):
    pixels = PIECES[:, top : top + depth, :ascans]
    try:
        flat = preprocess(pixels, Geometry.raster(4, ascans, **PIECE_SPACING), register=register)
    except RefusedError:
        return
    assert np.isfinite(flat.pixels).all()
    assert (np.diff(flat.initial, axis=0) >= -1e-3).all()


PIECE_SPACING = {"axial_um": 3.87, "lateral_um": 11.6, "bscan_step_um": 120}
PIECES = phantom(Geometry.raster(4, 200, **PIECE_SPACING)).scan.pixels


@pytest.mark.parametrize(("folder", "limits_um"), [("miami-healthy", (4, 3, 4)), ("duke-dme", (6, 12, 6))])
def test_initial_boundaries_follow_the_experts(data, folder, limits_um):
    errors = [
        errors_um(preprocess(pixels[None], traced.bscan_geometry), traced.rows[:, b, None])[:, 0]
        for traced in read_traced(data / folder, axial_um=3.87, lateral_um=11.2, grader=1)
        for b, pixels in enumerate(traced.pixels)
    ]
    np.testing.assert_array_less(np.nanmean(np.hstack(errors), axis=1), limits_um)


@pytest.mark.parametrize("folder", ["octdl", "kermany", "macular-hole"])
def test_no_diseased_retina_is_mistaken_for_noise(data, folder):
    paths = [
        path for path in (data / "bscans" / folder).iterdir() if path.suffix in (".jpg", ".jpeg", ".png")
    ]
    assert paths
    for image in map(read_image, paths):
        geometry = raster(1, image.shape[1], lateral_um=6000 / image.shape[1])
        assert preprocess(image[None], geometry).frame.visible.mean() > 0.8
