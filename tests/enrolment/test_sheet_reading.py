"""A sheet as Excel and people save it, and its rows matched to people and photos. No face is read."""

from datetime import date

import pytest

from visaged.enrolment.sheet.dates import parse_date
from visaged.enrolment.sheet.matching import match_people
from visaged.enrolment.sheet.photos import match_photos
from visaged.enrolment.sheet.rows import read_sheet
from visaged.errors import InputError
from visaged.events import Person

CLEAN = "Name,External id,Groups,End date\nJörg Müller,007,Sales|Nights,2031-12-31\nZoë O'Brien,A8,,\n"
ROWS = [
    ("Jörg Müller", "007", {"groups": ("Nights", "Sales"), "end_date": date(2031, 12, 31)}, None),
    ("Zoë O'Brien", "A8", {"groups": (), "end_date": None}, None),
]
FORMS = {
    "clean": CLEAN.encode(),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "excel on windows": CLEAN.replace(",", ";").replace("2031-12-31", "31.12.2031").encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "sep": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "title and gaps": ("Staff, by name\nName\n,,,\n" + CLEAN.replace("\n", "\n\n,,,\n")).encode(),
    "headings": CLEAN.replace(
        "Name,External id,Groups,End date", " FULL_NAME ,Employee #,DEPT,EndDate (ISO)"
    ).encode(),
    "two names": CLEAN.replace("Name", "First Name,Surname")
    .replace("g M", "g,M")
    .replace("ë O", "ë,O")
    .encode(),
    "serial date": CLEAN.replace("2031-12-31", "48213").encode(),
    "id kept as text": CLEAN.replace("007", '"=""007"""').encode(),
    "quoted list, short row": CLEAN.replace("Sales|Nights", '"Sales, Nights"').replace("A8,,", "A8").encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "staff.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_sheet(tmp_path / "staff.csv", **options)[1]

    return read


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_rows(read, form):
    assert [(row.name, row.external_id, row.details, row.fault) for row in read(FORMS[form])] == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "2031/2/13",
        "13.02.2031",
        "2/13/31",
        "13-Feb-31",
        "February 13, 2031",
        "20310213",
        "2031-02-13T00:00:00Z",
    ],
)
def test_a_date_with_one_reading_is_taken(text):
    assert parse_date(text) == date(2031, 2, 13)


def test_an_ambiguous_date_is_named_unless_something_settles_it(read):
    sheet = "name,end date\nA,01/02/2031\n"
    with pytest.raises(InputError, match="line 2: '01/02/2031' could be 2031-01-02 or 2031-02-01"):
        read(sheet)
    assert read(sheet, date_order="mdy")[0].details["end_date"] == date(2031, 1, 2)
    assert read(sheet + "B,13/02/2031")[0].details["end_date"] == date(2031, 2, 1)
    with pytest.raises(InputError, match="could be"):
        read(sheet + "B,13/02/2031\nC,02/13/2031")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no row of headings"),
        ("Ann,7\nBob,8", "no row of headings"),
        ("name\n\n", "no rows below"),
        ('name,id\nAnn,1\n"Bob,2\nCy,3', "line 3 has a quotation mark"),
        (b"PK\x03\x04...", "workbook"),
    ],
)
def test_an_unusable_sheet_says_why(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("Ann,1,March 2031", "not a date"),
        ("Ann,1,2031", "not a date"),
        (",1,", "name is empty"),
        ("Smith, Ann,1,2031-01-01", "more cells"),
        ("Ann,1.23E+11,", "lost its last digits"),
        ("Ann,1,\nBob,1,", "line 3 has the same external id"),
        ("Jo,,", "ambiguous"),
        ("Jo,5,", "could be 005 or 05"),
    ],
)
def test_a_bad_row_says_why_and_spoils_no_other(read, rows, cause):
    people = [Person("a", "Jo", "005"), Person("b", "Jo", "05")]
    first, *_, last = match_people(read(f"name,id,end date\n{rows}\nFine,9,"), people)
    assert cause in first.fault
    assert last.fault is None


def test_ids_that_excel_spoilt_still_find_their_people(read):
    people = [
        Person("a", "Ann", "00042"),
        Person("b", "Bob", "123456789012"),
        Person("c", "Cy"),
        Person("d", "Di", "07"),
    ]
    sheet = 'name,id,photo\nAnne,42\nBob,1.23E+11\nCY,9\nEd,"1,23E+11",123000000001.jpg\nDi,07\nFay,7\nFay,7'
    assert [(row.person and row.person.id, row.external_id) for row in match_people(read(sheet), people)] == [
        ("a", "00042"),
        ("b", "123456789012"),
        ("c", "9"),
        (None, "123000000001"),
        ("d", "07"),
        (None, "7"),
    ]


def test_photos_are_found_by_cell_id_or_name_and_never_shared(read, tmp_path):
    wanted = {
        r"A,1,C:\Badges\IMG_9.jpg": "img_9.JPG",
        "B,e2,": "E2.heic",
        "C,3,": "0003.png",
        "Jörg O'Müller,4,": "omueller_joerg.jpeg",
        "Jo Li,5,": "5 - Jo Li.jpg",
        "Jo Li,6,": None,
        "F,7,../staff.csv": None,
    }
    (folder := tmp_path / "photos").mkdir()
    for name in [*filter(None, wanted.values()), "Jo Li.jpg", "1.jpg", "Thumbs.db"]:
        (folder / name).touch()
    rows = read("\n".join(["name,id,photo", *wanted]))
    assert [file.name for file in match_photos(rows, folder)] == ["1.jpg"]
    assert [row.photos[0].name if row.photos else None for row in rows] == list(wanted.values())
    assert "lost its zeros" in rows[2].remark
    assert "fits another row" in rows[5].remark
