import json
from dataclasses import replace

import numpy as np
import pytest

from foveola.domain.layers import Layer
from foveola.domain.options import Temporal
from foveola.domain.scan import Eye
from foveola.lab.phantom import thinning, wedge
from foveola.report import grids
from foveola.report.stage import Cohort, measure, render_cohort_pdf
from tests.report.eyes import pdf_text, series, shifted, visit

YEAR = 365.25


def cohort_of(*eyes):
    cohort = Cohort()
    for eye in eyes:
        cohort.add(eye, measure(eye))
    return cohort


def losing(um_a_year, eye):
    """A superonasal wedge of GCIPL."""
    changes = [[wedge(Layer.GCIPL, n * um_a_year, toward_deg=30)] for n in range(3)]
    return series(
        *(visit(eye=eye, days=n * YEAR, pose=shifted(n / 9, 0), changes=changes[n]) for n in range(3))
    )


def test_a_left_and_a_right_eye_add_up_at_the_same_anatomical_place():
    maps = cohort_of(losing(2, Eye.OD), losing(4, Eye.OS)).joint.rate_maps
    nasal, temporal = (np.linalg.norm(grids.lattice() - (x, 1), axis=1).argmin() for x in (1.7, -1.7))
    assert maps.mean[:, nasal] == pytest.approx([0, -3], abs=0.05)
    assert maps.sd[:, nasal] == pytest.approx([0, np.sqrt(2)], abs=0.05)
    assert maps.mean[:, temporal] == pytest.approx([0, 0], abs=0.05)


def test_the_residual_is_the_scatter_about_a_line_for_joint_and_single_values_apart():
    straight, bent = (
        [visit(days=n * YEAR, changes=[thinning(Layer.ONL, um)]) for n, um in enumerate(losses)]
        for losses in ((0, 1, 2), (0, 4, 2))
    )
    visits = (replace(joint, single=alone.single) for joint, alone in zip(straight, bent, strict=True))
    cohort = cohort_of(series(*visits, temporal=Temporal.PAPER))
    summary = cohort.summary()
    assert summary["joint"]["total_change_um"] == {"eyes": 1, "mean": -2, "sd": None}
    assert summary["joint"]["rms_residual_um"]["mean"] == 0
    assert summary["single_visit"]["rms_residual_um"]["mean"] == 1.41
    text = pdf_text(render_cohort_pdf(cohort))
    assert all(part in text for part in ("1.41", "Visits together", "GCIPL change a year"))
    assert "PHANTOM" not in text


def test_short_series_give_no_rate_and_single_visits_nothing():
    cohort = cohort_of(series(visit()), series(visit(), visit()), series(visit(), visit(days=30)))
    summary = json.loads(json.dumps(cohort.summary(), allow_nan=False))
    assert summary["eyes"] == summary["joint"]["total_change_um"]["eyes"] == 2
    assert summary["joint"]["GCIPL_um_per_year"] == {"eyes": 0, "mean": None, "sd": None}
    assert np.isnan(cohort.joint.rate_maps.mean).all()


def test_an_empty_cohort_still_renders():
    assert "0 eyes" in pdf_text(render_cohort_pdf(Cohort()))
