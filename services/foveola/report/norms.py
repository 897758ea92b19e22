"""The median and the variation of each layer's thickness over many eyes (Kajić et al. 2010, Fig. 6)."""

from collections import Counter
from dataclasses import dataclass
from io import BytesIO
from typing import IO

import numpy as np

from foveola.domain.arrays import Floats, Ints
from foveola.domain.errors import FoveolaError, RefusedError
from foveola.domain.layers import Layer
from foveola.domain.quality import Quality, Verdict
from foveola.domain.regions import Region
from foveola.domain.scan import Eye, Scan
from foveola.domain.surfaces import Surfaces
from foveola.report import grids
from foveola.report.cohort import Moments
from foveola.report.fovea import find_fovea
from foveola.report.measurement import thickness_maps

MIN_EYES = 2
MIN_SHARE = 0.5  # of the eyes must show a place, or its value would stand for a few of them only
BLOCK_VALUES = 2**22  # held at once while the medians are taken

_POINTS = grids.CELLS**2 + 1
_WIDTH = _POINTS + len(Region)  # a layer's map, then its mean in each region


@dataclass(frozen=True, kw_only=True, eq=False)
class Spread:
    """Over eyes. The first axis is the layer. NaN where too few eyes were measured."""

    median_um: Floats
    sd_um: Floats
    cv: Floats  # the SD over the mean
    eyes: Ints  # without the first axis


@dataclass(frozen=True, kw_only=True, eq=False)
class Norms:
    maps: Spread  # as `grids.as_map` lays them out
    regions: Spread  # of each eye's mean in each `Region`
    sides: Counter[Eye]
    scanners: Counter[str]
    to_review: int
    model: str

    def to_npz(self) -> bytes:
        buffer, steps_mm = BytesIO(), grids.square_lattice(grids.CELLS, grids.CELL_MM)[0, :, 0]
        np.savez_compressed(
            buffer,
            allow_pickle=False,
            **vars(self.maps),
            **{f"region_{name}": values for name, values in vars(self.regions).items()},
            layers=list(map(str, Layer)),
            regions=list(map(str, Region)),
            nasal_mm=steps_mm,
            superior_mm=steps_mm,
            model=self.model,
        )
        return buffer.getvalue()


class MapStack:
    """Takes one eye at a time. An exact median needs every map, so they wait in `spill`, an empty file."""

    def __init__(self, spill: IO[bytes], model: str) -> None:
        self._spill, self._model = spill, model
        self._moments = Moments((len(Layer), _WIDTH))
        self._sides, self._scanners, self._to_review = Counter[Eye](), Counter[str](), 0

    def add(self, scan: Scan, surfaces: Surfaces, quality: Quality) -> None:
        """Raises `RefusedError` for a scan that is unusable, or cannot be registered."""
        if quality.verdict is Verdict.UNUSABLE:
            raise RefusedError("it is unusable: most of it is blank or unclear")
        fovea_mm = find_fovea(surfaces.rows, scan.geometry)
        if fovea_mm is None:
            raise RefusedError("no foveal pit was found, so it cannot be registered with the others")
        maps_um = thickness_maps(surfaces, scan.geometry, grids.place(fovea_mm, scan.info.eye))
        maps_um = np.where(grids.seen_points(maps_um), maps_um, np.nan)
        values = np.concatenate([maps_um, grids.Means.of(maps_um).um], axis=1, dtype=float)
        try:
            self._spill.write(values.astype(np.float32).tobytes())
        except OSError as error:
            raise FoveolaError(f"cannot keep the maps in the output folder: {error.strerror}") from error
        self._moments.add(values)
        self._sides[scan.info.eye] += 1
        self._scanners[scan.info.scanner] += 1
        self._to_review += quality.verdict is Verdict.REVIEW

    def norms(self) -> Norms:
        eyes, moments = self._sides.total(), self._moments
        if eyes < MIN_EYES:
            raise FoveolaError(f"a cohort needs at least {MIN_EYES} usable eyes, and this has {eyes}")
        enough = moments.count >= max(MIN_EYES, MIN_SHARE * eyes)
        cv = moments.sd / np.where(moments.mean > 0, moments.mean, np.nan)
        values = np.where(enough, [self._medians(eyes), moments.sd, cv], np.nan).astype(np.float32)
        counts = moments.count[0]

        def spread(three: Floats, count: Floats) -> Spread:
            return Spread(median_um=three[0], sd_um=three[1], cv=three[2], eyes=count.astype(np.intp))

        return Norms(
            maps=spread(grids.as_map(values[..., :_POINTS]), grids.as_map(counts[:_POINTS])),
            regions=spread(values[..., _POINTS:], counts[_POINTS:]),
            sides=self._sides,
            scanners=self._scanners,
            to_review=self._to_review,
            model=self._model,
        )

    def _medians(self, eyes: int) -> Floats:
        known = self._moments.count.astype(np.intp).ravel()
        middles, medians = np.array([(known - 1) // 2, known // 2]), []
        step = max(BLOCK_VALUES // eyes, 1)
        for first in range(0, len(known), step):
            block = np.empty((eyes, min(step, len(known) - first)), np.float32)
            for eye, row in enumerate(block):
                self._spill.seek((eye * len(known) + first) * block.itemsize)
                row[:] = np.frombuffer(self._spill.read(row.nbytes), block.dtype)
            block.sort(axis=0)  # NaN sorts last
            medians.append(np.take_along_axis(block, middles[:, first : first + step], axis=0).mean(axis=0))
        return np.concatenate(medians).reshape(len(Layer), _WIDTH)
