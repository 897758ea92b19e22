"""Let a run's files replace the earlier results only once they are all written."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from foveola.batch.files import make_folder
from foveola.domain.errors import FoveolaError

INDEX = "results.json"
COHORT_PDF = "cohort.pdf"
REPORTS, SURFACES = "reports", "surfaces"
DICOM = "dicom"  # holds a folder for each scan
WORK = ".foveola"  # hidden, so that a search for scans passes it over


@contextmanager
def staging(out: Path) -> Iterator[Path]:
    """Gives an empty folder whose files, among them `INDEX`, move into `out` if the block succeeds."""
    draft, ready = out / WORK / "draft", out / WORK / "ready"
    make_folder(out / WORK)
    try:
        with FileLock(out / WORK / "lock", blocking=False):
            _publish(ready, out)  # if an earlier run was killed while it moved its files
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            try:
                yield draft
                draft.rename(ready)
                _publish(ready, out)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
                _publish(ready, out)  # an interruption must not stop it halfway
    except Timeout:
        raise FoveolaError(f"another run is writing into {out}") from None
    except OSError as error:
        raise FoveolaError(f"cannot write in {out}: {error.strerror}") from error


def _publish(ready: Path, out: Path) -> None:
    """The index is absent while files move, so that it never describes those of another run."""
    if (ready / INDEX).exists():
        if (out / INDEX).exists():
            (out / COHORT_PDF).unlink(missing_ok=True)  # this run may have none
            for scan in ready.glob(f"{DICOM}/*"):  # numbers that are now withheld must not stay behind
                for stale in (out / DICOM / scan.name).glob("*.dcm"):
                    stale.unlink()
            (out / INDEX).unlink()
        files = [path for path in ready.rglob("*") if path.is_file() and path != ready / INDEX]
        for file in (*files, ready / INDEX):
            target = out / file.relative_to(ready)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, target)
    shutil.rmtree(ready, ignore_errors=True)
