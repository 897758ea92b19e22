import shutil
from dataclasses import replace

import numpy as np
import pytest
from pydicom.fileset import FileSet

from foveola.domain.scan import Eye
from foveola.ingest.stage import Refused, find_scans, read_scan
from tests.ingest.files import INFO, assert_same_scan, drop_planes, refusal, set_pixels, small_scan
from tests.ingest.writers import describe, dicom_parts, save_parts


@pytest.mark.parametrize("frames", [1, 2])
def test_volumes_that_share_a_folder_or_are_copied_stay_apart(tmp_path, scan, frames):
    other = small_scan(across_mm=(0.9, 0.7, 0.4, 0.3, 0), info=replace(INFO, eye=Eye.OD))
    shutil.copytree(
        save_parts(tmp_path / "a", dicom_parts(scan, frames) + dicom_parts(other, frames)), tmp_path / "b"
    )
    found = list(find_scans([tmp_path]))
    for one, written in zip(found, (other, scan) * 2, strict=True):
        assert_same_scan(one.load(), written)
        assert one.info.eye is written.info.eye
    assert found[0].info.uid == found[2].info.uid != found[1].info.uid


@pytest.mark.parametrize(("frames", "lost"), [(1, 3), (2, 0), (2, 1), (2, 2)])
def test_a_lost_part_refuses_the_volume(tmp_path, scan, frames, lost):
    parts = dicom_parts(scan, frames)
    del parts[lost]
    assert "missing" in refusal(save_parts(tmp_path, parts))


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"PatientID": "8"}, "differ in their patient"), ({"ImageLaterality": "R"}, "contradict")],
)
def test_parts_must_agree(tmp_path, scan, change, cause):
    parts = dicom_parts(scan, 1)
    parts[2].update(change)
    assert cause in refusal(save_parts(tmp_path, parts))


def test_instances_without_functional_groups_share_one_intensity_scale(tmp_path, scan):
    scan = replace(scan, pixels=scan.pixels // np.arange(1, 7, dtype=np.uint8)[:, None, None])
    parts = dicom_parts(scan, 1)
    for part, bscan in zip(parts, scan.pixels, strict=True):
        (shared,), (own,) = part.SharedFunctionalGroupsSequence, part.PerFrameFunctionalGroupsSequence
        for (group,) in (
            shared.PixelMeasuresSequence,
            shared.PlaneOrientationSequence,
            own.PlanePositionSequence,
        ):
            part.update(group)
        del part.SharedFunctionalGroupsSequence, part.PerFrameFunctionalGroupsSequence, part.NumberOfFrames
        set_pixels(part, bscan * np.uint16(16))
    assert_same_scan(read_scan(save_parts(tmp_path, parts)), scan)


def test_what_a_dicom_file_lacks_can_be_given(saved, dataset, scan):
    del dataset.SharedFunctionalGroupsSequence, dataset.ImageLaterality
    drop_planes(dataset)
    assert_same_scan(read_scan(saved(dataset), describe(scan)), scan)


def test_media_are_read_through_their_folder_or_dicomdir_and_a_lost_file_is_named(tmp_path, scan):
    media = FileSet()
    for part in dicom_parts(scan, 1):
        part.StudyID = "1"
        media.add(part)
    media.write(tmp_path)
    assert_same_scan(read_scan(tmp_path / "DICOMDIR"), scan)
    assert len(list(find_scans([tmp_path]))) == 1
    max(tmp_path.rglob("IM*")).unlink()
    (lost,) = (one for one in find_scans([tmp_path]) if isinstance(one, Refused))
    assert "1 of the OCT files that it lists are missing" in lost.reason
