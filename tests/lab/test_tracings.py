import numpy as np
import pytest
from PIL import Image

from foveola.domain.errors import FoveolaError
from foveola.domain.layers import Boundary
from foveola.lab.evaluation import between_graders
from foveola.lab.tracings import read_traced
from tests.lab.subjects import AXIAL_UM, LATERAL_UM, subject, write_subject


def read(*paths, **options):
    return read_traced(*paths, axial_um=AXIAL_UM, lateral_um=LATERAL_UM, **options)


@pytest.fixture
def folder(tmp_path):
    return write_subject(tmp_path, subject(1))


def test_images_are_taken_in_numeric_order_and_litter_is_passed_over(folder):
    for litter in ("._9.png", "Thumbs.db", "notes.txt"):
        (folder / litter).write_text("litter")
    (one,) = read(folder.parent)
    assert (one.name, one.graders) == ("eye1", None)
    np.testing.assert_array_equal(one.pixels, subject(1).pixels)
    np.testing.assert_array_equal(one.rows, subject(1).rows)


def test_subjects_of_one_name_are_told_apart_by_their_folders(tmp_path):
    for site in "ab":
        write_subject(tmp_path / site, subject(1))
    assert [one.name for one in read(tmp_path)] == ["a/eye1", "b/eye1"]


def test_graders_are_merged_unless_one_is_chosen(tmp_path):
    rows = subject(1).rows
    write_subject(tmp_path, subject(1), rows + 1, rows + 30)
    (merged,) = read(tmp_path)
    np.testing.assert_allclose(merged.rows, rows + 0.5, atol=1e-4)
    assert merged.graders.outlying == {"grader1": 0, "grader2": 0, "grader3": 18}
    assert between_graders([merged]).overall_um == pytest.approx(AXIAL_UM, abs=1e-3)
    np.testing.assert_array_equal(read(tmp_path, grader=3)[0].rows, rows + 30)
    with pytest.raises(FoveolaError, match="no grader4"):
        read(tmp_path, grader=4)


def test_two_graders_who_never_agree_are_refused(tmp_path):
    write_subject(tmp_path, subject(1), subject(1).rows + 30)
    with pytest.raises(FoveolaError, match="agree on no line"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows[:8], "its shape is"),
        (lambda rows: rows.swapaxes(1, 2), "its shape is"),
        (lambda rows: rows * np.nan, "nothing is traced"),
        (lambda rows: rows * AXIAL_UM, "outside the image"),
        (lambda rows: np.where(np.arange(160) < 9, 0, rows), "NaN where not traced"),
        (lambda rows: rows[::-1], "boundaries' order"),
        (lambda rows: np.array([{}]), "not an .npz file"),
    ],
)
def test_a_wrong_tracing_is_refused_with_its_file_and_cause(folder, change, cause):
    np.savez(folder / "grader1.npz", surfaces=change(subject(1).rows))
    with pytest.raises(FoveolaError, match=rf"grader1\.npz: .*{cause}"):
        read(folder)


def test_a_folder_that_lacks_something_says_what(folder, tmp_path):
    with pytest.raises(FoveolaError, match="give --spacing-um"):
        read_traced(folder)
    Image.fromarray(subject(1).pixels[0, :100]).save(folder / "11.png")
    with pytest.raises(FoveolaError, match=r"11\.png: its size differs"):
        read(folder)
    (folder / "grader1.npz").unlink()
    with pytest.raises(FoveolaError, match="holds images, but no tracing"):
        read(tmp_path)


def test_the_duke_experts_differ_by_about_seven_micrometres(data):
    subjects = read_traced(data / "duke-dme", axial_um=3.87, lateral_um=11.4)
    errors = between_graders(subjects)
    assert errors.bscans == 55
    assert 6 < errors.overall_um < 7.3  # 7.3 with the outlying lines
    assert np.isnan(errors.mean_absolute_um[Boundary.ELM])
