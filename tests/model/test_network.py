"""The shipped network against experts, on sets that it never learned from."""

import numpy as np
import torch

from foveola.domain.chunks import map_chunks
from foveola.lab.degrade import COMPARED
from foveola.lab.evaluation import Errors, compare, evaluate
from foveola.lab.real_scans import bonn_bm_errors_um
from foveola.lab.tracings import read_traced
from foveola.model.network import BoundaryNet
from foveola.model.stage import SHIPPED


def test_on_edema_it_is_as_close_to_one_expert_as_the_other_expert_is(data, model):
    first, second = (read_traced(data / "duke-dme", axial_um=3.87, lateral_um=11.4, grader=n) for n in (1, 2))
    ours = Errors.pooled(evaluate(one, model, boundaries=COMPARED) for one in first)
    theirs = Errors.pooled(
        compare(b.rows, a.rows, axial_um=3.87, boundaries=COMPARED)
        for a, b in zip(first, second, strict=True)
    )
    assert ours.overall_um <= theirs.overall_um
    assert ours.missed <= theirs.missed


def test_another_makers_scans_are_within_5_um(data, model):
    (cirrus,) = read_traced(data / "nr206-cirrus", axial_um=4.0, lateral_um=8.0)
    assert evaluate(cirrus, model, boundaries=COMPARED).overall_um <= 5


def test_bm_under_drusen_is_within_4_um(data, model):
    errors_um, under_drusen = bonn_bm_errors_um(data, model)
    assert np.nanmean(errors_um) <= 4
    assert np.nanmean(errors_um[under_drusen]) <= 4


def test_folding_the_normalisation_and_splitting_the_batch_change_no_score():
    torch.manual_seed(0)
    net, images, threads = BoundaryNet(), torch.rand(3, 1, 48, 37), torch.get_num_threads()
    net(images)  # gives the normalisation something to fold
    expected = net.eval()(images)
    torch.testing.assert_close(
        torch.cat(map_chunks(net.frozen(), images.split(1))), expected, atol=1e-4, rtol=0
    )
    assert torch.get_num_threads() == threads


def test_all_shipped_weights_fit_in_8_mb():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) <= 8e6
