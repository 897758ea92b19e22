import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foveola.domain.layers import Boundary
from foveola.domain.regions import Region
from foveola.ingest.stage import read_scan
from foveola.lab.scanner import ZONES, grid_gaps_um, scanner_center_mm
from foveola.lab.tracings import read_heidelberg_lines
from foveola.report import grids
from foveola.report.fovea import find_fovea

ELLIPSE_MM2 = np.pi * (2.0 * 2.4 - 0.5 * 0.6)


@pytest.mark.parametrize(
    ("region", "area_mm2"),
    [
        (Region.CENTER, np.pi / 4),
        (Region.INNER_NASAL, np.pi / 2),
        (Region.OUTER_INFERIOR, np.pi * 6.75 / 4),
        (Region.ETDRS, 9 * np.pi),
        (Region.SQUARE, 25),
        (Region.ANNULUS, ELLIPSE_MM2),
        # A sector of 60° in the fundus, whose edges lie at another angle once the ellipse is made a circle.
        (Region.ANNULUS_SUPERONASAL, ELLIPSE_MM2 * np.arctan(1.2 * np.sqrt(3)) / (2 * np.pi)),
    ],
)
def test_regions_have_their_geometric_area(region, area_mm2):
    assert grids.area_mm2(region) == pytest.approx(area_mm2, rel=0.002)


def test_sectors_tile_their_grids():
    share = dict(zip(Region, grids.weights(), strict=True))
    assert sum(share[region] for region in ZONES.values()) == pytest.approx(share[Region.ETDRS])
    assert sum(share[region] for region in grids.ANNULUS_SECTORS) == pytest.approx(share[Region.ANNULUS])


def test_coverage_is_rounded_down():
    assert [grids.whole_percent(share) for share in (0.9499, 0.95, 0.29, 1.0)] == [94, 95, 29, 100]


@given(st.lists(st.tuples(st.floats(0, 6.28), st.floats(-1, 4)), min_size=1, max_size=5))
def test_compared_visits_share_one_area_that_all_see_and_that_is_large_enough(edges):
    seen = [grids.lattice() @ (np.cos(angle), np.sin(angle)) < reach for angle, reach in edges]
    areas = np.array(grids.common_areas(seen))
    for area, mask in zip(areas, seen, strict=True):
        included = area.any(axis=1)
        assert not (area & ~mask).any()
        assert (area == areas.any(axis=0))[included].all()
        assert (grids.coverage(area).diagonal()[included] >= grids.MIN_COVERAGE).all()


def test_the_scanners_lines_give_the_scanners_sectors(data):
    assert list(grid_gaps_um(data / "rfsw-rp/visit1/export.xml")) == pytest.approx([0] * 9, abs=1.5)


def test_a_real_fovea_is_found_between_the_two_b_scans_that_flank_it(data):
    export = data / "rfsw-rp/visit1/export.xml"
    scan, center_mm = read_scan(export), scanner_center_mm(export)
    names = ("ILM", "RNFL", "IPL", "INL", "OPL", "ELM", "ELM", "RPE", "BM")  # its IS-OS line has gaps
    rows = read_heidelberg_lines(export, dict(zip(names, Boundary, strict=True)))
    rows[Boundary.ELM] = rows[Boundary.IS_OS]
    fovea_mm = find_fovea(rows, scan.geometry)
    # The scanner's grid sits on B-scan 15, but the retina is as thin on 14, which lies 0.23 mm away.
    assert fovea_mm == pytest.approx((center_mm[0], scan.geometry.starts_mm[14:16, 1].mean()), abs=0.05)
