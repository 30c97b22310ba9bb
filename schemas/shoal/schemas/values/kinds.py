"""The kind of a field, inferred from its values."""

import re
from collections.abc import Callable, Iterable

from shoal.schemas.settings.entities import FieldKind
from shoal.schemas.values import hints
from shoal.schemas.values.dates import is_date
from shoal.schemas.values.durations import is_duration, parse_duration_s
from shoal.schemas.values.numbers import parse_number
from shoal.schemas.values.places import is_place
from shoal.schemas.values.text import flat_text, is_placeholder

# Shares of a field's values. Dates and numbers are seldom anything else, so typos may be many.
_DATES, _NUMBERS, _OTHERS = 0.6, 0.7, 0.9
_SPELLED_DURATIONS = 0.05  # show that the bare numbers beside them are durations too
_IDENTIFIER_DIGITS = 8


def infer_kind(samples: Iterable[object], name: str = "") -> FieldKind:
    """Text and numbers are judged alike. The name only tells a duration from a number."""
    values = [value for value in samples if not is_placeholder(value)]
    texts = [flat_text(value).strip() for value in values]
    if not texts:
        return "text"
    if _count(texts, is_date) > _DATES * len(texts):
        return "date"
    numbers, durations = _count(texts, _is_plain_number), _count(texts, is_duration)
    is_timed = durations > _SPELLED_DURATIONS * len(texts) or hints.DURATION.fits(name.casefold())
    if is_timed and durations + numbers > _NUMBERS * len(texts):
        return "duration"
    kind = "list" if any(isinstance(value, list) for value in values) else _by_shape(texts)
    return "number" if numbers > _NUMBERS * len(texts) and kind != "identifier" else kind


def _by_shape(texts: list[str]) -> FieldKind:
    def mostly(fits: Callable[[str], object]) -> bool:
        return _count(texts, fits) >= _OTHERS * len(texts)

    if mostly(_is_plain_number):
        padded = any(re.fullmatch(r"0\d+", text) for text in texts)
        long = mostly(str.isdigit) and mostly(lambda text: len(text) >= _IDENTIFIER_DIGITS)
        return "identifier" if padded or long else "number"
    if mostly(lambda text: parse_duration_s(text) is not None):
        return "duration"
    if mostly(is_place):
        return "location"
    if len(texts) >= 20 and len(set(texts)) <= min(50, len(texts) // 5):
        return "category"
    if mostly(lambda text: " " not in text and re.search(r"[\d@]", text)):
        return "identifier"
    if mostly(lambda text: len(text.split()) <= 3 and not re.search(r"\d", text)):
        return "name"
    return "text"


def _count(texts: list[str], fits: Callable[[str], object]) -> int:
    return sum(1 for text in texts if fits(text))


def _is_plain_number(text: str) -> bool:
    return parse_number(text) is not None
