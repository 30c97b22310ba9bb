"""Dates and times: ISO 8601, counts since 1970, and dates with the year last."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any, Literal, NamedTuple

import msgspec

from shoal.schemas.values.numbers import parse_number

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
DAY_MS = 86_400_000
EARLIEST_MS, LATEST_MS = -62_135_596_800_000, 253_402_300_799_999  # the years 1 to 9999
# Numbers from these sizes up are ms, µs and ns. As seconds, the first would be the year 5138.
EPOCH_UNIT_STARTS = (1e11, 1e14, 1e17)
EPOCH_UNITS_PER_S = (1.0, 1e3, 1e6, 1e9)

_LONGEST_SPELLING = 64
YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)(.*)")
# `fromisoformat` takes any character between a day and its time, so also `20240131-0001`.
_NO_CLOCK = re.compile(r"\d{4}-?\d\d-?\d\d[-+](?!\d\d:\d\d:)").match
_YEAR_LAST = re.compile(
    r"(\d\d?|[a-z]{3,})(?:st|nd|rd|th)?([-/. ]) ?(\d\d?|[a-z]{3,})(?:st|nd|rd|th)?[-/., ]{1,2}"
    r"(\d{4})(?:[ T,]+(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)? ?(Z|UTC|GMT|[-+]\d\d:?\d\d)?)?",
    re.IGNORECASE | re.ASCII,
)
# A whole day that needs no column to be told from `3/4 1500`, which is a size.
_PLAINLY = re.compile(
    r"\d\d?[-/.]\d\d?[-/.]\d{4}|(\d\d?[ -][a-z]+|[a-z]+\.? \d\d?),?[ -]\d{4}", re.IGNORECASE
)
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)", re.ASCII)
_SHORT_YEAR = re.compile(r"(\d\d?/\d\d?/|\d\d?-[a-z]{3}-)(\d\d)", re.IGNORECASE | re.ASCII)
_LAST_SHORT_YEAR = 35  # of this century: birth dates reach further back than plans reach ahead
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {name[:3]: (number, name) for number, name in enumerate(_MONTH_NAMES.split(), 1)}


class LocalDate(NamedTuple):
    """Text in the shape of a date with the year last. A month is known by its first letters."""

    day_first: date | None  # None if there is no such day. A named month makes the two the same
    month_first: date | None
    clock: str  # any time of day, as it follows a date in ISO 8601
    shows: Literal["day first", "month first", "no order", "a month", "a word"]


def parse_time_ms(value: object, zone: tzinfo = UTC) -> int | None:
    """ISO 8601, or seconds, ms, µs or ns since 1970, told apart by size."""
    if isinstance(value, str) and (moment := parse_iso(value.strip())):
        value = moment
    if isinstance(value, date):
        if not isinstance(value, datetime):
            value = datetime(value.year, value.month, value.day)
        span = (value if value.tzinfo else value.replace(tzinfo=zone)) - EPOCH
        time_ms = int(floor_ms(span.total_seconds(), 1))
    elif (number := parse_number(value)) is not None:
        per_s = EPOCH_UNITS_PER_S[sum(abs(number) >= start for start in EPOCH_UNIT_STARTS)]
        time_ms = int(floor_ms(max(-1e30, min(number, 1e30)), per_s))
    else:
        return None
    return time_ms if EARLIEST_MS <= time_ms <= LATEST_MS else None


def floor_ms(count: Any, per_s: Any) -> Any:
    """Whole milliseconds in a count, or an array of counts, of which `per_s` make a second."""
    return (count * (1000 / per_s) + 0.0005) // 1  # 1.001 s is a float just under 1001 ms


def parse_iso(text: str) -> datetime | None:
    """Also with dots or slashes, as in `2024/1/31`."""
    if len(text) >= len("1970-01-01T00:00:00"):
        try:
            return msgspec.convert(text, datetime)
        except msgspec.ValidationError, UnicodeError:
            pass
    if len(text) > _LONGEST_SPELLING or text.replace(".", "", 1).isdigit():
        return None
    if found := YEAR_FIRST.fullmatch(text):
        rest = found[4].upper().replace(" UTC", "Z")
        text = f"{found[1]}-{found[2]:0>2}-{found[3]:0>2}{rest}"
    if _NO_CLOCK(text):
        return None
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def parse_local_date(text: str) -> LocalDate | None:
    """`31/01/2024`, `1/31/2024 2:05 pm`, `31.01.2024` or `Jan 31st, 2024`."""
    if len(text) > _LONGEST_SPELLING or not (found := _YEAR_LAST.fullmatch(text)):
        return None
    first, separator, second, year, hour, minutes, half, offset = found.groups()
    if half:
        hour = int(hour) % 12 + 12 * (half.lower() == "pm")
    offset = "Z" if offset and offset.isalpha() else offset or ""
    clock = "" if hour is None else f"T{hour:0>2}{minutes}{offset}"
    if first.isalpha() or second.isalpha():
        word, day = (first.lower(), second) if first.isalpha() else (second.lower(), first)
        month, name = _MONTHS.get(word[:3], (0, ""))
        named = _day(year, month, day)
        return LocalDate(named, named, clock, "a month" if name.startswith(word) else "a word")
    days = _day(year, second, first), _day(year, first, second)
    if int(second) > 12 >= int(first):
        return LocalDate(*days, clock, "month first")
    is_day_first = int(first) > 12 or separator == "."
    return LocalDate(*days, clock, "day first" if is_day_first else "no order")


def _day(*year_month_day: str | int) -> date | None:
    with suppress(ValueError):
        return date(*map(int, year_month_day))
    return None


def plain_days(text: str) -> list[date]:
    """What a lone value with the year last can mean: a day, or two if their order is open."""
    local = parse_local_date(text) if _PLAINLY.fullmatch(text) else None
    return list(filter(None, local[:2])) if local else []


def loose_days(text: str) -> list[date]:
    """What `19900403` or `3/4/90` can mean, though either may be something else."""
    if found := _COMPACT.fullmatch(text):
        return list(filter(None, [_day(*found.groups())]))
    if found := _SHORT_YEAR.fullmatch(text):
        return plain_days(f"{found[1]}{19 if int(found[2]) > _LAST_SHORT_YEAR else 20}{found[2]}")
    return []


def is_date(text: str) -> bool:
    return bool(parse_iso(text.upper()) or plain_days(text))


def format_time(time_ms: int) -> str:
    """The one spelling of a time in mapped records: ISO 8601 in UTC, or a bare date at midnight."""
    text = (EPOCH + time_ms * MILLISECOND).isoformat(timespec="milliseconds")
    return (text[:23].removesuffix(".000") + "Z").removesuffix("T00:00:00Z")
