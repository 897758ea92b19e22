from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from foveola.domain.geometry import Affine, Geometry
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.lab.phantom.visit import SPECTRALIS
from foveola.pipeline import segment_alone
from foveola.segment.align import align
from foveola.segment.landmarks import find_landmarks
from foveola.segment.stage import sort_into_series

RING_MM = 2 * np.array([[1.0, 0], [0, 1], [-1, 0], [0, -1]])
SPARSE = Geometry.raster(25, 384, axial_um=3.872, lateral_um=15, bscan_step_um=-240)
VERTICAL = Geometry(
    axial_um=3.872,
    lateral_um=11.6,
    ascans=512,
    starts_mm=np.stack([np.linspace(-2.9, 2.9, 49), np.full(49, 2.96)], axis=-1),
    direction=(0.0, -1.0),
)


def segmented(scan, model):
    return segment_alone(scan.pixels, scan.geometry, model)


@pytest.mark.parametrize(
    ("pose", "options"),
    [
        (Affine.similarity(shift_mm=(0.7, -0.7), rotation_deg=10, scale=1.1), {}),
        (Affine.similarity(shift_mm=(-1.0, 0.0), rotation_deg=-10, scale=0.9), {}),
        (Affine.similarity(shift_mm=(0.2, 0.3), rotation_deg=4), {"geometry": SPARSE}),
        (Affine.similarity(shift_mm=(0.2, 0.3), rotation_deg=4), {"geometry": VERTICAL}),
    ],
)
def test_a_known_pose_is_recovered_to_a_third_of_a_bscan(single, model, pose, options):
    later = segmented(phantom_visit(Anatomy(3), pose=pose, seed=1, **options).scan, model)
    found = align(find_landmarks(single), find_landmarks(later))
    assert np.linalg.norm(found.transform(RING_MM) - pose(RING_MM), axis=1).max() < 0.04


def test_visits_form_a_series_when_the_first_fits_none(single, model):
    others = [segmented(phantom_visit(Anatomy(8), seed=seed).scan, model) for seed in (1, 2)]
    assert [list(group) for group in sort_into_series([single, *others])] == [[0], [1, 2]]


def test_a_visit_that_fits_two_series_joins_them(single, model):
    strips = [replace(SPECTRALIS, starts_mm=SPECTRALIS.starts_mm[part]) for part in (np.s_[:22], np.s_[27:])]
    poses = [Affine.identity(), Affine.similarity(shift_mm=(0.2, 0), rotation_deg=3)]
    low, high = (
        segmented(phantom_visit(Anatomy(3), geometry=strip, pose=pose, seed=2).scan, model)
        for strip, pose in zip(strips, poses, strict=True)
    )
    assert len(sort_into_series([low, high])) == 2
    (group,) = sort_into_series([low, high, single])
    assert list(group) == [0, 1, 2]
    np.testing.assert_allclose(group[1].transform(RING_MM), poses[1](RING_MM), atol=0.08)


def test_two_real_rasters_of_25_lines_align_though_no_line_is_shared(real_volumes, model):
    scan = real_volumes["healthy"]
    even, odd = (
        segment_alone(
            scan.pixels[start::2], replace(scan.geometry, starts_mm=scan.geometry.starts_mm[start::2]), model
        )
        for start in (0, 1)
    )
    assert len(sort_into_series([even, odd])) == 1


def test_no_two_real_eyes_align_nor_any_with_a_mirror_image(real_volumes, model):
    def landmarks(scan):
        return find_landmarks(segmented(scan, model))

    straight = [landmarks(scan) for scan in real_volumes.values()]
    mirrored = [landmarks(replace(s, pixels=s.pixels[..., ::-1].copy())) for s in real_volumes.values()]
    pairs = [(one, other) for index, one in enumerate(straight) for other in mirrored[index:]]
    assert [align(*pair) for pair in (*combinations(straight, 2), *pairs)] == [None] * 25
