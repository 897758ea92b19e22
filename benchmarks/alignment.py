"""How exactly known poses are recovered, and how far apart the same eye and different eyes score."""

from dataclasses import replace
from itertools import combinations_with_replacement, product

import numpy as np

from benchmarks.shared import DATA
from benchmarks.tables import formatted, table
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


def errors_um(fixed, moving, pose):
    """Unaligned, and aligned."""
    found = align.align(fixed, moving)
    placed_mm = np.array([RING_MM, found.transform(RING_MM) if found else np.full_like(RING_MM, np.inf)])
    return 1000 * np.linalg.norm(placed_mm - pose(RING_MM), axis=2).mean(axis=1)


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


def known_poses(repeats, first):
    phantoms, real = [], []
    for index, pose in enumerate(extreme_poses()):
        anatomy, t = Anatomy(30 + index), 1 + index % 3
        pair = phantom_visit(anatomy), phantom_visit(anatomy, pose=pose, seed=1)
        phantoms.append(errors_um(*(landmarks(one.scan) for one in pair), pose))
        true = Affine.similarity(shift_mm=(0, -t * BONN_STEP_UM / 1000)).then(pose)
        real.append(errors_um(first, landmarks(posed(repeats[t], pose)), true))
    for name, own in (
        ("Eight phantoms", phantoms),
        ("Real repeats, with the pose put into their geometry", real),
    ):
        before, after = np.transpose(own)
        yield name, *formatted((after.mean(), after.max(), before.mean()), ",.0f", " µm")


def scores(repeats, first):
    yield "Real repeats, the least", min(best_score(first, landmarks(one)) for one in repeats[1:])
    rfsw = rfsw_visits(DATA)
    name = "One eye with retinitis pigmentosa, 10.6 years apart, which the network learned from"
    yield name, best_score(*map(landmarks, rfsw))
    yield "What is needed", (align.MIN_MATCH, align.MIN_EVIDENCE)
    exports = map(read_scan, sorted((DATA / "spectralis-xml").iterdir()))
    eyes = [
        [landmarks(replace(s, pixels=s.pixels[::y, :, ::x].copy())) for y, x in ((1, 1), (1, -1), (-1, 1))]
        for s in (repeats[0], rfsw[0], optovue_scan(DATA), *exports)
    ]
    pairs = [(a[0], one) for a, b in combinations_with_replacement(eyes, 2) for one in b[a is b :]]
    most = np.max([best_score(*pair) for pair in pairs], axis=0)
    yield f"{len(pairs)} pairs of different or mirrored real eyes, the most", most


if __name__ == "__main__":
    scans = interleaved_repeats(DATA)
    baseline = landmarks(scans[0])
    table(("Known poses", "Mean error", "Worst", "Unaligned"), known_poses(scans, baseline))
    table(("Pair", "Match", "Evidence"), ((x, *formatted(own, ".2f")) for x, own in scores(scans, baseline)))
