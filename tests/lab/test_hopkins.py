import numpy as np
import pytest
from scipy.io import savemat

from foveola.domain.errors import FoveolaError
from foveola.lab.evaluation import evaluate
from foveola.lab.hopkins import read_delineation
from foveola.lab.tracings import read_traced
from foveola.model.stage import load_model
from tests.ingest.vol import write_vol
from tests.lab.subjects import phantom

EYE = phantom(3, 5)


def control_points(rows, columns):
    """As MATLAB holds them: counted from 1, in the order clicked, and with two columns of cells unused."""
    cells = np.empty((rows.shape[1], 11), object)
    for b in range(len(cells)):
        lines = [np.column_stack([columns, line[columns]]) + 1 for line in rows[:, b]]
        for k, points in enumerate([*lines[:2], np.empty((0, 0)), *lines[2:], np.array([[1, 9], [50, 9]])]):
            cells[b, k] = points[::-1]
    return cells


@pytest.fixture
def volume(tmp_path):
    for name in ("vol", "delineation"):
        (tmp_path / name).mkdir()
    return write_vol(tmp_path / "vol" / "hc01.vol", EYE.scan)


def test_control_points_in_a_sibling_folder_give_a_traced_raster(volume, tmp_path):
    columns = np.arange(4, 157, 4)
    savemat(tmp_path / "delineation" / "hc01.mat", {"control_pts": control_points(EYE.rows, columns)})
    (traced,) = read_traced(tmp_path)
    np.testing.assert_array_equal(traced.pixels, EYE.scan.pixels)
    np.testing.assert_allclose(traced.rows[..., columns], EYE.rows[..., columns], atol=1e-3)
    assert np.abs(traced.rows - EYE.rows)[..., 4:157].mean() < 0.1
    assert np.isnan(traced.rows[..., [3, 157]]).all()
    errors = evaluate(traced, load_model())
    assert (errors.bscans, errors.missed) == (5, 0)
    assert errors.overall_um < 4


@pytest.mark.parametrize("unused", [[], [2, 9]])
def test_dense_lines_count_from_one_and_zero_means_not_traced(volume, unused):
    points = np.insert(EYE.rows.T + 1, unused, 0, axis=2)
    points[:, 4] = 0
    savemat(volume.with_suffix(".mat"), {"bd_pts": points})
    (traced,) = read_traced(volume)
    np.testing.assert_allclose(traced.rows[:, :4], EYE.rows[:, :4], atol=1e-3)
    assert traced.traced_bscans.tolist() == [True] * 4 + [False]


def test_the_spline_runs_over_the_points_ranks(tmp_path):
    cells = control_points(EYE.rows[:, :1], np.array([0]))
    cells[0, 0], cells[0, 1] = np.array([[1, 11], [3, 21], [23, 11]], np.uint16), np.zeros((1, 1))
    savemat(tmp_path / "a.mat", {"control_pts": cells})
    rows = read_delineation(tmp_path / "a.mat", bscans=1, ascans=40)
    # Half way along either piece, a natural spline through 0, 1, 0 stands at 11/16.
    assert rows[0, 0, [1, 12]] == pytest.approx(10 + 10 * 11 / 16)
    assert np.isnan(rows[1:]).all()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "there must be one hc01.mat"),
        (b"MATLAB 7.3 MAT-file", "version 7 or earlier"),
        ({"other": 1}, "neither control_pts nor bd_pts"),
        ({"bd_pts": EYE.rows}, "bd_pts has shape"),
        ({"control_pts": control_points(EYE.rows[:, :4], np.arange(9))}, "control_pts has shape"),
    ],
)
def test_a_delineation_that_does_not_fit_is_refused(volume, content, cause):
    if isinstance(content, dict):
        savemat(volume.with_suffix(".mat"), content)
    elif content:
        volume.with_suffix(".mat").write_bytes(content)
    with pytest.raises(FoveolaError, match=cause):
        read_traced(volume)
