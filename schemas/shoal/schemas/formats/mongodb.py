"""MongoDB's extended JSON, which wraps a value in an object that names its type."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from shoal.schemas.formats.connect import instant
from shoal.schemas.values.dates import parse_time_ms


def _number(text: str) -> float:
    return int(text) if text.lstrip("-").isdecimal() else float(text)


def _date(value: Any) -> str:
    time_ms = parse_time_ms(value) if isinstance(value, str) else unwrapped(value)
    return instant(int(time_ms))  # type: ignore[call-overload]


WRAPPERS: dict[str, Callable[[Any], object]] = {
    "$oid": str,
    "$uuid": str,
    "$symbol": str,
    "$numberInt": _number,
    "$numberLong": _number,
    "$numberDouble": _number,
    "$numberDecimal": _number,
    "$date": _date,
    "$timestamp": lambda value: instant(1000 * value["t"]),
    "$binary": lambda value: value if isinstance(value, str) else value["base64"],
}


def unwrapped(cell: object) -> object:
    """Any other cell stays as it is, and so does a wrapper that cannot be read."""
    if type(cell) is dict and 1 <= len(cell) <= 1 + ("$type" in cell):
        name, value = next(iter(cell.items()))
        if name in WRAPPERS:
            with suppress(ValueError, TypeError, LookupError, AttributeError, ArithmeticError):
                return WRAPPERS[name](value)
    return cell
