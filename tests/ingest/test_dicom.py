import subprocess
import sys
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import DataElement, config, uid

from foveola.domain.errors import RefusedError
from foveola.domain.scan import Eye, Patient
from foveola.ingest.stage import Found, find_scans, read_scan
from foveola.lab.dicom_writer import to_dataset, write_dicom
from tests.ingest.files import INFO, encode, item, refusal, set_frames, set_pixels, small_scan

COMPRESSED = [uid.JPEGBaseline8Bit, uid.JPEGLosslessSV1, uid.JPEG2000Lossless]


def force(dataset, keyword, text):
    """Set an attribute to text that its type forbids."""
    dataset.add(DataElement(keyword, "LO", text, validation_mode=config.IGNORE))
    dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian


def stored_as(syntax):
    scan = small_scan()
    dataset = to_dataset(scan)
    if syntax.is_compressed:
        set_frames(dataset, [encode(bscan, syntax) for bscan in scan.pixels], syntax)
    return dataset


def test_a_written_scan_keeps_its_identity(tmp_path):
    info = replace(INFO, patient=replace(INFO.patient, issuer="Clinic"), uid="1.2.3")
    write_dicom(small_scan(info=info), tmp_path / "a")
    assert read_scan(tmp_path / "a").info == replace(info, source=str(tmp_path / "a"))


def test_the_writers_uid_depends_on_the_scan_alone(scan):
    same, other = small_scan(), small_scan(info=replace(INFO, eye=Eye.OD))
    assert (
        to_dataset(scan).SOPInstanceUID == to_dataset(same).SOPInstanceUID != to_dataset(other).SOPInstanceUID
    )


@pytest.mark.parametrize("syntax", COMPRESSED)
def test_compressed_frames_give_the_same_pixels(saved, scan, syntax):
    error = read_scan(saved(stored_as(syntax))).pixels.astype(int) - scan.pixels
    assert np.abs(error).max() <= (3 if syntax == uid.JPEGBaseline8Bit else 0)


def test_an_unsupported_compression_is_refused_by_name(saved, dataset):
    set_frames(dataset, [b"video"], uid.MPEG2MPML)
    assert "MPEG2" in refusal(saved(dataset))


def test_run_length_frames_give_the_same_pixels(saved, dataset, scan):
    dataset.compress(uid.RLELossless)
    np.testing.assert_array_equal(read_scan(saved(dataset)).pixels, scan.pixels)


@pytest.mark.parametrize("syntax", [None, uid.JPEGLosslessSV1, uid.JPEG2000Lossless])
@pytest.mark.parametrize(("factor", "bits"), [(257, 16), (16, 12), (1, 16)])
def test_sixteen_bits_give_the_same_pixels_as_eight(saved, dataset, scan, syntax, factor, bits):
    wide = scan.pixels.astype(np.uint16) * factor
    set_pixels(dataset, wide, bits=bits)
    if syntax:
        set_frames(dataset, [encode(bscan, syntax) for bscan in wide], syntax)
    np.testing.assert_array_equal(read_scan(saved(dataset)).pixels, scan.pixels)


@pytest.mark.parametrize(("dtype", "bits", "factor"), [("u1", 8, 1), ("u2", 12, 16), ("u2", 16, 1)])
def test_monochrome1_is_turned_bright_on_dark(saved, dataset, scan, dtype, bits, factor):
    set_pixels(dataset, 2**bits - 1 - scan.pixels.astype(dtype) * factor, bits=bits)
    dataset.PhotometricInterpretation = "MONOCHROME1"
    np.testing.assert_array_equal(read_scan(saved(dataset)).pixels, scan.pixels)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, *COMPRESSED])
def test_a_file_cut_anywhere_is_refused_as_cut_short(saved, syntax):
    path = saved(stored_as(syntax))
    whole = path.read_bytes()
    for length in (*range(1, 3000, 97), len(whole) // 2, len(whole) - 20):
        path.write_bytes(whole[:length])
        assert "cut short" in refusal(path), length


@pytest.mark.parametrize("syntax", COMPRESSED)
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda frames: frames[:-1], "holds 5"),
        (lambda frames: [*frames, frames[0]], "holds 7"),
        (lambda frames: [*frames[:-1], frames[-1][:-60]], "cut short"),
        (lambda frames: [frame[::-1] for frame in frames], "scrambled"),
    ],
)
def test_spoilt_compressed_frames_are_refused(saved, dataset, scan, syntax, spoil, cause):
    set_frames(dataset, spoil([encode(bscan, syntax) for bscan in scan.pixels]), syntax)
    assert cause in refusal(saved(dataset))


@pytest.mark.parametrize("syntax", COMPRESSED)
def test_a_compressed_frame_of_another_shape_is_refused(saved, dataset, scan, syntax):
    set_frames(dataset, [encode(bscan.T.copy(), syntax) for bscan in scan.pixels], syntax)
    assert "not of the size" in refusal(saved(dataset))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ImageLaterality": "R"}, "contradict"),
        ({"NumberOfFrames": 7}, "declares 7 frames"),
        ({"SOPClassUID": uid.EncapsulatedPDFStorage}, "Encapsulated PDF"),
        ({"Rows": 39}, "more pixels"),
        ({"Rows": 60000}, "past the limit"),
        ({"Rows": None}, "no valid Rows"),
        ({"PixelRepresentation": 1}, "unsigned"),
        ({"PhotometricInterpretation": "PALETTE COLOR"}, "greyscale"),
        ({"InConcatenationTotalNumber": 2}, "several files"),
        ({"ScanPatternTypeCodeSequence": [item(CodeValue="128282")]}, "radial"),
        ({"ProtocolName": "Optic Disc Cube 200x200"}, "optic disc"),
        ({"SeriesDescription": "ONH_raster"}, "optic disc"),
        ({"AnatomicRegionSequence": [item(CodeValue="81016008")]}, "optic disc"),
    ],
)
def test_a_bad_header_is_refused_with_its_cause(saved, dataset, change, cause):
    dataset.update(change)
    assert cause in refusal(saved(dataset))


@pytest.mark.parametrize("name", ["Discharge check", "Wide macula + disc", "Papillomacular bundle"])
def test_a_macular_scan_is_not_taken_for_a_disc_scan(saved, dataset, name):
    dataset.SeriesDescription = name
    assert read_scan(saved(dataset)).geometry.bscans == 6


def test_the_eye_comes_from_any_field_but_is_never_guessed(saved, dataset):
    del dataset.ImageLaterality
    assert read_scan(saved(dataset)).info.eye is Eye.OS
    del dataset.SharedFunctionalGroupsSequence[0].FrameAnatomySequence
    assert "which eye" in refusal(saved(dataset))


@pytest.mark.parametrize(
    ("stamp", "study_date", "expected"),
    [
        ("20220506233000.5-0500", "", datetime(2022, 5, 6, 23, 30)),
        ("20220506+0100", "", datetime(2022, 5, 6)),
        ("20220506996100", "", datetime(2022, 5, 6)),
        ("", "20190102", datetime(2019, 1, 2)),
        ("2022", "", None),
        ("19000101000000", "00000000", None),
        ("anonymous", "20221340", None),
    ],
)
def test_the_time_is_the_wall_clock_or_unknown(saved, stamp, study_date, expected):
    dataset = to_dataset(small_scan(info=replace(INFO, acquired=None)))
    dataset.ContentDate = "20240101"
    force(dataset, "AcquisitionDateTime", stamp)
    force(dataset, "StudyDate", study_date)
    assert read_scan(saved(dataset)).info.acquired == expected


def test_a_bad_optional_field_is_unknown(saved, dataset):
    force(dataset, "PatientBirthDate", "XXXXXXXX")
    force(dataset, "SeriesNumber", "x")
    del dataset.PatientID, dataset.PatientName
    assert read_scan(saved(dataset)).info.patient == Patient()


def test_a_file_replaced_after_it_was_found_is_refused(saved, dataset):
    path = saved(dataset)
    (found,) = find_scans([path])
    write_dicom(small_scan(info=replace(INFO, patient=Patient(id="other"))), path)
    with pytest.raises(RefusedError, match="changed"):
        found.load()


@pytest.mark.filterwarnings("ignore:Invalid value")  # from writing the file
def test_the_parsers_complaints_reach_neither_terminal_nor_log(saved, dataset):
    force(dataset, "PatientID", "secret" * 20)
    force(dataset, "SOPInstanceUID", "secret")
    dataset.file_meta.MediaStorageSOPInstanceUID = "1.2"
    path = saved(dataset)
    code = (
        "import logging, pathlib, sys; from foveola.ingest.stage import read_scan; logging.basicConfig();"
        "print(read_scan(pathlib.Path(sys.argv[1])).info.eye)"
    )
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("OS\n", "")


@given(st.lists(st.tuples(st.integers(132, 3000), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_header_is_read_or_refused_and_never_crashes(saved, damage):
    path = saved(to_dataset(small_scan()))
    content = bytearray(path.read_bytes())
    for index, byte in damage:
        content[index] = byte
    path.write_bytes(content)
    (outcome,) = find_scans([path])
    try:
        assert outcome.load().pixels.shape == (6, 40, 48) if isinstance(outcome, Found) else outcome.reason
    except RefusedError:
        assert isinstance(outcome, Found)
