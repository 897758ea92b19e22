"""The default chain with and without the shape prior, and the scans that get `unusual_shape`.

Beside each network of `cross_validation.py` it leaves a shape model that left out the same eyes.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.shared import DATA, duke, folds_with_priors, miami
from benchmarks.tables import formatted, share, table
from foveola.domain.arrays import Mask, Rows
from foveola.domain.geometry import Affine, Geometry
from foveola.domain.layers import Boundary, Layer
from foveola.domain.scan import Scan
from foveola.ingest.image import read_image
from foveola.ingest.stage import read_scan
from foveola.lab.alter import dim
from foveola.lab.phantom import Anatomy, phantom_visit, swelling, thinning
from foveola.lab.phantom.visit import INFO
from foveola.lab.real_scans import optovue_scan
from foveola.lab.tracings import Traced
from foveola.model.prior import apply_prior
from foveola.model.stage import load_model, weigh_evidence
from foveola.preprocess.stage import preprocess
from foveola.segment.single import segment_single

# The light that is left, the noise that replaces it in grey levels, and whether the nerve fibres stay lit.
SHADOWS = {
    "floater": (0.15, 10, False),
    "floater with 2.5 times the noise": (0.15, 25, False),
    "blood": (0.05, 10, True),
}
STACK = Geometry.raster(9, 512, axial_um=3.872, lateral_um=11.6, bscan_step_um=240)
DISEASES = {
    "healthy": [],
    "ONL swollen by 150 µm": [swelling(Layer.ONL, 150)],
    "a narrow swelling of 80 µm": [swelling(Layer.ONL, 80, radius_mm=0.5)],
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


def row(name: str, parts: list[np.ndarray]) -> tuple[str, ...]:
    points = np.concatenate(parts, axis=1)
    (error_um, confidence), far = points.mean(axis=1).T, (points[..., 0] > 10).mean(axis=1)
    columns = (error_um, ".2f"), (far, ".1%"), (confidence, ".3f")
    return name, *(" → ".join(formatted(pair, style)) for pair, style in columns)


def effect() -> Iterator[tuple[str, ...]]:
    cases = []
    for fold, folder in folds_with_priors().items():
        cases += [(case, folder) for one in miami() if one.name in fold for case in loose(one)]
    yield row("Miami, no shadow", [measure(case, folder) for case, folder in cases])
    rng = np.random.default_rng(0)
    for kind in SHADOWS:
        yield row(
            f"Miami, {kind}", [measure(shaded(c, kind, rng, reach_mm=2), folder) for c, folder in cases]
        )
    for name, changes in DISEASES.items():
        rng = np.random.default_rng(0)
        eyes = [phantom_visit(Anatomy(seed), geometry=STACK, changes=changes) for seed in PHANTOM_EYES]
        cases = [shaded(Case(eye.scan, eye.rows), kind, rng, reach_mm=1) for eye in eyes for kind in SHADOWS]
        yield row(f"Shadowed phantoms, {name}", [measure(case) for case in cases])
    edema = [measure(case) for one in duke() for case in loose(one)]
    yield row("Duke's edema against its first grader, all eight lines, no shadow", edema)


def flags() -> Iterator[tuple[str, str]]:
    def bscans(pattern: str, axial_um: float = 3.87) -> list[Scan]:
        """Most of these do not record their width, which is taken as 6 mm."""
        images = [read_image(path) for path in sorted(DATA.glob(pattern))]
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

    def flagged(scans: Iterable[Scan]) -> list[bool]:
        return [weigh_evidence(preprocess(x.pixels, x.geometry), load_model()).unusual_shape for x in scans]

    exports = DATA / "spectralis-xml"
    edema = [flagged(case.scan for case in loose(one)) for one in duke()]
    groups = {
        "Healthy phantoms, up to 2 mm off centre and 3 to 12 mm wide": flagged(map(posed, range(200, 220))),
        "Healthy: one Spectralis volume, and ten Cirrus and Spectralis B-scans": flagged(
            [
                read_scan(exports / "healthy"),
                *bscans("nr206-cirrus/*.png", 4.0),
                *bscans("bscans/kermany/NORMAL*"),
            ]
        ),
        "Macular holes": flagged(bscans("bscans/macular-hole/*")),
        "Duke's edema, each B-scan alone": np.concatenate(edema),
        "Its least flagged eye": min(edema, key=sum),
        "Kermany's edema and neovascular B-scans": flagged(bscans("bscans/kermany/[CD][NM]*")),
        "Kermany's drusen": flagged(bscans("bscans/kermany/DRUSEN*")),
        "Volumes with AMD, and with a small foveal lesion": flagged(
            [read_scan(exports / "amd"), optovue_scan(DATA)]
        ),
        "A volume with retinitis pigmentosa": flagged([read_scan(DATA / "rfsw-rp" / "visit1")]),
    }
    return ((name, share(own)) for name, own in groups.items())


if __name__ == "__main__":
    table(("Without → with the prior", "Mean error, µm", "Points beyond 10 µm", "Mean confidence"), effect())
    table(("Scans", "Flagged"), flags())
