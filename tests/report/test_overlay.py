from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from foveola.domain.geometry import Geometry
from foveola.domain.surfaces import Surfaces
from foveola.report.overlay import LEGEND_PX
from foveola.report.stage import OVERLAY_SUFFIX, render_overlay


def overlay(bscans, *, unseen=np.s_[:0]):
    """A bright band from row 200 to 279, with the first and last lines on its edges."""
    geometry = Geometry.raster(bscans, 256, axial_um=4, lateral_um=20, bscan_step_um=100)
    pixels = np.zeros((bscans, 500, 256), np.uint8)
    pixels[:, 200:280] = 90
    rows = np.linspace(199.5, 279.5, 9, dtype=np.float32)[:, None, None] + np.zeros((bscans, 256), np.float32)
    rows[..., unseen] = np.nan
    image = Image.open(BytesIO(render_overlay(pixels, geometry, Surfaces(rows, rows))))
    assert Image.registered_extensions()[OVERLAY_SUFFIX] == image.format
    return np.asarray(image)[LEGEND_PX:].astype(int)


def test_lines_lie_on_the_edges_that_they_mark_and_stop_where_nothing_is_seen():
    image = overlay(1, unseen=np.s_[:64])
    colored = np.ptp(image, axis=-1) > 60
    band = np.flatnonzero(image[:, 100, 0] > 45)
    assert not colored[:, :290].any()
    assert np.flatnonzero(colored[:, 700])[[0, -1]] == pytest.approx(band[[0, -1]], abs=1)
    assert len(band) > len(image) / 2


@pytest.mark.parametrize(("bscans", "shown"), [(2, 2), (3, 3), (49, 6)])
def test_a_volume_gives_a_sheet_of_up_to_six_b_scans(bscans, shown):
    bright = overlay(bscans, unseen=np.s_[:])[:, [400, 1100], 0] > 45
    assert (np.diff(bright.astype(int), axis=0) == 1).sum() == shown
