"""Numbers, times and durations as sources spell them, and the kind of a field.

Each parser takes any object and gives None where it cannot be sure of the value.
"""

import math
import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any

import msgspec

from shoal.schemas.settings.entities import Kind

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
EARLIEST_MS, LATEST_MS = -62_135_596_800_000, 253_402_300_799_999  # the years 1 to 9999
# Numbers from these sizes up are ms, µs and ns. As seconds, the first would be the year 5138.
EPOCH_UNIT_STARTS = (1e11, 1e14, 1e17)
EPOCH_UNITS_PER_S = (1.0, 1e3, 1e6, 1e9)
PLACEHOLDERS = frozenset({"", "-", "--", "?", "n/a", "#n/a", "nan", "null", "none", "unknown"})

_LONGEST_SPELLING = 64
_GROUPED = re.compile(
    r"([-+]?[1-9]\d{0,2}([,. '\u00a0\u202f])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?"
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)(.*)")
_CLOCK = re.compile(r"(?:(\d+):(?=\d\d?:))?(\d+):([0-5]?\d(?:\.\d+)?)")
_AMOUNT = r"(\d+(?:[.,]\d+)?) *([a-zµ]+)\.?[ ,]*"
_SECONDS = {
    name: seconds
    for seconds, names in {
        1e-9: "ns",
        1e-6: "us µs",
        1e-3: "ms msec millis milliseconds",
        1.0: "s sec secs second seconds",
        60.0: "m min mins minute minutes",
        3600.0: "h hr hrs hour hours",
        86400.0: "d day days",
    }.items()
    for name in names.split()
}
_OTHER_SIGNS = str.maketrans("−－＋．", "--+.")


def parse_number(value: object, decimal: str | None = None) -> float | None:
    """A finite number. `1,5` and `1,234.5` are read; `1,234` needs the `decimal` mark."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    if isinstance(value, str):
        if "_" in value:  # Python's own digit separator
            return None
        if decimal == "," or "," in value or " " in value or "'" in value or not value.isascii():
            plain = value.translate(_OTHER_SIGNS).strip()
            value = _with_decimal_point(plain, decimal)
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _with_decimal_point(text: str, decimal: str | None) -> str:
    grouped = _GROUPED.fullmatch(text)
    if grouped and grouped[2] != decimal:
        whole, mark, fraction = grouped.groups()
        if decimal or fraction or mark not in ",." or whole.count(mark) > 1:
            return f"{whole.replace(mark, '')}.{fraction or 0}"
        return text  # `1.234` is a plain number, and `1,234` will be refused as ambiguous
    return text if decimal == "." else text.replace(",", ".")


def parse_time_ms(value: object, zone: tzinfo = UTC) -> int | None:
    """ISO 8601, or seconds, ms, µs or ns since 1970, told apart by size."""
    if isinstance(value, str) and (moment := _parse_iso(value.strip())):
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


def _parse_iso(text: str) -> datetime | None:
    if len(text) >= len("1970-01-01T00:00:00"):
        try:
            return msgspec.convert(text, datetime)
        except (msgspec.ValidationError, UnicodeError):
            pass
    if len(text) > _LONGEST_SPELLING or text.replace(".", "", 1).isdigit():
        return None
    if found := _YEAR_FIRST.fullmatch(text):
        rest = found[4].upper().replace(" UTC", "Z")
        text = f"{found[1]}-{found[2]:0>2}-{found[3]:0>2}{rest}"
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def format_time(time_ms: int) -> str:
    """The one spelling of a time in mapped records: ISO 8601 in UTC, or a bare date at midnight."""
    text = (EPOCH + time_ms * MILLISECOND).isoformat(timespec="milliseconds")
    return (text[:23].removesuffix(".000") + "Z").removesuffix("T00:00:00Z")


def parse_duration_s(value: object) -> float | None:
    """`3:41`, `1:03:41`, `3m 41sec`, `221000 ms`, `PT3M41S`, or a bare number of seconds."""
    if (number := parse_number(value)) is not None:
        return number
    if not isinstance(value, str) or len(value) > _LONGEST_SPELLING:
        return None
    text = value.strip().lower()
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3])
    if iso := re.fullmatch(r"p(\d+d)?(?:t(.+))?", text):
        text = (iso[1] or "") + (iso[2] or "")
    parts = re.findall(_AMOUNT, text)
    if not parts or re.sub(_AMOUNT, "", text) or any(unit not in _SECONDS for _, unit in parts):
        return None
    return sum(float(amount.replace(",", ".")) * _SECONDS[unit] for amount, unit in parts)


def is_placeholder(value: object) -> bool:
    """Whether the value only says that there is none."""
    return value is None or (isinstance(value, str) and value.strip().lower() in PLACEHOLDERS)


def infer_kind(samples: Iterable[object]) -> Kind:
    """The kind that nine in ten of a field's values fit. Text and numbers are judged alike."""
    values = [value for value in samples if not is_placeholder(value)]
    if any(isinstance(value, list) for value in values):
        return "list"
    texts = [str(value).strip() for value in values]

    def mostly(fits: Callable[[str], object]) -> bool:
        return sum(1 for text in texts if fits(text)) >= 0.9 * len(texts)

    if not texts:
        return "text"
    if mostly(lambda text: parse_number(text) is not None):
        padded = any(re.fullmatch(r"0\d+", text) for text in texts)
        long = mostly(str.isdigit) and mostly(lambda text: len(text) >= 8)
        return "identifier" if padded or long else "number"
    if mostly(lambda text: _parse_iso(text) or re.fullmatch(r"\d\d?[-/.]\d\d?[-/.]\d{4}", text)):
        return "date"
    if mostly(lambda text: parse_duration_s(text) is not None):
        return "duration"
    if mostly(re.compile(r"-?\d\d?\.\d+ *[, ] *-?\d{1,3}\.\d+").fullmatch):
        return "location"
    if len(texts) >= 20 and len(set(texts)) <= min(50, len(texts) // 5):
        return "category"
    if mostly(lambda text: " " not in text and re.search(r"[\d@]", text)):
        return "identifier"
    if mostly(lambda text: len(text.split()) <= 3 and not re.search(r"\d", text)):
        return "name"
    return "text"
