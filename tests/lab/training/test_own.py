import numpy as np
import pytest

from foveola.domain.errors import FoveolaError
from foveola.domain.layers import Boundary
from foveola.domain.options import Method
from foveola.lab.evaluation import compare, evaluate, segment_traced
from foveola.lab.record import fingerprints, read_record
from foveola.lab.training import own
from foveola.lab.training.own import Plan, make_example, train_model
from foveola.model.stage import load_model
from tests.lab.subjects import AXIAL_UM, network_that_saw, subject

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture(autouse=True)
def few_phantoms(monkeypatch):
    monkeypatch.setattr(own, "PHANTOM_EYES", 1)


def only(seed, boundary, *, deeper_px=0):
    rows = np.full_like(subject(seed).rows, np.nan)
    rows[boundary] = subject(seed).rows[boundary] + deeper_px
    return subject(seed, rows=rows)


def test_a_traced_boundary_takes_the_users_definition_and_the_others_stay(tmp_path):
    start = network_that_saw(tmp_path / "start", subject(9))
    mine = [only(seed, Boundary.IPL_INL, deeper_px=-2) for seed in (1, 2)]
    trained = train_model(mine, Plan(start=start, steps=100), tmp_path / "model")
    assert (trained.bscans, trained.refused) == (4, [])
    record = read_record(tmp_path / "model" / "network.safetensors")
    assert record == fingerprints(subject(seed).pixels for seed in (1, 2, 9))

    before, after = load_model(folder=start), load_model(folder=tmp_path / "model")
    unseen = only(3, Boundary.IPL_INL, deeper_px=-2)
    assert evaluate(unseen, after).overall_um < 0.6 * evaluate(unseen, before).overall_um
    moved = compare(segment_traced(unseen, after), segment_traced(unseen, before), axial_um=AXIAL_UM)
    assert np.abs(np.delete(moved.mean_signed_um, Boundary.IPL_INL)).max() < AXIAL_UM / 2


def test_the_teacher_is_learned_only_for_untraced_boundaries_and_never_moves_a_traced_one():
    whole = subject(1, pixels=subject(1).pixels[:1], rows=subject(1).rows[:, :1])
    rows = np.full_like(whole.rows, np.nan)
    rows[Boundary.IS_OS, :, :80] = whole.rows[Boundary.ELM, :, :80] - 2  # above the teacher's ELM
    untraced = [line for line in Boundary if line not in (Boundary.ILM, Boundary.IS_OS)]
    example = make_example(subject(1, pixels=whole.pixels, rows=rows), untraced, load_model())
    assert not example.known[Boundary.ILM].any()
    assert example.known[Boundary.IS_OS].tolist() == [True] * 80 + [False] * 80
    assert not example.known[Boundary.ELM, :80].any()
    assert example.known[[Boundary.ELM, Boundary.BM], 80:].mean() > 0.8
    truth = make_example(whole, [], None).rows
    np.testing.assert_allclose(example.rows[Boundary.IS_OS, :80], truth[Boundary.ELM, :80] - 2, atol=1e-3)


def test_other_methods_inherit_from_the_start_only_if_they_need_its_lines(tmp_path):
    plan = Plan(method=Method.FOREST, start=network_that_saw(tmp_path, subject(9)))
    assert plan.inherited([subject(1)]) == frozenset()
    assert plan.inherited([only(1, Boundary.ILM)]) == fingerprints([subject(9).pixels])


def test_an_interrupted_training_leaves_the_old_model_as_it_was(tmp_path):
    path = network_that_saw(tmp_path) / "network.safetensors"
    before = path.read_bytes()

    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_model([subject(1)], Plan(start=tmp_path), tmp_path, progress=interrupt)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_there_must_be_something_to_learn(tmp_path):
    with pytest.raises(FoveolaError, match="nothing to learn"):
        train_model([only(1, Boundary.ILM)], Plan(start=None, ignored=[Boundary.ILM]), tmp_path)
    dotted = subject(1, rows=np.where(np.arange(160) % 10, np.nan, subject(1).rows), lateral_um=11.5)
    with pytest.raises(FoveolaError, match="single points"):
        train_model([dotted], Plan(start=None), tmp_path)
    with pytest.raises(FoveolaError, match="eye1, B-scan 1: the image is blank"):
        train_model([subject(1, pixels=subject(1).pixels * 0)], Plan(start=None), tmp_path)
