"""Avro. Each message is read with the schema that wrote it, so schemas may evolve freely."""

import json
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import fastavro
import numpy as np
from fastavro import _read_py
from fastavro.read import LOGICAL_READERS

from shoal.schemas.formats import connect, framing
from shoal.schemas.formats.decoder import Decoder, Refused, too_deep, unusable_schema
from shoal.schemas.formats.registry import Registry, SchemaText
from shoal.schemas.rows import Message
from shoal.schemas.settings.pipeline import SchemaRegistry
from shoal.schemas.settings.source import Source

_BASES = "int", "long", "float", "string", "bytes", "fixed", "record"
# Avro's own types, by the Connect type that is read alike. fastavro's readers fail on some values.
_STANDARD = {
    "decimal": connect.DECIMAL,
    "date": "io.debezium.time.Date",
    "time-millis": "io.debezium.time.Time",
    "time-micros": "io.debezium.time.MicroTime",
    **{
        f"{zone}timestamp-{unit}": f"io.debezium.time.{prefix}Timestamp"
        for zone in ("", "local-")
        for unit, prefix in (("millis", ""), ("micros", "Micro"), ("nanos", "Nano"))
    },
}
_BIG_DECIMAL = {
    "type": "record",
    "name": "BigDecimal",
    "fields": [{"name": "unscaled", "type": "bytes"}, {"name": "scale", "type": "int"}],
}


def _logical_readers(types: connect.Readers) -> connect.Readers:
    """By name: functions of a value and its schemas."""

    def of_value(read: Callable[[Any], object]) -> Callable[..., object]:
        return lambda value, *schemas: read(value)

    def big_decimal(data: bytes) -> object:
        parts: Any = fastavro.schemaless_reader(BytesIO(data), _BIG_DECIMAL)
        return decimal(parts["unscaled"], parts["scale"])

    decimal = types[connect.DECIMAL]
    return {name: of_value(read) for name, read in types.items()} | {
        connect.DECIMAL: lambda value, schema, _: decimal(value, schema.get("scale", 0)),
        "big-decimal": of_value(big_decimal),
        # A 32-bit float is read as the shortest decimal that it stands for: 19.99, not 19.9899997.
        "shortest": of_value(lambda value: float(str(np.float32(value)))),
    }


LOGICAL_READERS.update(
    (f"{base}-shoal.{part}.{name}", read)
    for part, types in (("value", connect.VALUE_TYPES), ("key", connect.KEY_TYPES))
    for name, read in _logical_readers(types).items()
    for base in _BASES
)


class AvroReader:
    def __init__(self, schema: SchemaText, part: framing.Part = "value") -> None:
        self._is_recursive, self._ours = False, f"shoal.{part}."
        try:
            self._named: dict[str, Any] = {}
            for text in schema.references.values():
                fastavro.parse_schema(json.loads(text), self._named)
            parsed = fastavro.parse_schema(json.loads(schema.text), self._named)
            self._defined: set[str] = set()
            self._schema = fastavro.parse_schema(self._expand(parsed, ()))
        except Refused:
            raise
        except Exception as error:  # fastavro has no one class for a bad schema
            raise Refused(f"it is not a valid Avro schema ({str(error)[:100]})") from None
        # The compiled reader would overflow the C stack on a value nested deeply enough.
        self._read: Any = (_read_py if self._is_recursive else fastavro).schemaless_reader

    def read(self, data: bytes) -> object:
        stream = BytesIO(data)
        try:
            value = self._read(stream, self._schema)
        except RecursionError:
            raise too_deep() from None
        except Exception:  # nor for bad bytes
            raise Refused("the bytes do not fit their Avro schema") from None
        if stream.tell() < len(data):
            raise Refused("bytes are left over after the Avro record; check its schema")
        return value

    def _expand(self, node: Any, inside: tuple[str, ...]) -> Any:
        """Writes out the types that other schemas define, and names our logical types."""
        if isinstance(node, list):
            return [self._expand(choice, inside) for choice in node]
        if isinstance(node, str):
            self._is_recursive |= node in inside
            if node in self._named and node not in self._defined:
                return self._expand(self._named[node], inside)
            return (
                {"type": node, "logicalType": self._ours + "shortest"} if node == "float" else node
            )
        node = {key: value for key, value in node.items() if not key.startswith("__")}
        if "name" in node:
            if node["name"] in self._defined:
                return self._expand(node["name"], inside)
            self._defined.add(node["name"])
            inside = (*inside, node["name"])
        logical = str(node.get("logicalType") or node.get("connect.name"))
        logical = "shortest" if node["type"] == "float" else logical
        node["logicalType"] = self._ours + _STANDARD.get(logical, logical)  # others stay plain
        if "items" in node and self._takes_no_bytes(node["items"]):
            raise Refused("it has an array of empty items, whose length nothing would bound")
        for key in node.keys() & {"items", "values"}:
            node[key] = self._expand(node[key], inside)
        if "fields" in node:  # defaults serve only a reader with another schema
            node["fields"] = [
                {"name": field["name"], "type": self._expand(field["type"], inside)}
                for field in node["fields"]
            ]
        return node

    def _takes_no_bytes(self, node: Any) -> bool:
        node = self._named.get(node, node) if isinstance(node, str) else node
        if not isinstance(node, dict):
            return bool(node == "null")
        if "fields" in node:
            return all(self._takes_no_bytes(field["type"]) for field in node["fields"])
        return bool(node["type"] == "null" or node.get("size") == 0)


class AvroDecoder(Decoder):
    def __init__(self, source: Source, registry: SchemaRegistry | None) -> None:
        super().__init__(source, registry)
        self._registry = Registry(registry, "AVRO", AvroReader, source.topic)
        self._keys = Registry(
            registry, "AVRO", partial(AvroReader, part="key"), source.topic, "key"
        )
        self._local = None
        if source.schema:
            try:
                self._local = AvroReader(SchemaText(Path(source.schema).read_text("utf-8-sig"), {}))
            except (Refused, OSError, ValueError) as error:
                raise unusable_schema(error) from None

    def parse(self, value: bytes, message: Message) -> object:
        header = framing.header(message, "value")
        if self._local and not (header and self._registry):
            try:
                return self._local.read(value)
            except Refused:  # a bare record can start like a prefix, so that is tried second
                if not framing.prefix_length(value):
                    raise
            if not self._registry:
                return self._local.read(framing.split(value)[1])
        schema_id, data = framing.split(header + value if header else value)
        return self._registry.get(schema_id).read(data)

    def key(self, message: Message) -> object:
        framed = framing.read_key(message, self._keys, AvroReader.read)
        return framed[0] if framed else super().key(message)
