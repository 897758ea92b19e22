import csv
import json
import re
from io import StringIO

import pytest

from foveola.domain.layers import Layer
from foveola.domain.quality import Flag
from foveola.domain.regions import Region
from foveola.domain.scan import Eye, Patient
from foveola.lab.phantom import thinning
from foveola.report.stage import eye_summary, measure, thickness_csv, trends_csv, visit_summary
from tests.report.eyes import series, shifted, visit


def read(text):
    return list(csv.DictReader(StringIO(text, newline="")))


def gcipl_rows(*visits):
    rows = read(thickness_csv([measure(series(*visits))]))
    return {row["region"]: row for row in rows if row["layer"] == "GCIPL"}


@pytest.fixture(scope="module")
def thinned():
    """Four yearly visits, with 3 µm of GCIPL lost at each."""
    visits = (visit(days=round(365.25 * n), changes=[thinning(Layer.GCIPL, 3 * n)]) for n in range(4))
    return measure(series(*visits))


def test_thickness_has_the_published_columns_and_a_row_for_each_value(thinned):
    rows = read(thickness_csv([thinned]))
    assert ",".join(rows[0]) == (
        "patient_id,issuer,eye,acquired,source,scanner,model,layer,region,"
        "thickness_um,single_visit_um,change_um,volume_mm3,coverage,quality"
    )
    assert len(rows) == 4 * len(Layer) * len(Region)
    annulus = [row for row in rows if (row["layer"], row["region"]) == ("GCIPL", "annulus")]
    assert [row["change_um"] for row in annulus] == ["0.00", "-3.00", "-6.00", "-9.00"]
    assert [annulus[0][c] for c in ("acquired", "coverage", "quality")] == [
        "2020-01-06T10:00:00",
        "1.00",
        "good",
    ]


def test_a_tiny_loss_is_not_written_as_minus_zero():
    rows = gcipl_rows(visit(), visit(days=9, changes=[thinning(Layer.GCIPL, 0.002)]))
    assert rows["annulus"]["change_um"] == "0.00"


@pytest.mark.parametrize(("flags", "partial"), [([], "partial"), ([Flag.WEAK_BOUNDARIES], "review;partial")])
def test_quality_names_partial_and_withheld_values(flags, partial):
    rows = gcipl_rows(visit(hole=lambda x, y: x > 2.0, flags=flags))
    assert float(rows["square"]["coverage"]) == pytest.approx(0.9, abs=0.011)
    assert rows["square"]["quality"] == partial
    assert rows["outer_nasal"]["quality"] == "withheld: less than 70% of the region was measured"
    assert rows["outer_nasal"]["thickness_um"] == rows["outer_nasal"]["volume_mm3"] == ""


def test_an_unusable_undated_scan_has_empty_values_and_the_reason():
    scanned = visit(flags=[Flag.UNMEASURABLE], acquired=None)
    rows = gcipl_rows(scanned).values()
    cells = {(r["acquired"], r["thickness_um"], r["single_visit_um"], r["quality"]) for r in rows}
    assert cells == {("", "", "", "withheld: the scan is unusable")}
    assert {r["quality"] for r in read(trends_csv([measure(series(scanned))]))} == {
        "withheld: the scan is unusable"
    }


@pytest.mark.parametrize("table", [thickness_csv, trends_csv])
@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1)", "-2+3", "@A1", " =1", "\t=1", "a;=1", "a\n=1"])
def test_no_text_becomes_a_formula(table, text):
    scanned = visit(patient=Patient(id=text, issuer=text), source=text, scanner=text)
    row = read(table([measure(series(scanned, model=text))]))[0]
    assert row["patient_id"].replace("'", "") == text
    assert not [
        part for c in row.values() for part in re.split("[;\t\n]", c) if re.match(r"\s*[=+\-@]", part)
    ]


@pytest.mark.parametrize("text", ["007", "AB-12+3", "../scans/a b, c.dcm", 'O\'Neil "Jo"', "山田"])
def test_ordinary_text_is_unchanged(text):
    row = gcipl_rows(visit(patient=Patient(id=text), source=text))["annulus"]
    assert row["patient_id"] == row["source"] == text


def test_trends_hold_the_slope_its_noise_source_and_the_difference_between_eyes(thinned):
    left = measure(series(visit(eye=Eye.OS, days=1096)))
    rows = {(r["eye"], r["layer"], r["region"]): r for r in read(trends_csv([thinned, left]))}
    assert len(rows) == 2 * len(Layer) * len(Region)
    row = rows["OD", "GCIPL", "annulus"]
    assert float(row["slope_low_um_per_year"]) < -3 < float(row["slope_high_um_per_year"]) < 0
    expected = {"slope_um_per_year": "-3.00", "change_um": "-9.00", "visits": "4", "headline": "yes"}
    assert row.items() >= (expected | {"eye_difference_um": "-9.00", "outside_noise": "yes"}).items()
    assert "Mwanza" in row["noise_source"]
    assert rows["OD", "INL", "etdrs"].items() >= {"noise_source": "assumed", "headline": "no"}.items()
    assert rows["OS", "GCIPL", "annulus"].items() >= {"slope_um_per_year": "", "change_um": ""}.items()


def test_a_step_is_dated():
    visits = [visit(days=200 * n, changes=[thinning(Layer.GCIPL, 15 * (n > 2))]) for n in range(6)]
    rows = read(trends_csv([measure(series(*visits))]))
    row = next(r for r in rows if (r["layer"], r["region"]) == ("GCIPL", "annulus"))
    assert (row["pattern"], row["step_um"]) == ("step", "-15.00")
    assert [row["step_from"], row["step_to"]] == [v.scan.info.acquired.isoformat() for v in visits[2:4]]


def test_summaries_are_strict_json_even_with_withheld_values(thinned):
    later = visit(days=400, pose=shifted(0.3, 0), hole=lambda x, y: x > 2, changes=[thinning(Layer.OS, 15)])
    result = measure(series(visit(), later))
    eye, scan = json.loads(
        json.dumps([eye_summary(result), visit_summary(result.visits[1])], allow_nan=False)
    )
    nasal = next(trend for trend in eye["trends"] if trend["region"] == "outer_nasal")
    assert nasal["change_um"] == [0, None]
    assert eye["no_eye_difference"] == "no_fellow"
    assert scan["alignment"]["shift_mm"] == [0.3, 0]
    assert scan["fovea_mm"] == pytest.approx([0.3, 0], abs=0.03)
    assert eye_summary(thinned)["headlines"][0]["layer"] == "GCIPL"
