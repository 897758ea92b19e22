from dataclasses import replace

import numpy as np
import pytest

from foveola.domain.layers import Layer
from foveola.domain.scan import Eye
from foveola.ingest.stage import find_scans
from foveola.lab.phantom import swelling
from tests.ingest.writers import dicom_parts, save_parts
from tests.report.dicom.checks import heights, map_um, missing_attributes
from tests.report.dicom.made import ISSUE, header, objects
from tests.report.eyes import RASTER, raster, series, visit

BUMP = swelling(Layer.RPE, 400, at_mm=(2, 1), radius_mm=0.5)  # nasal, and less far superior
BACKWARDS = replace(RASTER, starts_mm=RASTER.points_mm[:, -1], direction=(-1.0, 0.0))


@pytest.mark.parametrize("eye", Eye)
@pytest.mark.parametrize("geometry", [RASTER, raster(step=-1), BACKWARDS])
def test_thickness_maps_are_in_fundus_view(eye, geometry):
    total = objects(series(visit(eye=eye, geometry=geometry, changes=[BUMP])))[2]
    row, column = np.argwhere(map_um(total) > 550).mean(axis=0) + 0.5
    from_fovea_mm = (np.array([column, row]) - total.AnatomicStructureReferencePoint) * total.PixelSpacing
    assert from_fovea_mm == pytest.approx([2 if eye is Eye.OD else -2, -1], abs=0.05)
    assert total.ImageLaterality == ("R" if eye is Eye.OD else "L")


def test_what_other_visits_lend_does_not_fill_a_withheld_sector():
    own = visit(hole=lambda x, y: x > 2.0)
    values = map_um(objects(series(replace(own, surfaces=visit().surfaces)))[2])
    assert np.isfinite(values[75, :120]).all()
    assert np.isnan(values[75, 126:]).all()


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("frames", [1, 20, 49])
def test_each_row_of_a_height_map_lies_on_its_b_scan(tmp_path, step, frames):
    scanned = visit(geometry=raster(step=step), changes=[BUMP], hole=lambda x, y: (x < -2) & (y < -2))
    parts = dicom_parts(scanned.scan, frames)
    (found,) = find_scans([save_parts(tmp_path, parts)])
    segmentation = objects(series(scanned), sources=found.headers())[-1]
    assert missing_attributes(segmentation) == []
    values, (shared,) = heights(segmentation), segmentation.SharedFunctionalGroupsSequence
    np.testing.assert_allclose(values, scanned.surfaces.rows + 0.5, atol=1e-4)

    by_uid = {part.SOPInstanceUID: part for part in parts}
    named = [
        (by_uid[image.ReferencedSOPInstanceUID], number - 1)
        for image in shared.DerivationImageSequence[0].SourceImageSequence
        for number in np.atleast_1d(image.ReferencedFrameNumber)
    ]
    corner = np.array(shared.PlanePositionSequence[0].ImagePositionPatient)
    across = np.array(shared.PlaneOrientationSequence[0].ImageOrientationPatient[3:])
    step_mm = shared.PixelMeasuresSequence[0].PixelSpacing[0]
    for row, (ilm, (part, frame)) in enumerate(zip(values[0], named, strict=True)):
        bscan, seen = part.pixel_array.reshape(-1, part.Rows, part.Columns)[frame], np.isfinite(ilm)
        assert np.abs(bscan.argmax(axis=0) - ilm)[seen].max() <= 0.501  # the bright band's upper edge
        (position,) = part.PerFrameFunctionalGroupsSequence[frame].PlanePositionSequence
        upper_edge = np.array(position.ImagePositionPatient) - [0, 0.016 / 2, 0]
        assert corner + row * step_mm * across == pytest.approx(upper_edge, abs=1e-4)
    assert shared.RealWorldValueMappingSequence[0].RealWorldValueSlope == 0.016
    assert segmentation.FrameOfReferenceUID == parts[0].FrameOfReferenceUID


def test_uneven_b_scans_are_not_placed_on_an_even_plane():
    starts = RASTER.starts_mm.copy()
    starts[10, 1] += 0.05
    (shared,) = objects(series(visit(geometry=replace(RASTER, starts_mm=starts))))[
        -1
    ].SharedFunctionalGroupsSequence
    assert "PlanePositionSequence" not in shared
    assert len(shared.DerivationImageSequence[0].SourceImageSequence[0].ReferencedFrameNumber) == 49


def test_a_scan_without_a_frame_of_reference_gets_the_same_one_in_every_issue():
    eye = series(visit())
    source = header(eye.visits[0].scan)
    del source.FrameOfReferenceUID
    first, second = (objects(eye, sources=[source], issue=replace(ISSUE, seed=s))[-1] for s in "ab")
    assert first.FrameOfReferenceUID == second.FrameOfReferenceUID
    assert missing_attributes(first) == []
    assert "PlanePositionSequence" not in first.SharedFunctionalGroupsSequence[0]
