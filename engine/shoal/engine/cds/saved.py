"""A model's keys in its store.

| Entry | Holds | Written |
|---|---|---|
| `k` key `h` page | Counters, the grid, each cell's cluster, events | When a bucket closes |
| `k` key `c` bucket page | A bucket's counted cells | When its points are counted |
| `k` key `w` bucket offset | A run of a bucket's waiting points | Once, unless it is short |
| `r` key | The counters of a key that has expired | Once |

The tree and the density are not saved: loading works them out again from the buckets.
"""

import struct
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from itertools import groupby

import msgspec
import numpy as np

from shoal.engine.cds.bucket import Bucket, Counted
from shoal.engine.cds.clustering import cluster
from shoal.engine.cds.plan import Plan
from shoal.engine.cds.reshaping import Shape, reshape
from shoal.engine.cds.resolution import Resolution
from shoal.engine.cds.stream import Stream
from shoal.engine.cds.window import Window
from shoal.engine.stores import Store
from shoal.schemas.outputs.clusters import ClusterEvent

_PAGE_BYTES = 500_000
_SHORT_BYTES = 1024  # a run this short is written again with the next, so that entries stay few
_PLACE = struct.Struct(">cqQ")  # kind, bucket, and page or offset
_encode = msgspec.msgpack.Encoder().encode
PlanOf = Callable[[Shape | None], Plan]


class _Grid(msgspec.Struct, array_like=True):
    origin: bytes
    scale: bytes
    radius: float
    varying: bytes
    repeats: int
    flags: int
    levels: bytes
    grain: int
    earlier: bytes
    labels: bytes
    sizes: list[tuple[int, int]]


class _Head(msgspec.Struct, array_like=True):
    next_index: int
    points_seen: int
    next_id: int
    seen_tick: int
    history: list[ClusterEvent]
    grid: _Grid | None
    shape: Shape | None = None  # None is that which the model began with


class _Written(msgspec.Struct, gc=False):
    """What the store holds of one bucket."""

    counted: Counted | None = None
    pages: int = 0
    offsets: tuple[int, ...] = ()
    length: int = 0


class SavedStream(Stream):
    """A stream that knows what of it the store holds."""

    __slots__ = ("_head_pages", "_prefix", "_written", "changed", "history", "seen_tick", "touched")

    def __init__(self, plan: Plan, key: str) -> None:
        super().__init__(plan, key)
        self.history: list[ClusterEvent] = []
        self.seen_tick = 0
        self.changed = True  # whether the head must be written
        self.touched: set[int] = set()  # the buckets that must be
        name = key.encode()
        self._prefix = b"k" + len(name).to_bytes(2) + name
        self._head_pages = 0
        self._written: dict[int, _Written] = {}

    def resume(self, store: Store, unwritten: dict[bytes, bytes | None]) -> None:
        """Takes over the counters that the key left when it expired, if it ever did."""
        name = b"r" + self.key.encode()
        if retired := unwritten.get(name) or store.get(name):
            self.points_seen, self.next_id = msgspec.msgpack.decode(retired)

    def take_plan(self, plan: Plan, changes: dict[bytes, bytes | None]) -> list[ClusterEvent]:
        for index, written in self._written.items():
            self._erase_runs(changes, index, written)
            self._write_pages(changes, b"c", index, b"", written.pages)
        self._written = {}
        events = reshape(self, plan)
        self.touched = {*self.window.buckets, *self.open}
        return events

    def _erase_runs(
        self, changes: dict[bytes, bytes | None], index: int, written: _Written
    ) -> None:
        for offset in written.offsets:
            changes[self._prefix + _PLACE.pack(b"w", index, offset)] = None

    def retire(self, changes: dict[bytes, bytes | None]) -> None:
        """Leaves only the counters of a stream that is empty."""
        self.touched.update(self._written)
        self.changed = False
        self.save(changes)
        self._write_pages(changes, b"h", 0, b"", self._head_pages)
        changes[b"r" + self.key.encode()] = _encode((self.points_seen, self.next_id))

    def save(self, changes: dict[bytes, bytes | None]) -> None:
        if self.changed:
            head = _encode(self._head())
            self._head_pages = self._write_pages(changes, b"h", 0, head, self._head_pages)
            self.touched.update(
                self._written.keys() - self.window.buckets.keys() - self.open.keys()
            )
            self.changed = False
        for index in self.touched:
            self._save_bucket(changes, index)
        self.touched.clear()

    def _save_bucket(self, changes: dict[bytes, bytes | None], index: int) -> None:
        bucket = self.open.get(index) or self.window.buckets.get(index)
        written, prefix = self._written.pop(index, None) or _Written(), self._prefix
        if bucket is None or bucket.counted is not written.counted:
            self._erase_runs(changes, index, written)
            counted = bucket.counted if bucket else None
            value = _encode(counted) if counted else b""
            written = _Written(
                counted, self._write_pages(changes, b"c", index, value, written.pages)
            )
        if bucket is None:
            return
        start, offsets, length = written.length, written.offsets, len(bucket.waiting)
        if offsets and start < length and start - offsets[-1] < _SHORT_BYTES:
            start, offsets = offsets[-1], offsets[:-1]
        for offset in range(start, length, _PAGE_BYTES):
            run = bytes(bucket.waiting[offset : offset + _PAGE_BYTES])
            changes[prefix + _PLACE.pack(b"w", index, offset)] = run
            offsets += (offset,)
        written.offsets, written.length = offsets, length
        self._written[index] = written

    def _write_pages(
        self, changes: dict[bytes, bytes | None], kind: bytes, index: int, value: bytes, had: int
    ) -> int:
        pages = -(-len(value) // _PAGE_BYTES)
        for page in range(max(pages, had)):
            part = value[page * _PAGE_BYTES : (page + 1) * _PAGE_BYTES]
            changes[self._prefix + _PLACE.pack(kind, index, page)] = part or None
        return pages

    def _head(self) -> _Head:
        grid, resolution = None, self.window.resolution
        if self.clustering and resolution:
            grid = _Grid(
                resolution.origin.tobytes(),
                resolution.scale.tobytes(),
                float(resolution.radius),
                resolution.varying.tobytes(),
                resolution.repeats,
                resolution.flags,
                self.clustering.tree.levels.tobytes(),
                self.window.grain,
                self.earlier.tobytes(),
                self.clustering.labels.tobytes(),
                list(self.sizes.items()),
            )
        counters = self.next_index, self.points_seen, self.next_id, self.seen_tick
        return _Head(*counters, self.history, grid, Shape.of(self.plan.settings))

    def load(self, entries: list[tuple[bytes, bytes]], plan_of: PlanOf) -> None:
        parts: dict[tuple[bytes, int], dict[int, bytes]] = defaultdict(dict)
        for name, value in entries:
            kind, index, place = _PLACE.unpack(name[-_PLACE.size :])
            parts[kind, index][place] = value
        pages = parts.pop((b"h", 0))
        head = msgspec.msgpack.decode(b"".join(pages.values()), type=_Head)
        self.plan = plan_of(head.shape)
        self.window = Window(self.plan)
        self.next_index, self.points_seen = head.next_index, head.points_seen
        self.next_id, self.seen_tick, self.history = head.next_id, head.seen_tick, head.history
        self._head_pages, self.changed = len(pages), False
        for index in sorted({index for _, index in parts}):
            self._load_bucket(index, parts[b"c", index], parts[b"w", index])
        if head.grid:
            self._load_grid(head.grid)

    def _load_bucket(self, index: int, pages: dict[int, bytes], runs: dict[int, bytes]) -> None:
        bucket = Bucket()
        bucket.waiting = bytearray().join(runs.values())
        bucket.points = len(bucket.waiting) // self.plan.row_bytes
        if pages:
            bucket.counted = msgspec.msgpack.decode(b"".join(pages.values()), type=Counted)
            bucket.points += int(np.frombuffer(bucket.counted.counts, np.int64).sum())
        self._written[index] = _Written(
            bucket.counted, len(pages), tuple(runs), len(bucket.waiting)
        )
        self.bucket_bytes += bucket.nbytes
        if index >= self.next_index:
            self.open[index] = bucket
        else:
            self.window.buckets[index] = bucket
            self.window.points += bucket.points

    def _load_grid(self, grid: _Grid) -> None:
        origin, scale = (np.frombuffer(raw).copy() for raw in (grid.origin, grid.scale))
        varying, levels, self.earlier, labels = (
            np.frombuffer(raw, np.int64).copy()
            for raw in (grid.varying, grid.levels, grid.earlier, grid.labels)
        )
        window = self.window
        window.grain, window.resolution = (
            grid.grain,
            Resolution(origin, scale, grid.radius, varying, grid.repeats, grid.flags),
        )
        window.tree = window.build(levels)
        found = cluster(window, window.tree, window.resolution, self.earlier)
        self.clustering, self.sizes = found._replace(labels=labels), dict(grid.sizes)


def load_streams(plan: Plan, first: Shape, store: Store) -> dict[str, SavedStream]:
    """Each has the plan that it was saved by, which is `plan` unless the settings have changed."""

    @cache
    def plan_of(shape: Shape | None) -> Plan:
        shape = shape or first
        return plan if shape == Shape.of(plan.settings) else shape.plan(plan.settings)

    streams = {}
    for prefix, entries in groupby(store.scan(b"k"), lambda entry: entry[0][: -_PLACE.size]):
        key = prefix[3:].decode()
        streams[key] = SavedStream(plan, key)
        streams[key].load(list(entries), plan_of)
    return streams
