from datetime import date, datetime
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from foveola.domain.errors import FoveolaError, RefusedError
from foveola.ingest.dates import parse_date
from foveola.ingest.stage import DateOrder, Found, Given, Refused, Skipped, find_scans, read_visits
from foveola.lab.dicom_writer import write_dicom
from tests.ingest.files import assert_same_scan
from tests.ingest.writers import describe, write_tiff

HEAD = "file,patient_id,eye,date,axial_um,lateral_um,bscan_step_um,bscan_direction,ascan_direction"
ROW = "scan.tif,007,OS,2021-03-14,3.872,50,200,inferior-to-superior,left-to-right"
MARCH_14 = datetime(2021, 3, 14)


@pytest.fixture
def find(tmp_path, scan):
    """The outcomes for a folder with scan.tif, under a table of the given text."""
    (tmp_path / "in").mkdir()
    write_tiff(tmp_path / "in", scan)

    def run(text=None, *, encoding="utf-8", name="visits.csv", order=None, given=None):
        if text is not None:
            (tmp_path / name).write_bytes(text.encode(encoding))
        return list(find_scans([tmp_path / "in"], visits=read_visits(tmp_path / name, order), given=given))

    return run


def assert_described(found, scan):
    assert (found.info.patient.id, found.info.eye, found.info.acquired) == ("007", "OS", MARCH_14)
    assert_same_scan(found.load(), scan)


GERMAN = (
    "Studie März;;\r\n\r\nFile name;Patient ID;Laterality;Scan date;Axial spacing (mm);Lateral (µm);"
    "B-scan spacing;Direction;A-scan direction\r\n;;;\r\n"
    "IN\\Scan;007;left;14.03.2021;0,003872;50 µm;200,0;Inferior to superior;nasal-temporal;\r\n;;;\r\n"
)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (f"{HEAD}\n{ROW}", "utf-8"),
        (GERMAN, "utf-8-sig"),
        (GERMAN, "cp1252"),
        (GERMAN.replace(";", "\t"), "utf-16"),
        (
            f"sep=,\r{HEAD}\r{ROW}\r{HEAD}\r{ROW}".replace("3.872", '"3,872"').replace("007", '="007"'),
            "utf-8",
        ),
        (f"{HEAD}\n{ROW}".replace(",", " , ").replace("OS", "l").replace("2021-03-14", "3/14/2021"), "utf-8"),
    ],
)
def test_a_table_gives_the_same_scan_however_it_is_saved(find, scan, text, encoding):
    (found,) = find(text, encoding=encoding)
    assert_described(found, scan)


def test_a_workbook_keeps_the_zeros_that_it_shows(find, tmp_path, scan):
    book = Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Visits"], [], HEAD.split(","), ["scan.tif", 7, "L", date(2021, 3, 14), 3.872, 50, 200.0]):
        sheet.append(row)
    sheet["B4"].number_format = "000"
    book.save(tmp_path / "visits.xlsx")
    (found,) = find(name="visits.xlsx", given=describe(scan, "bscan_direction", "ascan_direction"))
    assert_described(found, scan)


@pytest.mark.parametrize(
    "text",
    [
        *("2021/3/14", "20210314", "14/03/2021", "03-14-2021", "14.3.21", "14 March 2021", "Mar 14, 2021"),
        *("14-Mar-21", "2021-03-14T00:00:00+09:00", "3/14/2021 12:00 AM"),
    ],
)
def test_dates_in_other_spellings(text):
    assert parse_date(text) == MARCH_14


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "ambiguous") for text in ("03/04/2021", "03-04-2021 10:00", "21/03/04")),
        *((text, "not a real day") for text in ("March 2021", "2021", "44269", "2021-14-03", "31.02.2021")),
        *((text, "not a real day") for text in ("1900-01-01", "14 March", "soon", "9" * 400)),
    ],
)
def test_a_doubtful_date_is_refused(text, cause):
    with pytest.raises(RefusedError, match=cause):
        parse_date(text)


def test_an_ambiguous_date_is_settled_only_by_its_column_or_by_an_option(find):
    table = f"{HEAD}\n{ROW.replace('2021-03-14', '03/04/2021')}\n"
    assert 'row 2 of visits.csv: the date "03/04/2021" is ambiguous' in find(table)[0].reason
    assert find(table, order=DateOrder.MDY)[0].info.acquired == datetime(2021, 3, 4)
    assert find(table + "b,,,25/12/2021")[0].info.acquired == datetime(2021, 4, 3)
    assert "ambiguous" in find(table + "b,,,25/12/2021\nc,,,12/25/2021")[0].reason


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ("OS", "OU", 'the eye "OU"'),
        ("3.872", "3,872", "more cells than headings"),
        ("3.872", "-3", "not a positive number"),
        ("007", "1.23457E+11", "rounded the patient's ID"),
        ("left-to-right", "up", 'the direction "up"'),
        ("left-to-right", "left-to-right\nscan.tif,8", "row 2 of visits.csv and row 3 of visits.csv differ"),
    ],
)
def test_a_bad_row_refuses_its_scan_with_the_cause(find, good, bad, cause):
    (refused,) = find(f"{HEAD}\n{ROW.replace(good, bad)}")
    assert isinstance(refused, Refused)
    assert cause in refused.reason


def test_a_stack_that_is_upside_down_is_turned(find, scan):
    (found,) = find(f"{HEAD},Upside down\n{ROW},yes")
    assert (found.load().pixels == scan.pixels[:, ::-1]).all()


def test_a_placeholder_is_not_an_id(find):
    assert find(f"{HEAD}\n{ROW.replace('007', 'N/A')}")[0].info.patient.id == ""


@pytest.mark.parametrize(
    ("column", "agrees", "differs"),
    [
        ("patient_id", "007", "7"),
        ("eye", "left", "R"),
        ("date", "2021-03-04", "2021-04-03"),
        ("axial_um", "3.9", "3.5"),
        ("bscan_step_um", "200", "100"),
        ("bscan_direction", "inferior-to-superior", "superior-to-inferior"),
        ("ascan_direction", "nasal-to-temporal", "right-to-left"),
    ],
)
def test_a_row_that_contradicts_its_file_refuses_it(find, tmp_path, scan, column, agrees, differs):
    write_dicom(scan, tmp_path / "in" / "a.dcm")
    assert find(f"file,{column}\na.dcm,{agrees}")[0].info.acquired == scan.info.acquired
    assert "row 2 of visits.csv contradicts the file" in find(f"file,{column}\na.dcm,{differs}")[0].reason


def test_an_option_gives_way_to_the_table_and_says_so(find):
    found, note = find(f"{HEAD}\n{ROW}", given=Given(eye="OD", issuer="Bonn"))
    assert (found.info.eye, found.info.patient.issuer) == ("OS", "Bonn")
    assert "which eye" in note.reason


def test_a_row_for_a_folder_serves_all_below_it(find, scan):
    (found,) = find(f"{HEAD}\n{ROW.replace('scan.tif,007,OS', 'in,007,')}\nin/scan.tif,,OS")
    assert_described(found, scan)


def test_a_name_that_two_files_have_is_not_given_to_both(find, tmp_path, scan):
    (tmp_path / "in" / "other").mkdir()
    write_tiff(tmp_path / "in" / "other", scan)
    assert ["matches 2 paths" in one.reason for one in find(f"{HEAD}\n{ROW}")] == [True, True]
    assert [type(one) for one in find(f"{HEAD}\nother/{ROW}")] == [Found, Skipped]


def test_rows_and_columns_that_serve_no_scan_are_named(find):
    _, *notes = find(f"{HEAD},Visit day\n{ROW}\nlost.tif,8\n,9")
    places = ['column "Visit day" of visits.csv', "row 3 of visits.csv", "row 4 of visits.csv"]
    assert [note.source for note in notes] == places
    assert notes[1].reason == '"lost.tif" matches no scan among the inputs'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "heading"),
        ("a,b\n1,2", "heading"),
        ("file,id,patient", "both give"),
        ("file,id\n" * 100_001, "limit"),
    ],
    ids=["empty", "no headings", "twice", "long"],
)
def test_a_table_that_cannot_be_used_stops_the_run(find, text, cause):
    with pytest.raises(FoveolaError, match=cause):
        find(text)


def test_a_workbook_that_unpacks_past_the_limit_is_not_opened(tmp_path):
    with ZipFile(tmp_path / "a.xlsx", "w", ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(33 * 2**20))
    with pytest.raises(FoveolaError, match="past the limit"):
        read_visits(tmp_path / "a.xlsx")


@given(cells=st.lists(st.text("0123456789-/.,: \0²eE+MarchOD", max_size=12), min_size=9, max_size=9))
def test_any_cells_give_a_row_or_its_fault(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("table") / "visits.csv"
    for place, cell in enumerate(cells):
        texts = ROW.split(",")
        texts[place] = cell
        path.write_text(f"{HEAD.replace(',', ';')}\n{';'.join(texts)}", encoding="utf-8")
        (row,) = (visits := read_visits(path)).rows
        assert row.fault or row.given.known
        assert visits.match([])[1][0].source == row.place
