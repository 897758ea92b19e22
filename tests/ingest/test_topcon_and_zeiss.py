from dataclasses import replace

import pytest

from foveola.domain.errors import RefusedError
from foveola.ingest.stage import Found, Skipped, find_scans, read_line, read_scan
from tests.ingest.files import INFO, refusal
from tests.ingest.writers import describe, write, write_fda, write_img


def test_a_topcon_file_gives_its_patient_and_scanner(tmp_path, scan):
    info = read_scan(*write("fda", tmp_path, scan)).info
    assert info == replace(INFO, source=info.source, scanner="Topcon 3DOCT-2000")


def test_the_real_topcon_bscan_is_read_with_its_spacing(data):
    line = read_line(data / "vendor-files" / "one-bscan.fda")
    assert (line.geometry.axial_um, line.geometry.width_mm, line.pixels().shape) == (3.5, 6.0, (1, 650, 512))


@pytest.mark.parametrize(("pattern", "name"), [(0, "line"), (3, "radial"), (11, "cross"), (99, "type 99")])
def test_other_topcon_patterns_are_refused_by_name(tmp_path, scan, pattern, name):
    assert name in refusal(write_fda(tmp_path, scan, pattern=pattern))


@pytest.mark.parametrize(
    ("marker", "offset", "byte", "cause"),
    [
        (b"@CAPTURE_INFO_02", 20, 2, "which eye"),
        (b"@PARAM_SCAN_04", 13, ord("9"), "axial spacing"),
        (b"@IMG_JPEG", 30, 5, "does not hold the 5 B-scans"),
        (b"\xff\x4f\xff\x51", 1, 0, "cannot be decoded"),
        (b"FOCTFDA", 5, ord("A"), "external fixation"),
    ],
)
def test_a_bad_topcon_field_is_refused_with_its_cause(tmp_path, scan, marker, offset, byte, cause):
    path, given = write("fda", tmp_path, scan)
    content = bytearray(path.read_bytes())
    content[content.index(marker) + offset] = byte
    path.write_bytes(content)
    with pytest.raises(RefusedError, match=cause):
        read_scan(path, given)


@pytest.mark.parametrize(
    ("protocol", "name"), [("Optic Disc Cube", "optic disc"), ("5 Line Raster", "5 Line")]
)
def test_other_cirrus_protocols_are_refused_by_name(tmp_path, scan, protocol, name):
    assert name in refusal(write_img(tmp_path, scan, protocol=protocol))


def test_a_cirrus_export_gives_one_scan_among_its_files(tmp_path, scan):
    for part in ("cube_raw", "cube_z", "hidef"):
        write_img(tmp_path, scan, part=part)
    (tmp_path / "disk.img").write_bytes(bytes(5000))
    kinds = [type(outcome) for outcome in find_scans([tmp_path], given=describe(scan))]
    assert kinds == [Skipped, Found, Skipped, Skipped]


def test_a_renamed_cube_is_known_by_its_size_but_has_no_eye(tmp_path, scan):
    with (tmp_path / "OD.img").open("wb") as file:
        file.truncate(200 * 200 * 1024)
    assert "which eye" in refusal(tmp_path)
    (found,) = find_scans([tmp_path], given=replace(describe(scan), lateral_um=30.0, bscan_step_um=30.0))
    assert (found.geometry.bscans, found.geometry.ascans) == (200, 200)
