"""Clustering a stream of points from Python."""

from collections import deque
from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec.structs import asdict
from numpy.typing import ArrayLike

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.plan import Plan
from shoal.engine.cds.stream import Stream
from shoal.engine.cds.tree import CellTree
from shoal.schemas.outputs.clusters import NOISE, ClusterEvent, Snapshot
from shoal.schemas.settings.base import Size
from shoal.schemas.settings.clusters import ClusterSettings, ClusterWindow, Geo

_EVENTS_KEPT = 1000


class StreamClusterer:
    """Clusters the last `window` points, anew whenever one of its `buckets` fills.

    With `cell_size` and `threshold` it follows the paper's rule; without, it needs no tuning.
    `memory` is in bytes, or written like "64MB". `geo` names two of the `fields`.

    >>> rng = np.random.default_rng(0)
    >>> points = rng.normal(size=(2000, 2)) + rng.choice([0, 20], size=(2000, 1))
    >>> model = StreamClusterer(window=1000).partial_fit(points)
    >>> len(model.snapshot.clusters), model.predict([[10, 10]]).tolist()
    (2, [-1])
    """

    def __init__(
        self,
        window: int = 10_000,
        buckets: int = 10,
        *,
        cell_size: float | None = None,
        threshold: float | None = None,
        memory: int | str = "64MB",
        fields: Sequence[str] | None = None,
        geo: Geo | None = None,
    ) -> None:
        self._named = fields is not None
        self._settings = ClusterSettings(
            fields=["x0"] if fields is None else list(fields),
            window=ClusterWindow(points=int(window), buckets=int(buckets)),
            geo=geo,
            memory=Size.parse(memory) if isinstance(memory, str) else Size(memory),
            cell_size=cell_size,
            threshold=threshold,
        )
        self._stream = Stream(Plan(self._settings))
        self.events: deque[ClusterEvent] = deque(maxlen=_EVENTS_KEPT)  # the latest, oldest first

    def partial_fit(self, points: ArrayLike) -> Self:
        """Counts an (n, d) array of finite numbers, in any units."""
        values = np.asarray(points, np.float64)
        if not self._named and values.ndim == 2 and len(values):
            named = asdict(self._settings)
            named["fields"] = [f"x{j}" for j in range(values.shape[1])]
            self._settings = ClusterSettings(**named)
            self._stream, self._named = Stream(Plan(self._settings)), True
        stream, rows = self._stream, self._stream.plan.space.checked(values)
        while len(rows):
            room = stream.room
            stream.add(stream.next_index, rows[:room].data.cast("B"))
            if len(rows) >= room:
                self.events += stream.close()
            rows = rows[room:]
        return self

    def finish(self) -> Self:
        """Closes a part-filled bucket, so that the clusters cover the last points too."""
        if self._stream.open:
            self.events += self._stream.close()
        return self

    def predict(self, points: ArrayLike) -> Ints:
        """The id of each point's cluster as of the last closed bucket, or -1 for noise."""
        return self._label(points)[0]

    def outlier_scores(self, points: ArrayLike) -> Floats:
        """From 0 to 1, and above 0.5 for noise. All are 0 until a bucket has closed."""
        return self._label(points)[1]

    @property
    def snapshot(self) -> Snapshot:
        """The clusters as of the last closed bucket."""
        return self._stream.snapshot()

    @property
    def tree(self) -> CellTree | None:
        """The window's counts, once a bucket has closed."""
        return self._stream.window.tree

    @property
    def memory_bytes(self) -> int:
        return self._stream.memory_bytes

    def _label(self, points: ArrayLike) -> tuple[Ints, Floats]:
        values = np.asarray(points, np.float64)
        if not self._named:
            return np.full(len(values), NOISE), np.zeros(len(values))
        return self._stream.label(self._stream.plan.space.checked(values))
