"""The records by slot: as stored, and by their names.

A deleted record leaves a grave, which holds its ids and position but no values, so that a redriven
message cannot bring it back. The slot is free once the grave expires.
"""

import heapq
from collections.abc import Container, Iterator
from itertools import islice
from typing import Any, Literal

import msgspec

from shoal.engine.scmr.store.edition import Edition
from shoal.engine.scmr.store.multimap import NameIndex
from shoal.engine.stores import Store
from shoal.schemas.limits import MAX_FIELDS, MAX_RECORD_BYTES
from shoal.schemas.rows import Logged, Parts
from shoal.schemas.values.dates import DAY_MS

_RECENT = 30_000
_PREFIX = b"r"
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
_decode = msgspec.json.Decoder(Entry).decode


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


class Catalog:
    def __init__(self, store: Store, edition: Edition) -> None:
        self._store, self._edition = store, edition
        self._recent: dict[int, Entry | None] = {}  # a cache of the store
        self.unsaved: dict[int, Entry | None] = {}
        self.slots = 0
        self.ids, self.keys = NameIndex(), NameIndex()
        self._free: list[int] = []
        self._graves: list[tuple[int, int]] = []

    def load(self) -> Iterator[tuple[int, Entry]]:
        """Indexes every stored entry, and yields those of live records."""
        for key, value in self._store.scan(_PREFIX):
            slot, entry = int.from_bytes(key[1:]), self._read(value)
            self._free += range(self.slots, slot)
            self.slots = slot + 1
            if entry.id is not None:
                self.ids.add(NameIndex.key(entry.source, entry.id), slot)
            self._index(slot, entry, None)
            if entry.fields is not None:
                yield slot, entry

    def _read(self, stored: bytes) -> Entry:
        entry = _decode(stored)
        is_current = entry.spelling == self._edition.spelling or entry.fields is None
        return entry if is_current else viewed(entry, self._edition)

    def get(self, slot: int) -> Entry:
        entry = self.unsaved.get(slot) or self._recent.get(slot)
        if not entry:
            if len(self._recent) > 2 * _RECENT:
                self._recent.clear()
            entry = self._recent[slot] = self._read(
                self._store.get(_PREFIX + slot.to_bytes(4)) or b""
            )
        return entry

    def find(self, source: str, id: str, create: bool = False) -> tuple[int, Entry | None]:
        """A record's slot and entry. For one never seen: a new slot if asked, or else -1."""
        key = NameIndex.key(source, id)
        for slot in self.ids.slots(key):
            entry = self.get(slot)
            if entry.id == id and entry.source == source:
                return slot, entry
        if not create:
            return -1, None
        self.ids.add(key, slot := self.new_slot())
        return slot, None

    def under_key(self, source: str, key: str) -> list[tuple[int, Entry]]:
        """The records and graves that came with this message key."""
        found = [(slot, self.get(slot)) for slot in self.keys.slots(NameIndex.key(source, key))]
        found = [(slot, e) for slot, e in found if e.key == key and e.source == source]
        slot, entry = self.find(source, key)
        return [*found, (slot, entry)] if entry and entry.key is None else found

    def new_slot(self) -> int:
        if self._free:
            return heapq.heappop(self._free)
        self.slots += 1
        return self.slots - 1

    def put(self, slot: int, entry: Entry, old: Entry | None) -> None:
        self.unsaved[slot] = entry
        if old or entry.key is not None or entry.fields is None:
            self._index(slot, entry, old)

    def _index(self, slot: int, entry: Entry, old: Entry | None) -> None:
        if entry.key != (old_key := old.key if old else None):
            if old_key is not None:
                self.keys.remove(NameIndex.key(entry.source, old_key), slot)
            if entry.key is not None:
                self.keys.add(NameIndex.key(entry.source, entry.key), slot)
        if entry.fields is None:
            heapq.heappush(self._graves, (entry.deleted_ms, slot))

    def has_graves(self, through_ms: int) -> bool:
        return bool(self._graves) and self._graves[0][0] <= through_ms

    def expire(self, through_ms: int, kept: Container[int]) -> None:
        """Frees the slots of old graves. Those in `kept` are looked at again later."""
        while self.has_graves(through_ms):
            deleted_ms, slot = heapq.heappop(self._graves)
            while self._graves and self._graves[0] == (deleted_ms, slot):
                heapq.heappop(self._graves)
            entry = self.get(slot)
            if entry.fields is not None or entry.deleted_ms != deleted_ms:
                continue
            if slot in kept:
                self.put(
                    slot, msgspec.structs.replace(entry, deleted_ms=through_ms + DAY_MS), entry
                )
                continue
            if entry.id is not None:
                self.ids.remove(NameIndex.key(entry.source, entry.id), slot)
            if entry.key is not None:
                self.keys.remove(NameIndex.key(entry.source, entry.key), slot)
            self.unsaved[slot] = None
            heapq.heappush(self._free, slot)

    def save(self) -> dict[bytes, bytes | None]:
        unsaved, self.unsaved = self.unsaved, {}
        self._recent.update(unsaved)
        if len(self._recent) > _RECENT:
            self._recent = dict(
                islice(self._recent.items(), len(self._recent) - _RECENT // 2, None)
            )
        return {
            _PREFIX + slot.to_bytes(4): _encode(entry) if entry else None
            for slot, entry in unsaved.items()
        }
