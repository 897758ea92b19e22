"""The default chain with and without the shape prior, and the scans that get `unusual_shape`.

Miami needs the networks that `cross_validation.py` leaves in its folder, which is this script's argument too.
"""

import os
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from foveola.domain.arrays import Mask, Rows
from foveola.domain.geometry import Affine, Geometry
from foveola.domain.layers import Boundary, Layer
from foveola.domain.options import Method
from foveola.domain.scan import Scan
from foveola.ingest.image import read_image
from foveola.ingest.stage import read_scan
from foveola.lab.alter import dim
from foveola.lab.phantom import Anatomy, phantom_visit, swelling, thinning
from foveola.lab.phantom.visit import INFO
from foveola.lab.real_scans import optovue_scan
from foveola.lab.record import fingerprints, write_weights
from foveola.lab.tracings import Traced, read_traced
from foveola.lab.training import recipe
from foveola.lab.training.statistical import shipped_statistical
from foveola.model.prior import apply_prior
from foveola.model.stage import Model, load_model, weigh_evidence, weights_path
from foveola.preprocess.stage import preprocess
from foveola.segment.single import segment_single

# The light that is left, the noise that replaces it in grey levels, and whether the nerve fibres stay lit.
SHADOWS = {"floater": (0.15, 10, False), "noisy floater": (0.15, 25, False), "blood": (0.05, 10, True)}
STACK = Geometry.raster(9, 512, axial_um=3.872, lateral_um=11.6, bscan_step_um=240)
DISEASES = {
    "healthy": [],
    "ONL swollen by 150 µm": [swelling(Layer.ONL, 150)],
    "ONL swollen by 80 µm, narrowly": [swelling(Layer.ONL, 80, radius_mm=0.5)],
    "GCIPL thinned by 30 µm": [thinning(Layer.GCIPL, 30)],
}
PHANTOM_EYES = range(100, 106)


@dataclass(frozen=True)
class Case:
    scan: Scan
    rows: Rows
    judged: Mask | bool = True


def loose(subject: Traced) -> Iterator[Case]:
    for b in range(len(subject.pixels)):
        scan = Scan(pixels=subject.pixels[[b]], geometry=subject.bscan_geometry, info=INFO)
        yield Case(scan, subject.rows[:, [b]])


def shaded(case: Case, shadow: str, rng: np.random.Generator, *, reach_mm: float) -> Case:
    """A shadow 1 to 2.4 mm wide, within `reach_mm` of the middle. Only the points under it are judged."""
    light, noise, fibres_lit = SHADOWS[shadow]
    scan, at_mm = case.scan, case.scan.geometry.center_mm + np.array([rng.uniform(-reach_mm, reach_mm), 0])
    depth = np.exp(-((np.linalg.norm(scan.geometry.points_mm - at_mm, axis=-1) / rng.uniform(0.5, 1.2)) ** 4))
    pixels = dim(scan, 1 - (1 - light) * depth, noise=noise, rng=rng).pixels
    lit = fibres_lit & (np.arange(pixels.shape[1])[:, None] < case.rows[Boundary.RNFL_GCL, :, None] + 2)
    return Case(replace(scan, pixels=np.where(lit, scan.pixels, pixels)), case.rows, depth > 0.5)


def measure(case: Case, folder: Path | None = None) -> np.ndarray:
    """(without and with the prior, point, error in µm and confidence)."""
    flat = preprocess(case.scan.pixels, case.scan.geometry)
    plain = weigh_evidence(flat, load_model(folder=folder, prior=False))
    both = [
        segment_single(one).surfaces for one in (plain, apply_prior(plain, load_model(folder=folder).shape))
    ]
    errors = np.abs([one.rows - case.rows for one in both]) * case.scan.geometry.axial_um
    counted = np.isfinite(errors).all(axis=0) & case.judged
    return np.stack([errors, [one.confidence for one in both]], axis=-1)[:, counted]


def show(name: str, parts: list[np.ndarray]) -> None:
    points = np.concatenate(parts, axis=1)
    means, far = points.mean(axis=1), (points[..., 0] > 10).mean(axis=1)
    print(
        f"| {name} | {means[0, 0]:.2f} | {means[1, 0]:.2f} | {far[0]:.1%} | {far[1]:.1%} "
        f"| {means[0, 1]:.3f} | {means[1, 1]:.3f} |",
        flush=True,
    )


def miami(data: Path, root: Path) -> None:
    folders = {fold: root / f"fold{number}" for number, fold in enumerate(recipe.FOLDS)}
    folders = {fold: path for fold, path in folders.items() if weights_path(Method.NETWORK, path).exists()}
    print(f"Miami: {len(folders)} of the four networks of cross_validation.py are in {root}")
    if not folders:
        return
    corpus, subjects, cases = recipe.read_corpus(data), recipe.read_miami(data), []
    for fold, folder in folders.items():
        seen = fingerprints(one.pixels for one in subjects if one.name not in fold)
        tensors = shipped_statistical(corpus, leave_out=fold)
        write_weights(weights_path(Method.STATISTICAL, folder), tensors, trained_on=seen)
        cases += [(case, folder) for one in subjects if one.name in fold for case in loose(one)]
    show("Miami, no shadow", [measure(case, folder) for case, folder in cases])
    rng = np.random.default_rng(0)
    for shadow in SHADOWS:
        show(f"Miami, {shadow}", [measure(shaded(c, shadow, rng, reach_mm=2), folder) for c, folder in cases])


def phantoms() -> None:
    for name, changes in DISEASES.items():
        rng = np.random.default_rng(0)
        eyes = [phantom_visit(Anatomy(seed), geometry=STACK, changes=changes) for seed in PHANTOM_EYES]
        cases = [shaded(Case(eye.scan, eye.rows), kind, rng, reach_mm=1) for eye in eyes for kind in SHADOWS]
        show(f"Phantoms, {name}, all three shadows", [measure(case) for case in cases])


def flags(data: Path, duke: list[Traced], model: Model) -> None:
    def bscans(pattern: str, axial_um: float = 3.87) -> list[Scan]:
        """Most of these do not record their width, which is taken as 6 mm."""
        images = [read_image(path) for path in sorted(data.glob(pattern))]
        geometries = [
            Geometry.bscan(i.shape[1], axial_um=axial_um, lateral_um=6000 / i.shape[1]) for i in images
        ]
        return [Scan(pixels=i[None], geometry=g, info=INFO) for i, g in zip(images, geometries, strict=True)]

    def posed(seed: int) -> Scan:
        rng = np.random.default_rng(seed)
        ascans = rng.choice([256, 512, 768, 1024])
        geometry = Geometry.raster(9, ascans, axial_um=3.872, lateral_um=11.6, bscan_step_um=ascans)
        pose = Affine.similarity(shift_mm=rng.uniform(-1.5, 1.5, 2), rotation_deg=rng.normal(0, 8))
        return phantom_visit(Anatomy(seed), geometry=geometry, pose=pose).scan

    groups = {
        "healthy phantoms, decentred, 3 to 12 mm wide": [posed(seed) for seed in range(200, 220)],
        "the healthy volume": [read_scan(data / "spectralis-xml" / "healthy")],
        "healthy Cirrus B-scans": bscans("nr206-cirrus/*.png", 4.0),
        "Kermany's normal B-scans": bscans("bscans/kermany/NORMAL*"),
        "macular holes": bscans("bscans/macular-hole/*"),
        **{f"Duke {one.name}": [case.scan for case in loose(one)] for one in duke},
        "Kermany's edema and neovascular B-scans": bscans("bscans/kermany/[CD][NM]*"),
        "Kermany's drusen": bscans("bscans/kermany/DRUSEN*"),
        "the AMD volume": [read_scan(data / "spectralis-xml" / "amd")],
        "the Optovue volume, with a foveal lesion": [optovue_scan(data)],
        "the retinitis pigmentosa volume": [read_scan(data / "rfsw-rp" / "visit1")],
    }
    for name, scans in groups.items():
        flagged = [weigh_evidence(preprocess(one.pixels, one.geometry), model).unusual_shape for one in scans]
        print(f"unusual_shape, {name}: {sum(flagged)} of {len(scans)}", flush=True)


def speed(data: Path) -> None:
    scan = read_scan(data / "spectralis-xml" / "healthy")
    flat, seconds = preprocess(scan.pixels, scan.geometry), []
    for _ in range(7):
        start = time.process_time()
        evidence = weigh_evidence(flat, load_model(prior=False))
        middle = time.process_time()
        apply_prior(evidence, load_model().shape)
        seconds.append([middle - start, time.process_time() - middle])
    network, prior = np.median(seconds, axis=0)
    print(f"CPU time for 49 B-scans: the network {network:.3f} s, the prior {prior:.3f} s")


def main(data: Path, root: Path) -> None:
    duke = read_traced(data / "duke-dme", axial_um=3.87, lateral_um=11.4, grader=1)
    speed(data)
    flags(data, duke, load_model())
    print("| | Error in µm, without | with | Beyond 10 µm, without | with | Confidence, without | with |")
    show("Duke, no shadow", [measure(case) for one in duke for case in loose(one)])
    phantoms()
    miami(data, root)


if __name__ == "__main__":
    main(Path(os.environ["FOVEOLA_TEST_DATA"]), Path(sys.argv[1] if sys.argv[1:] else "build/folds"))
