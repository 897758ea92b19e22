import subprocess
import sys

import pytest

from foveola.batch.staging import staging

NAMES = ("results.json", "thickness.csv", "trends.csv", "reports/a.pdf")
# Dies, with no chance to clean up, at one of the moves.
KILLED = """
import os, shutil, sys
from pathlib import Path
from tests.batch.test_staging import run
moves, move = iter(range(int(sys.argv[2]))), shutil.move
shutil.move = lambda *paths: os._exit(9) if next(moves, None) is None else move(*paths)
run(Path(sys.argv[1]), "new")
"""


def run(out, text, names=NAMES):
    with staging(out) as folder:
        (folder / "reports").mkdir()
        for name in names:
            (folder / name).write_text(text)


def texts(out):
    return {(out / name).read_text() for name in NAMES}


def test_a_run_killed_while_it_moves_its_files_leaves_no_index_and_is_finished_by_the_next(tmp_path, request):
    run(tmp_path, "old")
    killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path, "2"], cwd=request.config.rootpath)
    assert killed.returncode == 9
    assert not (tmp_path / "results.json").exists()
    with pytest.raises(KeyboardInterrupt), staging(tmp_path):
        raise KeyboardInterrupt
    assert texts(tmp_path) == {"new"}


def test_other_files_are_kept_but_not_an_earlier_cohort_report(tmp_path):
    run(tmp_path, "old", (*NAMES, "cohort.pdf", "reports/other.pdf"))
    run(tmp_path, "new")
    assert texts(tmp_path) == {"new"}
    assert (tmp_path / "reports" / "other.pdf").exists()
    assert not (tmp_path / "cohort.pdf").exists()
