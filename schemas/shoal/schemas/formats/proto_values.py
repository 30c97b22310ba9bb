"""A Protobuf message as a document. A field that cannot be absent is there even when it is zero."""

from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.json_format import MessageToDict

from shoal.schemas import limits
from shoal.schemas.formats.connect import read_decimal
from shoal.schemas.formats.decoder import too_many_records
from shoal.schemas.values.dates import format_time

Convert = Callable[[Any], Any]
_WELL_KNOWN: dict[str, Convert] = {
    "google.protobuf.Timestamp": lambda time: format_time(time.ToMilliseconds()),
    "google.protobuf.Duration": lambda span: span.seconds + span.nanos / 1e9,
    "google.protobuf.Struct": MessageToDict,
    "google.protobuf.Value": MessageToDict,
    "google.protobuf.ListValue": MessageToDict,
    "google.type.Date": lambda d: f"{d.year:04}-{d.month:02}-{d.day:02}" if d.day else None,
    "confluent.type.Decimal": lambda number: read_decimal(number.value or b"\0", number.scale),
}


@lru_cache(maxsize=4096)
def converter(descriptor: Any) -> Convert:
    if descriptor.full_name in _WELL_KNOWN:
        return _WELL_KNOWN[descriptor.full_name]
    if descriptor.file.name == "google/protobuf/wrappers.proto":
        return attrgetter("value")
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
