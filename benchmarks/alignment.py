"""How exactly known poses are recovered, and how far apart the same eye and different eyes score."""

import os
from dataclasses import replace
from itertools import combinations_with_replacement, product
from pathlib import Path

import numpy as np

from foveola.domain.geometry import Affine
from foveola.ingest.stage import read_scan
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.lab.real_scans import BONN_STEP_UM, interleaved_repeats, optovue_scan, rfsw_visits
from foveola.model.stage import load_model
from foveola.pipeline import segment_alone
from foveola.segment import align
from foveola.segment.landmarks import find_landmarks

RING_MM = 2 * np.array([[1.0, 0], [0, 1], [-1, 0], [0, -1]])


def landmarks(scan):
    return find_landmarks(segment_alone(scan.pixels, scan.geometry, load_model()))


def error_um(fixed, moving, pose):
    found = align.align(fixed, moving)
    return 1000 * np.linalg.norm(found.transform(RING_MM) - pose(RING_MM), axis=1).mean() if found else np.inf


def extreme_poses():
    for turn, (rotation_deg, scale) in enumerate(product((-10, 10), (0.9, 1.1))):
        for angle in (turn + 0.3, turn + 3.4):
            shift_mm = np.cos(angle), np.sin(angle)
            yield Affine.similarity(shift_mm=shift_mm, rotation_deg=rotation_deg, scale=scale)


def posed(scan, pose):
    """The same pixels, said to lie elsewhere."""
    old = scan.geometry
    direction = tuple(pose.matrix @ old.direction / pose.scale)
    moved = replace(
        old, starts_mm=pose(old.starts_mm), direction=direction, lateral_um=old.lateral_um * pose.scale
    )
    return replace(scan, geometry=moved)


def best_score(fixed, moving):
    return max(align.attempt(fixed, moving, poses, tries)[0] for poses, tries in align.ATTEMPTS)


def main(data):
    errors = []
    for seed, pose in enumerate(extreme_poses(), 30):
        pair = phantom_visit(Anatomy(seed)), phantom_visit(Anatomy(seed), pose=pose, seed=1)
        errors.append(error_um(*(landmarks(one.scan) for one in pair), pose))
    print(f"Phantoms at 1 mm, 10° and 10%: mean {np.mean(errors):.0f} µm, worst {max(errors):.0f}")
    repeats, errors = interleaved_repeats(data), []
    first = landmarks(repeats[0])
    for index, pose in enumerate(extreme_poses()):
        t = 1 + index % 3
        true = Affine.similarity(shift_mm=(0, -t * BONN_STEP_UM / 1000)).then(pose)
        errors.append(error_um(first, landmarks(posed(repeats[t], pose)), true))
    print(f"Real repeats in the same poses: mean {np.mean(errors):.0f} µm, worst {max(errors):.0f}")

    rfsw = rfsw_visits(data)
    print(f"Match, evidence. Needed: {align.MIN_MATCH}, {align.MIN_EVIDENCE}")
    print("  real repeats, least:", np.round(min(best_score(first, landmarks(s)) for s in repeats[1:]), 2))
    print("  one eye 10.6 years apart:", np.round(best_score(*map(landmarks, rfsw)), 2))
    scans = [repeats[0], rfsw[0], optovue_scan(data), *map(read_scan, (data / "spectralis-xml").iterdir())]
    eyes = [
        [landmarks(replace(s, pixels=s.pixels[::y, :, ::x].copy())) for y, x in ((1, 1), (1, -1), (-1, 1))]
        for s in scans
    ]
    pairs = [(a[0], one) for a, b in combinations_with_replacement(eyes, 2) for one in b[a is b :]]
    scores = np.array([best_score(*pair) for pair in pairs])
    print(f"  {len(pairs)} pairs of different or mirrored eyes, most:", scores.max(axis=0).round(2))


if __name__ == "__main__":
    main(Path(os.environ["FOVEOLA_TEST_DATA"]))
