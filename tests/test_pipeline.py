"""The whole chain through the Python API."""

from dataclasses import replace
from datetime import date, datetime
from io import BytesIO

import numpy as np
import pytest
from pypdf import PdfReader

import foveola
from foveola import Eye, Layer, Options, Patient, Region
from foveola.domain.geometry import Affine
from foveola.domain.options import Temporal
from foveola.domain.quality import Flag, Verdict
from foveola.lab.phantom import Anatomy, phantom_visit, wedge
from foveola.lab.phantom.visit import INFO, SPECTRALIS
from foveola.lab.real_scans import rfsw_visits
from foveola.lab.scanner import scanner_sectors_um
from foveola.pipeline import join_visits, prepare, segment_alone
from foveola.report.stage import thickness_csv

SECTORS = {Region.OUTER_NASAL: 0, Region.OUTER_SUPERIOR: 90, Region.OUTER_TEMPORAL: 180}


def only_visit(scan, **options):
    (eye,) = foveola.analyze_scans([scan], Options(**options))
    return eye.result.visits[0]


@pytest.mark.parametrize("eye", list(Eye))
@pytest.mark.parametrize("order", [1, -1])
def test_sectors_are_anatomical_for_both_eyes_and_frame_orders(eye, order):
    sparse = replace(SPECTRALIS, starts_mm=SPECTRALIS.starts_mm[::2][::order])
    changes = [wedge(Layer.ONL, -15 - deg / 6, toward_deg=deg, width_deg=90) for deg in SECTORS.values()]
    phantom = phantom_visit(Anatomy(6), info=replace(INFO, eye=eye), geometry=sparse, changes=changes)
    visit = only_visit(phantom.scan)
    inferior_um = visit.thickness_um(Layer.ONL, Region.OUTER_INFERIOR)
    added_um = [visit.thickness_um(Layer.ONL, region) - inferior_um for region in SECTORS]
    np.testing.assert_allclose(added_um, [15, 30, 45], atol=5)
    nasal, temporal = (visit.thickness_um(Layer.RNFL, r) for r in (Region.OUTER_NASAL, Region.OUTER_TEMPORAL))
    assert nasal > 2 * temporal


@pytest.mark.parametrize(("seed", "shift_mm"), [(10, (1.0, 0.0)), (11, (-0.6, 0.8)), (12, (0.03, -0.99))])
def test_a_decentred_fovea_is_found_from_the_pixels(seed, shift_mm):
    phantom = phantom_visit(Anatomy(seed), pose=Affine.similarity(shift_mm=shift_mm))
    assert np.linalg.norm(only_visit(phantom.scan).fovea_mm - phantom.fovea_mm) < 0.05


def test_the_healthy_volume_agrees_with_the_scanner_in_both_forms(data):
    folder = data / "spectralis-xml" / "healthy"
    xml, dicom = (
        only_visit(foveola.read_scan(path), center="scan")
        for path in (folder, data / "dicom" / "healthy-od.dcm")
    )
    for region, scanner_um in scanner_sectors_um(folder).items():
        assert xml.thickness_um(Layer.TOTAL, region) == pytest.approx(scanner_um, abs=6)
    np.testing.assert_allclose(xml.thickness.um, dicom.thickness.um, atol=0.5)
    assert xml.quality.verdict is Verdict.GOOD


def test_two_real_visits_ten_years_apart_align_and_show_the_outer_retina_lost(data):
    (eye,) = foveola.analyze_scans(rfsw_visits(data))
    later = eye.result.visits[1]
    assert sum(later.change_um(layer, Region.ETDRS) for layer in (Layer.ONL, Layer.IS, Layer.OS)) < -15
    assert later.change_um(Layer.TOTAL, Region.CENTER) < -30
    assert eye.pdf().startswith(b"%PDF")


@pytest.fixture(scope="module")
def grouped(phantom, single):
    """The flags of each series that copies of one scan form, given changes to their headers."""

    def grouped(*changes):
        infos = [
            replace(INFO, **{"acquired": datetime(2020 + t, 1, 1)} | own) for t, own in enumerate(changes)
        ]
        scans = [prepare(replace(phantom.scan, info=info), single) for info in infos]
        return [[v.quality.flags for v in one.visits] for one in join_visits(scans, Temporal.OFF)]

    return grouped


def born(year):
    return {"patient": Patient(id="PHANTOM", birth_date=date(year, 1, 1))}


@pytest.mark.parametrize(
    "changes",
    [
        ({}, {"eye": Eye.OS}),
        ({}, {"scanner": "Another"}),
        ({}, {"patient": Patient(id="PHANTOM", issuer="ELSEWHERE")}),
        ({"patient": Patient()}, {"patient": Patient()}),
    ],
    ids=["eye", "scanner", "issuer", "no ID"],
)
def test_scans_that_may_not_be_compared_stand_alone(grouped, changes):
    series = grouped(*changes)
    assert [len(visits) for visits in series] == [1, 1]
    assert not any(Flag.ALIGNMENT_FAILED in flags for (flags,) in series)


def test_two_birth_dates_under_one_id_are_flagged_and_stand_alone(grouped):
    assert grouped(born(1950), born(1951)) == [[(Flag.SPLIT_SERIES,)]] * 2


def test_a_scanners_name_may_be_typed_in_any_case(grouped):
    assert grouped({"scanner": "Cirrus 5000"}, {"scanner": "CIRRUS  5000"}) == [[(), ()]]


def test_a_missing_birth_date_contradicts_nothing(grouped):
    assert grouped(born(1950), {}) == [[(), ()]]


def test_an_undated_scan_is_flagged_and_stands_alone(grouped):
    assert grouped({}, {"acquired": None}, {}) == [[(Flag.NO_DATE,)], [(), ()]]


def test_another_eye_under_the_same_id_is_flagged_and_never_joined(phantom, single, model):
    stranger = phantom_visit(Anatomy(9), info=replace(INFO, acquired=datetime(2019, 1, 1))).scan
    scans = [prepare(stranger, segment_alone(stranger.pixels, stranger.geometry, model))]
    scans += [prepare(replace(phantom.scan), single) for _ in range(2)]
    flags = [[v.quality.flags for v in one.visits] for one in join_visits(scans, Temporal.PRESERVE)]
    assert flags == [[(Flag.ALIGNMENT_FAILED,)], [(), ()]]


def test_a_mostly_blank_scan_is_unusable_and_enters_no_series(phantom):
    pixels = phantom.scan.pixels.copy()
    pixels[8:] = 0
    blinked = replace(phantom.scan, pixels=pixels, info=replace(INFO, acquired=datetime(2021, 1, 1)))
    eyes = foveola.analyze_scans([phantom.scan, blinked])
    assert [len(eye.result.visits) for eye in eyes] == [1, 1]
    (bad,) = (eye.result.visits[0] for eye in eyes if eye.series.visits[0].scan is blinked)
    assert bad.quality.verdict is Verdict.UNUSABLE
    assert bad.thickness_um(Layer.TOTAL, Region.OUTER_INFERIOR) is None
    (good,) = (eye for eye in eyes if eye.series.visits[0].scan is phantom.scan)
    assert "2021" in PdfReader(BytesIO(good.pdf())).pages[0].extract_text()


def test_a_change_that_rests_on_a_partial_baseline_says_so(phantom):
    pixels = phantom.scan.pixels.copy()
    pixels[34:36] = 0
    blinked = replace(phantom.scan, pixels=pixels, info=replace(INFO, acquired=datetime(2019, 1, 1)))
    (eye,) = foveola.analyze_scans([blinked, phantom.scan])
    rows = [row for row in thickness_csv([eye.result]).splitlines() if ",GCIPL,annulus_superior," in row]
    assert [row.rpartition(",")[2] for row in rows] == ["review;partial", "good;partial_change"]
    assert "Earlier visits that need review: 1" in PdfReader(BytesIO(eye.pdf())).pages[0].extract_text()


def test_an_eye_may_be_given_by_its_name():
    assert replace(INFO, eye="OS").eye is Eye.OS
    with pytest.raises(ValueError, match="'both' is not a valid Eye"):
        replace(INFO, eye="both")
