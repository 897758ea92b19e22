import json
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pytest

from foveola.domain.geometry import Geometry
from foveola.domain.scan import Eye, Patient
from foveola.lab.dicom_writer import write_dicom
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.lab.phantom.visit import INFO
from foveola.report import grids
from tests.ingest.vol import write_vol

SMALL = Geometry.raster(13, 128, axial_um=3.872, lateral_um=24.0, bscan_step_um=200)


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """One anatomy, as three eyes."""
    folder = tmp_path_factory.mktemp("scans")

    def scan(seed, year, born=1970, eye=Eye.OD):
        patient = Patient(id="A", birth_date=born and date(born, 1, 1))
        info = replace(INFO, eye=eye, patient=patient, acquired=datetime(year, 1, 6))
        return phantom_visit(Anatomy(0), info=info, geometry=SMALL, depth_px=256, seed=seed).scan

    first = scan(1, 2020)
    write_dicom(replace(scan(0, 2019), pixels=first.pixels * 0), folder / "blank.dcm")
    write_dicom(first, folder / "first.dcm")
    write_dicom(scan(2, 2021), folder / "a-later.dcm")
    write_dicom(scan(3, 2020, born=1950), folder / "namesake.dcm")
    write_vol(folder / "left.vol", scan(4, 2020, eye=Eye.OS))
    anonymous = replace(first.info, patient=Patient(), acquired=datetime(2020, 6, 1))
    write_dicom(replace(first, info=anonymous), folder / "copy.dcm")
    return folder


def statuses(out):
    members = json.loads((out / "cohort-maps.json").read_text())["scans"]
    return {Path(member["source"]).stem: member["status"] for member in members}


def test_each_eye_counts_once_by_its_earliest_or_latest_usable_scan(scans, tmp_path, foveola):
    done = foveola("cohort", scans, "--out", tmp_path)
    assert done.status == 1
    assert "blank.dcm: the image is blank" in done.text
    assert "Mapped 3 eyes" in done.text
    used = dict.fromkeys(["first", "namesake", "left"], "used")
    assert statuses(tmp_path) == used | {"blank": "refused", "a-later": "skipped", "copy": "skipped"}

    with np.load(tmp_path / "cohort-maps.npz") as arrays:
        assert arrays["layers"][-1] == "total"
        points = np.stack(np.meshgrid(arrays["nasal_mm"], arrays["superior_mm"]), axis=-1)
        truth_um = Anatomy(0).thickness_um(points).sum(axis=0)
        assert np.nanmean(np.abs(arrays["median_um"][-1] - truth_um)) < 5
        assert np.nanmean(arrays["sd_um"][-1]) < 2
        assert arrays["eyes"][grids.CELLS // 2, [0, grids.CELLS // 2]].tolist() == [0, 3]
    assert (tmp_path / "cohort-maps.pdf").read_bytes().startswith(b"%PDF")

    done = foveola("cohort", scans, "--out", tmp_path, "--latest")
    assert (done.status, statuses(tmp_path)["a-later"], statuses(tmp_path)["first"]) == (0, "used", "skipped")


def test_a_visits_table_is_applied(scans, tmp_path, foveola):
    (tmp_path / "visits.csv").write_text("file,eye\nleft.vol,OD\n")
    foveola("cohort", scans, "--out", tmp_path, "--visits", tmp_path / "visits.csv")
    assert statuses(tmp_path)["left"] == "refused"


def test_one_eye_is_no_cohort_and_the_refusals_are_still_told(scans, tmp_path, foveola):
    done = foveola("cohort", scans / "first.dcm", scans / "blank.dcm", "--out", tmp_path)
    assert done.status == 2
    assert "blank.dcm" in done.text
    assert "at least 2 usable eyes" in done.text
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]
