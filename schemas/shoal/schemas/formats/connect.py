"""Kafka Connect's `schema` and `payload` wrapper, and the logical types that it names."""

import base64
from collections.abc import Callable
from datetime import time
from typing import Any

from shoal.schemas.formats.decoder import Deletion, Refused, too_deep
from shoal.schemas.values.dates import format_time, parse_time_ms

UNAVAILABLE = "__debezium_unavailable_value"
# The same, as a mapped cell from a column of text, of bytes, or of arrays of either.
UNAVAILABLE_CELLS = (
    UNAVAILABLE,
    base64.b64encode(UNAVAILABLE.encode()).decode(),
    [UNAVAILABLE],
    list(UNAVAILABLE.encode()),
)
_CONNECT, _DEBEZIUM = "org.apache.kafka.connect.data.", "io.debezium."
DECIMAL = _CONNECT + "Decimal"


def read_decimal(unscaled: str | bytes, scale: int) -> float:
    """From two's complement bytes, which JSON holds in base64. Raises `ValueError`."""
    raw = base64.b64decode(unscaled, validate=True) if isinstance(unscaled, str) else unscaled
    if not isinstance(raw, bytes) or not 0 < len(raw) <= 100:
        raise ValueError("not a decimal")
    whole = int.from_bytes(raw, signed=True)
    return float(f"{whole}e{-scale}") if scale else whole  # an id keeps all of its digits


def _time_of_day(micros: int) -> str:
    seconds, micros = divmod(micros, 10**6)
    return time(seconds // 3600, seconds // 60 % 60, seconds % 60, micros).isoformat()


def _instant(time_ms: int) -> str | None:
    try:
        return format_time(time_ms)
    except OverflowError:  # as for PostgreSQL's `infinity`
        return None


def _clock(per_second: int) -> Callable[[Any], object]:
    # MySQL's TIME also holds spans, which are left as seconds.
    return lambda ticks: (
        _time_of_day(int(ticks) * 10**6 // per_second)
        if 0 <= ticks < 86400 * per_second
        else ticks / per_second
    )


LOGICAL_TYPES: dict[str, Callable[[Any], object]] = {
    _CONNECT + "Date": lambda days: _instant(int(days) * 86_400_000),
    _CONNECT + "Timestamp": lambda millis: _instant(int(millis)),
    _CONNECT + "Time": _clock(10**3),
    _DEBEZIUM + "time.Date": lambda days: _instant(int(days) * 86_400_000),
    _DEBEZIUM + "time.Timestamp": lambda millis: _instant(int(millis)),
    _DEBEZIUM + "time.MicroTimestamp": lambda micros: _instant(micros // 10**3),
    _DEBEZIUM + "time.NanoTimestamp": lambda nanos: _instant(nanos // 10**6),
    _DEBEZIUM + "time.ZonedTimestamp": lambda text: (
        text if (time_ms := parse_time_ms(text)) is None else format_time(time_ms)
    ),
    _DEBEZIUM + "time.Time": _clock(10**3),
    _DEBEZIUM + "time.MicroTime": _clock(10**6),
    _DEBEZIUM + "time.NanoTime": _clock(10**9),
    _DEBEZIUM + "time.MicroDuration": lambda micros: micros / 10**6,
    _DEBEZIUM + "data.VariableScaleDecimal": lambda v: read_decimal(v["value"], v["scale"]),
}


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


def apply_schema(value: object, schema: Any, *path: str) -> Any:
    """Decodes the dates, times and decimals in a value. `path` leads from the schema to it."""
    if schema is None or isinstance(value, Deletion):
        return value
    try:
        for name in path:
            schema = next(field for field in schema["fields"] if field["field"] == name)
        return _apply(value, schema)
    except ValueError, TypeError, LookupError, AttributeError, ArithmeticError, StopIteration:
        raise Refused("the payload does not fit the schema that wraps it") from None
    except RecursionError:
        raise too_deep() from None


def _apply(value: Any, schema: dict[str, Any]) -> object:
    if value is None or value in UNAVAILABLE_CELLS:
        return value
    name = schema.get("name")
    if name in LOGICAL_TYPES:
        return LOGICAL_TYPES[name](value)
    if name == DECIMAL and isinstance(value, str):
        return read_decimal(value, int(schema["parameters"]["scale"]))
    if isinstance(value, list) and "items" in schema:
        return [_apply(item, schema["items"]) for item in value]
    if isinstance(value, dict):
        return value | {
            field["field"]: _apply(value[field["field"]], field)
            for field in schema.get("fields", ())
            if ("name" in field or "fields" in field or "items" in field)
            and field["field"] in value
        }
    return value
