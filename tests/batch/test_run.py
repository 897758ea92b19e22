import csv
import gc
import json
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest
from PIL import Image

from foveola.batch import segmenting
from foveola.batch.run import analyze
from foveola.domain.errors import FoveolaError
from foveola.domain.scan import Patient, Scan
from foveola.ingest.stage import Given
from foveola.lab.dicom_writer import write_dicom
from foveola.report.stage import SeriesResult, VisitResult
from tests.cli.test_analyze import small_scan
from tests.ingest.vol import write_vol
from tests.ingest.writers import describe, write_tiff


@pytest.fixture(scope="module")
def scan():
    return small_scan()


def of(scan, **patient):
    return replace(scan, info=replace(scan.info, patient=Patient(**patient)))


def contents(out):
    files = (path.relative_to(out) for path in out.rglob("*") if path.is_file())
    return {file: (out / file).read_bytes() for file in files if file.parts[0] != "cache"}


def test_a_mixed_drive_with_its_results_inside_it(tmp_path, scan):
    for issuer in ("north", "south"):
        write_dicom(of(scan, id="7", issuer=issuer), tmp_path / issuer)
    shutil.copy(tmp_path / "north", tmp_path / "twice")
    write_vol(tmp_path / "star.vol", scan, pattern=5)
    (tmp_path / "letter.pdf").write_bytes(b"%PDF-1.4")
    for number in range(5):
        Image.new("RGB", (64, 48), "red").save(tmp_path / f"IMG_{number}.jpg")

    first, second = (analyze(tmp_path, tmp_path / "out") for _ in range(2))
    assert first == second
    assert [(Path(one.source).name, one.repeat_of, bool(one.quality)) for one in first.scans] == [
        ("north", None, True),
        ("south", None, True),
        ("star.vol", None, False),
        ("twice", 0, True),
    ]
    assert [one.source for one in first.skipped] == [str(tmp_path)]
    eyes = json.loads((tmp_path / "out" / "results.json").read_text())["eyes"]
    assert [(eye["issuer"], eye["scans"]) for eye in eyes] == [("north", [0]), ("south", [1])]
    assert eyes[0]["report"] != eyes[1]["report"]


@pytest.mark.parametrize("read_first", ["a", "b"])
def test_a_repeat_is_segmented_only_if_it_overtakes_its_original(tmp_path, scan, monkeypatch, read_first):
    def in_that_order(function, items, threads):
        with ThreadPoolExecutor(1) as pool:
            started = {n: pool.submit(function, n) for n in sorted(items, reverse=read_first == "b")}
        yield from (started[n] for n in items)

    segment = Mock(wraps=segmenting.segment_cached)
    monkeypatch.setattr(segmenting, "segment_cached", segment)
    monkeypatch.setattr(segmenting, "ahead", in_that_order)
    write_dicom(scan, tmp_path / "a")
    shutil.copy(tmp_path / "a", tmp_path / "b")
    analysis = analyze(tmp_path, tmp_path / "out")
    assert [(one.repeat_of, bool(one.quality)) for one in analysis.scans] == [(None, True), (0, True)]
    assert [Path(call.args[0].info.source).name for call in segment.call_args_list] == list(
        dict.fromkeys((read_first, "a"))
    )


def test_an_id_from_a_table_is_neither_a_path_nor_a_formula(tmp_path, scan):
    (tmp_path / "visits.csv").write_text("file,id\nscan.tif,=../../1+1")
    out = tmp_path / "out"
    (eye,) = analyze(
        write_tiff(tmp_path, scan), out, visits=tmp_path / "visits.csv", given=describe(scan)
    ).eyes
    assert (eye.patient_id, (out / eye.report).parent) == ("=../../1+1", out / "reports")
    with (out / "thickness.csv").open(newline="") as file:
        assert {row["patient_id"] for row in csv.DictReader(file)} == {"'=../../1+1"}


def test_visits_without_a_date_form_no_trend(tmp_path, scan):
    write_tiff(tmp_path, scan, "a.tif")
    write_tiff(tmp_path, small_scan(2021), "b.tif")
    analysis = analyze(tmp_path, tmp_path / "out", given=describe(scan).filled_from(Given(patient_id="7")))
    assert [eye.scans for eye in analysis.eyes] == [(0,), (1,)]
    assert all("no_date" in one.quality.flags for one in analysis.scans)


def test_an_interrupted_run_leaves_the_earlier_results_and_is_resumed(tmp_path, scan):
    out, paths = tmp_path / "out", [tmp_path / f"{name}.dcm" for name in "abc"]
    for path, one in zip(paths, (scan, small_scan(2021), of(scan, id="another")), strict=True):
        write_dicom(one, path)
    analyze(paths[0], out)
    earlier = contents(out)

    def interrupt(done, total):
        if done == 3:  # the first patient's files are written, under the names that they had before
            with pytest.raises(FoveolaError, match="another run"):
                analyze(paths, out)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        analyze(paths, out, progress=interrupt)
    assert contents(out) == earlier
    cached = {path: path.stat().st_mtime_ns for path in (out / "cache").iterdir()}
    assert [eye.scans for eye in analyze(paths, out).eyes] == [(0, 1), (2,)]
    assert {path: path.stat().st_mtime_ns for path in (out / "cache").iterdir()} == cached
    assert len(cached) == 2


def test_neither_pixels_nor_numbers_outlive_their_patient(tmp_path, scan, monkeypatch):
    monkeypatch.setattr("foveola.pipeline.cores", lambda: 2)
    for name in "abcdefgh":
        write_dicom(of(scan, id=name), tmp_path / name)
    alive = []

    def count(done, total):
        if done % 2 == 0:  # between patients
            gc.collect()
            kinds = Counter(map(type, gc.get_objects()))
            alive.append((kinds[Scan], kinds[SeriesResult] + kinds[VisitResult]))

    assert len(analyze(tmp_path, tmp_path / "out", progress=count).eyes) == 8
    for scans, results in alive:
        assert scans <= alive[0][0] + 2  # those that are being segmented ahead
        assert results == alive[0][1]
