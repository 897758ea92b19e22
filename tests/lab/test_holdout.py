import numpy as np
import pytest
from safetensors.torch import load_file, save_file

from foveola.domain.errors import FoveolaError
from foveola.domain.options import Device, Method
from foveola.lab import holdout
from foveola.lab.holdout import group_eyes, leave_one_out, with_model
from foveola.lab.record import fingerprints, write_weights
from foveola.lab.training.own import Plan
from foveola.lab.training.recipe import read_miami
from foveola.model.stage import weights_path
from tests.lab.subjects import network_that_saw, subject

pytestmark = pytest.mark.usefixtures("one_thread")

SUBJECTS = [subject(seed) for seed in (1, 2, 3, 4)]


def quiet(done, total):
    assert 0 <= done <= total


def names(eyes):
    return sorted(sorted(one.name for one in eye) for eye in eyes)


def test_subjects_are_one_eye_by_name_or_by_a_shared_bscan_and_through_each_other():
    mixed = subject(1, name="mixed", pixels=np.stack([SUBJECTS[0].pixels[0], SUBJECTS[1].pixels[1]]))
    eyes = group_eyes([*SUBJECTS, mixed], [["eye2", "eye3"]])
    assert names(eyes) == [["eye1", "eye2", "eye3", "mixed"], ["eye4"]]
    with pytest.raises(FoveolaError, match="names eye7"):
        group_eyes(SUBJECTS, [["eye1", "eye7"]])


def test_one_learned_bscan_rules_out_its_whole_eye(tmp_path):
    network_that_saw(tmp_path, subject(1, pixels=SUBJECTS[0].pixels[:1]))
    eyes = group_eyes(SUBJECTS, [["eye1", "eye4"]])
    trial = with_model(eyes, Method.NETWORK, Device.CPU, tmp_path, progress=quiet)
    assert trial.seen == ["eye1", "eye4"]
    assert [one.name for one, _ in trial.unseen] == ["eye2", "eye3"]
    with pytest.raises(FoveolaError, match="learned from all these eyes"):
        with_model(eyes[2:], Method.NETWORK, Device.CPU, tmp_path, progress=quiet)


def test_an_eye_that_only_the_shape_prior_learned_from_is_segmented_without_it(tmp_path):
    shapes, record = load_file(weights_path(Method.STATISTICAL)), fingerprints([SUBJECTS[0].pixels])
    write_weights(weights_path(Method.STATISTICAL, network_that_saw(tmp_path)), shapes, trained_on=record)
    trial = with_model(group_eyes(SUBJECTS[:2]), Method.NETWORK, Device.CPU, tmp_path, progress=quiet)
    assert (trial.seen, trial.no_prior) == ([], ["eye1"])
    assert [model.shape is None for _, model in trial.unseen] == [True, False]


def test_no_miami_fold_uses_the_shipped_shape_prior(data):
    trial = leave_one_out(group_eyes(read_miami(data)), Plan(start=None), progress=quiet)
    assert (trial.seen, len(trial.no_prior)) == ([], 8)


def test_weights_without_a_record_are_not_evaluated(tmp_path):
    path = network_that_saw(tmp_path) / "network.safetensors"
    save_file({name: tensor.clone() for name, tensor in load_file(path).items()}, path)
    with pytest.raises(FoveolaError, match="does not record"):
        with_model(group_eyes(SUBJECTS), Method.NETWORK, Device.CPU, tmp_path, progress=quiet)


def test_no_fold_learns_from_its_own_eye_nor_starts_from_it(tmp_path, monkeypatch):
    taught = []

    def train_model(subjects, plan, out, progress):
        taught.append(sorted(one.name for one in subjects))
        network_that_saw(out, *subjects)

    monkeypatch.setattr(holdout, "train_model", train_model)
    plan = Plan(start=network_that_saw(tmp_path, SUBJECTS[1]))
    trial = leave_one_out(group_eyes(SUBJECTS, [["eye1", "eye4"]]), plan, progress=quiet)
    assert trial.seen == ["eye2"]
    assert [(one.name, taught[-1]) for one, _ in trial.unseen] == [
        ("eye3", ["eye1", "eye2", "eye4"]),
        ("eye1", ["eye2", "eye3"]),
        ("eye4", ["eye2", "eye3"]),
    ]


def test_a_start_that_saw_every_eye_and_a_single_eye_are_refused(tmp_path):
    plan = Plan(start=network_that_saw(tmp_path, *SUBJECTS))
    with pytest.raises(FoveolaError, match="add --from-scratch"):
        leave_one_out(group_eyes(SUBJECTS), plan, progress=quiet)
    with pytest.raises(FoveolaError, match="at least two eyes"):
        leave_one_out(group_eyes(SUBJECTS[:1]), Plan(start=None), progress=quiet)
