import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from importlib.metadata import version
from io import BytesIO

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfReader

from foveola.domain.geometry import Affine
from foveola.domain.layers import Layer
from foveola.domain.quality import Flag
from foveola.domain.regions import Region
from foveola.domain.scan import Eye, Patient
from foveola.lab.phantom import swelling, thinning
from foveola.report.pdf import text as texts
from foveola.report.pdf.sheet import BODY, PAGE_HEIGHT, PAGE_WIDTH, Sheet
from foveola.report.stage import measure, render_pdf
from tests.report.eyes import RASTER, pdf_text, series, shifted, visit


def report(*visits, fellow=None):
    eye = series(*visits)
    return render_pdf(
        eye, measure(eye), eye.visits[-1].scan.pixels, fellow=fellow and measure(series(fellow))
    )


def placed_text(page):
    """(text, x, y) of all that a page says."""
    found = []
    page.extract_text(visitor_text=lambda text, _, at, *__: found.append((text.strip(), at[4], at[5])))
    return [item for item in found if item[0]]


def test_a_report_states_who_what_and_how():
    patient = Patient(id="P-7", name="Müller^Anna", birth_date=date(1970, 3, 4))
    scanned = visit(patient=patient, flags=[Flag.WEAK_BOUNDARIES], hole=lambda x, y: x > 2.7)
    left = visit(eye=Eye.OS, patient=patient, changes=[thinning(Layer.GCIPL, 5)])
    text = pdf_text(report(scanned, fellow=left))
    result = measure(series(scanned)).visits[0]
    for part in (
        *("Müller Anna", "ID P-7", "Born 4 Mar 1970", "Right eye (OD)", "6 Jan 2020", "Review"),
        Flag.WEAK_BOUNDARIES.explanation,
        f"{result.thickness_um(Layer.GCIPL, Region.ANNULUS):.1f} ",
        f"{result.thickness_um(Layer.TOTAL, Region.OUTER_NASAL):.1f}*",
        "right eye minus left, on 6 Jan 2020: +5.0 µm",
        *("Foveola phantom", "49 B-scans", "truth 1", f"Foveola {version('foveola')}"),
        *("GCIPL: RNFL-GCL to IPL-INL", "not a certified medical device"),
    ):
        assert part in text


@pytest.mark.parametrize("eye", Eye)
def test_maps_are_in_fundus_view(eye):
    bump = swelling(Layer.RPE, 400, at_mm=(2, 2), radius_mm=0.5)  # superonasal
    page = PdfReader(BytesIO(report(visit(eye=eye, changes=[bump])))).pages[0]
    pictures = [np.asarray(image.image) for image in page.images]
    yellow = [p[..., 0] > 240 for p in pictures if p.shape[0] == p.shape[1]]
    spots = [np.argwhere(mask).mean(axis=0) / len(mask) for mask in yellow if mask.mean() > 0.005]
    assert spots == [pytest.approx([1 / 6, 5 / 6 if eye is Eye.OD else 1 / 6], abs=0.02)]
    assert (" S I T N " if eye is Eye.OD else " S I N T ") in pdf_text(report(visit(eye=eye)))


def test_a_b_scan_stored_from_right_to_left_is_shown_as_the_maps_are():
    backwards = replace(RASTER, starts_mm=RASTER.points_mm[:, -1], direction=(-1.0, 0.0))
    bscans = []
    for geometry in (RASTER, backwards):
        page = PdfReader(BytesIO(report(visit(geometry=geometry, pose=shifted(0.8, 0))))).pages[0]
        bscans += [np.asarray(i.image) for i in page.images if i.image.mode == "L"]
    np.testing.assert_array_equal(*bscans)


@pytest.mark.parametrize("count", [2, 4, 20])
def test_every_visit_is_listed_and_all_text_stays_on_its_page(count):
    visits = [
        visit(
            days=400 * n,
            pose=Affine.similarity(shift_mm=(0.02 * n, 0), rotation_deg=n / 4),
            changes=[thinning(Layer.GCIPL, 8 * n / (count - 1))],
            source="/folder" * 60 + f"/scan{n}.dcm",
        )
        for n in range(count)
    ]
    pages = PdfReader(BytesIO(report(*visits))).pages
    placed = [item for page in pages for item in placed_text(page)]
    text = " ".join(text for text, _, _ in placed)
    assert all(f"/scan{n}.dcm" in text for n in range(count))
    for part in ("Beyond noise", "GCIPL thinner", "−8.0", "assumed", "Mwanza", "rotation +0.2°"):
        assert part in text
    assert text.count("not a certified medical device") == len(pages)
    assert all(0 <= x < PAGE_WIDTH and 0 <= y < PAGE_HEIGHT for _, x, y in placed)


def test_a_step_is_given_no_yearly_rate():
    visits = (visit(days=200 * n, changes=[thinning(Layer.GCIPL, 15 * (n > 2))]) for n in range(6))
    text = pdf_text(report(*visits))
    assert "annulus −15.0 ±3.2 – – step" in text
    assert "GCIPL over the annulus:" not in text


@pytest.mark.parametrize("days", [0, 0.01])
def test_repeats_on_one_day_are_not_called_stable(days):
    assert "Change Not assessed" in pdf_text(report(visit(), visit(days=days)))


def test_visits_with_hardly_any_common_area_still_render():
    text = pdf_text(report(visit(hole=lambda x, y: x > 0), visit(days=300, hole=lambda x, y: x < 0)))
    assert "Too little common area" in text


def test_an_unusable_anonymous_undated_scan_shows_no_thickness():
    text = pdf_text(report(visit(patient=Patient(), acquired=None, flags=[Flag.UNMEASURABLE])))
    assert all(part in text for part in ("Unusable", "No patient ID", "Scan date unknown"))
    assert "Mean thickness in µm" not in text


@pytest.mark.parametrize("name", ["<b>A&amp;B</b> (x\\", "Иванова Ελένη Nguyễn"])
def test_a_name_is_printed_as_it_is(name):
    assert name.replace(" ", "") in pdf_text(report(visit(patient=Patient(name=name)))).replace(" ", "")


@given(st.text(st.characters(), max_size=40), st.integers(1, 300))
def test_any_text_can_be_drawn_and_fits_its_room(text, repeats):
    sheet = Sheet("Title", lambda sheet: sheet.text(40, 40, text * repeats, BODY, room=100))
    assert "Page 1" in pdf_text(sheet.finish())
    assert texts.width(texts.shortened(text * repeats, BODY.font, 8, 100), BODY.font, 8) <= 100


def test_the_stage_imports_no_plotting_or_learning_library():
    code = "import sys, foveola.report.stage; print({'matplotlib', 'torch', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_reports_drawn_at_once_embed_the_same_fonts_as_one_drawn_alone():
    eye = series(visit())
    result = measure(eye)

    def fonts(_):
        pdf = render_pdf(eye, result, eye.visits[0].scan.pixels)
        used = PdfReader(BytesIO(pdf)).pages[0]["/Resources"]["/Font"].values()
        described = filter(None, (font.get_object().get("/FontDescriptor") for font in used))
        return [one.get_object()["/FontFile2"].get_data() for one in described]

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(fonts, range(4)))
    assert (len(together[0]), together) == (2, [fonts(0)] * 4)
