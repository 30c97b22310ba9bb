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
    Refused,
    bounded_values,
    by_column,
)
from shoal.schemas.formats.json import JsonDecoder
from shoal.schemas.rows import Message
from shoal.schemas.settings.pipeline import SchemaRegistry
from shoal.schemas.settings.source import Source

_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')
_UPSERTS = ("c", "r", "u")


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
        return by_column(rows) if plain else None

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
            return super().unwrap(event)
        if "op" not in event or not ("after" in event or "before" in event or "source" in event):
            return [_flattened(connect.apply_schema(event, schema))]
        match event["op"]:
            case op if op in _UPSERTS:
                return [_row(event, "after", schema)]
            case "d":
                return [Deletion(_row(event, "before", schema) if event.get("before") else ())]
            case "m":  # a message in the log, which changes no row
                return []
            case "t":
                raise Refused("the event truncates the table, and Shoal deletes only row by row")
        raise Refused("the event's op is none of r, c, u and d", "field", "op")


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
    if not isinstance(row, dict):
        raise Refused(f"the event has no row in `{side}`", "field", side)
    return row


def _flattened(row: Document) -> Document:
    """An event that Debezium's ExtractNewRecordState has reduced to its row."""
    columns = {name: value for name, value in row.items() if not name.startswith("__")}
    if row.get("__deleted") in ("true", True) or row.get("__op") == "d":
        return Deletion(columns)
    return columns
