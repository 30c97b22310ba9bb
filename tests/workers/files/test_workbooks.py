"""Workbooks, which give what their sheets would give as CSV."""

import zipfile
from datetime import date, datetime, time, timedelta

import pytest
import xlsxwriter

from shoal.schemas.errors import UsageError
from tests.workbooks import workbook
from tests.workers.samples import read

TABLE = [
    ["id", "title", "price", "made"],
    [501.0, 'Tea; "Köln",\nloose', 1.234, date(2024, 2, 1)],
    [12345678901234, "007", None, datetime(2024, 3, 2, 9, 30)],
]
CLEAN = (
    "id,title,price,made\n"
    '501,"Tea; ""Köln"",\nloose",1.234,2024-02-01\n'
    "12345678901234,007,,2024-03-02T09:30:00\n"
)
OTHER = [["a", "b"], ["x", "y"]]


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_a_workbook_gives_the_clean_rows(tmp_path, write, caplog, suffix):
    titled = [["Stock"], [], TABLE[0], [None, None, "EUR"], *TABLE[1:]]
    indented = [[None, *row] for row in [[], *titled]]
    path = workbook(tmp_path / f"a.{suffix}", Empty=[], Notes=[["Ask"], ["Ann"]], Stock=indented)
    assert read(path) == read(write("a.csv", CLEAN))
    assert "only Stock is read" in caplog.text


def test_one_of_several_tables_must_be_named(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Stock=TABLE, Other=OTHER, Hidden=OTHER)
    with pytest.raises(UsageError, match=r"several sheets \(Stock, Other\).*FILE#SHEET"):
        read(path)
    with pytest.raises(UsageError, match="did you mean 'Other'"):
        read(f"{path}#other")
    assert read(f"{path}#Hidden") == [{"a": "x", "b": "y"}]


def test_options_for_text_do_not_change_a_workbooks_numbers(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Rows=[["x", "y"], [1.234, "1,5"]])
    assert read(path, delimiter=";", encoding="utf-16") == [{"x": "1.234", "y": "1.5"}]
    assert read(path, decimal=",") == [{"x": "1,234", "y": "1,5"}]
    mixed = workbook(tmp_path / "b.xlsx", Rows=[["x", "y"], [1.234, "a"], ["1,5", "b"]])
    assert [row["x"] for row in read(mixed)] == ["1.234", "1.5"]


def test_times_truths_and_formulas(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, "abcde")
        sheet.write(1, 0, time(9, 30), book.add_format({"num_format": "hh:mm"}))
        sheet.write(1, 1, timedelta(hours=26.5), book.add_format({"num_format": "[h]:mm"}))
        sheet.write(1, 2, True)
        sheet.write_formula(1, 3, "=1+1", None, 2)
        sheet.write_formula(1, 4, "=1/0", None, "#DIV/0!")
    (row,) = read(tmp_path / "a.xlsx")
    assert list(row.values()) == ["09:30:00", "26:30:00", "true", "2", ""]


@pytest.mark.parametrize("corner", [(2**20 - 1, 80), (2**20 - 1, 2**14 - 1)])
def test_a_small_workbook_with_a_huge_sheet_is_refused(tmp_path, corner):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "near")
        sheet.write(*corner, "far")
    with pytest.raises(UsageError, match=r"save .* as CSV"):
        read(tmp_path / "a.xlsx")


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path):
    with zipfile.ZipFile(workbook(tmp_path / "a.xlsx", Rows=OTHER), "a") as book:
        book.writestr("filler", "")
        book.getinfo("filler").file_size = 2**30
    with pytest.raises(UsageError, match="bytes to unpack"):
        read(tmp_path / "a.xlsx")
