import json

import numpy as np
import pytest

from foveola.domain.layers import Boundary
from foveola.domain.options import Method
from foveola.lab.training import own
from foveola.model.stage import load_model
from tests.lab.subjects import SPACING, network_that_saw, subject, write_subject

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture
def tracings(tmp_path, monkeypatch):
    monkeypatch.setattr(own, "PHANTOM_EYES", 1)
    for seed in (1, 2):
        rows = subject(seed).rows.copy()
        rows[Boundary.ELM] = np.nan
        write_subject(tmp_path / "tracings", subject(seed, rows=rows), rows + 0.5, rows + 20)
    return tmp_path / "tracings"


def test_a_trained_model_is_used_but_evaluated_only_on_other_eyes(tracings, tmp_path, foveola):
    start, out = network_that_saw(tmp_path / "start"), tmp_path / "model"
    train = ("train", tracings / "eye1", *SPACING, "--start", start, "--steps", 30, "--out", out)
    done = foveola(*train)
    name = load_model(folder=out).name
    assert done.status == 0
    for fact in (name, "16 of 16 by grader3", "graders differ by 1.9", "has them: ELM"):
        assert fact in done.text
    done = foveola(*train)
    assert (done.status, "already holds a network model" in done.text) == (2, True)

    done = foveola("evaluate", tracings, *SPACING, "--model", out, "--out", tmp_path)
    result = json.loads((tmp_path / "evaluation.json").read_text())
    assert done.status == 0
    assert "learned from their eye: eye1" in done.text
    assert (result["left_out_as_learned"], result["subjects"]["eye2"]["model"]) == (["eye1"], name)
    assert result["bscans"] == 2
    assert result["absolute_um"] < 4
    assert f"{result['boundaries']['BM']['absolute_um']:.2f}" in done.text
    assert result["between_graders"]["absolute_um"] == pytest.approx(3.87 / 2, abs=1e-3)

    done = foveola("evaluate", tracings, *SPACING, "--model", out, "--same-eye", "eye1,eye2")
    assert (done.status, "learned from all these eyes" in done.text) == (2, True)


def test_leave_one_out_tests_each_eye_with_its_own_model(tracings, tmp_path, foveola):
    options = ("--leave-one-out", "--start", network_that_saw(tmp_path), "--steps", 30, "--ignore", "ilm")
    done = foveola("evaluate", tracings, *SPACING, *options, "--out", tmp_path)
    result = json.loads((tmp_path / "evaluation.json").read_text())
    assert (done.status, "2 models" in done.text) == (0, True)
    assert result["boundaries"]["ILM"]["absolute_um"] is None
    assert result["absolute_um"] < 4


def test_the_error_rises_as_the_dynamic_range_falls(tracings, tmp_path, foveola):
    options = ("--model", network_that_saw(tmp_path), "--noise", "--out", tmp_path)
    done = foveola("evaluate", tracings, *SPACING, *options)
    curve = json.loads((tmp_path / "evaluation.json").read_text())["dynamic_range"]
    assert (done.status, "12 dB" in done.text) == (0, True)
    assert curve["clean"]["bscans"] == curve["12 dB"]["bscans"] == 4
    assert curve["clean"]["absolute_um"] < curve["12 dB"]["absolute_um"]


@pytest.mark.parametrize("method", list(Method))
def test_no_shipped_model_is_evaluated_on_the_eyes_behind_it(data, foveola, method):
    done = foveola("evaluate", data / "miami-healthy", "--spacing-um", "3.87,11", "--method", method)
    assert done.status == 2
    assert "learned from all these eyes" in done.text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("train", "--out", "new"), "give --spacing-um"),
        (("train", *SPACING, "--out", "new", "--start", ".", "--from-scratch"), "not both"),
        (("train", *SPACING, "--out", "new", "--method", "forest", "--steps", 50), "network only"),
        (("train", *SPACING, "--out", "new", "--start", "."), "network.safetensors"),
        (("evaluate", *SPACING, "--ignore", "choroid"), "the boundaries are ILM"),
        (("evaluate", *SPACING, "--from-scratch"), "need --leave-one-out"),
        (("evaluate", *SPACING, "--leave-one-out", "--model", "."), "trains its own models"),
        (("evaluate", *SPACING, "--same-eye", "eye1"), "two or more subjects"),
    ],
)
def test_wrong_usage_names_its_cause(tracings, tmp_path, monkeypatch, foveola, arguments, cause):
    monkeypatch.chdir(tmp_path)
    done = foveola(*arguments, tracings)
    assert done.status == 2
    assert cause in done.text
    assert not list(tmp_path.rglob("*.safetensors"))
