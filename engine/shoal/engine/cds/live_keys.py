"""A model's live keys: those used lately in memory, and the others in the store alone.

- The stream that was last got stays in memory. Any other may leave at the next `get` or `weigh`.
- Where a key is changes no result.
"""

import heapq
from collections import OrderedDict
from functools import cache

import msgspec

from shoal.engine.cds.plan import Plan
from shoal.engine.cds.reshaping import Shape
from shoal.engine.cds.saved import NEVER, Entries, SavedStream, entries_at, entries_by_key, retired
from shoal.engine.stores import Store
from shoal.schemas.outputs.clusters import ClusterEvent, KeySummary

_SHELVED_BYTES = 250  # the objects that a key in the store still needs, besides its places


class _Shelved(msgspec.Struct, gc=False):
    places: bytes
    due: int
    clusters: int


class Figures(msgspec.Struct):
    keys: int
    keys_on_disk: int
    clusters: int
    memory_bytes: int
    cells: int  # this and the rest are of the keys in memory
    granularity: float
    dsf: float


class LiveKeys:
    def __init__(self, plan: Plan, first: Shape, store: Store, most_bytes: int) -> None:
        """A stream has the plan that it was saved by: `plan`, unless the settings have changed."""

        @cache
        def plan_of(shape: Shape | None) -> Plan:
            shape = shape or first
            return plan if shape == Shape.of(plan.settings) else shape.plan(plan.settings)

        self._plan, self._plan_of, self._store = plan, plan_of, store
        self._most_bytes, self._bytes = most_bytes, 0
        self._held: OrderedDict[str, SavedStream] = OrderedDict()  # the longest unused first
        self._shelved: dict[str, _Shelved] = {}
        self._shelved_clusters = 0
        self._unmeasured: set[str] = set()
        self._figures: dict[str, tuple[int, int, float, float, bool]] = {}
        self.unsaved: dict[str, SavedStream] = {}
        self.changes: dict[bytes, bytes | None] = {}
        for key, entries in entries_by_key(store):
            stream = self._load(key, entries)
            if not self._shelved:
                stream.wake()
            self.weigh(stream)
            if self._shelved:  # the rest would only push out those that are awake
                self._shelve(stream)

    def names(self) -> list[str]:
        return sorted([*self._held, *self._shelved])

    def get(self, key: str, awake: bool = True) -> SavedStream | None:
        if stream := self._held.get(key):
            self._held.move_to_end(key)
            if not awake or stream.clustering:
                return stream
        elif shelved := self._shelved.pop(key, None):
            self._count_shelved(key, shelved, -1)
            stream = self._load(key, entries_at(self._read, key, shelved.places))
        else:
            return None
        if awake:
            stream.wake()
            self._unmeasured.add(key)
        self.weigh(stream)
        return stream

    def history(self, key: str) -> list[ClusterEvent] | None:
        """Also of a key that has expired."""
        found = self.get(key, awake=False) or retired(self._read, key)
        return list(found.history) if found else None

    def open(self, key: str) -> SavedStream:
        stream = self._held[key] = SavedStream(self._plan, key)
        stream.resume(self._read)
        self.weigh(stream)
        return stream

    def weigh(self, stream: SavedStream) -> None:
        """Counts the memory of the stream that was last got, and makes room for it."""
        self._reweigh(stream)
        self._make_room()

    def due_before(self, horizon: int) -> list[str]:
        """And those that have an earlier plan. The first is last."""
        due = [key for key, stream in self._held.items() if self._due(stream) < horizon]
        due += (key for key, shelved in self._shelved.items() if shelved.due < horizon)
        return sorted(due, reverse=True)

    def retire(self, stream: SavedStream) -> None:
        stream.retire(self.changes)
        self._drop(stream)

    def save(self) -> dict[bytes, bytes | None]:
        for stream in self.unsaved.values():
            stream.save(self.changes)
            self._reweigh(stream)
        self._unmeasured.update(self.unsaved)
        self.unsaved.clear()
        self._make_room()
        changes, self.changes = self.changes, {}
        return changes

    def fullest(self, limit: int) -> list[KeySummary]:
        streams = heapq.nsmallest(limit, self._held.values(), lambda s: (-s.window.points, s.key))
        return [KeySummary(s.key, s.window.points, len(s.sizes)) for s in streams]

    def figures(self) -> Figures:
        for key in self._unmeasured.union(self.unsaved):
            self._reweigh(stream := self._held[key])
            self._figures[key] = len(stream.sizes), *stream.grid_figures(), bool(stream.clustering)
        self._unmeasured.clear()
        sums = [sum(column) for column in zip(*self._figures.values(), strict=True)] or [0] * 5
        clusters, cells, granularity, dsf, clustered = sums
        return Figures(
            keys=len(self._held) + len(self._shelved),
            keys_on_disk=len(self._shelved),
            clusters=clusters + self._shelved_clusters,
            memory_bytes=self._bytes,
            cells=cells,
            granularity=granularity / max(clustered, 1),
            dsf=dsf / max(clustered, 1),
        )

    def _read(self, name: bytes) -> bytes | None:
        return self.changes[name] if name in self.changes else self._store.get(name)

    def _load(self, key: str, entries: Entries) -> SavedStream:
        stream = self._held[key] = SavedStream(self._plan, key)
        stream.load(entries, self._plan_of)
        self._unmeasured.add(key)
        return stream

    def _due(self, stream: SavedStream) -> int:
        return stream.due if stream.plan is self._plan else NEVER - 1

    def _reweigh(self, stream: SavedStream) -> None:
        before, stream.weighed_bytes = stream.weighed_bytes, stream.memory_bytes
        self._bytes += stream.weighed_bytes - before

    def _make_room(self) -> None:
        while self._bytes > self._most_bytes and len(self._held) > 1:
            self._shelve(next(iter(self._held.values())))

    def _shelve(self, stream: SavedStream) -> None:
        stream.save(self.changes)
        shelved = _Shelved(stream.places(), self._due(stream), len(stream.sizes))
        self._shelved[stream.key] = shelved
        self._count_shelved(stream.key, shelved, 1)
        self._drop(stream)

    def _count_shelved(self, key: str, shelved: _Shelved, sign: int) -> None:
        self._bytes += sign * (_SHELVED_BYTES + len(key) + len(shelved.places))
        self._shelved_clusters += sign * shelved.clusters

    def _drop(self, stream: SavedStream) -> None:
        self._bytes -= stream.weighed_bytes
        self._unmeasured.discard(stream.key)
        for by_key in (self._held, self.unsaved, self._figures):
            by_key.pop(stream.key, None)
