"""B-scans with traced boundaries, for training and for evaluation."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from defusedxml import ElementTree

from foveola.domain.arrays import Bytes, Mask, Rows
from foveola.domain.errors import FoveolaError, RefusedError
from foveola.domain.geometry import Geometry
from foveola.domain.layers import Boundary
from foveola.ingest.image import SUFFIXES, read_image
from foveola.ingest.outcome import refusing
from foveola.ingest.stage import read_scan
from foveola.lab.consensus import Graders, known_mean, screen
from foveola.lab.hopkins import find_delineation, read_delineation

TRACING = re.compile(r"grader(\d+)\.npz", re.IGNORECASE)
MAX_CROSSING_UM = 8.0  # on average over a scan; graders' lines do touch and cross a little


@dataclass(frozen=True, kw_only=True, eq=False)
class Traced:
    name: str
    pixels: Bytes  # (B-scan, depth, A-scan)
    rows: Rows  # NaN where not traced
    axial_um: float
    lateral_um: float
    raster: Geometry | None = None  # where the B-scans lie, if they form a volume
    graders: Graders | None = None  # if `rows` is the consensus of several

    @property
    def traced_bscans(self) -> Mask:
        return np.asarray(np.isfinite(self.rows).any(axis=(0, 2)))

    @property
    def bscan_geometry(self) -> Geometry:
        return Geometry.bscan(self.pixels.shape[2], axial_um=self.axial_um, lateral_um=self.lateral_um)


def read_traced(
    *paths: Path, axial_um: float | None = None, lateral_um: float | None = None, grader: int | None = None
) -> list[Traced]:
    """Each folder of images with `graderN.npz` files, and each `.vol` with its `.mat`, at or under `paths`.

    The spacing is that of the images. Several graders are merged, unless one is chosen.
    """
    subjects = _find_subjects(paths)
    traced = []
    for name, (subject, files) in zip(_names(list(subjects)), subjects.items(), strict=True):
        if subject.is_file():
            traced.append(_read_volume(subject, name))
        elif axial_um is None or lateral_um is None:
            raise FoveolaError(f"the images in {subject} do not record their spacing: give --spacing-um")
        else:
            pixels = _read_images(subject, files)
            graders = screen(_read_tracings(subject, files, pixels, axial_um, grader), axial_um=axial_um)
            rows = graders.consensus
            if np.isnan(rows).all():
                raise FoveolaError(f"the graders in {subject} agree on no line: choose one with --grader")
            one = Traced(name=name, pixels=pixels, rows=rows, axial_um=axial_um, lateral_um=lateral_um)
            traced.append(replace(one, graders=graders) if len(graders.kept) > 1 else one)
    return traced


def _find_subjects(paths: Sequence[Path]) -> dict[Path, list[Path]]:
    """Each subject's folder with the files at or under it, or its `.vol` with none."""
    subjects: dict[Path, list[Path]] = {}
    seen: set[str] = set()
    for path in paths:
        files = list(_walk(path, seen))
        folders = {file.parent for file in files if TRACING.fullmatch(file.name)}
        for file in files:
            owner = next((folder for folder in file.parents if folder in folders), None)
            if file.suffix.lower() == ".vol":
                subjects[file] = []
            elif owner:
                subjects.setdefault(owner, []).append(file)
            elif file.suffix.lower() in SUFFIXES and (file.parent != path or not folders):
                raise FoveolaError(f"{file.parent} holds images, but no tracing such as grader1.npz")
    if not subjects:
        raise FoveolaError(f"there is no grader1.npz and no .vol file in {', '.join(map(str, paths))}")
    return subjects


def _walk(path: Path, seen: set[str]) -> Iterator[Path]:
    """Follows links, each once. Numbers sort by value, so that 2.png comes before 10.png."""
    if (real := os.path.realpath(path)) in seen:
        return
    if not path.is_dir():
        yield from [path] * path.is_file()
        return
    seen.add(real)
    with _naming(path), refusing("it cannot be listed"):
        children = [child for child in path.iterdir() if not child.name.startswith((".", "__MACOSX"))]
    for child in sorted(children, key=lambda child: re.sub(r"\d+", lambda n: n[0].zfill(20), child.name)):
        yield from _walk(child, seen)


def _names(subjects: Sequence[Path]) -> list[str]:
    """Each one's own name, with as many of its folders as it takes to tell all apart."""
    parts = [Path(os.path.normpath(subject.absolute())).parts for subject in subjects]
    depth = next(
        n for n in range(1, max(map(len, parts)) + 1) if len({p[-n:] for p in parts}) == len({*parts})
    )
    return ["/".join(own[-depth:]) for own in parts]


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except RefusedError as error:
        raise FoveolaError(f"{path}: {error}") from None


def _read_volume(path: Path, name: str) -> Traced:
    with _naming(path):
        scan, delineation = read_scan(path), find_delineation(path)
    raster = scan.geometry
    with _naming(delineation):
        rows = read_delineation(delineation, bscans=raster.bscans, ascans=raster.ascans)
        _check_rows(rows, scan.pixels, raster.axial_um)
    spacing = {"axial_um": raster.axial_um, "lateral_um": raster.lateral_um}
    return Traced(name=name, pixels=scan.pixels, rows=rows, raster=raster, graders=None, **spacing)


def _read_images(folder: Path, files: Sequence[Path]) -> Bytes:
    """Those beside the tracings, or else those in the folders below."""
    images = [file for file in files if file.suffix.lower() in SUFFIXES]
    bscans: list[Bytes] = []
    for path in [file for file in images if file.parent == folder] or images:
        with _naming(path):
            bscans.append(read_image(path))
            if bscans[-1].shape != bscans[0].shape:
                raise RefusedError("its size differs from that of the other B-scans in its folder")
    if not bscans:
        raise FoveolaError(f"{folder} holds a tracing, but no PNG, JPEG, TIFF or BMP image")
    return np.array(bscans)


def _read_tracings(
    folder: Path, files: Sequence[Path], pixels: Bytes, axial_um: float, grader: int | None
) -> Mapping[str, Rows]:
    tracings = {}
    for path in files:
        if (match := TRACING.fullmatch(path.name)) and grader in (None, int(match[1])):
            with _naming(path):
                with (
                    refusing("it is not an .npz file with an array `surfaces` of numbers"),
                    np.load(path) as file,
                ):
                    tracings[path.stem] = file["surfaces"].astype(np.float32)
                _check_rows(tracings[path.stem], pixels, axial_um)
    if not tracings:
        raise FoveolaError(f"{folder} has no grader{grader}.npz")
    return tracings


def _check_rows(rows: Rows, pixels: Bytes, axial_um: float) -> None:
    bscans, depth, ascans = pixels.shape
    if rows.shape != (len(Boundary), bscans, ascans):
        raise RefusedError(
            f"its shape is {rows.shape}, and the {bscans} images need {len(Boundary), bscans, ascans}"
        )
    if np.isnan(rows).all():
        raise RefusedError("nothing is traced in it")
    if ((rows < -0.5) | (rows > depth - 0.5)).any() or (rows[1:] == 0).any():
        raise RefusedError(
            f"it has rows of 0 or outside the image's {depth}: give pixel rows, and NaN where not traced"
        )
    traced = [boundary for boundary in Boundary if np.isfinite(rows[boundary]).any()]
    for inner, outer in pairwise(traced):
        if known_mean((rows[inner] - rows[outer]).ravel(), axis=0) * axial_um > MAX_CROSSING_UM:
            raise RefusedError(f"its {inner.label} lies below its {outer.label}: check the boundaries' order")


def read_heidelberg_lines(export: Path, names: dict[str, Boundary]) -> Rows:
    """The named lines of a Heidelberg XML export's B-scans. Other boundaries are NaN."""
    images = [image for image in ElementTree.parse(export).iter("Image") if image.findall(".//SegLine")]
    ascans = int(images[0].findtext(".//Width"))
    rows = np.full((len(Boundary), len(images), ascans), np.nan, np.float32)
    for b, image in enumerate(images):
        for line in image.iter("SegLine"):
            if (name := line.findtext("Name")) in names:
                rows[names[name], b] = line.findtext("Array").split()
    rows[rows > 1e30] = np.nan  # 3e+038 marks a missing point
    return rows
