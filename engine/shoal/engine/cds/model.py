"""A model of `type: clusters`: one stream for each key, on counts or on event time.

- Every time bucket before `closed` has closed, for every key. A point for one of them is late.
- A key lives while it holds points. Only its counters and portraits outlast that, in the store.
- A point is labelled once the bucket before its own has closed, and before its own does.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import islice

import msgspec
import numpy as np

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.groups import Group, grouped
from shoal.engine.cds.labelling import WaitingRows, label_outputs
from shoal.engine.cds.plan import Plan
from shoal.engine.cds.reshaping import Shape
from shoal.engine.cds.saved import SavedStream, load_streams
from shoal.engine.cds.stream import Stream
from shoal.engine.cds.vocabulary import Vocabulary
from shoal.engine.stores import Store
from shoal.schemas.limits import MAX_ID_CHARS
from shoal.schemas.outputs.clusters import (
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
_LABELS_A_STEP = 100_000  # of those that waited; no further bucket closes until they are out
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
        self._waiting = WaitingRows(store)
        self._saved_vocabulary = store.get(b"v") or msgspec.msgpack.encode(Vocabulary())
        self._vocabulary = msgspec.msgpack.decode(self._saved_vocabulary, type=Vocabulary)

    def process(self, rows: Points, now_ms: int) -> list[Refusal]:
        self._tick = now_ms // self._tick_ms if self._expires_by_clock else 0
        indexes = None
        if self._bucket_ms and rows.times_ms is not None:
            indexes = rows.times_ms // self._bucket_ms
        refused = dict(self._refusals(rows, indexes))
        points = self._plan.space.points_of(rows.values)
        order, groups = grouped(len(points), rows.keys, indexes, list(refused))
        points = points if order is None else points.take(order, axis=0)
        self._vocabulary.learn(rows.names)
        labels = self._count(groups, points) if groups else []
        self._totals.points += len(points)
        if labels:
            self._outputs += label_outputs(self._settings, rows, order, labels)
        elif self._settings.labels and indexes is not None:
            self._label_or_keep(rows, indexes, list(refused))
        return [refused[row] for row in sorted(refused)]

    def advance(self, now_ms: int, watermark_ms: int | None) -> None:
        tick = self._tick = now_ms // self._tick_ms if self._expires_by_clock else 0
        for key in list(islice(self._outdated, _RESHAPED_KEYS)):
            self._reshape(key)
        if self._bucket_ms and watermark_ms is not None:
            self._move_on((watermark_ms - self._grace_ms) // self._bucket_ms, _LABELS_A_STEP)
        elif not self._bucket_ms and self._waiting.first_ms is not None:  # from a window of time
            self._label(self._waiting.pop())
        if self._expires_by_clock and self._swept_tick != tick:
            self._swept_tick = tick
            for key in sorted(self._streams.keys() - self._outdated.keys()):
                stream = self._streams[key]
                if stream.seen_tick < tick - _IDLE_TICKS and not stream.is_frozen:
                    self._expire(stream)

    def finish(self) -> None:
        for key in list(self._outdated):
            self._reshape(key)
        unclosed = [stream for _, stream in sorted(self._streams.items()) if stream.open]
        if self._bucket_ms and unclosed:
            self._move_on(max(max(stream.open) for stream in unclosed) + 1, math.inf)
        else:
            for stream in unclosed:
                self._close(stream)

    def flush(self) -> list[Output]:
        changes, self._changes, self._waiting.unsaved = (
            self._changes | self._waiting.unsaved,
            {},
            {},
        )
        for stream in self._unsaved.values():
            stream.save(changes)
        self._unmeasured.update(self._unsaved)
        self._unsaved = {}
        if (totals := msgspec.msgpack.encode(self._totals)) != self._saved_totals:
            changes[b"t"] = self._saved_totals = totals
        if (vocabulary := msgspec.msgpack.encode(self._vocabulary)) != self._saved_vocabulary:
            changes[b"v"] = self._saved_vocabulary = vocabulary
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
        return stream.snapshot(self._vocabulary.names) if stream and stream.points_seen else None

    def history(self, key: str = "") -> list[ClusterEvent] | None:
        """The last few events of a live key, oldest first."""
        stream = self._streams.get(key)
        return list(stream.history) if stream else None

    def predict(self, key: str, point: Sequence[float]) -> Label | None:
        """The label of a row of `Points.values`, under a live key."""
        checked = self._vocabulary.check(self._plan, np.array([point], np.float64))
        if key not in self._streams:
            return None
        clusters, scores = self._judge(key, checked)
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
        for row, name, cause in self._vocabulary.faults(self._plan, rows.values):
            faults.setdefault(row, ("field", name, cause))
        if rows.keys and max(map(len, rows.keys)) > MAX_ID_CHARS:
            cause = f"{settings.key} is longer than {MAX_ID_CHARS} characters"
            for row, key in enumerate(rows.keys):
                if len(key) > MAX_ID_CHARS:
                    faults.setdefault(row, ("limit", settings.key, cause))
        for row, (reason, field, cause) in faults.items():
            mapped = settings.named_values(rows.values[row], rows.names)
            if settings.key and rows.keys:
                mapped.setdefault(settings.key, rows.keys[row])
            if rows.times_ms is not None:
                mapped.setdefault(settings.window.time or "time", int(rows.times_ms[row]))
            offset = int(rows.offsets[row])
            yield row, Refusal(offset, reason, cause, field, row=msgspec.json.encode(mapped))

    def _count(self, groups: list[Group], points: Floats) -> list[tuple[Ints, Floats]]:
        """Adds the rows of each group. Returns their labels, if a window of points has those."""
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
                if labelling and not timed:
                    labels.append(self._judge(key, points[start:stop]))
                stream.add(index, raw[start * row_bytes : stop * row_bytes])
                stream.touched.add(index)
                if stop == full:
                    self._close(stream)
                start = stop
            if timed:
                stream.touched.update(stream.squeeze())
        return labels

    def _judge(self, key: str, points: Floats) -> tuple[Ints, Floats]:
        stream = self._streams.get(key) or Stream(self._plan)
        return (labels := stream.label(points)), stream.scores(points, labels)

    def _label(self, rows: Points) -> None:
        """By the clusters as they now are."""
        if self._settings.labels:
            order, groups = grouped(len(rows.values), rows.keys, None, [])
            points = self._plan.space.points_of(
                rows.values if order is None else rows.values[order]
            )
            parts = [self._judge(key, points[start:end]) for key, _, start, end in groups]
            self._outputs += label_outputs(self._settings, rows, order, parts)

    def _label_or_keep(self, rows: Points, indexes: Ints, refused: list[int]) -> None:
        order, groups = grouped(len(indexes), None, indexes, refused)
        for _, index, start, end in groups:
            part, first_ms = (
                rows if order is None else rows.select(order[start:end]),
                self._waiting.first_ms,
            )
            if index == self._totals.closed and (
                first_ms is None or first_ms > index * self._bucket_ms
            ):
                self._label(part)
            else:
                self._waiting.add(index * self._bucket_ms, part)

    def _move_on(self, closed: int, most_labels: float) -> None:
        """Closes the buckets before this one, with a stop wherever rows wait for their labels."""
        while (
            first_ms := self._waiting.first_ms
        ) is not None and first_ms // self._bucket_ms <= closed:
            self._close_before(first_ms // self._bucket_ms)
            if most_labels <= 0:
                return
            self._label(rows := self._waiting.pop())
            most_labels -= len(rows.values)
        self._close_before(closed)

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
        while (is_sliding := stream.window.buckets and not stream.is_frozen) or waiting:
            # Nothing is published for a silence that changes nothing.
            index = stream.next_index if is_sliding else waiting[-1]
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
        self._outputs.append(Output("clusters", key, stream.snapshot(self._vocabulary.names)))
