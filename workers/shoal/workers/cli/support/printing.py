"""Results on standard output, with users' text kept as text."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO
from unicodedata import east_asian_width

import msgspec

# Spreadsheets run a cell that starts so, and some first cut the line at semicolons or tabs.
_CUT, _SIGN = r"(^|[;\t\r\n])", r"(?=[\s\"]*[=+\-@＝＋－＠])"
_FORMULA, _APOSTROPHE = re.compile(_CUT + _SIGN), re.compile(f"{_CUT}'{_SIGN}")
_NEGATIVE = re.compile(r"-\d+(\.\d+)?")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def standard_output() -> TextIO:
    """In UTF-8, whatever the locale."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    return sys.stdout


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode(), file=standard_output())


def print_csv(rows: Iterable[Sequence[str]]) -> None:
    # The csv module quotes a carriage return only if lines end in one too.
    writer = csv.writer(standard_output(), lineterminator="\n")
    quoting = csv.writer(standard_output(), lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in rows:
        (quoting if "\r" in "".join(row) else writer).writerow(map(_as_text, row))


def csv_cell(text: str) -> str:
    """As `print_csv` would write it."""
    cell = io.StringIO()
    csv.writer(cell).writerow([_as_text(text)])
    return cell.getvalue().removesuffix("\r\n")


def _as_text(text: str) -> str:
    """Puts an apostrophe before what a spreadsheet would take for a formula."""
    return text if text.isalnum() or _NEGATIVE.fullmatch(text) else _FORMULA.sub(r"\1'", text)


def as_before_printing(cell: str) -> str:
    return _APOSTROPHE.sub(r"\1", cell)


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        )
        print("  ".join(padded).rstrip(), file=standard_output())


def _width(text: str) -> int:
    return sum(1 + (east_asian_width(character) in "WF") for character in text)
