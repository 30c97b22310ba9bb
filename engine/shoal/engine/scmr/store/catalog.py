"""The records by slot: as stored, and by their names.

A deleted record leaves a grave, which holds its ids and position but no values, so that a redriven
message cannot bring it back. The slot is free once the grave expires.
"""

import heapq
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import islice

import msgspec
import numpy as np

from shoal.engine.scmr.store.edition import Edition
from shoal.engine.scmr.store.entries import Entry, viewed
from shoal.engine.scmr.store.name_index import NameIndex, name_key
from shoal.engine.scmr.store.saved_index import Files, SavedIndex
from shoal.engine.stores import Changes, Store
from shoal.schemas.rows import Member
from shoal.schemas.values.dates import DAY_MS

_RECENT = 30_000
_PREFIX = b"r"
CHUNK = 256  # changes that go to the loops together
_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder(Entry).decode
Restated = tuple[int, Entry | None, Entry | None]  # a slot, its indexed entry and its stored one


class Catalog:
    """It is of use once `catch_up` has nothing left. Until then, others may write to its store."""

    def __init__(self, store: Store, edition: Edition, saved: SavedIndex | None = None) -> None:
        self._store, self.edition, self._saved = store, edition, saved
        self._recent: dict[int, Entry | None] = {}  # a cache of the store
        self.unsaved: dict[int, Entry | None] = {}
        self.ids, self.keys = NameIndex(), NameIndex()
        self._is_free, self._first_free = bytearray(), 0  # by slot; and none is before that
        self._graves: list[tuple[int, int]] = []
        self._unread: Iterator[tuple[bytes, bytes]] | None = None  # until it begins to read
        self._stale: dict[int, bytes | None] = {}  # what the indexes take these slots to hold

    @property
    def slots(self) -> int:
        return len(self._is_free)

    @property
    def has_begun(self) -> bool:
        return self._unread is not None

    @property
    def lag(self) -> int:
        """In changes that it was told of, and has not caught up with."""
        return len(self._stale)

    def load_index(self) -> Files:
        """Starts from the saved indexes, if there are any. Returns all their files."""
        files = self._saved.load() if self._saved else {}
        if self._saved and files:
            self._use(files)
            self._is_free = bytearray(files["free"].data)
            self._graves = files["graves"].view("<i8, <i8").tolist()
            self._unread, self._stale = iter(()), self._saved.changed()
        return files

    def _use(self, files: Files) -> None:
        self.ids, self.keys = (NameIndex(files[name].view(np.uint32)) for name in ("ids", "keys"))

    def is_index_due(self, urgently: bool) -> bool:
        return bool(self._saved and self._saved.is_due(self.slots, urgently))

    def save_index(self, others: Mapping[str, Iterable[np.ndarray]] = {}) -> Files:
        """Only while the store is as committed, and this has caught up with it."""
        assert self._saved and not self._stale and not self.unsaved
        own: dict[str, Iterable[np.ndarray]] = {
            "ids": self.ids.next_run(self.slots),
            "keys": self.keys.next_run(self.slots),
            "free": [np.array(self._is_free)],
            "graves": [np.array(self._graves, np.int64)],
        }
        self._use(files := self._saved.save({**own, **others}, self.slots))
        return files

    def follow(self, changes: Changes) -> None:
        """Call before changes that were made elsewhere are written to its store."""
        slots = [int.from_bytes(key[1:]) for key in changes if key.startswith(_PREFIX)]
        if self.has_begun and slots:
            self._note(slots)
            self._stale |= {slot: self._stored(slot) for slot in slots if slot not in self._stale}

    def _note(self, slots: list[int]) -> None:
        if self._saved and slots:
            old = {slot: self._stored(slot) for slot in self._saved.unnoted(slots)}
            self._saved.note(old, max(slots) + 1)

    def _stored(self, slot: int) -> bytes | None:
        return self._store.get(_PREFIX + slot.to_bytes(4))

    def catch_up(self) -> list[Restated]:
        """Indexes some entries as they are stored, and returns them."""
        self._unread = self._unread or self._store.scan(_PREFIX)  # as the store is now
        restated: list[Restated] = [
            (int.from_bytes(key[1:]), None, self._read(value))
            for key, value in islice(self._unread, CHUNK)
        ]
        if not restated:
            for _ in range(min(CHUNK, len(self._stale))):
                slot, old = self._stale.popitem()
                before, now = (self._read(e) if e else None for e in (old, self._stored(slot)))
                restated.append((slot, before, now))
        for slot, before, now in restated:
            self._is_free += b"\1" * (slot + 1 - self.slots)
            self._is_free[slot] = not now
            if before:
                self._unname(slot, before)
            if now and now.id is not None:
                self.ids.add(name_key(now.source, now.id), slot)
            if now:
                self._index(slot, now, None)
        while not restated and self._graves and not self._is_buried(*self._graves[0]):
            heapq.heappop(self._graves)
        self._recent.clear()
        return restated

    def _is_buried(self, deleted_ms: int, slot: int) -> bool:
        entry = None if self._is_free[slot] else self.get(slot)
        return bool(entry and entry.fields is None and entry.deleted_ms == deleted_ms)

    def _unname(self, slot: int, entry: Entry) -> None:
        if entry.id is not None:
            self.ids.remove(name_key(entry.source, entry.id), slot)
        if entry.key is not None:
            self.keys.remove(name_key(entry.source, entry.key), slot)

    def entries(self, first: int, count: int) -> Iterator[Entry]:
        slots = range(first, min(first + count, self.slots))
        return (self.get(slot) for slot in slots if not self._is_free[slot])

    def _read(self, stored: bytes) -> Entry:
        entry = _decode(stored)
        is_current = entry.spelling == self.edition.spelling or entry.fields is None
        return entry if is_current else viewed(entry, self.edition)

    def get(self, slot: int) -> Entry:
        entry = self.unsaved.get(slot) or self._recent.get(slot)
        if not entry:
            if len(self._recent) > 2 * _RECENT:
                self._recent.clear()
            entry = self._recent[slot] = self._read(self._stored(slot) or b"")
        return entry

    def name(self, slot: int) -> Member:
        entry = self.get(slot)
        return Member(entry.source, entry.id or "")

    def find(self, source: str, id: str, create: bool = False) -> tuple[int, Entry | None]:
        """A record's slot and entry. For one never seen: a new slot if asked, or else -1."""
        key = name_key(source, id)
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
        found = [(slot, self.get(slot)) for slot in self.keys.slots(name_key(source, key))]
        found = [(slot, e) for slot, e in found if e.key == key and e.source == source]
        slot, entry = self.find(source, key)
        return [*found, (slot, entry)] if entry and entry.key is None else found

    def new_slot(self) -> int:
        if (slot := self._is_free.find(1, self._first_free)) < 0:
            slot = self.slots
            self._is_free.append(0)
        self._is_free[slot], self._first_free = 0, slot + 1
        return slot

    def put(self, slot: int, entry: Entry, old: Entry | None) -> None:
        self.unsaved[slot] = entry
        if old or entry.key is not None or entry.fields is None:
            self._index(slot, entry, old)

    def _index(self, slot: int, entry: Entry, old: Entry | None) -> None:
        if entry.key != (old_key := old.key if old else None):
            if old_key is not None:
                self.keys.remove(name_key(entry.source, old_key), slot)
            if entry.key is not None:
                self.keys.add(name_key(entry.source, entry.key), slot)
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
            if not self._is_buried(deleted_ms, slot):
                continue
            entry = self.get(slot)
            if slot in kept:
                self.put(
                    slot, msgspec.structs.replace(entry, deleted_ms=through_ms + DAY_MS), entry
                )
                continue
            self._unname(slot, entry)
            self.unsaved[slot] = None
            self._is_free[slot], self._first_free = 1, min(slot, self._first_free)

    def save(self) -> dict[bytes, bytes | None]:
        unsaved, self.unsaved = self.unsaved, {}
        self._note(list(unsaved))
        self._recent.update(unsaved)
        if len(self._recent) > _RECENT:
            self._recent = dict(
                islice(self._recent.items(), len(self._recent) - _RECENT // 2, None)
            )
        return {
            _PREFIX + slot.to_bytes(4): _encode(entry) if entry else None
            for slot, entry in unsaved.items()
        }
