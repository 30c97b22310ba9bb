"""One spelling for each value: ASCII text, and the numbers that it stands for.

A stored record keeps the blocks that its spelling gave. So to read a value in a new way takes a new
`edition._SPELLING`, or new records will not find the stored ones.
"""

import html
import math
import re
from array import array
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from anyascii import anyascii

from shoal.schemas.values.contacts import grouped_digits, mailbox
from shoal.schemas.values.dates import (
    DAY_MS,
    EPOCH,
    YEAR_FIRST,
    format_time,
    loose_days,
    parse_time_ms,
    plain_days,
)
from shoal.schemas.values.durations import is_duration, parse_duration_s
from shoal.schemas.values.numbers import parse_number
from shoal.schemas.values.places import parse_place
from shoal.schemas.values.text import flat_text

Reading = tuple[str, tuple[int, ...]]  # the numbers are the bits of float32 values
HINT = "\x01"  # starts a token that finds candidates but is not compared
_FIRST_IDEOGRAPH = 0x2E80
_MARKS = "[+#]++(?![a-z0-9])"  # that end a word, as in `C++`
_EXPONENT = re.compile(r"\de[-+]?\d")  # `12e4` is more often a code
_WORD = re.compile(rb"[a-z]+|\d+")
_LINK = re.compile(r"(?:https?://(?:www\.)?|www\.)(\S+)", re.IGNORECASE)
_FAMILY_FIRST = re.compile(r"([^\s\d,]{2,30}), ?([^\s\d,]{1,30}(?: [^\s\d,]{1,30})?)")


class _Ascii(dict[int, str]):
    def __missing__(self, point: int) -> str:
        character = chr(point)
        spelled = anyascii(character) if character.isprintable() else " "
        ideograph = point >= _FIRST_IDEOGRAPH and character.isalpha() and spelled[:1].isupper()
        self[point] = f" {spelled} " if ideograph and len(spelled) > 1 else spelled
        return self[point]


@cache
def _simplifier() -> Callable[[str], str]:
    from opencc import OpenCC

    simplify: Callable[[str], str] = OpenCC("t2s").convert
    return simplify


class _Glyphs(dict[int, str]):
    def __missing__(self, point: int) -> str:
        spelled = _ASCII[point]
        is_ideograph = point >= _FIRST_IDEOGRAPH and spelled[:1] == " " and spelled.strip()
        self[point] = f" {_simplifier()(chr(point))}{spelled[1:]}" if is_ideograph else spelled
        return self[point]


_ASCII, _GLYPHS = _Ascii(), _Glyphs()


def to_ascii(text: str) -> str:
    """Printable ASCII. Chinese becomes pinyin, in which simplified and traditional agree."""
    return text if text.isascii() and text.isprintable() else text.translate(_ASCII)


def words_in(text: str) -> set[bytes]:
    """Runs of letters and of digits, as a search finds them."""
    return set(_WORD.findall(to_ascii(text).lower().encode()))


def fold(text: str) -> str:
    """As `to_ascii`, but each Chinese character stands before its sound, in simplified form."""
    if "@" in text:
        text = mailbox(text.strip()) or text
    elif "&" in text and ";" in text:
        text = html.unescape(text)
    elif link := _LINK.fullmatch(text):
        text = link[1]
    elif name := _FAMILY_FIRST.fullmatch(text):
        text = f"{name[2]} {name[1]}"
    return text if text.isascii() and text.isprintable() else text.translate(_GLYPHS)


def bits(*numbers: float) -> tuple[int, ...]:
    return tuple(array("i", array("f", numbers).tobytes()))


def read_time(time_ms: int) -> Reading:
    # Both numbers of a date are the same, unless its spelling leaves day and month open.
    return format_time(time_ms), () if time_ms % DAY_MS else bits(*[time_ms / DAY_MS] * 2)


def _read_date(text: str) -> Reading | None:
    if YEAR_FIRST.match(text):
        return None if (time_ms := parse_time_ms(text.upper())) is None else read_time(time_ms)
    if not (days := plain_days(text) or loose_days(text)):
        return None
    counts = [(day - EPOCH.date()).days for day in days]
    return days[0].isoformat(), bits(counts[0], counts[-1])


def read_place(text: str) -> Reading | None:
    """Latitude and longitude, as a point on the unit sphere, with the map cells around it."""
    if not (place := parse_place(text)):
        return None
    north, east = place
    a, b = math.radians(north), math.radians(east)
    cells = "".join(
        f"{HINT}{size}:{(north + shift) // size}:{(east + shift) // size}"
        for size in (0.002, 0.1)
        for shift in (0, size / 2)
    )
    point = math.cos(a) * math.cos(b), math.cos(a) * math.sin(b), math.sin(a)
    return f"{north:.3f} {east:.3f}{cells}", bits(*point)


def read_duration(text: str) -> Reading | None:
    seconds = parse_duration_s(text)
    return None if seconds is None or seconds > 1e15 else (str(round(seconds)), bits(seconds))


def read_short(text: str) -> Reading | None:
    """A short value that starts or ends with a digit, read by its shape."""
    text = text.removeprefix("'")  # as of a short year, or of a spreadsheet's number kept as text
    if text.isdigit() and text.isascii():
        date = _read_date(text) if len(text) == 8 else None
        return date or (text.lstrip("0") or "0", bits(float(text[:30])))
    lower = text.strip().lower()
    is_dialled = lower.startswith("+") and "." not in lower and grouped_digits(lower)
    if (
        not is_dialled
        and not _EXPONENT.search(lower)
        and (number := parse_number(lower)) is not None
    ):
        return flat_text(number), bits(number) if abs(number) < 1e30 else ()
    return (
        _read_date(lower)
        or (read_duration(lower) if is_duration(lower) else None)
        or (read_place(lower) if lower.count(".") == 2 else None)
        or ((digits.lstrip("0") or "0", ()) if (digits := grouped_digits(lower)) else None)
    )


class Synonyms:
    """Rewrites whole words and phrases of folded text to the one that they stand for."""

    def __init__(self, meanings: Mapping[str, Sequence[str]]) -> None:
        self._meanings = {
            self._words(phrase): to_ascii(meaning)
            for meaning, others in meanings.items()
            for phrase in (meaning, *others)
        }
        longest_first = sorted(self._meanings, key=len, reverse=True)
        phrases = "|".join("[^a-z0-9]+".join(map(re.escape, p)) for p in longest_first if p)
        self._pattern = re.compile(rf"(?i)(?<![a-z0-9])(?:{phrases})(?![a-z0-9]|{_MARKS})")

    @staticmethod
    def _words(phrase: str) -> tuple[str, ...]:
        return tuple(re.findall(f"[a-z0-9]+(?:{_MARKS})?", to_ascii(phrase).lower()))

    def occur_in(self, text: str) -> bool:
        return bool(self._pattern.search(text))

    def apply(self, text: str) -> str:
        return self._pattern.sub(
            lambda found: self._meanings.get(self._words(found[0]), found[0]), text
        )
