"""The manual's commands, run as they are written. Training is cut short, and nothing else is changed.

Those for compose and Kubernetes are in tests/deploy.
"""

import os
import re
import shlex
import subprocess
from functools import partial
from pathlib import Path

import pytest

from foveola.lab.training import forest, own
from tests.cli import conftest
from tests.gateway.api import visit
from tests.gateway.servers import FOVEOLA, Process, answers, free_port, own_environment
from tests.lab.subjects import subject, write_subject
from tests.manual import ON_A_CLUSTER, PAGES, ROOT, commands

pytestmark = pytest.mark.usefixtures("one_thread")

ON_FILES = ("README.md", "cohort.md", "forest.md", "inputs.md", "training.md")
ON_THE_SERVICE = ("service.md", "api.md")
foveola = conftest.foveola


def test_no_page_has_commands_that_are_left_out():
    assert {name for name in PAGES if commands(name)} == {*ON_FILES, *ON_THE_SERVICE, *ON_A_CLUSTER}
    for name, page in PAGES.items():
        assert not re.search(
            r"^```(?!sh\n)\w*\n(\$ )?(foveola|make|docker|helm|kubectl) ", page.read_text(), re.MULTILINE
        ), name


def test_every_make_target_and_benchmark_that_is_named_exists():
    text = "".join(page.read_text() for page in PAGES.values())
    for target in set(re.findall(r"(?:`|^)make ([\w-]+)", text, re.MULTILINE)):
        assert re.search(rf"^([\w-]+ )*{target}( [\w-]+)*:", (ROOT / "Makefile").read_text(), re.MULTILINE), (
            target
        )
    listed = re.search(r"^BENCHMARKS := (.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1].split()
    assert set(re.findall(r"python -m benchmarks\.(\w+)", text)) == set(listed)
    assert all((ROOT / "benchmarks" / f"{name}.py").exists() for name in listed)


def write_scans(folder):
    folder.mkdir(parents=True)
    for number, scan in enumerate((visit(), visit("another", anatomy=2)), 1):
        scan.save_as(folder / f"visit{number}.dcm", enforce_file_format=True)


@pytest.mark.parametrize("name", ON_FILES)
def test_the_commands_on_files(name, tmp_path, monkeypatch, foveola):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(own, "PHANTOM_EYES", 1)
    monkeypatch.setattr(own, "STEPS", 5)
    monkeypatch.setattr(forest, "fit_classifiers", partial(forest.fit_classifiers, views=60, trees=3))
    write_scans(tmp_path / "scans")
    (tmp_path / "visits.csv").write_text("file,issuer\nscans,trial\n")
    for seed, folder in enumerate(("train", "train", "train", "train", "test"), 1):
        write_subject(tmp_path / "tracings" / folder, subject(seed, name=f"subject0{seed}"))
    for line in commands(name):
        program, *arguments = shlex.split(line, comments=True)
        if program != "make":  # the demo has a test of its own
            assert Path(program).name == "foveola"
            done = foveola(*arguments)
            assert done.status == 0, (line, done.text)


def test_the_commands_on_the_service(tmp_path):
    write_scans(tmp_path / "foveola-demo" / "scans")
    url = f"http://127.0.0.1:{(port := free_port())}"
    env = own_environment(
        FOVEOLA_HTTP_PORT=port, FOVEOLA_DICOM_PORT=free_port(), FOVEOLA_URL=url, no_proxy="*"
    )
    env["PATH"] = f"{Path(FOVEOLA).parent}{os.pathsep}{env['PATH']}"
    first, *rest = (line for name in ON_THE_SERVICE for line in commands(name))
    start = f"cd {shlex.quote(str(tmp_path))} && exec {first}"
    service = Process(["sh", "-c", start], tmp_path / "log", answers(f"{url}/readyz"), env=env)
    try:
        service.start().ready()
        done = subprocess.run(
            ["sh", "-ec", "\n".join(rest)], cwd=tmp_path, env=env, capture_output=True, text=True
        )
    finally:
        service.kill()
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "thickness.csv").read_text().count("\n") == 1 + 2 * 9 * 19
    assert (tmp_path / "restored" / "catalogue.sqlite").exists()
