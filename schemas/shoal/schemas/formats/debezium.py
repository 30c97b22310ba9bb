"""Debezium's change events, in JSON or Avro, as the rows that they leave behind."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec

from shoal.schemas.formats import connect, framing
from shoal.schemas.formats.decoder import (
    Columns,
    Decoder,
    Deletion,
    Document,
    Event,
    Refused,
    Truncate,
    bounded_values,
    by_column,
)
from shoal.schemas.formats.json import JsonDecoder
from shoal.schemas.formats.placeholders import SCALAR_FORMS, UNAVAILABLE, is_unavailable
from shoal.schemas.rows import Message
from shoal.schemas.settings.pipeline import SchemaRegistry
from shoal.schemas.settings.source import Source

_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')
_UPSERTS = ("c", "r", "u")
_ENVELOPE = {"op", "before", "after", "source", "transaction", "ts_ms", "ts_us", "ts_ns"}


class DebeziumDecoder(JsonDecoder):
    def __init__(self, source: Source, registry: SchemaRegistry | None) -> None:
        super().__init__(source, registry)
        self._avro: Decoder | None = None
        if registry or source.schema:
            from shoal.schemas.formats.avro import AvroDecoder

            self._avro = AvroDecoder(source, registry)

    def columns(self, messages: Sequence[Message]) -> Columns | None:
        try:
            events = list(map(msgspec.json.decode, bounded_values(messages) or ()))
            rows = [event["after"] for event in events if event["op"] in _UPSERTS]
        except msgspec.DecodeError, ValueError, RecursionError, LookupError, TypeError:
            return None
        plain = len(rows) == len(messages) and set(map(type, rows)) == {dict}
        if not plain:
            return None
        size, types, read, _ = by_column(rows)
        return Columns(size, types, lambda name: _settled_column(read(name)), events)

    def parse(self, value: bytes, message: Message) -> object:
        if self._avro and not _is_json(value):
            return self._avro.parse(value, message)
        if framing.prefix_length(value) and not _is_json(value):
            raise Refused("the event is framed Avro, which needs a `schema_registry` block")
        return super().parse(value, message)

    def key(self, message: Message) -> object:
        if self._avro and not _is_json(message.key() or b""):
            return self._avro.key(message)
        return super().key(message)

    def are_records(self, parsed: Sequence[Any]) -> bool:
        return False

    def unwrap(self, parsed: object) -> list[Document]:
        schema, event = connect.split_wrapper(parsed)
        if type(event) is not dict:
            if isinstance(event, list):
                raise Refused("the message is not one Debezium event")
            # `JsonConverter` writes a flattened delete as the text null.
            return super().unwrap(Deletion() if event is None else event)
        if not is_envelope(event):
            return [_flattened(connect.apply_schema(event, schema))]
        match event["op"]:
            case op if op in _UPSERTS:
                if type(event.get("before")) is dict:
                    event = event | {"before": _row(event, "before", schema)}
                return [_event(Event, _row(event, "after", schema), event)]
            case "d":
                row = _row(event, "before", schema) if event.get("before") else {}
                return [_event(Deletion, row, event)]
            case "t":
                return [_event(Truncate, {}, event)]
            case "m":  # a message in the log, which changes no row
                return []
        raise Refused("the event's op is none of r, c, u, d and t", "field", "op")


def is_envelope(event: Document) -> bool:
    """A flattened row may have columns with the names of an envelope's parts."""
    source = event.get("source")
    return "op" in event and (
        (len(event) > 1 and event.keys() <= _ENVELOPE and type(source) is not str)
        or dict in (type(event.get("after")), type(event.get("before")))
        or (type(source) is dict and not source.keys().isdisjoint(("connector", "ts_ms", "db")))
    )


def _is_json(data: bytes) -> bool:
    return bool(_JSON.match(data, framing.prefix_length(data)))


def _row(event: Document, side: str, schema: object) -> Document:
    row = event.get(side)
    if isinstance(row, str):  # MongoDB's documents
        try:
            row = msgspec.json.decode(row)
        except msgspec.DecodeError, UnicodeError, RecursionError:
            row = None
    elif schema:
        row = connect.apply_schema(row, schema, side)
    if isinstance(row, dict):
        return {name: _settled(cell) for name, cell in row.items()}
    advice = "; set MongoDB's capture.mode to change_streams_update_full"
    cause = f"the event has no row in `{side}`{advice * ('updateDescription' in event)}"
    raise Refused(cause, "field", side)


def _settled(cell: object) -> object:
    """With one placeholder for all types, and the decimals that need no schema."""
    if type(cell) is dict:
        return connect.with_own_scale(cell)
    if type(cell) is list and cell and type(cell[0]) is dict:
        return [connect.with_own_scale(item) if type(item) is dict else item for item in cell]
    return UNAVAILABLE if is_unavailable(cell) else cell


def _settled_column(cells: list[object]) -> list[object]:
    is_plain = {dict, list}.isdisjoint(map(type, cells)) and SCALAR_FORMS.isdisjoint(cells)
    return cells if is_plain else list(map(_settled, cells))


def _event(kind: type[Event], row: Document, envelope: Document) -> Event:
    event = kind(row)
    event.envelope = envelope
    return event


def _flattened(row: Document) -> Document:
    """An event that Debezium's ExtractNewRecordState has reduced to its row, and `add.fields`."""
    columns = {name: _settled(cell) for name, cell in row.items() if not name.startswith("__")}
    added = {name[2:]: value for name, value in row.items() if name.startswith("__")}
    # Its own `ts_ms` is when the connector saw the event.
    source = {name.removeprefix("source_"): v for name, v in added.items() if name[:3] != "ts_"}
    is_deleted = added.get("deleted") in ("true", True) or added.get("op") == "d"
    envelope = {"op": added.get("op"), "source": source}
    envelope |= {"before": None} if "deleted" in added else {}  # its deletes are rows too
    return _event(Deletion if is_deleted else Event, columns, envelope)
