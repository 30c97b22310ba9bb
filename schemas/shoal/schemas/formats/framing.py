"""Confluent's framing: which schema wrote a key or value, by header or by prefix."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal
from uuid import UUID

from shoal.schemas.formats.decoder import Forbidden, Refused
from shoal.schemas.messages import headers_of
from shoal.schemas.rows import Message

if TYPE_CHECKING:
    from shoal.schemas.formats.registry import Registry

SchemaId = int | UUID
Part = Literal["key", "value"]
LONG_BYTES = 8  # of a key from Java's LongSerializer, which starts with zeros as a prefix does
_LENGTHS = {b"\0": 5, b"\1": 17}  # a version byte, then an id or a GUID


def prefix_length(data: bytes) -> int:
    """0 if the bytes do not start with a schema's id."""
    length = _LENGTHS.get(data[:1], 0)
    return length if len(data) >= length else 0


def header(message: Message, part: Part) -> bytes | None:
    """What a header holds in place of the prefix."""
    headers = headers_of(message)
    return dict(headers).get(f"__{part}_schema_id") if headers else None


def split(framed: bytes) -> tuple[SchemaId, bytes]:
    """The schema's id, and the bytes that follow it."""
    length = prefix_length(framed)
    if not length:
        raise Refused(
            "the message names no schema, by prefix or by header; "
            "for messages without Confluent's framing, give a `schema` file"
        )
    name = framed[1:length]
    return int.from_bytes(name) if length == 5 else UUID(bytes=name), framed[length:]


def read_key[T](
    message: Message, registry: Registry[T], read: Callable[[T, bytes], object]
) -> list[object]:
    """The key's data, as a list of one; empty if the key is not framed with a known schema."""
    named, key = header(message, "key") or b"", message.key() or b""
    if registry and (named or has_id(key)):
        try:
            schema_id, data = split(named + key)
            found = read(registry.get(schema_id), data)
            is_doubtful = not named and len(key) == LONG_BYTES
            return [] if is_doubtful and registry.is_foreign(int(schema_id)) else [found]
        except Refused as refused:
            return [refused] if isinstance(refused, Forbidden) else []
    return []


def has_id(key: bytes) -> bool:
    """No schema has the id 0, and serializers put a GUID only in a header."""
    return prefix_length(key) == _LENGTHS[b"\0"] and any(key[1:5])
