"""Telephone numbers and e-mail addresses."""

import re
from contextlib import suppress

_EMAIL = re.compile(r"([^\s@+]+)(?:\+[^\s@]*)?(@[^\s@]+\.\w+)")
_GROUPED_DIGITS = re.compile(r"(\+?[\d(][-\d ().]{5,22}\d)(?: ?(?:x|ext\.?) ?\d{1,6})?", re.ASCII)
_NO_DIGIT = re.compile(r"\D")
_FEWEST_DIGITS, _MOST_DIGITS = 7, 15
# As a social security number, a decimal, a range of pages and a date are written
_NO_PHONE = re.compile(r"\d{3}\D\d\d\D\d{4}|\d+\.\d+|\d{4,5}-\d{4,5}|\d{4}\D\d\d\D\d\d")


def mailbox(text: str) -> str | None:
    """An address without its tag, which the same person changes from one shop to the next."""
    found = _EMAIL.fullmatch(text)
    return found[1] + found[2] if found else None


def grouped_digits(text: str) -> str | None:
    """The digits of a telephone number or the like, without a country's code or an extension."""
    if not (found := _GROUPED_DIGITS.fullmatch(text)):
        return None
    digits = _NO_DIGIT.sub("", found[1])
    if not _FEWEST_DIGITS <= len(digits) <= _MOST_DIGITS:
        return None
    if text[0] == "+":
        import phonenumbers

        with suppress(phonenumbers.NumberParseException):
            return str(phonenumbers.parse(found[1]).national_number)
    return digits


def is_phone(text: str) -> bool:
    """Whether it is written as one. Bare digits may be anything, unless a trunk's 0 leads."""
    if text.isdigit():
        return len(text) in (10, 11) and text[0] == "0" != text[1]
    return not _NO_PHONE.fullmatch(text) and grouped_digits(text) is not None
