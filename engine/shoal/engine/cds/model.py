"""A model of `type: clusters`: one stream for each key, on counts or on event time.

- Every time bucket before `closed` has closed, for every key. A point for one of them is late.
- A key lives while it holds points. Only its counters, portraits and last events outlast that.
- A point is labelled once the bucket before its own has closed, and before its own does.
- `advance` does a bounded part of what is due. The keys themselves show what is left, so a model
  that is opened again goes on from there.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import cast

import msgspec
import numpy as np
from msgspec.structs import replace

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.groups import Group, grouped
from shoal.engine.cds.labelling import WaitingRows, label_outputs
from shoal.engine.cds.live_keys import LiveKeys
from shoal.engine.cds.plan import Plan
from shoal.engine.cds.reshaping import Shape
from shoal.engine.cds.saved import NEVER, SavedStream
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
_RECENT_OUTLIERS = 1000  # of all keys together
# A step's effort, in closings of a small key, which take about 0.2 ms. So many cells count as one
# more, and so many labels as one.
_EFFORT_A_STEP, _CELLS, _LABELS = 100, 1000, 100
_IDLE_TICKS = 16  # idleness is timed in these parts of its limit, so few batches need to note it


class _Totals(msgspec.Struct, array_like=True):
    points: int = 0
    late_points: int = 0
    closed: int | None = None
    bucket_ms: int | None = None  # in which that counts; None is the model's first


class ClusterModel:
    def __init__(
        self,
        settings: ClusterSettings,
        store: Store,
        first: ClusterSettings | None = None,
        shares: int = 1,
    ) -> None:
        """`first` are the settings that the store began with, if they may have been others. This
        has one of so many `shares` of `total_memory`."""
        first = first or settings
        self._settings, self._store, self._plan = settings, store, Plan(settings)
        self._bucket_ms, self._grace_ms = settings.window.bucket_ms, settings.window.grace_ms
        self._tick_ms = -(-settings.window.idle_ms // _IDLE_TICKS)
        self._expires_by_clock = settings.key is not None and not self._bucket_ms
        self._saved_totals = store.get(b"t") or msgspec.msgpack.encode(
            _Totals(bucket_ms=self._bucket_ms)
        )
        totals = self._totals = msgspec.msgpack.decode(self._saved_totals, type=_Totals)
        old_ms = first.window.bucket_ms if totals.bucket_ms is None else totals.bucket_ms
        if totals.closed is not None:
            totals.closed = totals.closed * old_ms // self._bucket_ms if self._bucket_ms else None
        totals.bucket_ms, self._tick = self._bucket_ms, 0
        self._keys = LiveKeys(self._plan, Shape.of(first), store, settings.total_memory // shares)
        # Keys that were due before this bucket or tick are in `_due`, or have been seen to.
        self._horizon = NEVER if totals.closed is None else totals.closed
        self._due, self._effort = self._keys.due_before(self._horizon), 0.0
        self.takes_rows = True
        self._outputs: list[Output] = []
        self._outliers: deque[Label] = deque(maxlen=_RECENT_OUTLIERS)
        self._now_ms = 0
        self._waiting = WaitingRows(store)
        self._saved_vocabulary = store.get(b"v") or msgspec.msgpack.encode(Vocabulary())
        self._vocabulary = msgspec.msgpack.decode(self._saved_vocabulary, type=Vocabulary)

    def process(self, rows: Points, now_ms: int) -> list[Refusal]:
        self._pass_time(now_ms)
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
            self._publish_labels(rows, order, labels)
        elif self._settings.labels and indexes is not None:
            self._label_or_keep(rows, indexes, list(refused))
        return [refused[row] for row in sorted(refused)]

    def advance(self, now_ms: int, watermark_ms: int | None) -> bool:
        self._pass_time(now_ms)
        goal = NEVER
        if self._expires_by_clock:
            goal = self._tick - _IDLE_TICKS
        elif self._bucket_ms and watermark_ms is not None:
            goal = (watermark_ms - self._grace_ms) // self._bucket_ms
        has_more = self._work_towards(goal, _EFFORT_A_STEP)
        # Open buckets that piled up meanwhile would have to be coarsened.
        self.takes_rows = not (has_more and self._bucket_ms)
        return has_more

    def finish(self) -> None:
        self._work_towards(NEVER, math.inf)
        goal = NEVER
        for stream in filter(None, map(self._keys.get, self._keys.names())):
            if stream.open and self._bucket_ms:
                goal = max(goal, max(stream.open) + 1)
            elif stream.open:
                self._close(stream)
        self._work_towards(goal, math.inf)

    def flush(self) -> list[Output]:
        changes, self._waiting.unsaved = self._keys.save() | self._waiting.unsaved, {}
        if (totals := msgspec.msgpack.encode(self._totals)) != self._saved_totals:
            changes[b"t"] = self._saved_totals = totals
        if (vocabulary := msgspec.msgpack.encode(self._vocabulary)) != self._saved_vocabulary:
            changes[b"v"] = self._saved_vocabulary = vocabulary
        if changes:
            self._store.write(changes)
        outputs, self._outputs = self._outputs, []
        return outputs

    def metrics(self) -> ClusterMetrics:
        figures = self._keys.figures()
        return ClusterMetrics(
            points=self._totals.points,
            late_points=self._totals.late_points,
            memory_budget_bytes=self._settings.memory * max(figures.keys, 1),
            **msgspec.structs.asdict(figures),
        )

    def keys(self, limit: int = 100) -> list[KeySummary]:
        """Of the keys in memory, those that have the most points in their windows."""
        return self._keys.fullest(limit)

    def snapshot(self, key: str = "") -> Snapshot | None:
        """The latest of a live key, unless none of its buckets has closed."""
        stream = self._keys.get(key)
        return stream.snapshot(self._vocabulary.names) if stream and stream.points_seen else None

    def history(self, key: str = "") -> list[ClusterEvent] | None:
        """A key's last few events, oldest first."""
        return self._keys.history(key)

    def outliers(self, key: str = "", limit: int = 20) -> list[Label]:
        """A key's latest labels with a score above 0.5, since the model opened. Newest first."""
        return [label for label in reversed(self._outliers) if label.key == key][:limit]

    def predict(self, key: str, point: Sequence[float]) -> Label | None:
        """The label of a row of `Points.values`, under a live key."""
        checked = self._vocabulary.check_question(self._plan, np.array([point], np.float64))
        if not self._keys.get(key):
            return None
        clusters, scores = self._judge(key, checked)
        return Label(int(clusters[0]), float(scores[0]), key)

    def _pass_time(self, now_ms: int) -> None:
        self._now_ms, self._tick = now_ms, now_ms // self._tick_ms if self._expires_by_clock else 0

    def _publish_labels(
        self, rows: Points, order: Ints | None, parts: list[tuple[Ints, Floats]]
    ) -> None:
        self._outputs += (outputs := list(label_outputs(self._settings, rows, order, parts)))
        labels = cast(Iterator[Label], (output.value for output in outputs))
        self._outliers += [label for label in labels if label.outlier_score > 0.5]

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
        keys = self._keys
        for key, index, start, end in groups:
            stream = keys.unsaved[key] = keys.get(key, False) or self._open(key)
            if stream.plan is not self._plan:
                self._reshape(stream)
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
        stream = self._keys.get(key) or Stream(self._plan)
        return (labels := stream.label(points)), stream.scores(points, labels)

    def _label(self, rows: Points) -> None:
        """By the clusters as they now are."""
        if self._settings.labels:
            order, groups = grouped(len(rows.values), rows.keys, None, [])
            points = self._plan.space.points_of(
                rows.values if order is None else rows.values[order]
            )
            parts = [self._judge(key, points[start:end]) for key, _, start, end in groups]
            self._publish_labels(rows, order, parts)

    def _label_or_keep(self, rows: Points, indexes: Ints, refused: list[int]) -> None:
        order, groups = grouped(len(indexes), None, indexes, refused)
        for _, index, start, end in groups:
            part, first_ms = (
                rows if order is None else rows.select(order[start:end]),
                self._waiting.first_ms,
            )
            is_first = first_ms is None or first_ms > index * self._bucket_ms
            if index == self._totals.closed and is_first and not self._due:
                self._label(part)
            else:
                self._waiting.add(index * self._bucket_ms, part)

    def _work_towards(self, goal: int, effort: float) -> bool:
        """Moves the horizon to this bucket or tick, with a stop wherever rows wait for their
        labels. Returns whether the effort ran out first."""
        self._effort = effort
        while self._effort > 0:
            first_ms, stop = self._waiting.first_ms, goal
            if first_ms is not None:  # in a window of points, they are left from one of time
                stop = first_ms // self._bucket_ms if self._bucket_ms else NEVER
            if self._due:
                self._tend(self._due.pop())
            elif first_ms is not None and stop <= self._horizon:
                self._label(rows := self._waiting.pop())
                self._effort -= 1 + len(rows.values) / _LABELS
            elif min(stop, goal) > self._horizon:
                self._horizon = min(stop, goal)
                self._totals.closed = self._horizon if self._bucket_ms else None
                self._due = self._keys.due_before(self._horizon)
            else:
                return False
        return True

    def _tend(self, key: str) -> None:
        if not (stream := self._keys.get(key)):
            return
        if stream.plan is not self._plan:
            self._reshape(stream)
        if self._bucket_ms:
            self._catch_up(stream)
        elif stream.due < self._horizon:
            self._expire(stream)

    def _open(self, key: str) -> SavedStream:
        stream = self._keys.open(key)
        if self._bucket_ms:
            stream.next_index = self._horizon
        return stream

    def _reshape(self, stream: SavedStream) -> None:
        closed, stream.seen_tick = self._totals.closed, self._tick
        stream.wake()
        if self._bucket_ms and not stream.plan.settings.window.bucket_ms:
            stream.next_index = closed or 0
        self._publish(stream, stream.take_plan(self._plan, self._keys.changes))
        if self._bucket_ms and closed is None:
            stream.next_index = NEVER

    def _catch_up(self, stream: SavedStream) -> None:
        """Nothing is published for a silence that changes nothing."""
        while (stream.window.buckets or stream.open) and (index := stream.due) < self._horizon:
            if self._effort <= 0:
                self._due.append(stream.key)
                return
            stream.next_index = index
            self._close(stream)
        if not stream.window.buckets and not stream.open and self._settings.key:
            self._keys.retire(stream)

    def _close(self, stream: SavedStream) -> None:
        stream.wake()
        self._publish(stream, stream.close())

    def _expire(self, stream: SavedStream) -> None:
        if stream.open:
            self._close(stream)
        self._publish(stream, stream.clear())
        self._keys.retire(stream)

    def _publish(self, stream: SavedStream, events: list[ClusterEvent]) -> None:
        key, tree = stream.key, stream.window.tree
        stream.changed, self._keys.unsaved[key] = True, stream
        self._keys.weigh(stream)
        self._effort -= 1 + (len(tree.cells) / _CELLS if tree else 0)
        if events:
            # What is published depends on the points alone, so there a count window has no time.
            timed = events if self._bucket_ms else [replace(e, time=self._now_ms) for e in events]
            stream.history = (stream.history + timed)[-_HISTORY_EVENTS:]
        for event in events:
            parts = (part for part in (key, event.cluster) if part not in ("", None))
            self._outputs.append(Output("events", "/".join(map(str, parts)), event))
        self._outputs.append(Output("clusters", key, stream.snapshot(self._vocabulary.names)))
