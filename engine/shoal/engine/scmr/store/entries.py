"""A record as it is stored."""

from typing import Any, Literal

import msgspec

from shoal.engine.scmr.store.edition import Edition
from shoal.schemas.limits import MAX_FIELDS, MAX_RECORD_BYTES
from shoal.schemas.rows import Logged, Parts

NOT_EMBEDDED = b""  # a field that is read as text until a rebuild has come to it
Stamp = tuple[int, int]  # a message's time, and the count of changes before it


class TableRow(msgspec.Struct, array_like=True, gc=False):
    """What `mirroring` knows of a record that is a table's row."""

    logged: Logged
    parts: Parts | None = None
    lacks: tuple[str, ...] = ()  # fields whose values have not been seen
    awaits: str | None = None  # the change of key that will bring them
    is_selected: bool = True  # or else `where` asks about one of them
    outlasts: Literal["delete", "tombstone"] | None = None  # that may come, of its key's last row


class Whereabouts(msgspec.Struct, array_like=True, gc=False):
    """What the directory of a spread model knows of a record. Its writes are numbered."""

    partition: int | None  # None once it has left one, until it is sent to the next
    since: int  # the first write that went there
    latest: int


class Entry(msgspec.Struct, array_like=True, gc=False):
    source: str
    id: str | None  # None for the grave of a message key that named no record
    key: str | None
    partition: int
    offset: int
    timestamp_ms: int
    fields: dict[str, Any] | None  # None for a grave
    size: int = 0  # see `size_of`
    deleted_ms: int = 0
    blocks: bytes = b""
    embeddings: dict[str, bytes] | None = None
    spelling: int = 1  # that gave its blocks; see `edition`
    embedder: int = 0
    stamp: Stamp | None = None  # of its last change
    stamps: dict[str, Stamp] | None = None  # of the fields that are older than that
    received: dict[str, Any] | None = None  # its fields, if other settings have since read them
    row: TableRow | None = None
    whereabouts: Whereabouts | None = None

    def stamp_of(self, field: str) -> Stamp:
        return (self.stamps or {}).get(field) or self.stamp or (self.timestamp_ms, 0)

    def is_after(self, other: Entry) -> bool:
        if self.partition == other.partition:
            return self.offset > other.offset
        mine, theirs = (entry.row.logged[:2] if entry.row else (0, 0) for entry in (self, other))
        if mine[0] and theirs[0] and mine != theirs:
            return mine > theirs
        return self.timestamp_ms > other.timestamp_ms


_encode = msgspec.json.Encoder().encode


def size_of(source: str, fields: dict[str, Any]) -> int:
    """What a record may add to an entity's message."""
    return len(_encode(fields)) + len(fields) * (len(source) + 4)


def is_too_large(fields: dict[str, Any], size: int) -> bool:
    is_long = size > MAX_RECORD_BYTES and len(_encode(fields)) > MAX_RECORD_BYTES
    return is_long or len(fields) > MAX_FIELDS


def viewed(entry: Entry, edition: Edition) -> Entry:
    """Nothing is dropped, so a field that is declared again comes back."""
    received = entry.received or entry.fields or {}
    fields = edition.view(entry.source, received)
    vectors = (entry.embedder == edition.embedder and entry.embeddings) or {}
    return msgspec.structs.replace(
        entry,
        fields=fields,
        received=None if fields == received else received,
        size=size_of(entry.source, fields),
        embeddings={n: vectors.get(n, NOT_EMBEDDED) for n in edition.embedded if n in fields}
        or None,
        embedder=edition.embedder,
    )
