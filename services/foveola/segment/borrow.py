"""How much of each layer's thickness one visit takes from the others, and what they predict.

Another visit predicts its own thickness plus the change between the two, so borrowing does not pull the
visits together. Maps are on this visit's grid.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foveola.domain.arrays import Floats, Map
from foveola.domain.ramp import ramp
from foveola.segment.change_field import Smoother, change_field

LOCAL_MM = 0.07  # brightness and confidence are compared over this
PATCH_MM = 0.15  # and thickness over this
DARK = 0.05  # added to a brightness, so that noise in a dark band is no shadow
# Ramps from "not at all" to "wholly":
SHADE = (0.15, 0.85)  # the share of the light that is lost
SOME_SHADE, MORE_NOISE = (0.2, 0.4), (1.3, 1.8)  # what can explain a low confidence
DOUBT = (0.15, 0.4)  # how far the confidence lies below the best visit's
SURE = (0.45, 0.75)  # the confidence at which a visit's own lines can overrule the others
CALM = (0.0, 0.5)  # the trust in the best visit without focal change nearby
SPREAD = (0.08, 0.25)  # the share of the area nearby that has clearly changed
SUPPORT = (0.02, 0.2)  # the other visits' summed trust
# A shadow moves a patch of confident lines by less than this. A larger difference is real change.
CLEAR_TOLERANCE_UM, DARK_TOLERANCE_UM = 2.0, 10.0
WEAK_SAY = 0.02  # the weight of a weak place in the change, so that a large change there still shows
NEARBY_MM, FOCAL_UM = 0.5, 2.0  # this much focal change nearby halves a visit's weight
AGREEMENT_UM = 12.0  # and so does a prediction this far from the rest
LESION_UM = 6.0  # beside more focal change than this, nothing can be predicted


@dataclass(frozen=True, kw_only=True, eq=False)
class View:
    """One visit on some visit's grid."""

    thickness_um: Floats  # (8, B-scan, A-scan)
    confidence: Floats  # (9, B-scan, A-scan)
    brightness: Floats  # (3, B-scan, A-scan)
    noise: Map
    seen: Map  # 1 where it shows retina. Elsewhere 0, and the other maps mean nothing


@dataclass(frozen=True, kw_only=True, eq=False)
class Weakness:
    shade: Map  # the share of the light that is lost, against the brightest visit
    layers: Floats  # (8, B-scan, A-scan), 0 to 1
    confidence: Floats  # (9, B-scan, A-scan), smoothed

    @cached_property
    def trust(self) -> Map:
        return np.asarray((1 - self.layers.mean(axis=0)) ** 2)

    @cached_property
    def say(self) -> Map:
        """The weight in an estimate of the change."""
        return np.asarray(
            self.trust + WEAK_SAY * ramp(self.confidence.min(axis=0), SURE) * (1 - self.shade) ** 2
        )


def find_weakness(views: Sequence[View], smooth: Smoother) -> list[Weakness]:
    """Where each visit is weaker than the best one. What is unclear at every visit is left alone."""
    light = np.array([smooth.weighted(view.brightness, view.seen, LOCAL_MM) * view.seen for view in views])
    usual = [_usual(one, view.seen) for one, view in zip(light, views, strict=True)]
    light = np.maximum(light, 0) / np.array(usual, np.float32)[..., None, None] + DARK
    # A floater darkens every band. Disease that darkens one leaves another.
    shades = 1 - (light / light.max(axis=0)).max(axis=1)
    confidences = np.array([smooth.weighted(v.confidence, v.seen, LOCAL_MM) * v.seen for v in views])
    # What is unclear in good light, with no more noise, may be a new lesion.
    noise = np.array([np.where(view.seen > 0, view.noise + 1e-3, 1e3) for view in views])
    causes = np.maximum(ramp(shades, SOME_SHADE), ramp(noise / noise.min(axis=0), MORE_NOISE))
    doubts = ramp(confidences.max(axis=0) - confidences, DOUBT) * causes[:, None]
    return [
        Weakness(
            shade=shade,
            layers=np.maximum(np.maximum(doubt[:-1], doubt[1:]), np.maximum(ramp(shade, SHADE), 1 - v.seen)),
            confidence=confidence,
        )
        for v, shade, doubt, confidence in zip(views, shades, doubts, confidences, strict=True)
    ]


def borrow(views: Sequence[View], weakness: Sequence[Weakness], smooth: Smoother) -> tuple[Floats, Map]:
    """The thickness of the first visit, and how well the others support it, from 0 to 1."""
    own, weak = views[0], weakness[0]
    predictions, weights, usable, calm = [], [], np.zeros_like(own.seen), np.zeros_like(own.seen)
    for other, its in zip(views[1:], weakness[1:], strict=True):
        both = weak.say * its.say
        broad_um, detail_um = change_field(own.thickness_um - other.thickness_um, both, smooth)
        predictions.append(other.thickness_um + broad_um + detail_um)
        # A visit with focal change nearby predicts badly.
        nearby_um2 = smooth.weighted(np.square(detail_um).max(axis=0), both, NEARBY_MM)
        weights.append(its.trust / (1 + nearby_um2 / FOCAL_UM**2))
        usable += its.trust / (1 + (nearby_um2 / LESION_UM**2) ** 4)
        calm = np.maximum(calm, its.trust / (1 + (nearby_um2 / FOCAL_UM**2) ** 4))
    predicted_um = np.maximum(_robust_mean(np.array(predictions), np.array(weights)), 0)
    support = ramp(usable, SUPPORT)
    gap_um = predicted_um - own.thickness_um
    share = (
        weak.layers
        * support
        * np.maximum(_explained(gap_um, ramp(calm, CALM), weak, own.seen, smooth), 1 - own.seen)
    )
    return own.thickness_um + share * gap_um, support


def _usual(brightness: Floats, seen: Map) -> Floats:
    return (
        np.maximum(np.quantile(brightness[:, seen > 0][:, ::5], 0.7, axis=1), DARK)
        if seen.any()
        else np.ones(len(brightness))
    )


def _robust_mean(predictions_um: Floats, weights: Floats) -> Floats:
    """Over the visits. One with a lesion that the rest lack is outvoted."""
    shares = weights
    for _ in range(4):
        mean_um = (predictions_um * shares[:, None]).sum(axis=0) / (shares.sum(axis=0) + 1e-12)
        shares = weights / (1 + (np.abs(predictions_um - mean_um).max(axis=1) / AGREEMENT_UM) ** 2)
    return np.asarray(mean_um)


def _explained(gap_um: Floats, calm: Map, weak: Weakness, seen: Map, smooth: Smoother) -> Floats:
    """1 where weak evidence can explain the gap to the prediction, and 0 where the retina has changed."""
    sure = ramp(weak.confidence, SURE)
    sure = np.concatenate([np.minimum(sure[:-1], sure[1:]), np.minimum(sure[:1], sure[-1:])])
    gaps_um = np.concatenate([gap_um, gap_um.sum(axis=0, keepdims=True)])  # the layers, then the total
    patch_um = smooth.weighted(gaps_um, sure * seen, PATCH_MM)
    tolerance_um = CLEAR_TOLERANCE_UM + (DARK_TOLERANCE_UM - CLEAR_TOLERANCE_UM) * weak.shade**2
    excess = np.square(np.square(patch_um / tolerance_um))
    # Beside a change that is clear, a smaller gap is the edge of that change.
    changed = np.maximum(excess / (1 + excess), 1 - calm)
    changed = np.maximum(changed, ramp(smooth(changed * sure * seen, NEARBY_MM), SPREAD))
    explained = 1 - sure * changed
    return np.asarray(explained[:-1] * explained[-1])
