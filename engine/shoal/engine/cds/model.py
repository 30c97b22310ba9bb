"""A model of `type: clusters`: one stream for each key, on counts or on event time.

- Every time bucket before `closed` has closed, for every key. A point for one of them is late.
- A key lives while it holds points. Only its counters outlast that, in the store.
"""

import heapq
from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec
import numpy as np

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.groups import Group, grouped
from shoal.engine.cds.plan import Plan
from shoal.engine.cds.reshaping import Shape
from shoal.engine.cds.saved import SavedStream, load_streams
from shoal.engine.stores import Store
from shoal.schemas.limits import MAX_ID_CHARS
from shoal.schemas.outputs.clusters import (
    NOISE,
    ClusterEvent,
    ClusterMetrics,
    KeySummary,
    Label,
    Snapshot,
)
from shoal.schemas.outputs.output import Output
from shoal.schemas.rows import Points, Reason, Refusal
from shoal.schemas.settings.clusters import ClusterSettings

_HISTORY_EVENTS = 30
_RESHAPED_KEYS = 50  # in one step, after a change of settings, besides those that get points
_NEVER = -(2**62)  # a bucket before any time
_IDLE_TICKS = 16  # idleness is timed in these parts of its limit, so few batches need to note it


class _Totals(msgspec.Struct, array_like=True):
    points: int = 0
    late_points: int = 0
    closed: int | None = None
    bucket_ms: int | None = None  # in which that counts; None is the model's first


class ClusterModel:
    def __init__(
        self, settings: ClusterSettings, store: Store, first: ClusterSettings | None = None
    ) -> None:
        """`first` are the settings that the store began with, if they may have been others."""
        first = first or settings
        self._settings, self._store, self._plan = settings, store, Plan(settings)
        self._bucket_ms, self._grace_ms = settings.window.bucket_ms, settings.window.grace_ms
        self._tick_ms = -(-settings.window.idle_ms // _IDLE_TICKS)
        self._expires_by_clock = settings.key is not None and not self._bucket_ms
        self._swept_tick: int | None = None
        self._saved_totals = store.get(b"t") or msgspec.msgpack.encode(
            _Totals(bucket_ms=self._bucket_ms)
        )
        totals = self._totals = msgspec.msgpack.decode(self._saved_totals, type=_Totals)
        old_ms = first.window.bucket_ms if totals.bucket_ms is None else totals.bucket_ms
        if totals.closed is not None:
            totals.closed = totals.closed * old_ms // self._bucket_ms if self._bucket_ms else None
        totals.bucket_ms, self._tick = self._bucket_ms, 0
        self._streams = load_streams(self._plan, Shape.of(first), store)
        self._outdated = {key: None for key, s in self._streams.items() if s.plan is not self._plan}
        self._changes: dict[bytes, bytes | None] = {}
        self._unsaved: dict[str, SavedStream] = {}
        self._unmeasured = set(self._streams)
        self._figures: dict[str, tuple[int, int, int, float, float, bool]] = {}
        self._outputs: list[Output] = []

    def process(self, rows: Points, now_ms: int) -> list[Refusal]:
        self._tick = now_ms // self._tick_ms if self._expires_by_clock else 0
        indexes = None
        if self._bucket_ms and rows.times_ms is not None:
            indexes = rows.times_ms // self._bucket_ms
        refused = dict(self._refusals(rows, indexes))
        points = self._plan.space.points_of(rows.values)
        order, groups = grouped(len(points), rows.keys, indexes, list(refused))
        points = points if order is None else points.take(order, axis=0)
        labels = self._count(groups, points) if groups else []
        self._totals.points += len(points)
        if labels:
            self._publish_labels(rows, order, labels)
        return [refused[row] for row in sorted(refused)]

    def advance(self, now_ms: int, watermark_ms: int | None) -> None:
        tick = self._tick = now_ms // self._tick_ms if self._expires_by_clock else 0
        for key in list(islice(self._outdated, _RESHAPED_KEYS)):
            self._reshape(key)
        if self._bucket_ms and watermark_ms is not None:
            self._close_before((watermark_ms - self._grace_ms) // self._bucket_ms)
        elif self._expires_by_clock and self._swept_tick != tick:
            self._swept_tick = tick
            for key in sorted(self._streams.keys() - self._outdated.keys()):
                if self._streams[key].seen_tick < tick - _IDLE_TICKS:
                    self._expire(self._streams[key])

    def finish(self) -> None:
        for key in list(self._outdated):
            self._reshape(key)
        unclosed = [stream for _, stream in sorted(self._streams.items()) if stream.open]
        if self._bucket_ms and unclosed:
            self._close_before(max(max(stream.open) for stream in unclosed) + 1)
        else:
            for stream in unclosed:
                self._close(stream)

    def flush(self) -> list[Output]:
        changes, self._changes = self._changes, {}
        for stream in self._unsaved.values():
            stream.save(changes)
        self._unmeasured.update(self._unsaved)
        self._unsaved = {}
        if (totals := msgspec.msgpack.encode(self._totals)) != self._saved_totals:
            changes[b"t"] = self._saved_totals = totals
        if changes:
            self._store.write(changes)
        outputs, self._outputs = self._outputs, []
        return outputs

    def metrics(self) -> ClusterMetrics:
        for key in self._unmeasured.union(self._unsaved):
            stream = self._streams[key]
            sizes = len(stream.sizes), stream.memory_bytes
            self._figures[key] = (*sizes, *stream.grid_figures(), bool(stream.clustering))
        self._unmeasured.clear()
        sums = [sum(column) for column in zip(*self._figures.values(), strict=True)] or [0] * 6
        clusters, memory_bytes, cells, granularity, dsf, clustered_keys = sums
        return ClusterMetrics(
            keys=len(self._streams),
            points=self._totals.points,
            late_points=self._totals.late_points,
            clusters=clusters,
            cells=cells,
            granularity=granularity / max(clustered_keys, 1),
            dsf=dsf / max(clustered_keys, 1),
            memory_bytes=memory_bytes,
            memory_budget_bytes=self._settings.memory * max(len(self._streams), 1),
        )

    def keys(self, limit: int = 100) -> list[KeySummary]:
        """The live keys that have the most points in their windows."""
        streams = self._streams.values()
        fullest = heapq.nsmallest(limit, streams, lambda s: (-s.window.points, s.key))
        return [KeySummary(s.key, s.window.points, len(s.sizes)) for s in fullest]

    def snapshot(self, key: str = "") -> Snapshot | None:
        """The latest of a live key, unless none of its buckets has closed."""
        stream = self._streams.get(key)
        return stream.snapshot() if stream and stream.points_seen else None

    def history(self, key: str = "") -> list[ClusterEvent] | None:
        """The last few events of a live key, oldest first."""
        stream = self._streams.get(key)
        return list(stream.history) if stream else None

    def predict(self, key: str, point: Sequence[float]) -> Label | None:
        """The label of a point, in the order of the model's fields, under a live key."""
        checked = self._plan.space.checked(np.array([point], np.float64))
        if (stream := self._streams.get(key)) is None:
            return None
        clusters, scores = stream.label(checked)
        return Label(int(clusters[0]), float(scores[0]), key)

    def _refusals(self, rows: Points, indexes: Ints | None) -> Iterator[tuple[int, Refusal]]:
        settings, closed = self._settings, self._totals.closed
        faults: dict[int, tuple[Reason, str | None, str]] = {}
        if self._bucket_ms and indexes is None:
            cause = "it was mapped for a window of points, and has no time"
            faults = dict.fromkeys(range(len(rows.values)), ("field", settings.window.time, cause))
        if indexes is not None and closed is not None:
            for row in (indexes < closed).nonzero()[0].tolist():
                faults[row] = "late", settings.window.time, "its time lies in a closed bucket"
            self._totals.late_points += len(faults)
        for row, name in self._plan.space.off_globe(rows.values):
            faults.setdefault(row, ("field", name, f"{name} is out of range for degrees"))
        if rows.keys and max(map(len, rows.keys)) > MAX_ID_CHARS:
            cause = f"{settings.key} is longer than {MAX_ID_CHARS} characters"
            for row, key in enumerate(rows.keys):
                if len(key) > MAX_ID_CHARS:
                    faults.setdefault(row, ("limit", settings.key, cause))
        for row, (reason, field, cause) in faults.items():
            mapped: dict[str, object] = dict(
                zip(settings.fields, rows.values[row].tolist(), strict=True)
            )
            if settings.key and rows.keys:
                mapped.setdefault(settings.key, rows.keys[row])
            if rows.times_ms is not None:
                mapped.setdefault(settings.window.time or "time", int(rows.times_ms[row]))
            offset = int(rows.offsets[row])
            yield row, Refusal(offset, reason, cause, field, row=msgspec.json.encode(mapped))

    def _count(self, groups: list[Group], points: Floats) -> list[tuple[Ints, Floats]]:
        """Adds the rows of each group, and returns their labels if those are published."""
        raw, row_bytes = points.data.cast("B"), self._plan.row_bytes
        labels, labelling, timed, tick = [], self._settings.labels, self._bucket_ms, self._tick
        for key, index, start, end in groups:
            if key in self._outdated:
                self._reshape(key)
            stream = self._unsaved[key] = self._streams.get(key) or self._open(key)
            if stream.seen_tick < tick:
                stream.seen_tick, stream.changed = tick, True
            while start < end:
                index, full = (
                    (index, end + 1) if timed else (stream.next_index, start + stream.room)
                )
                stop = end if end < full else full
                if labelling:
                    labels.append(stream.label(points[start:stop]))
                stream.add(index, raw[start * row_bytes : stop * row_bytes])
                stream.touched.add(index)
                if stop == full:
                    self._close(stream)
                start = stop
            if timed:
                stream.touched.update(stream.squeeze())
        return labels

    def _open(self, key: str) -> SavedStream:
        stream = self._streams[key] = SavedStream(self._plan, key)
        stream.resume(self._store, self._changes)
        if self._bucket_ms:
            stream.next_index = _NEVER if self._totals.closed is None else self._totals.closed
        return stream

    def _reshape(self, key: str) -> None:
        del self._outdated[key]
        stream, closed = self._streams[key], self._totals.closed
        stream.seen_tick = self._tick
        if self._bucket_ms and not stream.plan.settings.window.bucket_ms:
            stream.next_index = closed or 0
        self._publish(stream, stream.take_plan(self._plan, self._changes))
        if self._bucket_ms and closed is None:
            stream.next_index = _NEVER
        elif closed is not None:
            self._catch_up(stream, closed)

    def _close_before(self, closed: int) -> None:
        if self._totals.closed is not None and closed <= self._totals.closed:
            return
        self._totals.closed = closed
        for key in sorted(self._streams.keys() - self._outdated.keys()):
            self._catch_up(self._streams[key], closed)

    def _catch_up(self, stream: SavedStream, closed: int) -> None:
        waiting = sorted(stream.open, reverse=True)
        while stream.window.buckets or waiting:
            # Nothing is published for the silence after a window has emptied.
            index = stream.next_index if stream.window.buckets else waiting[-1]
            if index >= closed:
                break
            if waiting and waiting[-1] == index:
                waiting.pop()
            stream.next_index = index
            self._close(stream)
        if not stream.window.buckets and not stream.open and self._settings.key:
            self._retire(stream)

    def _close(self, stream: SavedStream) -> None:
        self._publish(stream, stream.close())

    def _expire(self, stream: SavedStream) -> None:
        if stream.open:
            self._close(stream)
        self._publish(stream, stream.clear())
        self._retire(stream)

    def _retire(self, stream: SavedStream) -> None:
        stream.retire(self._changes)
        self._unmeasured.discard(stream.key)
        for by_key in (self._streams, self._unsaved, self._figures):
            by_key.pop(stream.key, None)

    def _publish(self, stream: SavedStream, events: list[ClusterEvent]) -> None:
        key = stream.key
        stream.changed, self._unsaved[key] = True, stream
        if events:
            stream.history = (stream.history + events)[-_HISTORY_EVENTS:]
        for event in events:
            parts = (part for part in (key, event.cluster) if part not in ("", None))
            self._outputs.append(Output("events", "/".join(map(str, parts)), event))
        self._outputs.append(Output("clusters", key, stream.snapshot()))

    def _publish_labels(
        self, rows: Points, order: Ints | None, parts: list[tuple[Ints, Floats]]
    ) -> None:
        clusters, scores = (np.concatenate(column) for column in zip(*parts, strict=True))
        places = np.arange(len(clusters)) if order is None else order.argsort()
        if self._settings.labels == "outliers":
            places = places[(clusters[places] == NOISE) & (scores[places] > 0)]
        keys, message_keys = rows.keys, rows.message_keys
        self._outputs += [
            Output(
                "labels",
                message_keys[row] if message_keys else None,
                Label(cluster, score, keys[row] if keys else ""),
            )
            for row, cluster, score in zip(
                (places if order is None else order[places]).tolist(),
                clusters[places].tolist(),
                scores[places].round(4).tolist(),
                strict=True,
            )
        ]
