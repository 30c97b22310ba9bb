"""Where the table is in a delimited file: its separator and its header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from shoal.schemas.errors import UsageError
from shoal.schemas.limits import MAX_FIELDS
from shoal.schemas.values.names import fold_name
from shoal.schemas.values.numbers import is_number
from shoal.schemas.values.spelling import mostly
from shoal.schemas.values.text import is_placeholder

if TYPE_CHECKING:
    from _csv import Reader

ONE_COLUMN = "\x1f"  # as a separator, it parts nothing
_SEPARATORS = "\t;|,# "  # a tie goes to the one that is rarer inside values
_ROWS_LOOKED_AT = 200
_MAX_TITLE_ROWS = 30
_DATE_OR_CLOCK = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d|\d\d?:\d\d")
_BRACKETED = re.compile(r"[(\[].{1,12}[)\]]")
# Any short word, but for a code and for what stands in the place of a missing number.
_UNIT = re.compile(r"(?!(n\.?[ad]\.?|-?inf|err(or)?|missing|tb[acd]|#.+)$|.*\d[1-9]).{1,20}", re.I)
# One of a row's must be such, or it could be a row of codes and remarks.
_PLAIN_UNIT = re.compile(
    r"[(\[/%°$€£²³]|^deg|^([kmcµngh]?([mglswvajk]|wh|pa|hz|b|bar)|rpm|pp[mb]|db|mph|psi|utc|eur|usd|gbp"
    r"|ft|in|lb|oz|pcs|(h|hr|hour|min|minute|sec|second|day|year|met(er|re)|count|unit)s?)$",
    re.IGNORECASE,
)


class Layout(msgspec.Struct):
    delimiter: str
    columns: list[str]
    header: list[str]  # as written; empty if there is none
    lines_before_data: int
    extra_rows: int  # titles above the header, and units below it
    least_cells: int  # fewer than the columns where rows habitually leave out empty last cells


class _Row(NamedTuple):
    cells: list[str]
    start: int  # lines before it
    end: int

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def split_rows(lines: Iterable[str], delimiter: str, strict: bool = False) -> Reader:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def find_layout(head: str, delimiter: str | None, columns: list[str] | None) -> Layout:
    """Reads the first lines of a file. What the pipeline declares is taken as given."""
    hint = re.match(r'"?sep=(.)"?[,;]*(?=[\r\n])', head, re.IGNORECASE)  # Excel's first line
    if hint:
        head, delimiter = head[hint.end() :], hint[1]
    delimiter = delimiter or max([ONE_COLUMN, *_SEPARATORS], key=lambda mark: _fit(head, mark))
    rows = list(_rows(head, delimiter))
    if not rows:
        return Layout(delimiter, columns or [], [], int(bool(hint)), 0, 0)
    top, has_header = _declared_top(rows, columns) if columns else _top(rows)
    if has_header:
        columns = _named(rows[top].cells)
    elif not columns:
        columns = _named([""] * len(rows[top].cells))
    if len(columns) > MAX_FIELDS:
        raise UsageError(f"it has {len(columns)} columns, and the limit is {MAX_FIELDS}")
    has_units = has_header and _holds_units(rows[top + 1 :])
    first = rows[top + has_units].end if has_header else rows[top].start
    short = sum(1 < len(row.cells) < len(columns) for row in rows[top:-1])
    named = max((at for at, cell in enumerate(rows[top].cells, 1) if cell), default=0)
    least_cells = 1 if short > 1 + len(rows) // 20 else named if has_header else len(columns)
    header = rows[top].cells if has_header else []
    return Layout(delimiter, columns, header, first, top + has_units, least_cells)


def _rows(head: str, delimiter: str) -> Iterator[_Row]:
    reader, start = split_rows(io.StringIO(head, newline=""), delimiter), 0
    with suppress(csv.Error):  # reading the table reports it, with its line
        for cells in islice(reader, _ROWS_LOOKED_AT):
            row = _Row([cell.strip() for cell in cells], start, reader.line_num)
            start = reader.line_num
            if row.filled:
                yield row


def _usual_width(rows: list[_Row]) -> int:
    widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _fit(head: str, delimiter: str) -> tuple[float, bool]:
    """The share of rows that this separator cuts into the same number of cells."""
    if delimiter == ONE_COLUMN:
        return 0.3, True
    rows = list(_rows(head, delimiter)) if delimiter in head else []
    if (width := _usual_width(rows)) == 1:
        return 0, False
    share = sum(len(row.cells) == width for row in rows) / len(rows)
    if delimiter == " ":  # it parts words too, so it counts only between numbers
        below = rows[2:] if _holds_units(rows[1:]) else rows[1:]
        numeric = all(is_number(cell) for row in below for cell in row.cells if cell)
        return numeric * share, False
    top, has_header = _top(rows)
    if top and delimiter in ",#" and width == 2 and rows[top].start == rows[top - 1].end:
        # A title above two columns, or one column with values like `Lee, A`, `Flat #2` or `1,5`.
        is_prose = head.count(f"{delimiter} ") + head.count(f" {delimiter}") >= len(rows) * share
        return share * (has_header and not is_prose), False
    # Rows that leave out their last empty cells still speak for a separator that the header holds.
    return (max(share, 0.5) if len(rows[0].cells) >= width else share), top == 0


def _top(rows: list[_Row]) -> tuple[int, bool]:
    """The table's first row, and whether it holds names."""
    used = len({index for row in rows for index, cell in enumerate(row.cells) if cell})
    used = min(used, _usual_width(rows))
    top = 0
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        set_apart = index + 1 < len(rows) and rows[index + 1].start > row.end
        is_sparse = row.filled <= max(2, (used + 1) // 2) and not _lacks_one_name(row, used)
        is_title = row.filled < used and (set_apart or is_sparse)
        if not is_title and not row.cells[0].startswith("# "):
            top = index
            break
    if top and not _holds_names(rows[top], rows[top + 1 :]):
        above = rows[top - 1]  # a header with unnamed columns looks like a title
        top -= len(above.cells) >= used and not above.cells[0].startswith("# ")
    top = _below_preamble(rows, top)
    return top, _holds_names(rows[top], rows[top + 1 :])


def _below_preamble(rows: list[_Row], top: int) -> int:
    """Lines such as `Exported by,Ann` can be as wide as the table that follows them."""
    for index in range(top + 1, min(len(rows) - 1, _MAX_TITLE_ROWS)):
        above, row, below = rows[index - 1 : index + 2]
        if any(map(is_number, row.cells)):
            break
        is_set_apart = row.start > above.end and below.start == row.end
        is_full = row.filled >= below.filled and not any(map(is_placeholder, row.cells))
        if is_set_apart and is_full and not all(map(_BRACKETED.fullmatch, row.cells)):
            columns = (_column(rows[index + 1 :], at) for at in range(len(row.cells)))
            if any(_has_numbers(column[:1]) and _has_numbers(column) for column in columns):
                return index
    return top


def _lacks_one_name(row: _Row, used: int) -> bool:
    """`a,,c` and `,b` are headers, where `Stock,` and `Exported,2024,` are not."""
    has_gap = len(row.cells) >= used and row.filled == used - 1 and bool(row.cells[used - 1])
    return has_gap and not any(map(is_number, row.cells))


def _declared_top(rows: list[_Row], columns: list[str]) -> tuple[int, bool]:
    """A file need not repeat the names that the pipeline gives, and may order them otherwise."""
    wanted = set(map(fold_name, columns))
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        if 2 * len(wanted & set(map(fold_name, row.cells))) > len(wanted):
            return index, True
    return 0, False


def _holds_names(row: _Row, below: list[_Row]) -> bool:
    numbers = [cell for cell in row.cells if is_number(cell)]
    if not numbers:
        return True
    if len(numbers) > 1 and all(map(str.isdecimal, numbers)):
        first, counted = int(numbers[0]), [int(number) for number in numbers[:5]]
        fractions = any("." in cell for other in below[:5] for cell in other.cells[:5])
        counts_up = counted == list(range(first, first + len(counted)))
        if counts_up and (1900 < first < 2100 or (first < 2 and fractions and len(counted) > 2)):
            return True  # years, or the positions that pandas writes
    # A word above a column of numbers is its name.
    return any(
        not is_number(cell) and not is_placeholder(cell) and _has_numbers(_column(below, index))
        for index, cell in enumerate(row.cells)
    )


def _holds_units(rows: list[_Row]) -> bool:
    """Whether the first of these rows only gives the units of the numbers and dates below it."""
    cells = rows[0].cells if len(rows) > 1 else []
    units = {index: cell for index, cell in enumerate(cells) if not is_placeholder(cell)}
    is_only_dashes = {*cells} == {"", "-"}  # which mark numbers without a unit
    return (any(map(_PLAIN_UNIT.search, units.values())) or is_only_dashes) and all(
        _UNIT.fullmatch(cell)
        and not is_number(cell.strip("[()]"))
        and mostly(_column(rows[1:], index), lambda c: is_number(c) or _DATE_OR_CLOCK.match(c))
        for index, cell in units.items()
    )


def _column(rows: list[_Row], index: int) -> list[str]:
    return [row.cells[index] if index < len(row.cells) else "" for row in rows]


def _has_numbers(cells: list[str]) -> bool:
    return 2 * sum(map(is_number, cells)) > len(cells)


def _named(header: list[str]) -> list[str]:
    """Gives each column a name of its own, so that none hides another."""
    names: dict[str, str] = {}
    for position, cell in enumerate(header, 1):
        name = " ".join(cell.split()) or f"column_{position}"
        while name in names:
            name += f"_{position}"
        names[name] = name
    return list(names)
