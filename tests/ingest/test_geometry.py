import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from foveola.ingest.stage import read_scan
from foveola.lab.dicom_writer import to_dataset
from tests.ingest.files import (
    EVEN_MM,
    add_frame_locations,
    assert_same_scan,
    drop_planes,
    item,
    refusal,
    small_scan,
    write_export,
)

UNEVEN_MM = (0.0, 0.3, 0.4, 0.5, 0.9, 1.3)


def shared(dataset):
    return dataset.SharedFunctionalGroupsSequence[0]


def location(dataset, frame):
    return dataset.PerFrameFunctionalGroupsSequence[frame].OphthalmicFrameLocationSequence[0]


@pytest.fixture
def photo_only(dataset, scan):
    add_frame_locations(dataset, scan.geometry)
    drop_planes(dataset)
    return dataset


@settings(max_examples=12)
@given(st.permutations(EVEN_MM) | st.permutations(UNEVEN_MM), st.floats(-180, 180))
@example(EVEN_MM[::-1], 0)
@example(EVEN_MM, 90)
@example(UNEVEN_MM, 180)
def test_every_source_gives_the_true_layout_of_any_raster(saved, tmp_path_factory, across_mm, angle_deg):
    scan = small_scan(across_mm=across_mm, angle_deg=angle_deg)
    assert_same_scan(read_scan(write_export(tmp_path_factory.mktemp("xml"), scan)), scan, within_mm=0.002)
    dataset = to_dataset(scan)
    assert_same_scan(read_scan(saved(dataset)), scan)
    add_frame_locations(dataset, scan.geometry)
    assert_same_scan(read_scan(saved(dataset)), scan)
    drop_planes(dataset)
    assert_same_scan(read_scan(saved(dataset)), scan, within_mm=0.002)


def test_whole_pixel_frame_locations_take_the_stated_distance(saved):
    scan = small_scan(across_mm=np.arange(8) * -0.03)
    dataset = to_dataset(scan)
    add_frame_locations(dataset, scan.geometry, whole_pixels=True)
    drop_planes(dataset)
    assert_same_scan(read_scan(saved(dataset)), scan)


def test_spacing_between_slices_outranks_the_nominal_thickness(saved, photo_only, scan):
    shared(photo_only).PixelMeasuresSequence[0].update({"SliceThickness": 0.014, "SpacingBetweenSlices": 0.2})
    assert_same_scan(read_scan(saved(photo_only)), scan)


def test_placeholder_planes_give_way_to_the_photo(saved, dataset, scan):
    add_frame_locations(dataset, scan.geometry)
    for frame in dataset.PerFrameFunctionalGroupsSequence:
        frame.PlanePositionSequence[0].ImagePositionPatient = [0, 0, 0]
    assert_same_scan(read_scan(saved(dataset)), scan)


def test_groups_may_sit_on_each_frame(saved, dataset, scan):
    for frame in dataset.PerFrameFunctionalGroupsSequence:
        frame.update(shared(dataset))
    del dataset.SharedFunctionalGroupsSequence
    assert_same_scan(read_scan(saved(dataset)), scan)


@pytest.mark.parametrize("photo", [{"across_mm": EVEN_MM[::-1]}, {"angle_deg": 180}, {"angle_deg": 30}])
def test_planes_and_photo_that_contradict_each_other_are_refused(saved, dataset, photo):
    add_frame_locations(dataset, small_scan(**photo).geometry)
    assert "contradict" in refusal(saved(dataset))


def test_a_distance_without_an_order_is_refused(saved, dataset):
    drop_planes(dataset)
    assert "the order of the B-scans" in refusal(saved(dataset))


@pytest.mark.parametrize(("thickness", "cause"), [(None, "the spacing between"), (0.3, "contradictory")])
def test_the_photo_needs_a_distance_that_fits_it(saved, photo_only, thickness, cause):
    shared(photo_only).PixelMeasuresSequence[0].SliceThickness = thickness
    assert cause in refusal(saved(photo_only))


@pytest.mark.parametrize(
    ("spacing", "cause"),
    [
        (None, "--axial-um"),
        ([0, 0], "--axial-um"),
        ([0.01], "--lateral-um"),
        ([1, 1], "not plausible"),
    ],
)
def test_a_missing_or_absurd_pixel_spacing_is_refused(saved, dataset, spacing, cause):
    shared(dataset).PixelMeasuresSequence[0].PixelSpacing = spacing
    assert cause in refusal(saved(dataset))


def test_frames_that_differ_in_spacing_are_refused(saved, dataset):
    dataset.PerFrameFunctionalGroupsSequence[2].PixelMeasuresSequence = [item(PixelSpacing=[0.002, 0.05])]
    assert "differ in pixel spacing" in refusal(saved(dataset))


@pytest.mark.parametrize(
    ("cosines", "cause"),
    [
        ([0.8, 0, 0.6, 0, 1, 0], "radial"),
        ([-1, 0, 0, 0, 1, 0], "opposite"),
        ([1, 0, 0, 0, -1, 0], "upside down"),
    ],
)
def test_a_frame_that_points_another_way_is_refused(saved, dataset, cosines, cause):
    frame = dataset.PerFrameFunctionalGroupsSequence[3]
    frame.PlaneOrientationSequence = [item(ImageOrientationPatient=cosines)]
    assert cause in refusal(saved(dataset))


def test_a_star_with_a_slice_thickness_is_refused(saved, photo_only):
    for frame, angle in enumerate(np.radians(np.arange(6) * 30)):
        arm = 100 * np.array([np.sin(angle), np.cos(angle)])
        location(photo_only, frame).ReferenceCoordinates = [*(384 - arm), *(384 + arm)]
    assert "radial (star)" in refusal(saved(photo_only))


def test_a_curved_frame_is_refused_as_a_circle(saved, photo_only):
    location(photo_only, 5).OphthalmicImageOrientation = "NONLINEAR"
    assert "circle" in refusal(saved(photo_only))


@pytest.mark.parametrize(("bscans", "cause"), [(1, "single line"), (4, "at least 5")])
def test_too_few_bscans_are_refused(saved, tmp_path, bscans, cause):
    scan = small_scan(across_mm=EVEN_MM[:bscans])
    assert cause in refusal(saved(to_dataset(scan)))
    assert cause in refusal(write_export(tmp_path, scan))
