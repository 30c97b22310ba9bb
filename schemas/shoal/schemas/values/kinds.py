"""The kind of a field, inferred from its values."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from shoal.schemas.settings.entities import FieldKind
from shoal.schemas.values import hints, words
from shoal.schemas.values.contacts import grouped_digits, is_phone, mailbox
from shoal.schemas.values.dates import is_date, loose_days
from shoal.schemas.values.durations import is_duration, parse_duration_s
from shoal.schemas.values.numbers import parse_number
from shoal.schemas.values.places import is_place
from shoal.schemas.values.text import flat_text, is_placeholder

# Shares of a field's values. Dates and numbers are seldom anything else, so typos may be many.
_DATES, _NUMBERS, _OTHERS = 0.6, 0.7, 0.9
_TELLING = 0.3  # hold a word that tells: many given names and legal forms are in no table
_SPELLED_DURATIONS = 0.05  # show that the bare numbers beside them are durations too
_IDENTIFIER_DIGITS = 8
_LONGEST_PERSON, _LONGEST_NAME = 4, 12  # in words
_DIGIT = re.compile(r"\d")
_STREETS = frozenset(word for group in words.STREETS for word in group)
_STREET_ENDS = ("strasse", "str", "weg", "straat", "laan", "gatan", "vej", "platz")


def infer_kind(samples: Iterable[object], name: str = "", mailboxes: str = "") -> FieldKind:
    """Text and numbers are judged alike. The name only chooses among kinds that the values fit.

    People are known in any language by the `mailboxes` of the same records: see `mailboxes_in`.
    """
    values = [value for value in samples if not is_placeholder(value)]
    texts = [flat_text(value).strip() for value in values]
    if not texts:
        return "text"
    if _holds(texts, lambda text: is_date(text) or loose_days(text), _DATES):
        return "date"
    numbers, durations = _count(texts, _is_plain_number), _count(texts, is_duration)
    is_timed = durations > _SPELLED_DURATIONS * len(texts) or hints.DURATION.fits(name.casefold())
    if is_timed and durations + numbers > _NUMBERS * len(texts):
        return "duration"
    if _holds(texts, mailbox, _DATES):
        return "email"
    if _holds(texts, grouped_digits, _NUMBERS) and (
        hints.PHONE.fits(name) or _holds(texts, is_phone, _TELLING)
    ):
        return "phone"
    if any(isinstance(value, list) for value in values):
        return "list"
    kind = _by_shape(texts)
    if numbers > _NUMBERS * len(texts) and kind != "identifier":
        return "number"
    return (
        _by_words(texts, name, mailboxes) or kind if kind in ("text", "name", "category") else kind
    )


def mailboxes_in(columns: Iterable[Sequence[object]]) -> str:
    """What stands before the `@` of every e-mail."""
    mailed = (column for column in columns if any("@" in str(value) for value in column[:5]))
    found = (mailbox(str(value)) for column in mailed for value in column)
    return " ".join(address.partition("@")[0] for address in found if address).lower()


def _by_shape(texts: list[str]) -> FieldKind:
    def mostly(fits: Callable[[str], object]) -> bool:
        return _holds(texts, fits, _OTHERS)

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
    if mostly(_is_code):
        return "identifier"
    if mostly(lambda text: len(text.split()) <= 3 and not _DIGIT.search(text)):
        return "name"
    return "text"


def _by_words(texts: list[str], name: str, mailboxes: str) -> FieldKind | None:
    split = [words.words_of(text[:200]) for text in texts]
    if not _holds(split, lambda found: 0 < len(found) <= _LONGEST_NAME, _NUMBERS):
        return None
    numbered = [found for text, found in zip(texts, split, strict=True) if _DIGIT.search(text)]
    streets = len(numbered) if hints.ADDRESS.fits(name) else _count(numbered, _names_a_street)
    if streets > _TELLING * len(texts):
        return "address"
    if len(numbered) > _TELLING * len(texts):
        return None
    if hints.ORGANIZATION.fits(name) or _holds(split, _names_a_body, _TELLING):
        return "organization"
    is_brief = _holds(split, lambda found: len(found) <= _LONGEST_PERSON, _OTHERS)

    def names_a_person(found: list[str]) -> bool:
        return any(
            (len(word) > 2 and word in words.given_names()) or (len(word) > 3 and word in mailboxes)
            for word in found
        )

    is_person = is_brief and (hints.PERSON.fits(name) or _holds(split, names_a_person, _TELLING))
    return "person" if is_person else None


def _names_a_street(found: list[str]) -> bool:
    return any(word in _STREETS or word.endswith(_STREET_ENDS) for word in found)


@cache
def _legal_forms() -> frozenset[str]:
    return frozenset(word for group in words.legal_forms() for word in group)


def _names_a_body(found: list[str]) -> bool:
    return len(found) > 1 and (found[-1] in _legal_forms() or not words.BODIES.isdisjoint(found))


def _is_code(text: str) -> bool:
    """`TU-1500RD`, or `GB 732 2908 31`."""
    digits = len(_DIGIT.findall(text))
    return "@" in text or (digits > 0 and (" " not in text or 2 * digits > len(text)))


def _count[T](items: Iterable[T], fits: Callable[[T], object]) -> int:
    return sum(1 for item in items if fits(item))


def _holds[T](items: list[T], fits: Callable[[T], object], share: float) -> bool:
    """Whether this share of the items fit. It stops once too many have not."""
    spare = (1 - share) * len(items) + 1e-9
    return all(fits(item) or (spare := spare - 1) >= 0 for item in items)


def _is_plain_number(text: str) -> bool:
    return parse_number(text) is not None
