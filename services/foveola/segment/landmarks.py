"""Fundus projection images on a square grid: what visits are aligned by (Lang et al. 2015, 2.3)."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from foveola.domain.arrays import Floats, Mask, Points
from foveola.domain.layers import Boundary
from foveola.segment.single import Single

CELL_MM = 0.04
HALF_FIELD_MM = 4.4  # around the middle of the scan; beyond lie the disc and the curved periphery
BLUR_MM = (0.06, 0.11)  # limits on half the gap between B-scans, which makes both directions equally sharp
RELIEF_MM = (0.08, 0.3)  # the sizes of thickness detail that count
MIN_CONFIDENCE = 0.5
EDGE_COLUMNS = 6  # averaging darkens both ends of a B-scan, alike in every eye
CONTRAST_MM = 0.35
CLIP_SD = 3.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Landmarks:
    """Images are (y, x), with mean 0 and SD about 1, and are 0 where nothing is `known`."""

    origin_mm: Points  # the centre of cell (0, 0)
    center_mm: Points  # of the scan
    vessels: Floats
    relief: Floats  # thickness detail: the pit, and the ridges of vessels and nerve fibre bundles
    known: Mask

    @property
    def points_mm(self) -> Points:
        return self.origin_mm + np.moveaxis(np.indices(self.known.shape)[::-1], 0, -1) * CELL_MM

    def sample(self, image: Floats, points_mm: Points) -> Floats:
        cells = np.moveaxis((points_mm - self.origin_mm) / CELL_MM, -1, 0)[::-1]
        return np.asarray(ndimage.map_coordinates(image, cells, order=1))


def find_landmarks(single: Single) -> Landmarks:
    geometry = single.frame.geometry
    corners = geometry.points_mm[:, [0, -1]].reshape(-1, 2)
    low = np.maximum(corners.min(axis=0), geometry.center_mm - HALF_FIELD_MM)
    high = np.minimum(corners.max(axis=0), geometry.center_mm + HALF_FIELD_MM)
    points = np.stack(
        np.meshgrid(*(np.arange(a, b + 1e-6, CELL_MM) for a, b in zip(low, high, strict=True))), -1
    )

    outline = [Boundary.ILM, Boundary.INL_OPL, Boundary.BM]
    trusted = single.frame.visible & (single.confidence[outline].mean(axis=0) > MIN_CONFIDENCE)
    trusted[:, :EDGE_COLUMNS] = trusted[:, -EDGE_COLUMNS:] = False
    inner_px = single.rows[Boundary.INL_OPL] - single.rows[Boundary.ILM]
    vessels, inner_px, share = geometry.locate(points).sample(
        np.array([single.vessels, inner_px, trusted], np.float32)
    )
    known = share > 0.5

    def blur(image: Floats, size_mm: float) -> Floats:
        sums, weights = ndimage.gaussian_filter(
            np.array([np.where(known, image, 0), known], np.float32),
            size_mm / CELL_MM,
            axes=(1, 2),
            truncate=3,
        )
        return np.asarray(sums / np.maximum(weights, 1e-3))

    # Even out the contrast, so that a cluster of drusen counts for no more than its area.
    blur_mm = float(np.clip(np.median(geometry.gaps_mm) / 2, *BLUR_MM))
    vessels = blur(vessels, blur_mm) - blur(vessels, RELIEF_MM[1])
    contrast = blur(np.abs(vessels), CONTRAST_MM)
    vessels /= contrast + 0.5 * np.mean(contrast) + 1e-9
    return Landmarks(
        origin_mm=low,
        center_mm=geometry.center_mm,
        vessels=_standardise(vessels, known),
        relief=_standardise(blur(inner_px, RELIEF_MM[0]) - blur(inner_px, RELIEF_MM[1]), known),
        known=known,
    )


def _standardise(image: Floats, known: Mask) -> Floats:
    """Clipped softly, so that one lesion or one large vessel cannot outweigh the rest."""
    scale = 1.25 * np.abs(image[known]).mean() if known.any() else 0.0
    return np.asarray(CLIP_SD * np.tanh(image / (CLIP_SD * scale + 1e-9)) * known, np.float32)
