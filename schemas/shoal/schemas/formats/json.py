"""JSON: an object, an array of them, or one a line; bare, framed, or in Kafka Connect's wrapper."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec

from shoal.schemas import limits
from shoal.schemas.formats import connect, framing
from shoal.schemas.formats.decoder import (
    Columns,
    Decoder,
    Document,
    Refused,
    bounded_values,
    too_many_records,
)
from shoal.schemas.formats.json_shape import JsonShape
from shoal.schemas.formats.registry import Registry, SchemaText
from shoal.schemas.rows import Message
from shoal.schemas.settings.pipeline import SchemaRegistry
from shoal.schemas.settings.source import Source

_decode = msgspec.json.Decoder().decode
_FAULTS = (msgspec.DecodeError, ValueError)


class JsonDecoder(Decoder):
    def __init__(self, source: Source, registry: SchemaRegistry | None) -> None:
        super().__init__(source, registry)
        self._shape, self._registry_settings = JsonShape(), registry
        self._validation = None
        if source.format == "json" and (source.schema or source.validate):
            from shoal.schemas.formats.json_schema import Validation

            self._validation = Validation(source, registry)

    def columns(self, messages: Sequence[Message]) -> Columns | None:
        if self._validation or self.source.records:
            return None
        values = bounded_values(messages)
        return self._shape.read(values) if values else None

    def parse_all(self, messages: Sequence[Message]) -> list[Any]:
        """Lets the library run through the values, and steps in only where it stops."""
        values: list[Any] = [message.value() or b"" for message in messages]
        if self._validation or max(map(len, values), default=0) > limits.MAX_MESSAGE_BYTES:
            return super().parse_all(messages)
        parsed: list[Any] = []
        remaining = map(_decode, values)
        while len(parsed) < len(values):
            try:
                parsed.extend(remaining)
            except (*_FAULTS, RecursionError):
                parsed.append(self.parse_guarded(messages[len(parsed)]))
        return parsed

    def parse(self, value: bytes, message: Message) -> object:
        parsed = _parse_text(value[framing.prefix_length(value) :])
        if self._validation:
            self._validation.check(parsed, value, message)
        return parsed

    def are_records(self, parsed: Sequence[Any]) -> bool:
        return super().are_records(parsed) and not [
            1 for item in parsed if "payload" in item and "schema" in item
        ]

    def unwrap(self, parsed: object) -> list[Document]:
        if isinstance(parsed, list):
            return super().unwrap([connect.unwrap(item) for item in parsed])
        return super().unwrap(connect.unwrap(parsed))

    def key(self, message: Message) -> object:
        key = message.key() or b""
        if framing.has_id(key):
            with suppress(*_FAULTS, RecursionError):
                data = _decode(key[framing.prefix_length(key) :])
                if len(key) != framing.LONG_BYTES or framing.read_key(
                    message, self._keys, lambda *_: data
                ):
                    return data
        return super().key(message)

    @cached_property
    def _keys(self) -> Registry[SchemaText]:
        return Registry(
            self._registry_settings, "JSON", lambda text: text, self.source.topic, "key"
        )


def _parse_text(value: bytes) -> object:
    try:
        return _parse_document(value)
    except Refused:
        lines = value.strip().split(b"\n", limits.MAX_RECORDS_PER_MESSAGE)
        if len(lines) < 2 or not lines[0].rstrip().endswith(b"}"):
            raise
    if len(lines) > limits.MAX_RECORDS_PER_MESSAGE:
        raise too_many_records()
    return [_parse_document(line) for line in lines if line.strip()]


def _parse_document(value: bytes) -> object:
    try:
        return _decode(value)
    except _FAULTS:
        pass
    # Python's own writer emits NaN. Reading it lets the dead letter name the field, or do without.
    try:
        parsed = json.loads(value)
        msgspec.json.encode(parsed)  # refuses lone surrogates
    except json.JSONDecodeError as error:
        raise Refused(f"the message is not JSON: {error.msg} (character {error.pos})") from None
    except ValueError:
        raise Refused("the message is not JSON: it holds bad Unicode or a huge number") from None
    return parsed
