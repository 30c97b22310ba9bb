"""Builds mappers and messages in few words."""

import json

from shoal.schemas.loading import parse_pipeline
from shoal.schemas.mapping import Mapper
from shoal.schemas.messages import PlainMessage

NOW_MS = 1_800_000_000_000


def clusters(*fields, **settings):
    return {"type": "clusters", "fields": list(fields), **settings}


def entities(fields=None, **settings):
    return {"type": "entities", "fields": fields or {}, **settings}


def mapper(model, registry=None, **source):
    """One source that feeds the model `m`."""
    written = {
        "name": "test",
        "sources": {"s": {"topic": "in", "to": "m", **source}},
        "models": {"m": model},
        "schema_registry": registry and {"url": registry.url},
    }
    return Mapper(parse_pipeline(written), "s")


def messages(*values):
    """Each is bytes, text, data to write as JSON, None, or a message."""

    def message(value, offset):
        if isinstance(value, PlainMessage):
            timestamp_ms = value.timestamp()[1]
            return PlainMessage(value.value(), value.key(), value.headers(), timestamp_ms, offset)
        return PlainMessage(as_bytes(value), offset=offset)

    return [message(value, offset) for offset, value in enumerate(values)]


def as_bytes(value):
    if value is None or isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value)).encode()


def keyed(key, value, **others):
    return PlainMessage(as_bytes(value), as_bytes(key), **others)


def run(mapper, *values):
    return mapper.map(messages(*values), 0, NOW_MS)


def points(mapped):
    return mapped.rows["m"].values.tolist() if mapped.rows else []


def records(mapped):
    return [(row.id, row.fields) for row in mapped.rows["m"].rows] if mapped.rows else []


def fields(mapper, *values):
    """The fields of every record, where nothing may be refused."""
    mapped = run(mapper, *values)
    assert mapped.refusals == []
    return [fields for _, fields in records(mapped)]


def refusal(mapper, value):
    mapped = run(mapper, value)
    assert mapped.rows == {}
    (only,) = mapped.refusals
    return only
