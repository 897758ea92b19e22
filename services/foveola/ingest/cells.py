"""The headings and values of a visits table, as people type them."""

import re
import unicodedata

from foveola.domain.errors import RefusedError
from foveola.domain.scan import Eye
from foveola.ingest import identity
from foveola.ingest.choices import Direction

_HEADINGS = {
    "file": "file filename filepath path folder source scan",
    "series": "series",
    "patient_id": "patientid patient id subject subjectid mrn",
    "issuer": "issuer",
    "eye": "eye laterality side",
    "date": "date acquired scandate visitdate examdate acquisitiondate datetime",
    "scanner": "scanner device",
    "axial_um": "axial axialspacing",
    "lateral_um": "lateral lateralspacing",
    "bscan_step_um": "bscanstep bscanspacing bscandistance",
    "bscan_direction": "bscandirection bscanorder direction order",
    "ascan_direction": "ascandirection",
    "upside_down": "upsidedown",
}
_COLUMNS = {spelling: name for name, spellings in _HEADINGS.items() for spelling in spellings.split()}
_BLANKS = {"", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"}
_ANSWERS = dict.fromkeys(("yes", "y", "true", "1"), True) | dict.fromkeys(("no", "n", "false", "0"), False)
_EYES = {"re": "R", "le": "L", "righteye": "R", "lefteye": "L"}


def _plain(text: str) -> str:
    """Lower-case letters and digits only. The micro sign becomes u."""
    return re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKC", text).lower().replace("μ", "u"))


def column(heading: str) -> str | None:
    plain = _plain(heading)
    name = _COLUMNS.get(re.sub("[um]m$", "", plain), "")
    return name if name.endswith("_um") else _COLUMNS.get(plain)


def is_blank(text: str) -> bool:
    return text.lower() in _BLANKS


def parse_eye(text: str) -> Eye:
    if eye := identity.agreed_eye([_EYES.get(_plain(text), _plain(text))]):
        return eye
    raise RefusedError(f'the eye "{text}" is not OD, OS, R, L, right or left')


def parse_direction(text: str) -> Direction:
    for direction in Direction:
        if _plain(text) in (_plain(direction), _plain(direction.replace("-to-", ""))):
            return direction
    raise RefusedError(f'the direction "{text}" is not one of {", ".join(Direction)}')


def parse_um(text: str, heading: str = "") -> float:
    """No spacing reaches 1,000 µm, so a comma or a point never separates thousands."""
    parts = re.fullmatch(
        r"\+?(\d*[.,]?\d+(?:e[-+]?\d\d?)?)\s*([uμm]m)?", unicodedata.normalize("NFKC", text).lower()
    )
    if not parts:
        raise RefusedError(f'the spacing "{text}" is not a positive number')
    in_mm = (parts[2] or _plain(heading)).endswith("mm")
    return float(parts[1].replace(",", ".")) * (1000 if in_mm else 1)


def parse_id(text: str) -> str:
    if re.fullmatch(r"\d[.,]\d+E\+\d+", text, re.IGNORECASE):  # many IDs would become one
        raise RefusedError("a spreadsheet has rounded the patient's ID; format that column as text")
    # Spreadsheets keep leading zeros as ="007" or '007.
    return re.sub(r"""^="(.*)"$|^'(\d+)$""", r"\1\2", text)


def parse_yes(text: str) -> bool:
    if text.lower() not in _ANSWERS:
        raise RefusedError(f'"{text}" is neither yes nor no')
    return _ANSWERS[text.lower()]


def parse_series(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,6}", text):
        raise RefusedError(f'the series "{text}" is not a number')
    return int(text)
