"""Folders of images, multi-page TIFF and NIfTI."""

from dataclasses import replace
from itertools import permutations

import nibabel
import numpy as np
import pytest
from PIL import Image

from foveola.domain.errors import RefusedError
from foveola.ingest.stage import Found, Refused, Skipped, find_scans, read_scan
from foveola.lab.dicom_writer import write_dicom
from tests.ingest.files import assert_same_scan
from tests.ingest.writers import describe, write_images, write_nifti, write_tiff


@pytest.mark.parametrize("name", ["{}.bmp", "P12_2021-03-04 ({}).PNG", "bscan_{:03}_496x512.tif"])
def test_numbered_images_are_read_in_natural_order_among_other_files(tmp_path, scan, name):
    folder = write_images(tmp_path, scan, name)
    Image.new("RGB", (64, 64)).save(folder / "slo_1.png")
    (folder / "Thumbs.db").write_text("x")
    assert_same_scan(read_scan(folder, describe(scan)), scan)


def test_two_volumes_in_one_folder_are_two_series(tmp_path, scan):
    write_images(tmp_path, scan, "visit1_{}.png")
    other = replace(scan, pixels=255 - scan.pixels)
    found = find_scans([write_images(tmp_path, other, "visit2_{}.png")], given=describe(scan))
    for one, written in zip(found, (scan, other), strict=True):
        assert_same_scan(one.load(), written)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.unlink(), "missing or doubled: the numbers are uneven after b8.png"),
        (lambda file: file.with_name("b09.png").write_bytes(file.read_bytes()), "missing or doubled"),
        (lambda file: file.write_bytes(b""), "b9.png: the file is empty"),
        (lambda file: Image.new("L", (50, 50)).save(file), "b9.png: its 50 × 50 pixels"),
    ],
)
def test_a_lost_or_odd_bscan_refuses_the_folder(tmp_path, scan, spoil, cause):
    spoil(write_images(tmp_path, scan) / "b9.png")
    with pytest.raises(RefusedError, match=cause):
        read_scan(tmp_path, describe(scan))


def test_a_lost_bscan_is_noticed_when_its_tiff_is_damaged(tmp_path, scan):
    (write_images(tmp_path, scan, "{}.tif") / "12.tif").write_bytes(b"II*\0")
    with pytest.raises(RefusedError):
        read_scan(tmp_path, describe(scan))


def test_stacks_on_a_drive_are_skipped_until_the_user_describes_them(tmp_path, scan):
    for write in (write_images, write_nifti, write_tiff):
        write(tmp_path, scan)
    write_dicom(scan, tmp_path / "a.dcm")
    assert [type(one) for one in find_scans([tmp_path])] == [Found, Skipped, Skipped, Skipped]
    given = describe(scan, "lateral_um")
    assert [type(one) for one in find_scans([tmp_path], given=given)] == [Found, Refused, Refused, Refused]
    assert [type(one) for one in find_scans([tmp_path], given=describe(scan))] == [Found] * 4


def test_the_images_of_an_xml_export_are_not_also_a_folder_of_images(export, scan):
    assert [type(one) for one in find_scans([export.parent], given=describe(scan))] == [Found]


def test_a_sixteen_bit_tiff_has_one_scale_for_all_its_pages(tmp_path, scan):
    scan = replace(scan, pixels=scan.pixels // np.arange(1, 7, dtype=np.uint8)[:, None, None])
    first, *rest = (Image.fromarray(bscan * np.uint16(16)) for bscan in scan.pixels)
    first.save(tmp_path / "a.tiff", save_all=True, append_images=rest, compression="tiff_lzw")
    assert_same_scan(read_scan(tmp_path, describe(scan)), scan)


def test_a_stack_of_channels_is_refused(tmp_path, scan):
    with pytest.raises(RefusedError, match="channels"):
        read_scan(write_tiff(tmp_path, scan, description="ImageJ=1.54\nimages=6\nchannels=2"), describe(scan))


@pytest.mark.parametrize("axes", list(permutations(range(3))))
def test_niftis_axes_are_told_apart_by_their_spacing(tmp_path, scan, axes):
    path = write_nifti(tmp_path, scan, "a.nii.gz", axes=axes, unit="micron", kind=nibabel.Nifti2Image)
    assert_same_scan(read_scan(path, describe(scan, "eye", "bscan_direction", "ascan_direction")), scan)


@pytest.mark.parametrize(("dtype", "factor"), [("<f4", 1 / 255), (">f8", 1), ("<i2", 16), (">u2", 257)])
def test_any_type_of_nifti_gives_the_same_pixels(tmp_path, scan, dtype, factor):
    values = (scan.pixels.astype(float) * factor).astype(dtype)
    if values.dtype.kind == "f":
        values[scan.pixels == 0] = np.nan
    assert_same_scan(read_scan(write_nifti(tmp_path, scan, values=values), describe(scan)), scan)


def test_a_nifti_without_units_needs_its_spacing_and_the_usual_axes(tmp_path, scan):
    path = write_nifti(tmp_path, scan, unit="unknown")
    assert_same_scan(read_scan(path, describe(scan)), scan)
    with pytest.raises(RefusedError, match="axial spacing"):
        read_scan(path, describe(scan, "eye", "bscan_direction", "ascan_direction"))
    with pytest.raises(RefusedError, match="tell its axes apart"):
        read_scan(write_nifti(tmp_path, scan, unit="unknown", axes=(0, 1, 2)), describe(scan))


def test_a_gzipped_nifti_with_a_wrong_checksum_is_refused(tmp_path, scan):
    path = write_nifti(tmp_path, scan, "a.nii.gz")
    path.write_bytes(path.read_bytes()[:-8] + bytes(8))
    with pytest.raises(RefusedError, match="damaged"):
        read_scan(path, describe(scan))
