"""A GPU gives the CPU's numbers. These run only by `pytest -m cuda`, on a machine that has one."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

import foveola
from foveola.domain.geometry import Affine
from foveola.domain.options import Device, Method
from foveola.lab.evaluation import evaluate
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.lab.phantom.visit import INFO
from foveola.lab.tracings import Traced
from foveola.lab.training.own import Plan, train_model

pytestmark = pytest.mark.cuda


def largest_gap_um(scans, method):
    cpu, cuda = (
        [visit.thickness.um for eye in foveola.analyze_scans(scans, options) for visit in eye.result.visits]
        for options in (foveola.Options(method=method, device=device) for device in ("cpu", "cuda"))
    )
    np.testing.assert_array_equal(np.isnan(cpu), np.isnan(cuda))
    return np.nanmax(np.abs(np.subtract(cpu, cuda)))


@pytest.mark.parametrize("method", list(Method))
def test_three_visits_of_a_phantom(method):
    scans = [
        phantom_visit(
            Anatomy(5),
            info=replace(INFO, acquired=datetime(2020 + t, 1, 6)),
            pose=Affine.similarity(shift_mm=(0.1 * t, 0), rotation_deg=t),
            seed=t,
        ).scan
        for t in range(3)
    ]
    assert largest_gap_um(scans, method) < 0.05


@pytest.mark.parametrize("method", list(Method))
def test_a_real_diseased_eye(data, method):
    assert largest_gap_um([foveola.read_scan(data / "rfsw-rp" / "visit1")], method) < 0.05


def test_a_network_trained_on_the_gpu_works_on_the_cpu(tmp_path):
    def traced(seed):
        """With an ILM two rows above ours, so that there is something to learn."""
        phantom = phantom_visit(Anatomy(seed))
        rows, geometry = phantom.rows[:, ::8].copy(), phantom.scan.geometry
        rows[0] -= 2
        spacing = {"axial_um": geometry.axial_um, "lateral_um": geometry.lateral_um}
        return Traced(name=str(seed), pixels=phantom.scan.pixels[::8], rows=rows, **spacing)

    train_model([traced(1), traced(2)], Plan(device=Device.CUDA, steps=200), tmp_path)
    before, after = (
        evaluate(traced(3), foveola.load_model(device="cpu", folder=folder)).mean_absolute_um[0]
        for folder in (None, tmp_path)
    )
    assert after < before - 1
