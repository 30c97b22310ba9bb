"""A Protobuf message as a document. A field that cannot be absent is there even when it is zero."""

from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.json_format import MessageToDict

from shoal.schemas import limits
from shoal.schemas.formats.connect import instant, read_decimal
from shoal.schemas.formats.decoder import too_many_records
from shoal.schemas.values.numbers import parse_number

Convert = Callable[[Any], Any]


def _date(date: Any) -> str | None:
    """A year, a month or a day of 0 is left out, as in ISO 8601."""
    parts = (f"{part:02}" for part in (date.month, date.day) if part)
    return (
        "-".join([f"{date.year:04}" if date.year else "-", *parts]) if date.ListFields() else None
    )


def _decimal(text: str) -> object:
    number = parse_number(text, ".")
    return text if number is None else int(text) if text.removeprefix("-").isdecimal() else number


_WELL_KNOWN: dict[str, Convert] = {
    "google.protobuf.Timestamp": lambda time: instant(time.seconds * 1000 + time.nanos // 10**6),
    "google.protobuf.Duration": lambda span: span.seconds + span.nanos / 1e9,
    "google.protobuf.Struct": MessageToDict,
    "google.protobuf.Value": MessageToDict,
    "google.protobuf.ListValue": MessageToDict,
    "google.type.Date": _date,
    "google.type.TimeOfDay": lambda t: f"{t.hours:02}:{t.minutes:02}:{t.seconds:02}",
    "google.type.Decimal": lambda number: _decimal(number.value or "0"),
    "google.type.Money": lambda money: {
        "": _decimal(f"{money.units * 10**9 + money.nanos}e-9"),  # the object's own value
        "currency_code": money.currency_code,
    },
    "confluent.type.Decimal": lambda number: read_decimal(number.value or b"\0", number.scale),
}


@lru_cache(maxsize=4096)
def converter(descriptor: Any) -> Convert:
    if descriptor.full_name in _WELL_KNOWN:
        return _WELL_KNOWN[descriptor.full_name]
    if descriptor.file.name == "google/protobuf/wrappers.proto":
        each = _for_value(descriptor.fields[0])
        return (lambda wrapper: each(wrapper.value)) if each else attrgetter("value")
    plan = [(field.name, field.has_presence, _for_field(field)) for field in descriptor.fields]
    plain = [name for name, optional, convert in plan if not optional and not convert]
    others = [step for step in plan if step[0] not in plain]

    def to_document(message: Any) -> dict[str, Any]:
        document = {name: getattr(message, name) for name in plain}
        for name, optional, convert in others:
            if not optional or message.HasField(name):
                value = getattr(message, name)
                document[name] = convert(value) if convert else value
        return document

    return to_document


def _for_field(field: Any) -> Convert | None:
    if field.message_type and field.message_type.GetOptions().map_entry:
        each = _for_value(field.message_type.fields_by_name["value"]) or (lambda value: value)
        return lambda entries: {str(key): each(entries[key]) for key in entries}
    convert = _for_value(field)
    if not field.is_repeated:
        return convert

    def convert_all(items: Any) -> list[object]:
        if field.message_type and len(items) > limits.MAX_RECORDS_PER_MESSAGE:
            raise too_many_records()
        return list(map(convert, items) if convert else items)

    return convert_all


def _for_value(field: Any) -> Convert | None:
    if inner := field.message_type:
        return lambda message: converter(inner)(message)  # late, since a type may hold itself
    if field.enum_type:
        names = {value.number: value.name for value in reversed(field.enum_type.values)}
        return lambda number: names.get(number, str(number))
    if field.type == FieldDescriptor.TYPE_FLOAT:
        return lambda value: float(str(np.float32(value)))  # 19.99, not 19.9899997
    return None
