"""Clustering a stream of points from Python."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, get_args

import numpy as np
from msgspec.structs import replace

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.plan import Plan
from shoal.engine.cds.python_points import values_from
from shoal.engine.cds.stream import Stream
from shoal.engine.cds.tree.cell_tree import CellTree
from shoal.engine.cds.vocabulary import Vocabulary
from shoal.schemas.outputs.clusters import NOISE, ClusterEvent, Snapshot
from shoal.schemas.settings.base import Size
from shoal.schemas.settings.clusters import ClusterSettings, ClusterWindow, Find, Geo, PointKind

_EVENTS_KEPT = 1000


class StreamClusterer:
    """Clusters the last `window` points, anew whenever one of its `buckets` fills.

    With `cell_size` and `threshold` it follows the paper's rule; without, it needs no tuning. The
    other settings are those of a pipeline's model. `memory` is in bytes, or written like "64MB".
    `geo` names the latitude and longitude among the `fields`, and a `weight` ends each point.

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
        fields: Sequence[str] | Mapping[str, PointKind] | None = None,
        geo: Geo | tuple[str, str] | None = None,
        weight: str | None = None,
        find: Find = "groups",
        detail: float = 0.0,
        freeze: bool = False,
    ) -> None:
        self._named = fields is not None
        if geo is not None and not isinstance(geo, Geo):
            geo = Geo(latitude=geo[0], longitude=geo[1])
        kinds = dict(fields) if isinstance(fields, Mapping) else {}
        _check_choices("a field's kind", kinds.values(), PointKind)
        _check_choices("`find`", [find], Find)
        self._settings = ClusterSettings(
            fields=kinds or list(["x0"] if fields is None else fields),
            weight=weight,
            find=find,
            detail=float(detail),
            window=ClusterWindow(points=int(window), buckets=int(buckets), freeze=freeze),
            geo=geo,
            memory=Size.parse(memory) if isinstance(memory, str) else Size(memory),
            cell_size=cell_size,
            threshold=threshold,
        )
        self._stream, self._vocabulary = Stream(Plan(self._settings)), Vocabulary()
        self.events: deque[ClusterEvent] = deque(maxlen=_EVENTS_KEPT)  # the latest, oldest first

    def partial_fit(self, points: Any) -> Self:
        """Counts rows of values, such as an (n, d) array of finite numbers in any units."""
        if not self._named and np.ndim(points) == 2 and len(points):
            count = np.shape(points)[1] - bool(self._settings.weight)
            self._settings = replace(self._settings, fields=[f"x{j}" for j in range(count)])
            self._stream, self._named = Stream(Plan(self._settings)), True
        names: dict[int, str] = {}
        rows = self._vocabulary.check(self._stream.plan, values_from(self._settings, points, names))
        self._vocabulary.learn(names)
        self.events += self._stream.count(rows)
        return self

    def finish(self) -> Self:
        """Closes a part-filled bucket, so that the clusters cover the last points too."""
        if self._stream.open:
            self.events += self._stream.close()
        return self

    def predict(self, points: Any) -> Ints:
        """The id of each point's cluster as of the last closed bucket, or -1 for noise."""
        if not self._named:
            return np.full(len(points), NOISE)
        return self._stream.label(self._asked(points))

    def outlier_scores(self, points: Any) -> Floats:
        """From 0 to 1, and above 0.5 for noise and rare clusters. 0 until a bucket has closed."""
        if not self._named:
            return np.zeros(len(points))
        rows = self._asked(points)
        return self._stream.scores(rows, self._stream.label(rows))

    @property
    def snapshot(self) -> Snapshot:
        """The clusters as of the last closed bucket."""
        return self._stream.snapshot(self._vocabulary.names)

    @property
    def tree(self) -> CellTree | None:
        """The window's counts, once a bucket has closed."""
        return self._stream.window.tree

    @property
    def memory_bytes(self) -> int:
        return self._stream.memory_bytes

    def _asked(self, points: Any) -> Floats:
        values = values_from(self._settings, points, {})
        return self._vocabulary.check_question(self._stream.plan, values)


def _check_choices(what: str, given: Iterable[str], choices: object) -> None:
    for value in given:
        if value not in get_args(choices):
            raise ValueError(f"{what} is one of {', '.join(get_args(choices))}, and not {value!r}")
