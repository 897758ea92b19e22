from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from foveola.domain.device import CPU
from foveola.domain.layers import Boundary
from foveola.domain.options import Method
from foveola.lab.evaluation import segment_traced
from foveola.lab.training.drift import Drift
from foveola.lab.training.examples import traced_examples
from foveola.lab.training.move import move_boundaries
from foveola.lab.training.network import Source, train
from foveola.lab.training.optimiser import orthogonalised
from foveola.model.network import BoundaryNet, scorer
from foveola.model.stage import Model, weights_path
from tests.lab.subjects import subject

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture
def shipped():
    net = BoundaryNet()
    net.load_state_dict(load_file(weights_path(Method.NETWORK)))
    return net


def test_every_weight_is_trained():
    net = BoundaryNet()
    before = deepcopy(net)
    train(net, [Source(traced_examples(subject(1)), 1)], steps=6, rate=2e-3, seed=0, device=CPU)
    pairs = zip(net.named_parameters(), before.parameters(), strict=True)
    # Further than weight decay alone would move it.
    assert [name for (name, new), old in pairs if torch.allclose(new, old, rtol=1e-3, atol=1e-6)] == []


def test_drift_is_found_around_the_tracers_usual_line():
    rng = np.random.default_rng(0)
    true_px, drift = rng.normal(2, 1, (7, len(Boundary), 1)), Drift(7)
    true_px[0] += 5
    usual_px = np.median(true_px, axis=0)
    for bscan in rng.integers(7, size=2000):
        drift.learn(bscan, true_px[bscan] - usual_px - drift.deeper_px[bscan] + rng.normal(0, 0.5, (9, 96)))
    np.testing.assert_allclose(drift.deeper_px, true_px - usual_px, atol=0.1)


def test_training_finds_the_one_line_that_was_traced_too_deep(shipped):
    example, drift = traced_examples(subject(1))[0], Drift(5)
    deep = replace(example, rows=example.rows + 1.0 * (np.arange(9) == Boundary.BM)[:, None])
    train(shipped, [Source([deep, *[example] * 4], 1, drift)], steps=30, rate=1e-4, seed=0, device=CPU)
    found_px = drift.deeper_px[..., 0]
    assert np.unravel_index(np.abs(found_px).argmax(), found_px.shape) == (0, Boundary.BM)
    assert found_px[0, Boundary.BM] > 0.3


def test_each_boundary_moves_as_far_as_asked(shipped):
    def rows():
        return segment_traced(subject(1), Model(Method.NETWORK, "", scorer(shipped.state_dict(), CPU)))

    before, deeper_px = rows(), np.linspace(-0.1, 0.1, 9)
    move_boundaries(shipped, deeper_px)
    np.testing.assert_allclose((rows() - before).mean(axis=(1, 2)), deeper_px, atol=0.015)


def test_orthogonalising_keeps_the_singular_vectors_and_evens_their_values():
    matrix = (
        torch.randn(16, 80, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, 1, 16)[:, None]
    )
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(left.T @ orthogonalised(matrix) @ right.T, torch.eye(16), atol=0.33, rtol=0)
