import json

import numpy as np
import pytest

from foveola.domain.errors import RefusedError
from foveola.domain.layers import Boundary
from foveola.domain.review import Pin
from foveola.lab.tracings import read_traced
from foveola.lab.training.own import Plan, train_model
from foveola.report.tracings import export_tracings
from foveola.segment.stage import correct

pytestmark = pytest.mark.usefixtures("one_thread")

PLACES = [(Boundary.ILM, 30, a) for a in (100, 140, 180, 400)] + [(Boundary.BM, 4, 250)]


@pytest.fixture(scope="module")
def exported(phantom, single):
    pins = [Pin(boundary=k, bscan=b, ascan=a, row=float(phantom.rows[k, b, a]) + 3) for k, b, a in PLACES]
    surfaces = correct(single, pins).surfaces
    return surfaces, export_tracings(phantom.scan.pixels, phantom.scan.geometry, surfaces, pins, "s-01")


def test_training_reads_the_pinned_stretches_and_no_others(exported, phantom, tmp_path):
    surfaces, files = exported
    (tmp_path / "s-01").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    axial_um, lateral_um = json.loads(files["s-01/pins.json"])["spacing_um"]
    (subject,) = read_traced(tmp_path, axial_um=axial_um, lateral_um=lateral_um)

    np.testing.assert_array_equal(subject.pixels, phantom.scan.pixels[[4, 30]])
    expected = np.full_like(surfaces.rows, np.nan)
    for stretch in (np.s_[0, 30, 96:185], np.s_[0, 30, 396:405], np.s_[8, 4, 246:255]):
        expected[stretch] = surfaces.rows[stretch]
    np.testing.assert_array_equal(subject.rows, expected[:, [4, 30]])
    trained = train_model([subject], Plan(steps=1), tmp_path / "model")
    assert (trained.bscans, trained.refused) == (2, [])


def test_the_files_hold_pixels_lines_and_pins_only(exported):
    _, files = exported
    assert set(files) == {f"s-01/{name}" for name in ("0004.png", "0030.png", "grader1.npz", "pins.json")}
    record = json.loads(files["s-01/pins.json"])
    assert set(record) == {"origin", "spacing_um", "pins"}
    assert [pin["ascan"] for pin in record["pins"]] == [place[2] for place in PLACES]


def test_a_scan_without_pins_gives_no_files(phantom, single):
    assert export_tracings(phantom.scan.pixels, phantom.scan.geometry, single.surfaces, [], "s") == {}


@pytest.mark.parametrize("subject", ["", "../up", ".hidden", "a/b", "a\n", "x" * 65])
def test_a_subject_that_is_no_plain_folder_name_is_refused(phantom, single, subject):
    with pytest.raises(RefusedError, match="subject's name"):
        export_tracings(phantom.scan.pixels, phantom.scan.geometry, single.surfaces, [], subject)
