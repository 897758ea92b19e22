import csv
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pydicom
import pytest

from foveola.domain.geometry import Geometry
from foveola.domain.scan import Patient
from foveola.lab.dicom_writer import write_dicom
from foveola.lab.phantom import Anatomy, phantom_visit
from foveola.lab.phantom.visit import INFO
from tests.ingest.writers import write_tiff

SMALL = Geometry.raster(25, 256, axial_um=3.872, lateral_um=23.6, bscan_step_um=252)
STACK = (
    *("--axial-um", "3,872", "--lateral-um", "23.6", "--bscan-step-um", "252"),
    *("--bscan-direction", "inferior-to-superior", "--ascan-direction", "left-to-right"),
)


def small_scan(year=2020, **info):
    info = replace(INFO, acquired=datetime(year, 1, 6), **info)
    return phantom_visit(Anatomy(7), geometry=SMALL, depth_px=256, info=info, seed=year).scan


def results(out):
    return json.loads((out / "results.json").read_text())


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def scans(tmp_path):
    (tmp_path / "in").mkdir()
    write_dicom(small_scan(), tmp_path / "in" / "good.dcm")
    return tmp_path / "in"


def test_the_demo_reports_the_thinning_that_it_put_in(tmp_path):
    command = Path(sys.executable).with_name("foveola")
    env = os.environ | {"PYTHONIOENCODING": "ascii"}  # it prints µm
    done = subprocess.run(
        [command, "demo"], cwd=tmp_path, env=env, capture_output=True, text=True, check=True
    )
    out = tmp_path / "foveola-demo"
    (eye,) = results(out)["eyes"]
    assert eye["scans"] == [0, 1, 2, 3]
    assert f"foveola-demo/{eye['report']}" in done.stdout
    assert (out / eye["report"]).read_bytes().startswith(b"%PDF")
    slopes = {r["region"]: r["slope_um_per_year"] for r in table(out / "trends.csv") if r["layer"] == "GCIPL"}
    assert float(slopes["annulus_superior"]) == pytest.approx(-2, abs=0.2)
    assert float(slopes["annulus_inferotemporal"]) == pytest.approx(-6, abs=0.4)


def test_real_files_are_measured(foveola, data, tmp_path):
    paths = data / "dicom", data / "spectralis-xml", data / "rfsw-rp" / "visit1"
    assert foveola("analyze", *paths, "--out", tmp_path).status == 0
    found = results(tmp_path)
    assert found["format"] == 1
    assert [scan["status"] for scan in found["scans"]] == ["measured"] * 4
    assert len(table(tmp_path / "thickness.csv")) == 4 * 9 * 19
    with np.load(tmp_path / found["scans"][0]["surfaces"]) as stored:
        assert stored["surfaces"].shape == stored["confidence"].shape == (9, 49, 512)
        assert stored["surfaces"].dtype == np.float32


def test_bad_files_are_refused_by_name_and_the_rest_are_measured(foveola, scans, tmp_path):
    scan = small_scan(2021)
    noise = np.random.default_rng(0).integers(0, 256, scan.pixels.shape, np.uint8)
    write_dicom(replace(scan, pixels=np.zeros_like(noise)), scans / "blank.dcm")
    write_dicom(replace(scan, pixels=noise), scans / "noise.dcm")
    write_dicom(scan, scans / "short.dcm")
    dataset = pydicom.dcmread(scans / "short.dcm")
    del dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence
    dataset.save_as(scans / "unscaled.dcm")
    (scans / "short.dcm").write_bytes((scans / "short.dcm").read_bytes()[:500_000])

    done = foveola("analyze", scans, "--out", tmp_path / "out")
    assert done.status == 1
    reasons = {Path(scan["source"]).stem: scan["reason"] for scan in results(tmp_path / "out")["scans"]}
    assert reasons.pop("good") is None
    for name, cause in {"blank": "blank", "noise": "noise", "short": "short", "unscaled": "spacing"}.items():
        assert cause in reasons[name]
        assert f"{name}.dcm: {reasons[name]}" in done.err
    assert {row["source"] for row in table(tmp_path / "out" / "thickness.csv")} == {str(scans / "good.dcm")}


def test_a_new_visit_redoes_no_earlier_work_and_moves_no_locked_value(foveola, scans, tmp_path):
    out = tmp_path / "out"
    foveola("analyze", scans, "--out", out)
    (cached,) = (out / "cache").iterdir()
    written, locked = cached.stat().st_mtime_ns, [r["single_visit_um"] for r in table(out / "thickness.csv")]
    write_dicom(small_scan(2021), scans / "a-later-visit.dcm")
    assert foveola("analyze", scans, "--out", out).status == 0
    assert cached.stat().st_mtime_ns == written
    assert results(out)["eyes"][0]["scans"] == [1, 0]
    assert [row["single_visit_um"] for row in table(out / "thickness.csv")][: len(locked)] == locked


def test_a_damaged_cache_entry_is_computed_again(foveola, scans, tmp_path):
    foveola("analyze", scans, "--out", tmp_path / "out")
    before = table(tmp_path / "out" / "thickness.csv")
    (cached,) = (tmp_path / "out" / "cache").iterdir()
    cached.write_bytes(cached.read_bytes()[:1000])
    assert foveola("analyze", scans, "--out", tmp_path / "out").status == 0
    assert table(tmp_path / "out" / "thickness.csv") == before


def test_the_same_scan_twice_is_one_visit(foveola, scans, tmp_path):
    shutil.copy(scans / "good.dcm", scans / "twice.dcm")
    assert foveola("analyze", scans, "--out", tmp_path / "out").status == 0
    found = results(tmp_path / "out")
    assert [scan["repeat_of"] for scan in found["scans"]] == [None, 0]
    assert [eye["scans"] for eye in found["eyes"]] == [[0]]


def test_a_mistyped_path_is_refused_but_replaces_no_earlier_results(foveola, scans, tmp_path):
    out = tmp_path / "out"
    assert foveola("analyze", tmp_path / "ni", "--out", out).status == 1
    assert [scan["reason"] for scan in results(out)["scans"]] == ["the path does not exist"]
    foveola("analyze", scans, "--out", out)
    before = results(out), table(out / "thickness.csv")
    (tmp_path / "unmounted").mkdir()
    (tmp_path / "letters" / "2020").mkdir(parents=True)
    (tmp_path / "letters" / "referral.txt").write_text("Dear colleague")
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "patient").symlink_to(tmp_path / "unmounted" / "patient")
    done = foveola(
        "analyze", *(tmp_path / name for name in ("ni", "unmounted", "letters", "links")), "--out", out
    )
    assert (done.status, "left as they are" in done.err) == (2, True)
    assert "ni: the path does not exist" in done.err
    assert "letters: the folder holds no OCT volume" in done.err
    assert (results(out), table(out / "thickness.csv")) == before


@pytest.mark.parametrize("fact", ["scanner", "issuer"])
def test_the_advice_on_visits_that_are_kept_apart_joins_them_in_one_report(foveola, tmp_path, fact):
    for year in (2020, 2021):
        write_tiff(tmp_path, small_scan(year), f"{year}.tif")
    (tmp_path / "visits.csv").write_text(f"file,date,{fact}\n2020,2020-01-06,Acme\n2021,2021-01-06,")
    out = tmp_path / "out"
    command = "analyze", tmp_path, "--out", out, "--visits", tmp_path / "visits.csv", *STACK
    command += "--patient-id", "7", "--eye", "OD"
    assert f'7 OD have the {fact} "Acme"' in foveola(*command).err
    assert len(results(out)["eyes"]) == 2
    assert "Not compared" not in foveola(*command, f"--{fact}", "Acme").err
    (eye,) = results(out)["eyes"]
    assert eye["scans"] == [0, 1]


def test_an_id_cannot_become_a_path(foveola, tmp_path):
    write_dicom(small_scan(patient=Patient(id="../../x")), tmp_path / "scan.dcm")
    foveola("analyze", tmp_path / "scan.dcm", "--out", tmp_path / "a" / "out")
    (eye,) = results(tmp_path / "a" / "out")["eyes"]
    assert eye["patient_id"] == "../../x"
    assert eye["report"].startswith("reports/x_OD_2020-01-06")


def test_wrong_usage_has_status_2_and_no_traceback(foveola, scans):
    for arguments in ([], ["--out", scans / "good.dcm"], ["--out", scans / "o", "--temporal", "sometimes"]):
        done = foveola("analyze", scans, *arguments)
        assert done.status == 2
        assert "Error" in done.err
        assert "Traceback" not in done.err


def test_a_backup_without_a_source_names_both_ways_to_give_one(foveola, tmp_path, monkeypatch):
    monkeypatch.delenv("FOVEOLA_DATABASE", raising=False)
    done = foveola("backup", tmp_path / "monday")
    assert (done.status, "--data" in done.err, "FOVEOLA_DATABASE" in done.err) == (2, True, True)


def test_a_table_and_options_make_visits_of_image_stacks(foveola, tmp_path):
    for year in (2020, 2021):
        write_tiff(tmp_path, small_scan(year), f"{year}.tif")
    rows = "File;ID;Eye;Date", "2021;007;R;06/01/2021", "2020;007;right;06/01/2020", "lost;8;L;"
    (tmp_path / "visits.csv").write_text("\n".join(rows))
    done = foveola(
        *("analyze", tmp_path, "--out", tmp_path / "out", "--visits", tmp_path / "visits.csv"),
        *("--date-order", "dmy", *STACK),
    )
    assert done.status == 0
    assert 'row 4 of visits.csv: "lost" matches no scan' in done.err
    assert [eye["scans"] for eye in results(tmp_path / "out")["eyes"]] == [[0, 1]]
    visits = {
        (r["patient_id"], r["eye"], r["acquired"][:10]) for r in table(tmp_path / "out" / "thickness.csv")
    }
    assert visits == {("007", "OD", "2020-01-06"), ("007", "OD", "2021-01-06")}


@pytest.mark.parametrize(
    ("option", "value"), [("--date", "03/04/2021"), ("--eye", "both"), ("--visits", __file__)]
)
def test_a_bad_option_or_table_is_wrong_usage_and_writes_nothing(foveola, tmp_path, option, value):
    done = foveola("analyze", tmp_path, "--out", tmp_path / "out", option, value)
    assert (done.status, (tmp_path / "out").exists()) == (2, False)
    assert value in done.err


def test_real_line_scans_get_surfaces_but_no_grid_and_the_circle_is_refused(foveola, data, tmp_path):
    done = foveola("analyze", data / "vendor-files", "--out", tmp_path)
    assert done.status == 1
    assert "circle.vol: this is a circle scan" in done.err
    _, *lines = results(tmp_path)["scans"]
    assert [(line["status"], (tmp_path / line["surfaces"]).exists()) for line in lines] == [
        ("measured", True)
    ] * 3
    assert all("no grid" in line["reason"] for line in lines)
    assert results(tmp_path)["eyes"] == table(tmp_path / "thickness.csv") == []
