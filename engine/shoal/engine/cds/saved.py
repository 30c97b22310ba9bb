"""A model's keys in its store.

| Entry | Holds | Written |
|---|---|---|
| `k` key `h` page | Counters, each cell's cluster, portraits, events | When a bucket closes |
| `k` key `c` bucket page | A bucket's counted cells | When its points are counted |
| `k` key `w` bucket offset | A run of a bucket's waiting points | Once, unless it is short |
| `r` key | The counters, portraits and events of a key that has expired | Once |

The tree and the density are not saved: `wake` works them out again from the buckets.
"""

import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

import msgspec
import numpy as np

from shoal.engine.cds.arrays import ranks_among
from shoal.engine.cds.clustering import Clustering, Verdict
from shoal.engine.cds.first_format import FirstGrid, clustering_of
from shoal.engine.cds.novelty import Gallery, Portrait
from shoal.engine.cds.plan import Plan
from shoal.engine.cds.reshaping import Shape, reshape
from shoal.engine.cds.stream import Stream
from shoal.engine.cds.tree.bucket import Bucket, Counted
from shoal.engine.cds.tree.window import Window
from shoal.engine.stores import Store
from shoal.schemas.outputs.clusters import NOISE, ClusterEvent

_PAGE_BYTES = 500_000
_SHORT_BYTES = 1024  # a run this short is written again with the next, so that entries stay few
_PLACE = struct.Struct(">cqQ")  # kind, bucket, and page or offset
_encode = msgspec.msgpack.Encoder().encode
NEVER, LAST = -(2**62), 2**62  # before any bucket or tick, and after all
PlanOf = Callable[[Shape | None], Plan]
Read = Callable[[bytes], bytes | None]
Entries = Iterable[tuple[bytes, bytes]]


class _Grid(msgspec.Struct, array_like=True):
    levels: bytes
    grain: int
    labels: bytes  # each cell's place among the `sizes`, or -1
    sizes: list[tuple[int, int]]
    lifts: dict[int, float]
    with_categories: bool
    nodes: int


class _Head(msgspec.Struct, array_like=True):
    next_index: int
    points_seen: int
    next_id: int
    seen_tick: int
    history: list[ClusterEvent]
    first_grid: FirstGrid | None  # stays until the key is next clustered
    shape: Shape | None = None  # None is that which the model began with
    grid: _Grid | None = None
    portraits: dict[int, Portrait] = {}


class _Retired(msgspec.Struct, array_like=True):
    points_seen: int
    next_id: int
    portraits: dict[int, Portrait] = {}
    history: list[ClusterEvent] = []


class _Written(msgspec.Struct, gc=False):
    """What the store holds of one bucket."""

    counted: Counted | None = None
    pages: int = 0
    offsets: tuple[int, ...] = ()
    length: int = 0


class SavedStream(Stream):
    """A stream that knows what of it the store holds."""

    __slots__ = (
        "_first_grid",
        "_head_pages",
        "_prefix",
        "_unbuilt",
        "_written",
        "changed",
        "history",
        "seen_tick",
        "touched",
        "weighed_bytes",
    )

    def __init__(self, plan: Plan, key: str) -> None:
        super().__init__(plan, key)
        self.history: list[ClusterEvent] = []
        self.seen_tick = 0
        self.changed = True  # whether the head must be written
        self.touched: set[int] = set()  # the buckets that must be
        self.weighed_bytes = 0  # its memory, when that was last counted
        self._prefix = _prefix_of(key)
        self._unbuilt: _Grid | FirstGrid | None = None
        self._head_pages = 0
        self._first_grid: FirstGrid | None = None
        self._written: dict[int, _Written] = {}

    @property
    def sizes(self) -> dict[int, int]:
        return dict(self._unbuilt.sizes) if self._unbuilt else super().sizes

    @property
    def due(self) -> int:
        """The next time bucket whose closing changes anything, or the tick of its last point."""
        if not self.plan.settings.window.duration:
            return LAST if self.is_frozen else self.seen_tick
        if self.window.buckets and not self.is_frozen:
            return self.next_index
        return min(self.open, default=LAST if self.is_frozen else NEVER)

    def places(self) -> bytes:
        """The ends of the names of its entries, once it is saved."""
        places = [(b"h", 0, page) for page in range(self._head_pages)]
        for index, written in self._written.items():
            places += ((b"c", index, page) for page in range(written.pages))
            places += ((b"w", index, offset) for offset in written.offsets)
        return b"".join(_PLACE.pack(*place) for place in places)

    def resume(self, read: Read) -> None:
        """Takes over what the key left when it expired, if it ever did."""
        if left := retired(read, self.key):
            self.points_seen, self.next_id = left.points_seen, left.next_id
            self.gallery, self.history = Gallery(left.portraits), left.history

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
        """Leaves only the counters, portraits and events of a stream that is empty."""
        self.touched.update(self._written)
        self.changed = False
        self.save(changes)
        self._write_pages(changes, b"h", 0, b"", self._head_pages)
        left = _Retired(self.points_seen, self.next_id, self.gallery.portraits, self.history)
        changes[b"r" + self.key.encode()] = _encode(left)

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
        grid = self._unbuilt if isinstance(self._unbuilt, _Grid) else None
        if not (self._unbuilt or (self.clustering and self.window.tree is None)):
            self._first_grid = None
        if self.clustering and not self._first_grid:
            labels, sizes, lifts, with_categories, nodes = self.clustering.verdict
            ranks = ranks_among(np.fromiter(sizes, np.int64), labels).astype("<i4").tobytes()
            levels = self.clustering.tree.levels.tobytes()
            grid = _Grid(
                levels, self.window.grain, ranks, list(sizes.items()), lifts, with_categories, nodes
            )
        counters = self.next_index, self.points_seen, self.next_id, self.seen_tick
        shape = Shape.of(self.plan.settings)
        return _Head(*counters, self.history, self._first_grid, shape, grid, self.gallery.portraits)

    def load(self, entries: Entries, plan_of: PlanOf) -> None:
        """Until `wake`, it can only take points and be saved, which is far cheaper."""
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
        self.gallery, self._first_grid = Gallery(head.portraits), head.first_grid
        self._unbuilt = head.grid or head.first_grid

    def wake(self) -> None:
        grid, self._unbuilt = self._unbuilt, None
        if isinstance(grid, _Grid):
            self._load_grid(grid)
        elif grid:
            self.clustering = clustering_of(grid, self.window)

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
        window, sizes = self.window, dict(grid.sizes)
        window.grain = grid.grain
        tree = window.tree = window.build(np.frombuffer(grid.levels, np.int64).copy())
        labels = np.array([*sizes, NOISE])[np.frombuffer(grid.labels, "<i4")]
        verdict = Verdict(labels, sizes, grid.lifts, grid.with_categories, grid.nodes)
        self.clustering = Clustering(window, tree, verdict)


def retired(read: Read, key: str) -> _Retired | None:
    saved = read(b"r" + key.encode())
    return msgspec.msgpack.decode(saved, type=_Retired) if saved else None


def _prefix_of(key: str) -> bytes:
    name = key.encode()
    return b"k" + len(name).to_bytes(2) + name


def entries_by_key(store: Store) -> Iterator[tuple[str, Entries]]:
    for prefix, entries in groupby(store.scan(b"k"), lambda entry: entry[0][: -_PLACE.size]):
        yield prefix[3:].decode(), entries


def entries_at(read: Read, key: str, places: bytes) -> Entries:
    for start in range(0, len(places), _PLACE.size):
        name = _prefix_of(key) + places[start : start + _PLACE.size]
        yield name, read(name) or b""
