import os
import pickle
from pathlib import Path

import pytest
from pydicom import uid

from foveola.domain.scan import Eye
from foveola.ingest.stage import Found, NoScan, Refused, Skipped, find_scans, read_scan
from foveola.lab.dicom_writer import write_dicom
from tests.ingest.files import assert_same_scan, refusal


def kinds(*paths):
    return [(Path(getattr(each, "info", each).source).name, type(each)) for each in find_scans(paths)]


@pytest.fixture
def folder(tmp_path, export, scan, dataset):
    write_dicom(scan, tmp_path / "IM0001")
    dataset.SOPClassUID = uid.OphthalmicPhotography8BitImageStorage
    dataset.save_as(tmp_path / "photo.dcm", enforce_file_format=True)
    for name in ("broken.DCM", "notes.txt", "._x.dcm", "raw.E2E"):
        (tmp_path / name).write_text("not a scan")
    (tmp_path / "foreign.xml").write_text("<settings><cut")
    return tmp_path


def test_a_folder_gives_scans_faults_and_other_objects_by_name(folder):
    assert kinds(folder) == [
        ("IM0001", Found),
        ("broken.DCM", Refused),
        ("export.xml", Found),
        ("photo.dcm", Skipped),
        ("raw.E2E", Refused),
    ]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("photo.dcm", "Ophthalmic Photography"),
        ("raw.E2E", "not a Heidelberg .e2e file"),
        ("notes.txt", "not supported"),
        ("foreign.xml", "not supported"),
        ("absent.dcm", "does not exist"),
    ],
)
def test_a_named_file_that_is_no_scan_is_refused(folder, name, cause):
    assert cause in refusal(folder / name)
    assert kinds(folder, folder / name).count((name, Refused if name == "raw.E2E" else NoScan)) == 1


def test_each_file_is_read_once_however_it_is_reached(folder):
    once = kinds(folder)
    (folder / "export" / "loop").symlink_to(folder)
    (folder / "link").symlink_to(folder / "IM0001")
    assert kinds(folder, folder / "export" / "..", folder / "export", folder / "IM0001") == once


def test_a_folder_without_a_scan_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe.dcm")
    (tmp_path / "a.img").write_text("disk")
    assert kinds(tmp_path) == [("a.img", Skipped), (tmp_path.name, NoScan)]
    assert "no OCT volume" in refusal(tmp_path)


def test_a_found_scan_stays_small_after_it_was_loaded(folder):
    for found in find_scans([folder / "IM0001", folder / "export"]):
        assert found.load().geometry.points_mm.nbytes > 4000
        assert len(pickle.dumps(found)) < 2500


def test_the_real_dicom_and_xml_forms_agree(data):
    dicom, xml = read_scan(data / "dicom"), read_scan(data / "spectralis-xml/healthy")
    assert_same_scan(xml, dicom, within_mm=0.001)
    assert (xml.info.eye, xml.info.scanner) == (dicom.info.eye, dicom.info.scanner)
    assert xml.geometry.starts_mm[0, 1] < xml.geometry.starts_mm[-1, 1]  # stored from inferior to superior
    assert (dicom.info.patient.name, dicom.info.patient.issuer) == ("Müller, Test", "TEST")


@pytest.mark.parametrize(
    ("name", "patient_id", "shape", "width_mm"),
    [("spectralis-xml/amd", "", (49, 496, 512), 6.213), ("rfsw-rp/visit1", "RP01", (31, 496, 768), 8.361)],
)
def test_the_real_left_eyes_are_read(data, name, patient_id, shape, width_mm):
    scan = read_scan(data / name)
    assert (scan.info.eye, scan.info.patient.id, scan.pixels.shape) == (Eye.OS, patient_id, shape)
    assert scan.geometry.width_mm == pytest.approx(width_mm)
