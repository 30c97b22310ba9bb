"""Numbers, with either decimal mark and any grouping of thousands."""

import math
import re

_GROUPED = re.compile(
    r"([-+]?[1-9]\d{0,2}([,. '\u00a0\u202f])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?"
)
_CURRENCY = r"(?:[$£€¥₹]|usd|eur|gbp)"
_AMOUNT = re.compile(rf"{_CURRENCY} ?([\d.,]+)|([\d.,]+) ?{_CURRENCY}", re.IGNORECASE)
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
    except ValueError, OverflowError:
        return None
    return number if math.isfinite(number) else None


def parse_amount(text: str) -> float | None:
    """A number, which may have a currency beside it."""
    found = _AMOUNT.fullmatch(text)
    return parse_number(found[1] or found[2] if found else text)


def _with_decimal_point(text: str, decimal: str | None) -> str:
    grouped = _GROUPED.fullmatch(text)
    if grouped and grouped[2] != decimal:
        whole, mark, fraction = grouped.groups()
        if decimal or fraction or mark not in ",." or whole.count(mark) > 1:
            return f"{whole.replace(mark, '')}.{fraction or 0}"
        return text  # `1.234` is a plain number, and `1,234` will be refused as ambiguous
    return text if decimal == "." else text.replace(",", ".")


def is_number(value: object) -> bool:
    """With either decimal mark."""
    return parse_number(value) is not None or parse_number(value, ",") is not None
