"""Protobuf. After the schema's id, indexes say which of the schema's messages follows."""

from pathlib import Path
from typing import Any

from google.protobuf import json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError

from shoal.schemas import limits
from shoal.schemas.formats import framing, proto_schema
from shoal.schemas.formats.decoder import Decoder, Refused, unusable_schema
from shoal.schemas.formats.proto_values import converter
from shoal.schemas.formats.registry import Registry, SchemaText
from shoal.schemas.rows import Message
from shoal.schemas.settings.pipeline import SchemaRegistry
from shoal.schemas.settings.source import Source
from shoal.schemas.values.names import suggest

Indexes = tuple[int, ...]


class ProtobufReader:
    """Reads the messages of one schema."""

    def __init__(self, file: Any, is_local: bool = False) -> None:
        self._is_local = is_local
        self.indexes: dict[str, Indexes] = {}  # by full name
        self._types: dict[Indexes, tuple[Any, Any]] = {}
        declared = FileDescriptorProto.FromString(file.serialized_pb).message_type
        self._add(declared, file.message_types_by_name, ())

    def _add(self, declared: Any, descriptors: Any, outer: Indexes) -> None:
        for index, message in enumerate(declared):
            descriptor = descriptors[message.name]
            self.indexes[descriptor.full_name] = indexes = (*outer, index)
            parse = message_factory.GetMessageClass(descriptor).FromString
            self._types[indexes] = (parse, converter(descriptor))
            self._add(message.nested_type, descriptor.nested_types_by_name, indexes)

    def read_indexed(self, data: bytes) -> object:
        if data[:1] == b"\0":  # short for [0]
            return self.read((0,), data[1:])
        count, position = _zigzag(data, 0)
        indexes = []
        for _ in range(min(count, limits.MAX_DEPTH)):
            index, position = _zigzag(data, position)
            indexes.append(index)
        return self.read(tuple(indexes), data[position:])

    def read(self, indexes: Indexes, data: bytes) -> object:
        if indexes not in self._types:
            raise Refused("the message's indexes name no message of its Protobuf schema")
        parse, convert = self._types[indexes]
        try:
            parsed = parse(data)
            document = convert(parsed)
        except DecodeError, ValueError, OverflowError, json_format.Error:
            raise Refused("the bytes do not fit their Protobuf schema") from None
        # Another type's bytes often parse, as unknown fields beside zeros.
        if self._is_local and data and _is_blank(parsed, document):
            raise Refused("the message has none of the fields of its Protobuf schema")
        return document


def _registered(schema: SchemaText) -> ProtobufReader:
    return ProtobufReader(proto_schema.from_registry(schema))


def _is_blank(parsed: Any, document: object) -> bool:
    """Whether no field is set. `ListFields` is slow, and a number other than 0 settles it."""
    has_number = isinstance(document, dict) and any(
        value and type(value) is not str for value in document.values()
    )
    return not has_number and not parsed.ListFields()


def _zigzag(data: bytes, position: int) -> tuple[int, int]:
    """A signed varint, and the position after it."""
    number = 0
    for length, byte in enumerate(data[position : position + 5]):
        number |= (byte & 0x7F) << (7 * length)
        if byte < 0x80:
            return (number >> 1) ^ -(number & 1), position + length + 1
    raise Refused("the message's indexes are cut short")


class ProtobufDecoder(Decoder):
    def __init__(self, source: Source, registry: SchemaRegistry | None) -> None:
        super().__init__(source, registry)
        self._registry = Registry(registry, "PROTOBUF", _registered, source.topic)
        self._keys = Registry(registry, "PROTOBUF", _registered, source.topic, "key")
        self._local = None
        if source.schema:
            try:
                self._local = ProtobufReader(
                    proto_schema.from_file(Path(source.schema)), is_local=True
                )
                self._local_indexes = _choose(self._local.indexes, source.message)
            except (Refused, OSError) as error:
                raise unusable_schema(error) from None

    def parse_empty(self, message: Message) -> object:
        """Without a prefix, a message whose fields are all zero has no bytes."""
        if self._local or framing.header(message, "value"):
            return self.parse(b"", message)
        return super().parse_empty(message)

    def parse(self, value: bytes, message: Message) -> object:
        header = framing.header(message, "value")
        # No Protobuf message starts with the byte that a prefix starts with.
        if self._local and not header and not framing.prefix_length(value):
            return self._local.read(self._local_indexes, value)
        schema_id, data = framing.split(header + value if header else value)
        if self._local and not self._registry:
            return self._local.read_indexed(data)
        return self._registry.get(schema_id).read_indexed(data)

    def key(self, message: Message) -> object:
        framed = framing.read_key(message, self._keys, ProtobufReader.read_indexed)
        return framed[0] if framed else super().key(message)


def _choose(indexes: dict[str, Indexes], wanted: str | None) -> Indexes:
    if wanted is None:
        outermost = [name for name, place in indexes.items() if len(place) == 1]
        if len(outermost) != 1:
            raise Refused(f"say which `message` the topic holds: {', '.join(outermost)}")
        return (0,)
    for name in sorted(indexes, key=len):
        if f".{name}".endswith(f".{wanted}"):
            return indexes[name]
    raise Refused(f"it has no such `message`; {suggest(wanted, indexes)}")
