"""Facts about a scan that a file may lack, and a user can give."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from foveola.domain.scan import Eye
from foveola.ingest.choices import Direction


@dataclass(frozen=True, kw_only=True)
class Given:
    """None is unknown. Each field is also a column of the visits table, and an option of `analyze`."""

    patient_id: str | None = None
    issuer: str | None = None
    eye: Eye | None = None
    date: datetime | None = None
    scanner: str | None = None
    axial_um: float | None = None
    lateral_um: float | None = None
    bscan_step_um: float | None = None
    bscan_direction: Direction | None = None  # from the first B-scan to the last
    ascan_direction: Direction | None = None  # from a B-scan's first column to its last
    upside_down: bool | None = None  # an image stack or NIfTI file has the vitreous in its last row

    def __post_init__(self) -> None:
        """Take a choice by its name too, and a date without a time or as ISO text."""
        for name, value in self.known.items():
            if name == "date":
                value = datetime.fromisoformat(str(value)).replace(tzinfo=None, microsecond=0)
            elif name == "eye":
                value = Eye(value)
            elif name.endswith("direction"):
                value = Direction(value)
            object.__setattr__(self, name, None if value == "" else value)

    @property
    def known(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def filled_from(self, other: "Given") -> "Given":
        return replace(other, **self.known)
