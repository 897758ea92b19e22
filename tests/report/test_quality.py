"""Each fault, put into a phantom or a real scan, gets its flag."""

from dataclasses import replace

import numpy as np
import pytest

import foveola
from foveola.domain.geometry import Affine, Geometry
from foveola.domain.layers import Layer
from foveola.domain.quality import Flag, Verdict
from foveola.domain.regions import Region
from foveola.domain.scan import Eye
from foveola.ingest.image import read_image
from foveola.lab.alter import dim
from foveola.lab.degrade import judge
from foveola.lab.phantom import Anatomy, Disease, phantom_visit
from foveola.lab.phantom.render import Optics
from foveola.lab.tracings import read_traced

RASTER = Geometry.raster(25, 256, axial_um=3.872, lateral_um=23.6, bscan_step_um=252)
DISTANCE_MM = np.linalg.norm(RASTER.points_mm - (1.2, 0), axis=-1)


def scan(**options):
    return phantom_visit(Anatomy(13), **{"geometry": RASTER} | options).scan


def visit(scan):
    return foveola.analyze_scans([scan])[0].result.visits[0]


def shaded(light):
    return dim(scan(), light, noise=12, rng=np.random.default_rng(0))


def test_a_clean_phantom_is_good():
    assert visit(scan()).quality.verdict is Verdict.GOOD


@pytest.mark.parametrize(
    ("flag", "spoiled"),
    [
        (Flag.LOW_SIGNAL, lambda: scan(optics=Optics(speckle=50))),
        (Flag.CLIPPED, lambda: replace(scan(), pixels=scan(tilt=0.1).pixels[:, 165:])),
        (Flag.BLANK_BSCANS, lambda: shaded(np.broadcast_to(np.arange(25)[:, None] != 9, (25, 256)))),
        (Flag.MISSING_RETINA, lambda: shaded(DISTANCE_MM > 0.6)),
        (Flag.UNEVEN_ILLUMINATION, lambda: shaded(np.where(DISTANCE_MM > 0.8, 1, 0.35))),
        (Flag.OFF_CENTER, lambda: scan(pose=Affine.similarity(shift_mm=(0.5, 0.5)))),
        (Flag.TILT, lambda: scan(tilt=0.18)),
        (Flag.UNUSUAL_SHAPE, lambda: scan(disease=Disease(edema_um=250))),
        (Flag.EYE_DOUBTFUL, lambda: replace(scan(), info=replace(scan().info, eye=Eye.OS))),
    ],
    ids=lambda value: value if isinstance(value, Flag) else "",
)
def test_a_fault_is_named(flag, spoiled):
    quality = visit(spoiled()).quality
    assert flag in quality.flags
    assert quality.verdict is Verdict.REVIEW


def test_a_saccade_in_a_real_volume_is_named(real_volumes):
    healthy = real_volumes["healthy"]
    pixels = healthy.pixels.copy()
    pixels[30:] = np.roll(pixels[30:], 26, axis=2)
    assert Flag.MOTION in visit(replace(healthy, pixels=pixels)).quality.flags


def test_sparse_bscans_give_no_central_values(real_volumes):
    healthy = real_volumes["healthy"]
    geometry = replace(healthy.geometry, starts_mm=healthy.geometry.starts_mm[1::4])
    sparse = visit(replace(healthy, pixels=healthy.pixels[1::4], geometry=geometry))
    assert sparse.quality.flags == (Flag.SPARSE_BSCANS,)
    assert sparse.thickness_um(Layer.TOTAL, Region.CENTER) is None
    assert sparse.single_visit_um(Layer.TOTAL, Region.CENTER_POINT) is None
    assert sparse.thickness_um(Layer.TOTAL, Region.INNER_NASAL) == pytest.approx(342, abs=6)


def test_an_optic_disc_cube_is_refused_though_its_header_is_silent():
    with pytest.raises(foveola.RefusedError, match="optic disc"):
        visit(scan(pose=Affine.similarity(shift_mm=(-4.6, -0.5))))


def test_an_upside_down_volume_is_refused(real_volumes):
    healthy = real_volumes["healthy"]
    with pytest.raises(foveola.RefusedError, match="upside down"):
        visit(replace(healthy, pixels=healthy.pixels[:, ::-1]))


def test_an_unmeasurable_area_is_left_out_of_the_means():
    clean, holed = visit(scan()), visit(shaded(DISTANCE_MM > 0.25))
    at = Layer.ONL, Region.INNER_NASAL
    assert holed.coverage(Region.INNER_NASAL) < 0.95
    assert holed.thickness_um(*at) == pytest.approx(clean.thickness_um(*at), abs=1)


def test_macular_holes_are_flagged(data):
    paths = sorted((data / "bscans" / "macular-hole").iterdir())
    found = [foveola.segment_bscan(read_image(path), axial_um=3.9, lateral_um=9) for path in paths]
    assert [Flag.UNUSUAL_SHAPE in one.quality.flags for one in found] == [True] * 4


def test_nine_in_ten_bscans_with_a_large_error_are_flagged(data, model):
    subjects = read_traced(data / "duke-dme", axial_um=3.87, lateral_um=11.4, grader=1)
    subjects += read_traced(data / "nr206-cirrus", axial_um=4.0, lateral_um=8.0)
    wrong = [one.flagged for one in judge(subjects, model, every=4) if one.error_um > 10]
    assert len(wrong) > 20
    assert np.mean(wrong) >= 0.9
