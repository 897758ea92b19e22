from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from foveola.domain.errors import FoveolaError
from foveola.domain.geometry import Geometry
from foveola.domain.layers import Boundary
from foveola.domain.options import Device, Method
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.lab.record import fingerprints, read_record
from foveola.lab.training.examples import phantom_examples
from foveola.lab.training.forest import fit_classifiers, to_arrays
from foveola.lab.training.network import Source
from foveola.lab.training.recipe import read_miami
from foveola.model.forest.features import describe
from foveola.model.stage import load_model, weights_path
from foveola.pipeline import segment_alone
from foveola.preprocess.stage import preprocess

GEOMETRY = Geometry.raster(3, 512, axial_um=3.87, lateral_um=11.6, bscan_step_um=120)


@pytest.fixture(scope="module")
def examples():
    return phantom_examples(2)


@pytest.fixture(scope="module")
def classifiers(examples):
    return fit_classifiers([Source(examples, 1)], views=150, trees=6)


@pytest.fixture(scope="module")
def eye():
    return phantom_visit(Anatomy(3), geometry=GEOMETRY)


@pytest.fixture(scope="module")
def features(eye):
    flat = preprocess(eye.scan.pixels, GEOMETRY)
    return describe(flat.pixels[1], *flat.initial[[0, 2], 1])


def stored(tensors, folder):
    save_file(tensors, weights_path(Method.FOREST, folder))
    return load_model(Method.FOREST, Device.CPU, folder)


def errors_um(eye, model):
    surfaces = segment_alone(eye.scan.pixels, GEOMETRY, model).surfaces
    return np.abs(surfaces.rows - eye.rows).mean(axis=(1, 2)) * GEOMETRY.axial_um


def test_votes_equal_scikit_learns_at_every_pixel(classifiers, features):
    table = features.at(*np.indices(features.shape).reshape(2, -1))
    expected = [classifier.predict_proba(table)[:, 1].reshape(features.shape) for classifier in classifiers]
    np.testing.assert_allclose(to_arrays(classifiers).votes(features, screen=False), expected, atol=1e-6)


def test_screening_skips_most_pixels_and_keeps_each_ascans_best(classifiers, features):
    forest = to_arrays(classifiers)
    screened, full = forest.votes(features), forest.votes(features, screen=False)
    np.testing.assert_allclose(screened[screened > 0], full[screened > 0], atol=1e-6)
    assert (screened == 0).mean() > 0.8
    assert (screened.argmax(axis=1) == full.argmax(axis=1)).mean() > 0.995


def test_a_trained_and_stored_forest_segments_a_new_eye(classifiers, eye, tmp_path):
    assert errors_um(eye, stored(to_arrays(classifiers).tensors(), tmp_path)).mean() < 3


def test_a_boundary_that_nobody_traced_is_kept_between_its_neighbours(examples, eye, tmp_path):
    traced = (np.arange(len(Boundary)) != Boundary.ELM)[:, None]
    partial = [replace(example, known=example.known & traced) for example in examples]
    model = stored(to_arrays(fit_classifiers([Source(partial, 1)], views=100, trees=4)).tensors(), tmp_path)
    errors = errors_um(eye, model)
    assert np.delete(errors, Boundary.ELM).mean() < 3.5
    assert errors[Boundary.ELM] < 12


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("child", lambda child: torch.where(child > 0, 1, child)),
        ("child", lambda child: child + 30000),
        ("feature", lambda feature: feature + 200),
        ("vote", lambda vote: vote * np.nan),
        ("vote", lambda vote: vote[:-1]),
        ("threshold", lambda threshold: threshold.float()),
    ],
    ids=["loop", "outside", "unknown feature", "no number", "shape", "type"],
)
def test_a_damaged_forest_is_refused_before_it_runs(classifiers, tmp_path, name, spoil):
    tensors = to_arrays(classifiers).tensors()
    with pytest.raises(FoveolaError, match="damaged"):
        stored(tensors | {name: spoil(tensors[name])}, tmp_path)


def test_the_shipped_forest_is_small_and_segments_a_new_eye(eye):
    assert weights_path(Method.FOREST).stat().st_size <= 3e6
    assert errors_um(eye, load_model(Method.FOREST)).max() < 3


def test_the_shipped_forest_records_that_it_learned_from_miami(data):
    assert fingerprints(subject.pixels for subject in read_miami(data)) < read_record(
        weights_path(Method.FOREST)
    )
