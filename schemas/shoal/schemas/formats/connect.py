"""Kafka Connect's `schema` and `payload` wrapper, and the logical types that it names."""

import base64
from collections.abc import Callable
from contextlib import suppress
from datetime import time
from decimal import Decimal
from typing import Any

from shoal.schemas.formats.decoder import Deletion, Refused, too_deep
from shoal.schemas.formats.placeholders import is_unavailable
from shoal.schemas.values.dates import DAY_MS, format_time, parse_time_ms

_CONNECT, _DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium."
DECIMAL = _CONNECT + "Decimal"
Readers = dict[str, Callable[..., object]]  # by a type's name


def read_decimal(unscaled: str | bytes, scale: int) -> float:
    """From two's complement bytes, which JSON holds in base64. Raises `ValueError`."""
    whole = _whole(unscaled)
    return float(f"{whole}e{-scale}") if scale else whole  # an id keeps all of its digits


def _exact_decimal(unscaled: str | bytes, scale: int) -> object:
    """Text, where a float would round it."""
    number, exact = read_decimal(unscaled, scale), Decimal(f"{_whole(unscaled)}e{-scale}")
    return number if Decimal(repr(number)) == exact else str(exact)


def _whole(unscaled: str | bytes) -> int:
    raw = base64.b64decode(unscaled, validate=True) if isinstance(unscaled, str) else unscaled
    if not isinstance(raw, bytes) or not 0 < len(raw) <= 100:
        raise ValueError("not a decimal")
    return int.from_bytes(raw, signed=True)


def _time_of_day(micros: int) -> str:
    seconds, micros = divmod(micros, 10**6)
    return time(seconds // 3600, seconds // 60 % 60, seconds % 60, micros).isoformat()


def instant(time_ms: int) -> str:
    """PostgreSQL's `infinity` is sent as a date past the year 9999."""
    try:
        return format_time(time_ms)
    except OverflowError:
        return "infinity" if time_ms > 0 else "-infinity"


def _exact_instant(per_ms: int) -> Callable[[int], str]:
    def read(ticks: int) -> str:
        time_ms, rest = divmod(ticks, per_ms)
        if "infinity" in (text := instant(time_ms)) or not rest:
            return str(ticks) if "infinity" in text else text
        whole_second = format_time(time_ms // 1000 * 1000 + 1).removesuffix("001Z")
        return f"{whole_second}{ticks % (1000 * per_ms):0{len(str(per_ms)) + 2}}Z"

    return read


def _zoned(text: str) -> str:
    return text if (time_ms := parse_time_ms(text)) is None else format_time(time_ms)


def _clock(per_second: int) -> Callable[[Any], object]:
    # MySQL's TIME also holds spans, which are left as seconds.
    return lambda ticks: (
        _time_of_day(int(ticks) * 10**6 // per_second)
        if 0 <= ticks < 86400 * per_second
        else ticks / per_second
    )


VALUE_TYPES: Readers = {
    DECIMAL: read_decimal,
    _CONNECT + "Date": lambda days: instant(int(days) * DAY_MS),
    _CONNECT + "Timestamp": lambda millis: instant(int(millis)),
    _CONNECT + "Time": _clock(10**3),
    _DEBEZIUM + "time.Date": lambda days: instant(int(days) * DAY_MS),
    _DEBEZIUM + "time.Timestamp": lambda millis: instant(int(millis)),
    _DEBEZIUM + "time.MicroTimestamp": lambda micros: instant(micros // 10**3),
    _DEBEZIUM + "time.NanoTimestamp": lambda nanos: instant(nanos // 10**6),
    _DEBEZIUM + "time.ZonedTimestamp": _zoned,
    _DEBEZIUM + "time.Time": _clock(10**3),
    _DEBEZIUM + "time.MicroTime": _clock(10**6),
    _DEBEZIUM + "time.NanoTime": _clock(10**9),
    _DEBEZIUM + "time.MicroDuration": lambda micros: micros / 10**6,
    _DEBEZIUM + "data.VariableScaleDecimal": lambda v: read_decimal(v["value"], v["scale"]),
}
# Nothing in a key is rounded, or two keys could give one id.
KEY_TYPES: Readers = VALUE_TYPES | {
    DECIMAL: _exact_decimal,
    _CONNECT + "Timestamp": _exact_instant(1),
    _DEBEZIUM + "time.Timestamp": _exact_instant(1),
    _DEBEZIUM + "time.MicroTimestamp": _exact_instant(10**3),
    _DEBEZIUM + "time.NanoTimestamp": _exact_instant(10**6),
    _DEBEZIUM + "time.ZonedTimestamp": str,
    _DEBEZIUM + "time.NanoTime": int,
    _DEBEZIUM + "data.VariableScaleDecimal": lambda v: _exact_decimal(v["value"], v["scale"]),
}


def with_own_scale(cell: dict[str, Any], readers: Readers = VALUE_TYPES) -> object:
    """Debezium's decimal that holds its scale is known without a schema."""
    if cell.keys() == {"scale", "value"} and type(cell["scale"]) is int:
        with suppress(ValueError, ArithmeticError):
            return readers[DECIMAL](cell["value"], cell["scale"])
    return cell


def split_wrapper(parsed: object) -> tuple[Any, Any]:
    """The schema, or None, and the payload."""
    if type(parsed) is dict and len(parsed) == 2 and "payload" in parsed:
        schema = parsed.get("schema", "")
        if schema is None or isinstance(schema, dict):
            return schema, Deletion() if parsed["payload"] is None else parsed["payload"]
    return None, parsed


def unwrap(parsed: object) -> object:
    schema, payload = split_wrapper(parsed)
    return apply_schema(payload, schema)


def read_key(key: object) -> object:
    """Without its wrapper. It stays as written if it does not fit its schema."""
    schema, payload = split_wrapper(key)
    with suppress(Refused):
        payload = apply_schema(payload, schema, readers=KEY_TYPES)
    return payload


def apply_schema(value: object, schema: Any, *path: str, readers: Readers = VALUE_TYPES) -> Any:
    """Decodes the dates, times and decimals in a value. `path` leads from the schema to it."""
    if schema is None or isinstance(value, Deletion):
        return value
    try:
        for name in path:
            schema = next(field for field in schema["fields"] if field["field"] == name)
        return _apply(value, schema, readers)
    except ValueError, TypeError, LookupError, AttributeError, ArithmeticError, StopIteration:
        raise Refused("the payload does not fit the schema that wraps it") from None
    except RecursionError:
        raise too_deep() from None


def _apply(value: Any, schema: dict[str, Any], readers: Readers) -> object:
    if value is None or is_unavailable(value):
        return value
    name = schema.get("name")
    if name == DECIMAL:
        is_number = not isinstance(value, str)
        return value if is_number else readers[name](value, int(schema["parameters"]["scale"]))
    if name in readers:
        return readers[name](value)
    if isinstance(value, list) and "items" in schema:
        return [_apply(item, schema["items"], readers) for item in value]
    if isinstance(value, dict):
        return value | {
            field["field"]: _apply(value[field["field"]], field, readers)
            for field in schema.get("fields", ())
            if ("name" in field or "fields" in field or "items" in field)
            and field["field"] in value
        }
    return value
