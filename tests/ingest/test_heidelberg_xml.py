import os
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from PIL import Image

from foveola.domain.scan import Eye
from foveola.ingest.heidelberg_xml import MAX_BYTES
from foveola.ingest.stage import Found, Refused, Skipped, find_scans, read_scan
from tests.ingest.files import INFO, assert_same_scan, edit_export, refusal, small_scan, write_export


def test_an_export_gives_its_scan(export, scan):
    read = read_scan(export.parent)
    assert_same_scan(read, scan)
    assert read.info == replace(INFO, source=str(export))


def test_a_finer_axial_scale_is_taken_as_written(export):
    edit_export(export, "ScaleY", "0.003867")
    assert read_scan(export).geometry.axial_um == pytest.approx(3.867)


def test_every_series_has_its_own_eye_date_and_outcome(tmp_path, scan):
    other = small_scan(angle_deg=90, info=replace(INFO, eye=Eye.OD, acquired=datetime(2023, 1, 2, 3, 4, 5)))
    path = write_export(tmp_path, scan, scan, other, scan)
    edit_export(path, "Study[2]/Series/Type", "Star")
    edit_export(path, "Study[4]/Series/Type", "Image")
    edit_export(path, "Study[4]//ImageType/Type", "ANGIO")
    first, star, third, photo = find_scans([path])
    assert [type(each) for each in (first, star, third, photo)] == [Found, Refused, Found, Skipped]
    assert star.reason == "series 2 of 4: this is a star scan, not a macular raster"
    assert (first.info.eye, third.info.eye, third.info.acquired) == (Eye.OS, Eye.OD, other.info.acquired)
    assert_same_scan(third.load(), other)
    assert "2 scans" in refusal(path)


def test_the_exports_own_id_is_not_a_patient_id(export):
    edit_export(export, "PatientID", None)
    assert read_scan(export).info.patient.id == ""


def test_white_space_does_not_make_another_scanner(export):
    edit_export(export, "Manufacturer", " Heidelberg\N{NO-BREAK SPACE}Engineering\n")
    assert read_scan(export).info.scanner == INFO.scanner


def test_bad_dates_are_unknown(export):
    edit_export(export, "Hour", "noon")
    assert read_scan(export).info.acquired == datetime(2021, 3, 4)
    edit_export(export, "Month", "13")
    info = read_scan(export).info
    assert (info.acquired, info.patient.birth_date) == (None, None)


@pytest.mark.parametrize("encoding", ["utf-16", "iso-8859-1"])
def test_a_declared_encoding_is_honoured(export, encoding):
    export.write_text(export.read_text("utf-8").replace("utf-8", encoding), encoding)
    assert read_scan(export.parent).info.patient == INFO.patient


def test_images_are_found_in_any_letter_case(export, scan):
    for file in export.parent.glob("*.tif"):
        file.rename(file.with_name(file.name.swapcase()))
    assert_same_scan(read_scan(export), scan)


@pytest.mark.parametrize("url", ["..\\0A99.tif", "../0A99.tif", "{outside}", "file://{outside}"])
def test_images_are_never_taken_from_another_folder(export, url):
    outside = (export.parent / "0A99.tif").rename(export.parent.parent / "0A99.tif")
    edit_export(export, "Image[2]//ExamURL", url.format(outside=outside))
    assert "0A99.tif is missing" in refusal(export)


@pytest.mark.parametrize(
    ("where", "text", "cause"),
    [
        ("Laterality", None, "which eye"),
        ("Image[3]/Laterality", "R", "contradict"),
        ("Image[7]", None, "NumImages is 7"),
        ("ScaleY", None, "spacing"),
        ("ScaleY", "0", "not plausible"),
        ("ScaleY", "0,0039", "no number in ScaleY"),
        ("Image[3]//ScaleY", "0.002", "differ in ScaleY"),
        ("ScaleX", "0.025", "contradicts"),
        ("Image[4]//Start/Coord/X", "3e+038", "B-scan 3 has no number in Start"),
        ("Image[4]//End/Coord/Y", "4.0", "radial"),
        ("Image[4]//End/Coord/X", "6.3", "differ in length"),
        ("Height", "50000", "past the limit"),
        ("Height", "41", "not the size of the scan's"),
        ("Series/Type", "Circle", "circle"),
        ("Series/Type", "Section", "line"),
        ("ExaminedStructure", "ONH", "optic disc"),
        ("Image[3]//ExamURL", "0A99.tif", "same image file"),
        ("Image[3]//ExamURL", "", "names no image"),
        ("Study", None, "no series"),
    ],
)
def test_a_bad_export_is_refused_with_its_cause(export, where, text, cause):
    edit_export(export, where, text)
    assert cause in refusal(export.parent)


@pytest.mark.parametrize("name", ["export.xml", "0A97.tif"])
@pytest.mark.parametrize(("share", "cause"), [(0, "empty"), (0.002, "cut short"), (0.6, "cut short")])
def test_a_cut_file_is_refused(export, name, share, cause):
    file = export.with_name(name)
    os.truncate(file, int(file.stat().st_size * share))
    assert cause in refusal(export.parent)


def test_an_image_with_a_damaged_strip_is_refused(export):
    file = export.with_name("0A97.tif")
    content = bytearray(file.read_bytes())
    content[100:200] = b"\xff" * 100
    file.write_bytes(content)
    assert refusal(export).startswith("0A97.tif: the image is damaged")


def test_images_of_mixed_depth_are_refused(export, scan):
    Image.fromarray(scan.pixels[0].astype(np.uint16) * 257).save(export.with_name("0A99.tif"))
    assert "bit depth" in refusal(export)


def test_entities_are_refused(export):
    export.write_text('<!DOCTYPE HEDX [<!ENTITY a "b">]><HEDX>&a;</HEDX>')
    assert "entities" in refusal(export)


def test_xml_past_the_limit_is_refused_unread(export):
    os.truncate(export, MAX_BYTES + 1)
    assert "past the limit" in refusal(export)
