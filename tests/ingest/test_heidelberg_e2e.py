import struct
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from foveola.domain.errors import RefusedError
from foveola.domain.scan import Eye, Patient
from foveola.ingest.stage import Given, Refused, Skipped, find_scans, read_line, read_scan, read_visits
from tests.ingest.files import INFO, assert_same_scan, refusal, small_scan
from tests.ingest.writers import e2e_records, write_e2e, write_e2e_records

LATERAL = Given(lateral_um=50.0)


def edited(records, kind, offset, layout, *values):
    for *owner, content in records:
        if owner[-1] == kind and owner[3]:
            content = bytearray(content)
            struct.pack_into(layout, content, offset, *values)
        yield (*owner, bytes(content))


def test_every_series_has_its_own_patient_eye_date_and_outcome(tmp_path, scan):
    info = replace(INFO, eye=Eye.OD, patient=Patient(id="8"), acquired=datetime(2022, 1, 2))
    other = small_scan(across_mm=(0.9, 0.7, 0.4, 0.3, 0), angle_deg=7, info=info)
    records = e2e_records(scan, 1) + e2e_records(scan, 2)[1:5]
    records += e2e_records(scan, 3, pattern="ONH Volume")[1:] + e2e_records(other, 4, patient=2)
    first, photo, disc, last = find_scans([write_e2e_records(tmp_path / "all.E2E", records)], given=LATERAL)
    assert first.info == replace(
        INFO, source=first.info.source, patient=replace(INFO.patient, birth_date=None)
    )
    assert last.info == replace(info, source=last.info.source)
    assert_same_scan(first.load(), scan, within_mm=1e-4)
    assert_same_scan(last.load(), other, within_mm=1e-4)
    assert photo == Skipped(photo.source, "series 2 of 4: it holds no OCT B-scans")
    assert disc == Refused(disc.source, "series 3 of 4: this is an optic disc scan, not a macular raster")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda records: records[:-1], "5 B-scans do not match its 6 positions"),
        (lambda records: records[:-2], "declares 6 B-scans, but holds 5"),
        (lambda records: records[:1] + records[3:], "which eye"),
        (lambda records: edited(records, 3, 4, "c", b"R"), "contradict"),
        (lambda records: edited(records, 10004, 72, "<I", 2), "circle"),
        (lambda records: edited(records, 10004, 12, "<2f", 0, 0), "radial"),
        (lambda records: edited(records, 10004, 12, "<f", np.nan), "not a number"),
        (lambda records: edited(records, 2**30, 4, "<I", 7), "unknown kind of pixel"),
    ],
)
def test_a_bad_series_is_refused_with_its_cause(tmp_path, scan, change, cause):
    assert cause in refusal(write_e2e_records(tmp_path / "a.e2e", list(change(e2e_records(scan)))))


def test_the_spacing_of_another_scan_density_is_refused(tmp_path, scan):
    with pytest.raises(RefusedError, match="not plausible for 48 A-scans over 8°"):
        read_scan(write_e2e(tmp_path, scan), Given(lateral_um=25.0))


def test_a_table_gives_each_series_its_own_spacing(tmp_path, scan):
    path = write_e2e_records(tmp_path / "a.e2e", e2e_records(scan, 5) + e2e_records(scan, 9)[1:])
    (tmp_path / "visits.csv").write_text("file,series,lateral_um\na.e2e,2,52\na.e2e,1,49")
    found = find_scans([path], visits=read_visits(tmp_path / "visits.csv"))
    assert [one.geometry.lateral_um for one in found] == [49, 52]


def test_pixels_are_unsigned_floats_and_no_data_is_padding(tmp_path, scan):
    codes = 0xFFFF, 63 << 10, 59 << 10, (58 << 10) + 512, 0  # no data, 1, 1/16, 1.5/32, nothing
    path = write_e2e_records(tmp_path / "a.e2e", list(edited(e2e_records(scan), 2**30, 20, "<5H", *codes)))
    assert read_scan(path, LATERAL).pixels[0, 0, :5].tolist() == [255, 255, 128, 119, 0]


def test_directories_in_a_loop_are_refused(tmp_path, scan):
    path = write_e2e(tmp_path, scan)
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, 88 + 44, 88)
    path.write_bytes(content)
    assert "directories" in refusal(path)


def test_one_bscan_is_a_line_scan(tmp_path):
    scan = small_scan(across_mm=[0.0])
    np.testing.assert_array_equal(read_line(write_e2e(tmp_path, scan), LATERAL).pixels(), scan.pixels)
