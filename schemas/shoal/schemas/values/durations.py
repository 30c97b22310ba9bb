"""Lengths of time."""

import re

from shoal.schemas.values.numbers import parse_number

_LONGEST_SPELLING = 64
_CLOCK = re.compile(r"(?:(\d+):(?=\d\d?:))?(\d+):([0-5]?\d(?:\.\d+)?)")
_ISO = re.compile(r"p(\d+d)?(?:t(.+))?")
_AMOUNT = re.compile(r"(\d+(?:\.\d+|,\d\d?)?) *([a-zµ]+)\.?[ ,]*")  # `221,000` is ambiguous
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
_PLAINLY = re.compile(r"\d+:\d\d|\d+ ?(?:h|m)[a-z]* ?\d+ ?[ms]|[\d.]+ ?(?:ms|s|secs?|mins?)$|pt\d")


def parse_duration_s(value: object) -> float | None:
    """`3:41`, `1:03:41`, `3m 41sec`, `221000 ms`, `PT3M41S`, or a bare number of seconds."""
    if (number := parse_number(value)) is not None:
        return number
    if not isinstance(value, str) or len(value) > _LONGEST_SPELLING:
        return None
    text = value.strip().lower()
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3])
    if iso := _ISO.fullmatch(text):
        text = (iso[1] or "") + (iso[2] or "")
    parts = _AMOUNT.findall(text)
    if not parts or _AMOUNT.sub("", text) or any(unit not in _SECONDS for _, unit in parts):
        return None
    return sum(float(amount.replace(",", ".")) * _SECONDS[unit] for amount, unit in parts)


def is_duration(text: str) -> bool:
    """Whether it can be nothing else. `221` and `5 m` can."""
    return bool(_PLAINLY.match(text.lower())) and parse_duration_s(text) is not None
