"""Delimited files as people save them."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shoal.schemas.errors import UsageError
from tests.workers.samples import read

CLEAN = "sku,title,price,made\n007,Tea,1200.5,2024-01-31\n8,Oak Stool,13.25,2024-02-01\n"
ROWS = [
    {"sku": "007", "title": "Tea", "price": "1200.5", "made": "2024-01-31"},
    {"sku": "8", "title": "Oak Stool", "price": "13.25", "made": "2024-02-01"},
]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def dated(first, second):
    return CLEAN.replace("2024-01-31", first).replace("2024-02-01", second)


SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces around cells": CLEAN.replace(",", " , "),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1200", "1.200"),
    "thousands spaces": SEMICOLONS.replace("1200", "1\u00a0200"),
    "title": "Stock, as counted\n\n" + CLEAN,
    "padded title": "Stock;;;\nExported;2024-03-01;;\n" + SEMICOLONS,
    "group names": "Product,,Facts,\n" + CLEAN,
    "comments": "# a, b, c, d\n" + CLEAN,
    "separator hint": "sep=;\r\n" + SEMICOLONS,
    "units row": CLEAN.replace("made\n", "made\n,,(EUR),\n"),
    "pasted": f"```csv\n{CLEAN}```\n",
    "preamble as wide as the table": "Exported,by,Ann,Lee\nFrom,the,main,store\n\n" + CLEAN,
    "two files joined": CLEAN.replace("\n8,", "\n\ufeffsku,title,price,made\n8,"),
    "ordinals": dated('"January 31st, 2024"', "1st Feb 2024"),
    "day first": dated("31/01/2024", "01/02/2024"),
    "month first": dated("1/31/2024", "2/1/2024"),
    "dots": dated("31.01.2024", "01.02.2024"),
    "month names": dated("31 Jan 2024", '"February 1, 2024"'),
    "year first": dated("2024/01/31", "2024/2/1"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_saved_file_gives_the_clean_rows(write, text):
    assert read(write("a.csv", text)) == ROWS


def test_times_of_day_are_kept(write):
    rows = read(write("a.csv", "x,at\n1,1/31/2024 1:05 PM\n2,2/1/2024 12:00:30 am\n"))
    assert [row["at"] for row in rows] == ["2024-01-31T13:05", "2024-02-01T00:00:30"]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (("01/02/2024", "03/04/2024"), "day or the month"),
        (("45322", "45323"), "day numbers"),
        (("31-Jan-24", "1-Feb-24"), "century"),
    ],
)
def test_open_dates_are_not_guessed(write, caplog, cells, cause):
    rows = read(write("a.csv", dated(*cells).replace("made", "date")))
    assert tuple(row["date"] for row in rows) == cells
    assert cause in caplog.text


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("1,2\n3,4\n", [{"column_1": "1", "column_2": "2"}, {"column_1": "3", "column_2": "4"}]),
        (" 1.5  2.5\n", [{"column_1": "1.5", "column_2": "2.5"}]),
        ("land,2019,2020\nFR,4,5\n", [{"land": "FR", "2019": "4", "2020": "5"}]),
        (",x\n0,1.5\n", [{"column_1": "0", "x": "1.5"}]),
        ("a,,c\nx,y,z\n", [{"a": "x", "column_2": "y", "c": "z"}]),
        (",b\nx,y\n", [{"column_1": "x", "b": "y"}]),
        ("Guests\na,b\nx,y\n", [{"a": "x", "b": "y"}]),
        ("a,a\nx,y\n", [{"a": "x", "a_2": "y"}]),
        ("name\nFlat #1\nFlat #2\n", [{"name": "Flat #1"}, {"name": "Flat #2"}]),
        ("name\nLee, A\nRay, B\n", [{"name": "Lee, A"}, {"name": "Ray, B"}]),
        ("x\n1,5\n2,25\n", [{"x": "1.5"}, {"x": "2.25"}]),
        ("id,tags\n1,a;b\n2,c;d\n", [{"id": "1", "tags": "a;b"}, {"id": "2", "tags": "c;d"}]),
        ("id,x\n17.0,a\n", [{"id": "17", "x": "a"}]),
        ('a|b\n"Heroes" (live)|x\n', [{"a": "Heroes (live)", "b": "x"}]),
        ('a,b\n"one\ntwo",x\n', [{"a": "one\ntwo", "b": "x"}]),
        ("x;v\n1,5;1.2\n1.234;1.3\n", [{"x": "1.5", "v": "1.2"}, {"x": "1234", "v": "1.3"}]),
        ("at\n31/01/2024 9:00 +0100\n", [{"at": "2024-01-31T09:00+0100"}]),
        ("a,b\n", []),
        ("", []),
    ],
)
def test_unusual_tables(write, text, rows):
    assert read(write("a.csv", text)) == rows


def test_bad_rows_keep_their_places(write):
    rows = read(write("a.csv", CLEAN + "9,Lamp,1,2024-01-01,extra\n10,Fan\nTotal,,1213.75,\n"))
    assert rows == [
        *ROWS,
        "the row has 5 cell(s) for 4 columns",
        "the row has 2 cell(s) for 4 columns",
        "the last row holds totals",
    ]


def test_totals_may_have_notes_below_them(write):
    rows = read(write("a.csv", "a,b\nx,$1\nTotal (1 row),$1\n\nSource: ledger\n"))
    assert rows[:2] == [{"a": "x", "b": "$1"}, "the last row holds totals"]


def test_rows_that_habitually_omit_empty_cells_are_read(write):
    rows = read(write("a.csv", "a,b,c\n" + "x,y\nx,y,z\n" * 5))
    assert rows == [{"a": "x", "b": "y"}, {"a": "x", "b": "y", "c": "z"}] * 5


def test_an_open_quote_does_not_swallow_the_rest(write):
    with pytest.raises(UsageError, match=r"a\.csv: line 3: a quote is never closed"):
        read(write("a.csv", 'a,b\n1,x\n2,"y\n3,z\n'))


@pytest.mark.parametrize(
    "units", ["degC,hours", "°F,kWh/m2", "[K],-", "mm,", ",-", "deg C,l/100km", "%,µg/m³"]
)
@pytest.mark.parametrize("delimiter", ",\t")
def test_a_row_of_units_is_skipped(write, units, delimiter):
    text = f"tmax,sun\n{units}\n7.5,40\n8.5,61\n".replace(",", delimiter)
    assert read(write("a.csv", text)) == [
        {"tmax": "7.5", "sun": "40"},
        {"tmax": "8.5", "sun": "61"},
    ]


def test_units_between_spaces_and_above_dates(write):
    assert read(write("a.txt", " mm  t\n     degC\n  1  7.5\n")) == [{"mm": "1", "t": "7.5"}]
    assert read(write("a.csv", "at,t\nUTC,K\n2024-01-31,7\n")) == [{"at": "2024-01-31", "t": "7"}]


@pytest.mark.parametrize("first", ["NA,NA", "#REF!,", "A17,", "ABC,free", "free,3"])
def test_a_first_row_with_faults_is_no_row_of_units(write, first):
    assert len(read(write("a.csv", f"x,y\n{first}\n1,2\n3,4\n5,6\n"))) == 4


def test_a_header_below_a_preamble_is_no_row_of_units(write):
    assert read(write("a.csv", "Station,Leeds\n\nmm,t\n1,7\n")) == [{"mm": "1", "t": "7"}]


def test_declared_columns_serve_with_and_without_a_header(write):
    for text in ("x,y\n", "Title\nB,A\ny,x\n"):
        (row,) = read(write("a.csv", text), columns=["a", "b"])
        assert {name.lower(): cell for name, cell in row.items()} == {"a": "x", "b": "y"}


CELLS = st.text('ab ,;"\n\té', min_size=1, max_size=6).map(lambda text: f"x{text}x")


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.tuples(CELLS, CELLS, CELLS), min_size=1, max_size=6), st.sampled_from(",;\t|"))
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("a", "b", "c"), *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    assert [tuple(row.values()) for row in read(path)] == rows
