import struct
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveola.domain.errors import RefusedError
from foveola.domain.scan import Eye
from foveola.ingest.heidelberg_vol import to_grey
from foveola.ingest.stage import Found, find_scans, read_scan
from tests.ingest.files import INFO, assert_same_scan, refusal, small_scan
from tests.ingest.vol import PHOTO_PX, write_vol

FIRST_BSCAN = 2048 + PHOTO_PX[0] * PHOTO_PX[1]


@pytest.fixture
def vol(tmp_path, scan):
    return write_vol(tmp_path / "scan.vol", scan)


def patch(path, offset, layout, *values):
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, offset, *values)
    path.write_bytes(content)


@pytest.mark.parametrize("angle_deg", [0, 7, 90, 180])
@pytest.mark.parametrize("across_mm", [(0, 0.2, 0.4, 0.6, 0.8), (0.9, 0.7, 0.4, 0.3, 0)])
def test_a_file_gives_its_scan(tmp_path, angle_deg, across_mm):
    scan = small_scan(angle_deg=angle_deg, across_mm=across_mm)
    path = write_vol(tmp_path / "SCAN.VOL", scan)
    read = read_scan(tmp_path)
    assert_same_scan(read, scan)
    assert read.info == replace(INFO, source=str(path), patient=replace(INFO.patient, name=""))


@pytest.mark.parametrize(
    ("name", "pattern"), [("circle", "circle"), ("line-od", "line"), ("line-os", "line")]
)
def test_real_scans_that_are_no_raster_are_refused_by_name(data, name, pattern):
    assert refusal(data / "vendor-files" / f"{name}.vol") == f"this is a {pattern} scan, not a macular raster"


@pytest.mark.parametrize("eye", list(Eye))
def test_a_raster_of_real_bscans_shows_the_retina_where_the_scanner_found_it(data, tmp_path, eye):
    content = (data / "vendor-files" / f"line-{eye.lower()}.vol").read_bytes()
    first = 2048 + 768 * 768
    head, bscans = bytearray(content[:first]), [bytearray(content[first:]) for _ in range(5)]
    struct.pack_into("<i", head, 16, 5)
    struct.pack_into("<i", head, 96, 3)
    for b, bscan in enumerate(bscans):
        for offset in (24, 40):
            struct.pack_into("<d", bscan, offset, 4.4 - 0.12 * b)
    (tmp_path / "raster.vol").write_bytes(b"".join([head, *bscans]))

    scan = read_scan(tmp_path)
    assert (scan.info.eye, scan.info.acquired) == (eye, datetime(2020, 1, 6, 10, 15))
    assert (scan.info.patient.id, scan.info.patient.birth_date) == ("TEST", date(1970, 1, 1))
    assert (scan.geometry.axial_um, scan.geometry.lateral_um) == pytest.approx((3.872, 11.463), abs=1e-3)
    assert np.diff(scan.geometry.starts_mm[:, 1]) == pytest.approx(0.12)  # up the photo is superior
    ilm = np.frombuffer(content, "<f4", 768, first + 256)
    columns = np.flatnonzero(ilm < 496)
    above, below = (scan.pixels[4, ilm[columns].astype(int) + px, columns].mean() for px in (-5, 3))
    assert below > 2 * above


def test_no_data_is_white_at_the_edge_and_black_inside():
    column = np.array([3.4e38, 1 / 16, np.nan, 1.2, -0.1, 3.4e38], np.float32)
    assert to_grey(column[:, None]).ravel().tolist() == [255, 128, 0, 255, 0, 255]


def test_the_visit_date_stands_in_for_a_blank_exam_time(vol):
    patch(vol, 88, "<Q", 0)
    patch(vol, 164, "<d", float("nan"))
    assert read_scan(vol).info.acquired is None
    patch(vol, 200, "<d", 43836.0)
    info = read_scan(vol).info
    assert (info.acquired, info.patient.birth_date) == (datetime(2020, 1, 6), None)


@pytest.mark.parametrize(
    ("offset", "layout", "value", "cause"),
    [
        (0, "3s", b"XYZ", "not a Heidelberg .vol file"),
        (12, "<i", 2**30, "past the limit"),
        (16, "<i", 3, "at least 5"),
        (16, "<i", 7, "cut short"),
        (20, "<i", 39, "not where its header says"),
        (24, "<d", 0.02, "ScaleX contradicts"),
        (40, "<d", 0.0, "axial spacing"),
        (84, "4s", b"", "which eye"),
        (96, "<i", 5, "radial"),
        (FIRST_BSCAN + 16, "<d", float("nan"), "not a number"),
        (FIRST_BSCAN + 40, "<d", 5.0, "radial"),
    ],
)
def test_a_bad_field_is_refused_with_its_cause(vol, offset, layout, value, cause):
    patch(vol, offset, layout, value)
    assert cause in refusal(vol)


def test_a_file_cut_at_any_stage_is_refused(vol):
    content, (found,) = vol.read_bytes(), find_scans([vol])
    assert isinstance(found, Found)
    for size in (len(content) - 1, FIRST_BSCAN, 100):
        vol.write_bytes(content[:size])
        assert "cut short" in refusal(vol)
        with pytest.raises(RefusedError, match="changed"):
            found.load()


@given(offset=st.integers(8, 208), noise=st.binary(min_size=1, max_size=8))
def test_a_damaged_header_gives_a_scan_or_a_refusal(tmp_path_factory, offset, noise):
    scan = small_scan()
    path = write_vol(tmp_path_factory.mktemp("vol") / "scan.vol", scan)
    patch(path, offset, f"{len(noise)}s", noise)
    with suppress(RefusedError):
        np.testing.assert_array_equal(read_scan(path).pixels[0], scan.pixels[0])
