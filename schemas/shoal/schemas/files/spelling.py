"""Numbers and dates as a spreadsheet's locale writes them.

One cell cannot say whether `1.234` is over a thousand or `01/02/2024` is in January, but its
column often can. What a column leaves open stays as written.
"""

import re
from collections.abc import Callable, Sequence
from datetime import date
from functools import lru_cache, partial
from typing import Literal

from shoal.schemas.names import snake_case
from shoal.schemas.values import is_placeholder, parse_number

Respelling = Callable[[str], str]
_DECIMAL_COMMA = re.compile(r"[-+]?\d[\d. \u00a0\u202f]*,\d+([eE][-+]?\d+)?")
_DECIMAL_POINT = re.compile(r"[-+]?\d[\d,]*\.\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")
_DATE = re.compile(
    r"(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]) ?(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]{1,2}"
    r"(\d{4})(?:[ T,]+(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)? ?(Z|UTC|GMT|[-+]\d\d:?\d\d)?)?",
    re.IGNORECASE | re.ASCII,
)
_SHORT_YEAR = re.compile(r"(\d\d?/\d\d?/|\d\d\.\d\d\.|\d\d?[- ][A-Za-z]{3}[- ])\d\d( \d\d?:.*)?")
_YEAR_FIRST = re.compile(r"(\d{4})[/.](\d\d?)[/.](\d\d?)")
_DATE_NAME = re.compile(r"(^|_)(date|day|born|dob|birth|birthday|datum)(_|$)")
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelled: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelled in (name, name[:3], name[:4])
}


def mostly(cells: Sequence[str], fits: Callable[[str], object]) -> bool:
    given = [cell for cell in cells[:200] if not is_placeholder(cell)]
    return 2 * sum(bool(fits(cell)) for cell in given) > len(given)


def is_number(cell: object) -> bool:
    """With either decimal mark."""
    return parse_number(cell) is not None or parse_number(cell, ",") is not None


def decimal_mark(columns: Sequence[Sequence[str]]) -> Literal[".", ","] | None:
    """`1,5` and `1.5` in columns of numbers show the mark. `1,234` and `1.234` could be either."""
    plain = [cell for cells in columns for cell in cells[:200] if not _THOUSANDS.fullmatch(cell)]
    commas = any(map(_DECIMAL_COMMA.fullmatch, plain))
    points = any(map(_DECIMAL_POINT.fullmatch, plain))
    return None if commas == points else "," if commas else "."


def with_decimal_point(cell: str) -> str:
    """Rewrites a number from a file whose decimal mark is the comma."""
    if cell.isdecimal() or parse_number(cell, ",") is None:
        return cell
    if "," in cell or _THOUSANDS.fullmatch(cell):
        return "".join(cell.replace(".", "").split()).replace(",", ".")
    return cell


def are_dates(cells: Sequence[str]) -> bool:
    """Whether a column holds dates that are not in ISO 8601."""
    return mostly(cells, lambda cell: _DATE.fullmatch(cell) or _YEAR_FIRST.fullmatch(cell))


def have_short_years(cells: Sequence[str]) -> bool:
    return mostly(cells, _SHORT_YEAR.fullmatch)


def are_serial_dates(name: str, cells: Sequence[object]) -> bool:
    """Whether a column named for a date holds days since 1900, from about 1930 to 2060."""
    return bool(_DATE_NAME.search(snake_case(name))) and mostly(
        list(map(str, cells[:200])), lambda cell: 11_000 < (parse_number(cell) or 0) < 59_000
    )


def date_respelling(cells: Sequence[str]) -> Respelling | None:
    """Rewrites a column's dates in ISO 8601. None if the order of day and month is open."""
    found = [parts for parts in map(_DATE.fullmatch, cells) if parts]
    numeric = [parts for parts in found if parts[1].isdecimal() and parts[3].isdecimal()]
    day_first = any(int(parts[1]) > 12 or parts[2] == "." for parts in numeric)
    month_first = any(int(parts[3]) > 12 >= int(parts[1]) for parts in numeric)
    if numeric and day_first == month_first:
        return None
    return lru_cache(maxsize=2**14)(partial(_iso_date, day_first=day_first if numeric else None))


def _iso_date(cell: str, day_first: bool | None) -> str:
    try:
        if parts := _YEAR_FIRST.fullmatch(cell):
            return date(*map(int, parts.groups())).isoformat()
        if not (parts := _DATE.fullmatch(cell)):
            return cell
        first, _, second, year, hour, minutes, half, offset = parts.groups()
        if day_first is None and first.isdecimal() and second.isdecimal():
            return cell
        if first.isalpha() or not (day_first or second.isalpha()):
            first, second = second, first
        day = date(int(year), _MONTHS.get(second.lower()) or int(second), int(first)).isoformat()
    except ValueError:
        return cell
    if half:
        hour = int(hour) % 12 + 12 * (half.lower() == "pm")
    offset = "Z" if offset and offset.isalpha() else offset or ""
    return day if hour is None else f"{day}T{hour:0>2}{minutes}{offset}"
