"""What became of every input: `results.json`."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from foveola.domain.quality import Quality, Verdict
from foveola.report.stage import SeriesResult, VisitResult, eye_summary, visit_summary

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class ScanEntry:
    """Paths are relative to the output folder."""

    source: str
    reason: str | None = None  # why it was refused
    result: VisitResult | None = None
    surfaces: str | None = None
    overlay: str | None = None
    repeat_of: int | None = None  # the index of the same scan, met earlier


@dataclass(frozen=True, kw_only=True)
class EyeEntry:
    scans: tuple[int, ...]  # indices into `Analysis.scans`, in time order
    result: SeriesResult
    fellow: SeriesResult | None
    report: str


@dataclass(frozen=True, kw_only=True)
class Analysis:
    scans: tuple[ScanEntry, ...]  # one for each input, in the order found
    eyes: tuple[EyeEntry, ...]  # one for each series of visits
    skipped: tuple[ScanEntry, ...]  # files in the folders that are not OCT volumes
    cohort: dict[str, Any] | None = None

    @property
    def refused(self) -> list[ScanEntry]:
        return [scan for scan in self.scans if scan.result is None]

    def to_json(self) -> str:
        document = {
            "format": FORMAT,
            "software": f"foveola {version('foveola')}",
            "scans": [_scan(scan) for scan in self.scans],
            "eyes": [_eye(eye) for eye in self.eyes],
            "skipped": [{"source": file.source, "reason": file.reason} for file in self.skipped],
            "cohort": self.cohort,
        }
        return json.dumps(document, indent=1, allow_nan=False) + "\n"


def _scan(scan: ScanEntry) -> dict[str, Any]:
    result = scan.result
    quality = result.quality if result else Quality()
    entry = {
        "source": scan.source,
        "status": "measured" if result else "refused",
        "reason": scan.reason,
        "surfaces": scan.surfaces,
        "overlay": scan.overlay,
        "quality": {"verdict": quality.verdict if result else Verdict.UNUSABLE, "flags": list(quality.flags)},
        "repeat_of": scan.repeat_of,
    }
    if result is None:
        return entry
    acquired = result.info.acquired.isoformat(timespec="seconds") if result.info.acquired else None
    return entry | {"acquired": acquired, "scanner": result.info.scanner} | visit_summary(result)


def _eye(eye: EyeEntry) -> dict[str, Any]:
    info = eye.result.visits[0].info
    return {
        "patient_id": info.patient.id,
        "issuer": info.patient.issuer,
        "eye": info.eye,
        "scans": list(eye.scans),
        "report": eye.report,
        **eye_summary(eye.result, eye.fellow),
    }
