"""One key's stream: open buckets, the window of closed ones, and its clusters.

- Buckets close in the order of their indexes, and clusters change only when one closes.
- Ids only ever count up, and `points_seen` holds every point of every closed bucket.
"""

import math
from collections.abc import Mapping

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.clustering import Clustering, cluster
from shoal.engine.cds.novelty import Gallery
from shoal.engine.cds.plan import BUCKET_BYTES, KEY_BYTES, Plan
from shoal.engine.cds.shapes import describe
from shoal.engine.cds.tracking import Change
from shoal.engine.cds.tree.bucket import Bucket
from shoal.engine.cds.tree.cell_tree import log_box, skew
from shoal.engine.cds.tree.grid import levels_for, snap, tally, widths_of
from shoal.engine.cds.tree.window import Window
from shoal.schemas.outputs.clusters import NOISE, ClusterEvent, Snapshot, WindowSpan

_SPREADS_A_RANGE = 4


class Stream:
    __slots__ = (
        "bucket_bytes",
        "clustering",
        "gallery",
        "key",
        "next_id",
        "next_index",
        "open",
        "plan",
        "points_seen",
        "window",
    )

    def __init__(self, plan: Plan, key: str = "") -> None:
        self.plan, self.key = plan, key
        self.open: dict[int, Bucket] = {}
        self.window = Window(plan)
        self.next_index = 0  # of the first bucket that has not closed
        self.points_seen = 0
        self.next_id = 0
        self.clustering: Clustering | None = None
        self.gallery = Gallery({})
        self.bucket_bytes = 0

    @property
    def sizes(self) -> dict[int, int]:
        """Of the clusters by id, largest first."""
        return self.clustering.verdict.sizes if self.clustering else {}

    @property
    def is_frozen(self) -> bool:
        """Whether the window is a baseline, which no later bucket enters."""
        return self.plan.settings.window.freeze and self.window.is_full_before(self.next_index)

    @property
    def memory_bytes(self) -> int:
        objects = KEY_BYTES + BUCKET_BYTES * (len(self.open) + len(self.window.buckets))
        clustering = self.clustering.nbytes if self.clustering else 0
        return objects + self.bucket_bytes + clustering + self.gallery.nbytes

    @property
    def room(self) -> int:
        """The points that the open bucket of a count window still takes."""
        bucket = self.open.get(self.next_index)
        size = self.plan.bucket_points[self.next_index % self.plan.buckets]
        return size - bucket.points if bucket else size

    def add(self, index: int, rows: memoryview) -> None:
        bucket = self.open.get(index)
        if bucket is None:
            bucket = self.open[index] = Bucket()
        else:
            self.bucket_bytes -= bucket.nbytes
        bucket.add(rows, self.plan)
        self.bucket_bytes += bucket.nbytes

    def count(self, points: Floats) -> list[ClusterEvent]:
        """Adds points to a count window, and closes each bucket that they fill."""
        events: list[ClusterEvent] = []
        while len(points):
            room = self.room
            self.add(self.next_index, points[:room].data.cast("B"))
            events += self.close() if len(points) >= room else ()
            points = points[room:]
        return events

    def squeeze(self) -> list[int]:
        """Coarsens the open buckets if a backlog has opened more than fit, and names them."""
        if len(self.open) <= 2:
            return []
        plan, spare_bytes = self.plan, (len(self.open) - 2) * BUCKET_BYTES
        if self.bucket_bytes + spare_bytes <= plan.pool_bytes:
            return []
        closed_bytes = sum(bucket.nbytes for bucket in self.window.buckets.values())
        each_bytes = (plan.pool_bytes - closed_bytes - spare_bytes) // len(self.open)
        large = [i for i, b in self.open.items() if b.nbytes > max(each_bytes, plan.least_bytes)]
        for index in large:
            bucket = self.open[index]
            self.bucket_bytes -= bucket.nbytes
            bucket.compact(plan, each_bytes // 2)
            self.bucket_bytes += bucket.nbytes
        return large

    def close(self) -> list[ClusterEvent]:
        """Closes the next bucket, and clusters the window that ends with it."""
        window, index, is_frozen = self.window, self.next_index, self.is_frozen
        was_full = window.is_full_before(index)  # the calls made on fewer points bind nothing
        bucket = self.open.pop(index, None)
        self.next_index += 1
        self.points_seen += bucket.points if bucket else 0
        if gone := bucket if is_frozen else window.slide(index, bucket):
            self.bucket_bytes -= gone.nbytes
        return [] if is_frozen else self.follow(was_full)

    def follow(self, keeps_habits: bool) -> list[ClusterEvent]:
        """Clusters the window as it now is, and passes on the ids."""
        window, before, tree = self.window, self.clustering, self.window.tree
        if tree is None:
            return self.clear()
        if before and before.tree is tree:
            return []
        self.clustering, changes, self.next_id = cluster(
            window, tree, before, keeps_habits, self.next_id
        )
        born = [change.cluster for change in changes if change.type == "born"]
        likenesses = self.gallery.note(self.plan, self.clustering, born)
        events = [self._event(change) for change in changes]
        for event, (type, id, _) in zip(events, changes, strict=True):
            if type in ("born", "split"):
                event.resembles = id if type == "split" else likenesses.get(id)
                event.novel = event.resembles is None
        if before and before.tree.levels.tobytes() != tree.levels.tobytes():
            cell_size = self.plan.space.sizes_of(widths_of(tree.levels)).tolist()
            events.append(self._event(None, cell_size))
        return events

    def clear(self) -> list[ClusterEvent]:
        """Empties the window, which ends its clusters."""
        ended = [self._event(Change("ended", id, [])) for id in sorted(self.sizes)]
        self.bucket_bytes -= sum(bucket.nbytes for bucket in self.window.buckets.values())
        self.window = Window(self.plan)
        self.clustering = None
        return ended

    def label(self, points: Floats) -> Ints:
        return self.clustering.label(points) if self.clustering else np.full(len(points), NOISE)

    def scores(self, points: Floats, labels: Ints) -> Floats:
        return self.clustering.scores(points, labels) if self.clustering else np.zeros(len(points))

    def snapshot(self, names: Mapping[int, str]) -> Snapshot:
        """`names` are those of the categories' codes."""
        clusters = describe(self.plan, self.clustering, names) if self.clustering else []
        clustered, end = sum(self.sizes.values()), self._end_ms
        length_ms = self.plan.buckets * self.plan.settings.window.bucket_ms
        if end is not None and self.is_frozen:
            end = next(iter(self.window.buckets)) * self.plan.settings.window.bucket_ms + length_ms
        return Snapshot(
            key=self.key,
            fields=self.plan.space.fields,
            points_seen=self.points_seen,
            window=WindowSpan(self.window.points, None if end is None else end - length_ms, end),
            noise=self.window.points - clustered,
            clusters=clusters,
            omitted_clusters=len(self.sizes) - len(clusters),
            omitted_points=clustered - sum(cluster.points for cluster in clusters),
        )

    def grid_figures(self) -> tuple[int, float, float]:
        """The tree's cells, the intervals across a field, and the data skew factor.

        Unless a grid is given, the last two are of one that is as fine as the nodes lie apart.
        """
        if not self.clustering:
            return 0, 0.0, 0.0
        (levels, cells, _, counts), landmarks = self.clustering.tree, self.clustering.landmarks
        if landmarks and not self.plan.fixed:
            share = min(landmarks.spacing / _SPREADS_A_RANGE, 1.0)
            levels = np.maximum(levels, levels_for(np.ptp(cells, axis=0) * share))
            cells, counts = tally(snap(cells, levels), counts)
        log_cells = log_box(cells, levels)
        across = math.exp(min(log_cells / self.plan.dimensions, 100))
        return len(self.clustering.tree.cells), across, skew(counts, log_cells)

    @property
    def _end_ms(self) -> int | None:
        bucket_ms = self.plan.settings.window.bucket_ms
        return self.next_index * bucket_ms if bucket_ms else None

    def _event(self, change: Change | None, cell_size: list[float] | None = None) -> ClusterEvent:
        return ClusterEvent(
            type=change.type if change else "regridded",
            key=self.key,
            cluster=change.cluster if change else None,
            others=change.others if change else [],
            cell_size=cell_size,
            points_seen=self.points_seen,
            time=self._end_ms,
        )
