"""Zeiss Cirrus's raw export (`.img`): bare bytes, described only by the file's name.

As in `P123_Macular Cube 512x128_3-14-2021_9-8-7_OD_sn0001_cube_z.img`. The file records no spacing or
direction, so the user gives them.
"""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from foveola.domain.arrays import Bytes
from foveola.domain.errors import RefusedError
from foveola.domain.scan import check_size
from foveola.ingest import identity, raster
from foveola.ingest.draft import Draft, versions
from foveola.ingest.given import Given
from foveola.ingest.outcome import Skipped
from foveola.ingest.series import Reading

DEPTH = 1024
SCANNER = "Carl Zeiss Meditec Cirrus"
CUBES = {a * DEPTH * b: (a, b) for a, b in ((512, 128), (200, 200))}  # by their size, for renamed files
HINT = "Cirrus's macular cubes nominally span 6 × 6 mm, and 2 mm in depth"

_NAME = re.compile(
    r"(?P<id>.*)_(?P<protocol>[^_]+)_(?P<month>\d\d?)-(?P<day>\d\d?)-(?P<year>\d{4})"
    r"_(?P<time>\d\d?-\d\d?-\d\d?)_(?P<eye>O[DS])_sn\d+_(?P<part>.+)"
)


def claims(path: Path, head: bytes) -> bool:
    return path.suffix.lower() == ".img"


def read(path: Path) -> Iterator[Reading]:
    size, name = path.stat().st_size, _NAME.fullmatch(path.stem)
    if name is None:
        if size in CUBES:
            yield _draft(path, *CUBES[size], Given(scanner=SCANNER))
        else:
            yield Skipped(str(path), "neither its name nor its size is that of a Zeiss Cirrus cube")
        return
    identity.refuse_optic_disc([name["protocol"]])
    cube = re.fullmatch(r"Macular.Cube.(\d{1,5})x(\d{1,5})", name["protocol"], re.IGNORECASE)
    if not cube:
        raise raster.not_a_raster(f'Cirrus "{name["protocol"]}"')
    if not name["part"].startswith(("cube_z", "cube_raw")):
        yield Skipped(str(path), "it accompanies a Cirrus cube, and is not the cube")
    elif name["part"] == "cube_raw" and path.with_stem(path.stem.removesuffix("raw") + "z").exists():
        yield Skipped(str(path), "the same scan is beside it as cube_z, corrected for motion")
    else:
        day = identity.real_date(name["year"], name["month"], name["day"], years=identity.SCAN_YEARS)
        recorded = Given(
            patient_id=name["id"],
            eye=identity.agreed_eye([name["eye"]]),
            date=identity.wall_clock(day, *name["time"].split("-")) if day else None,
            scanner=SCANNER,
        )
        yield _draft(path, int(cube[1]), int(cube[2]), recorded)


def _draft(path: Path, ascans: int, bscans: int, recorded: Given) -> Draft:
    check_size(bscans, DEPTH, ascans)
    raster.check_count(bscans)
    if (size := path.stat().st_size) != (wanted := bscans * DEPTH * ascans):
        raise RefusedError(f"the file is cut short or misnamed: it has {size:,} bytes, not {wanted:,}")
    shape = bscans, DEPTH, ascans
    return Draft(
        source=str(path),
        files=versions(path),
        shape=shape,
        pixels=partial(_pixels, path.absolute(), shape),
        recorded=recorded,
        hint=HINT,
    )


def _pixels(path: Path, shape: tuple[int, int, int]) -> Bytes:
    return np.fromfile(path, np.uint8).reshape(shape)[:, ::-1]  # the deepest row is stored first
