"""Values as text, and text that stands for no value."""

import re

from shoal.schemas.values.numbers import parse_number

PLACEHOLDERS = frozenset({"", "-", "--", "?", "n/a", "#n/a", "nan", "null", "none", "unknown"})
_MADE_UP = re.compile(
    r"\W*(\d)(\W*\1){6,}|(0001-01-01|1900-01-01|9999-12-31).*|(no.?e?-?mail|none|no-?reply|unknown)@.*",
    re.IGNORECASE,
)


def is_placeholder(value: object) -> bool:
    """Whether the value only says that there is none."""
    return value is None or (isinstance(value, str) and value.strip().lower() in PLACEHOLDERS)


def is_made_up(value: object) -> bool:
    """Whether it is what people type where a form insists on a number, a date or an e-mail."""
    return is_placeholder(value) or (
        isinstance(value, str) and bool(_MADE_UP.fullmatch(value[:80]))
    )


def as_text(value: object) -> str:
    """A scalar as text, the same whether its format had types or not: 17.0 is `17`."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def flat_text(value: object) -> str:
    """Any value of a record as the text that is compared. A list's order does not count."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, list | dict):
        items = [flat_text(item) for item in (value.values() if isinstance(value, dict) else value)]
        numeric = all(parse_number(item) is not None for item in items)  # such as a location
        return ", ".join(items if numeric else sorted(items))
    return "" if value is None else str(value)
