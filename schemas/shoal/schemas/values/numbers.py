"""Numbers, with either decimal mark, any grouping of thousands and a currency."""

import math
import re

_GROUPED = re.compile(
    r"([-+]?[1-9]\d{0,2}([,. '\u00a0\u202f])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?"
)
_CURRENCY = (
    r"(?:us|a|au|c|ca|nz|hk|s|nt|mx|r)?\$|[£€¥₹₩₽₺₪₫฿₴₦₱￥￡]|usd|eur|gbp"
    # Letters need a space, which tells them from a code such as `SEK100`.
    r"|(?<![\d.])(?:chf|jpy|cny|rmb|inr|aud|cad|nzd|hkd|sgd|sek|nok|dkk|pln|czk|huf|brl|mxn|zar"
    r"|krw|aed|kr\.?|rs\.?)(?!\d)|zł|kč|руб\.?|円|元"
)
_AMOUNT = re.compile(
    rf"([-+(]?)(?:({_CURRENCY})\s*([-(]?))?(\.?\d(?:[\d.,'\s]*\d)?)\s?({_CURRENCY})?([-)]?)",
    re.IGNORECASE,
)
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}
_CENTS = re.compile(r"[.,]\d\d?$")
_WITH_DECIMAL_POINT = ("$", "£", "¥", "₹")  # before the digits, so that `$1,310` is not open
_COMMA_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d+)?")  # India's too
_OTHER_SIGNS = str.maketrans("−－＋．’", "--+.'")


def parse_number(value: object, decimal: str | None = None) -> float | None:
    """A finite number. `1,5` and `1,234.5` are read; `1,234` needs the `decimal` mark."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    if isinstance(value, str):
        if "_" in value:  # Python's own digit separator
            return None
        if value.lstrip("-").strip("0123456789.,"):
            value = split_currency(value, decimal)[0]
        if decimal == "," or "," in value or " " in value or "'" in value or not value.isascii():
            plain = value.translate(_OTHER_SIGNS).strip()
            value = _with_decimal_point(plain, decimal)
    try:
        number = float(value)
    except ValueError, OverflowError:
        return None
    return number if math.isfinite(number) else None


def split_currency(text: str, decimal: str | None = None) -> tuple[str, str]:
    """The number and the currency of `-£5`, `5 €`, `($5)` or `5.00-`. Other text stays."""
    found = _AMOUNT.fullmatch(text.translate(_OTHER_SIGNS).strip())
    if not found:
        return text, ""
    outer, before, inner, digits, after, closing = found.groups("")
    sign = _SIGNS.get(outer + inner + closing)
    # Without a currency or a fraction, `(708)` and `12-` are parts of codes.
    if sign is None or not (before or after or (closing and _CENTS.search(digits))):
        return text, ""
    if decimal != "," and before in _WITH_DECIMAL_POINT and _COMMA_THOUSANDS.fullmatch(digits):
        digits = digits.replace(",", "")
    return sign + digits, (before or after).lower()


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
