"""How far a scan's numbers can be trusted."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    GOOD = "good"
    REVIEW = "review"
    UNUSABLE = "unusable"


class Flag(StrEnum):
    MISSING_RETINA = "missing_retina"
    WEAK_BOUNDARIES = "weak_boundaries"
    UNMEASURABLE = "unmeasurable"
    UNUSUAL_SHAPE = "unusual_shape"
    FOVEA_UNCERTAIN = "fovea_uncertain"
    ALIGNMENT_FAILED = "alignment_failed"
    SPLIT_SERIES = "split_series"
    NO_DATE = "no_date"

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    Flag.MISSING_RETINA: "Part of the scan shows no retina: it is blank, shadowed or cut off.",
    Flag.WEAK_BOUNDARIES: "The boundaries are unclear in part of the scan. Check the lines.",
    Flag.UNMEASURABLE: "Most of the scan is blank or unclear, so its values are withheld.",
    Flag.UNUSUAL_SHAPE: "The layers' shape is unlike a healthy macula's. Check the lines.",
    Flag.FOVEA_UNCERTAIN: "No foveal pit was found in this scan. Check the centre of the grid.",
    Flag.ALIGNMENT_FAILED: "This scan does not align with the eye's other visits, so it stands alone.",
    Flag.SPLIT_SERIES: "Other visits with this ID and eye do not align with these. Check whose they are.",
    Flag.NO_DATE: "The file holds no scan date, so this scan stands alone.",
}


@dataclass(frozen=True)
class Quality:
    flags: tuple[Flag, ...] = ()

    @property
    def verdict(self) -> Verdict:
        if Flag.UNMEASURABLE in self.flags:
            return Verdict.UNUSABLE
        return Verdict.REVIEW if self.flags else Verdict.GOOD

    def flagged(self, flag: Flag) -> "Quality":
        return self if flag in self.flags else Quality((*self.flags, flag))
