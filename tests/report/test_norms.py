from io import BytesIO

import numpy as np
import pytest

from foveola.domain.errors import FoveolaError, RefusedError
from foveola.domain.layers import Layer
from foveola.domain.quality import Flag
from foveola.domain.regions import Region
from foveola.domain.scan import Eye
from foveola.domain.surfaces import Surfaces
from foveola.report import grids, norms
from foveola.report.norms import MapStack
from foveola.report.pdf.norms import render_norms_pdf
from tests.report.eyes import anatomy, pdf_text, shifted, visit

TRUTH_UM = grids.as_map(anatomy(0).thickness_um(grids.lattice()))
TOTAL = grids.LAYER_INDEX[Layer.TOTAL]


def stack_of(*visits, factors=None):
    stack = MapStack(BytesIO(), "truth 1")
    for one, factor in zip(visits, factors or [1] * len(visits), strict=True):
        stack.add(one.scan, Surfaces(one.single.rows * factor, one.single.confidence), one.quality)
    return stack


def test_one_anatomy_has_no_variation_wherever_it_lies_and_in_either_eye():
    maps = stack_of(visit(pose=shifted(0.4, -0.3)), visit(eye=Eye.OS, pose=shifted(0.3, 0.2))).norms().maps
    assert np.nanmean(np.abs(maps.median_um[:TOTAL] - TRUTH_UM), axis=(1, 2)).max() < 1
    assert np.nanmean(maps.sd_um[TOTAL]) < 0.5
    assert np.abs(TRUTH_UM[0] - TRUTH_UM[0, :, ::-1]).mean() > 5  # what a missing mirror would show


@pytest.mark.parametrize("factors", [(1, 1.1, 2), (1.3, 1, 1.1, 0.9)])
def test_the_statistics_are_exact_in_blocks_of_any_size(monkeypatch, factors):
    monkeypatch.setattr(norms, "BLOCK_VALUES", 50_001)
    one = stack_of(visit(), visit()).norms()
    many = stack_of(*[visit()] * len(factors), factors=factors).norms()
    sd = np.std(factors, ddof=1)
    for plain, scaled in ((one.maps, many.maps), (one.regions, many.regions)):
        np.testing.assert_allclose(scaled.median_um, plain.median_um * np.median(factors), atol=0.01)
        np.testing.assert_allclose(scaled.sd_um, plain.median_um * sd, atol=0.01)
        np.testing.assert_allclose(scaled.cv[TOTAL], sd / np.mean(factors), atol=1e-4)


def test_a_place_that_few_eyes_show_is_withheld():
    whole, holed = visit(), visit(hole=lambda x, y: x > 1.8)
    for count, shown in ((2, True), (3, False)):
        result = stack_of(whole, whole, *[holed] * count).norms()
        assert (result.maps.eyes[75, -1], result.maps.eyes[75, 0]) == (2, 2 + count)
        assert np.isfinite(result.maps.median_um[:, 75, -1]).all() == shown
        assert np.isfinite(result.regions.sd_um[:, grids.REGION_INDEX[Region.OUTER_NASAL]]).all() == shown


def test_an_unusable_scan_one_without_a_pit_and_a_single_eye_are_refused():
    with pytest.raises(RefusedError, match="unusable"):
        stack_of(visit(flags=[Flag.UNMEASURABLE]))
    with pytest.raises(RefusedError, match="no foveal pit"):
        stack_of(visit(hole=lambda x, y: np.hypot(x, y) < 1.5))
    with pytest.raises(FoveolaError, match="at least 2 usable eyes"):
        stack_of(visit()).norms()


def test_the_pages_give_the_numbers_and_the_caveats_but_no_patient():
    result = stack_of(visit(), visit(seed=1, eye=Eye.OS, scanner="<b>", flags=[Flag.WEAK_BOUNDARIES])).norms()
    text = pdf_text(render_norms_pdf(result))
    center = TOTAL, grids.REGION_INDEX[Region.CENTER]
    for fact in (
        f"{result.regions.median_um[center]:.0f}",
        f"{result.regions.sd_um[center]:.1f}",
        "1 right and 1 left",
        "and included: 1",
        "2 models",
        "<b> (1)",
        "truth 1",
        "of 2",
    ):
        assert fact in text
    assert "PHANTOM" not in text
