"""Numbers and dates as a spreadsheet's locale writes them.

One cell cannot say whether `1.234` is over a thousand or `01/02/2024` is in January, but its
column often can. What a column leaves open stays as written.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Literal

from shoal.schemas.values import hints
from shoal.schemas.values.dates import YEAR_FIRST, parse_iso, parse_local_date
from shoal.schemas.values.numbers import parse_number, split_currency
from shoal.schemas.values.text import is_placeholder

Respelling = Callable[[str], str]
_DECIMAL_COMMA = re.compile(r"[-+]?\d[\d. \u00a0\u202f]*,\d+([eE][-+]?\d+)?")
_DECIMAL_POINT = re.compile(r"[-+]?\d[\d,]*\.\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")
_SHORT_YEAR = re.compile(r"(\d\d?/\d\d?/|\d\d\.\d\d\.|\d\d?[- ][A-Za-z]{3}[- ])\d\d( \d\d?:.*)?")


def mostly(cells: Sequence[str], fits: Callable[[str], object]) -> bool:
    given = [cell for cell in cells[:200] if not is_placeholder(cell)]
    return 2 * sum(bool(fits(cell)) for cell in given) > len(given)


def decimal_mark(columns: Sequence[Sequence[str]]) -> Literal[".", ","] | None:
    """`1,5` and `1.5` in columns of numbers show the mark. `1,234` and `1.234` could be either."""
    numbers = (split_currency(cell)[0] for cells in columns for cell in cells[:200])
    plain = [number for number in numbers if not _THOUSANDS.fullmatch(number)]
    commas = any(map(_DECIMAL_COMMA.fullmatch, plain))
    points = any(map(_DECIMAL_POINT.fullmatch, plain))
    return None if commas == points else "," if commas else "."


def with_decimal_point(cell: str) -> str:
    """Rewrites a number from a file whose decimal mark is the comma."""
    if cell.isdecimal() or parse_number(cell, ",") is None:
        return cell
    number, currency = split_currency(cell)
    if "," in number or _THOUSANDS.fullmatch(number):
        number = "".join(number.replace(".", "").split()).replace(",", ".")
        return f"{number} {currency.upper()}".rstrip()
    return cell


def are_dates(cells: Sequence[str]) -> bool:
    """Whether a column holds dates that are not in ISO 8601."""
    return mostly(cells, lambda cell: parse_local_date(cell) or _year_first_day(cell))


def have_short_years(cells: Sequence[str]) -> bool:
    return mostly(cells, _SHORT_YEAR.fullmatch)


def are_serial_dates(name: str, cells: Sequence[object]) -> bool:
    """Whether a column named for a date holds days since 1900, from about 1930 to 2060."""
    return hints.DAY.fits(name) and mostly(
        list(map(str, cells[:200])), lambda cell: 11_000 < (parse_number(cell) or 0) < 59_000
    )


def date_respelling(cells: Sequence[str]) -> Respelling | None:
    """Rewrites a column's dates in ISO 8601. None if the order of day and month is open."""
    shown = {local.shows for local in map(parse_local_date, cells) if local}
    orders = shown & {"day first", "month first"}
    if len(orders) > 1 or ("no order" in shown and not orders):
        return None
    return lru_cache(maxsize=2**14)(partial(_iso_date, order=min(orders, default=None)))


def _iso_date(cell: str, order: str | None) -> str:
    if not (local := parse_local_date(cell)):
        return _year_first_day(cell) or cell
    day = local.day_first if order == "day first" else local.month_first
    is_sure = local.shows == "a month" or (order and local.shows != "a word")
    return f"{day}{local.clock}" if day and is_sure else cell


def _year_first_day(cell: str) -> str | None:
    """`2024/1/31` in ISO 8601."""
    parts = None if "-" in cell else YEAR_FIRST.fullmatch(cell)
    moment = parse_iso(cell) if parts and not parts[4] else None
    return moment.date().isoformat() if moment else None
