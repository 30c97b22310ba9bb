"""Reasons to stop reading a source partition: it keeps failing, it runs far ahead in time, or its
model is far behind."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import msgspec
import numpy as np

from shoal.engine.kinds import kind_of
from shoal.schemas.outputs.topics import Partition
from shoal.schemas.rows import Points
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.steps.clock import timed_models
from shoal.workers.steps.routing import home_of

_REMEMBERED_MESSAGES = 1000
_FAILURES_THAT_COUNT = 100
_MOST_BATCHES = 10_000
MAX_LEAD_BYTES = 64 * 2**20
MAX_BACKLOG_BYTES = 16 * 2**20  # of a model's rows: some seconds of its work


class Tally(msgspec.Struct, frozen=True):
    """A source's recent messages. A few failures are bad messages; most is a bad pipeline."""

    seen: float = 0
    failed: float = 0

    def plus(self, seen: int, failed: int) -> Tally:
        kept = min(1.0, _REMEMBERED_MESSAGES / max(self.seen, 1))
        return Tally(self.seen * kept + seen, self.failed * kept + failed)

    def exceeds(self, share: float) -> bool:
        return self.failed >= _FAILURES_THAT_COUNT and self.failed > share * self.seen


class Lead:
    """Points sent more than a window past their model's watermark, where they wait in memory."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._windows_ms: dict[str, int] = {}
        self._routes: dict[str, set[tuple[str, str]]] = defaultdict(set)  # by topic
        for model, sources in timed_models(pipeline).items():
            window = kind_of(pipeline, model).time_window
            self._windows_ms[model] = window.duration_ms if window else 0
            for source in sources:
                self._routes[pipeline.sources[source].topic].add((source, model))
        self._horizons_ms: dict[str, float] = defaultdict(lambda: -math.inf)
        self._times_ms: dict[Partition, dict[tuple[str, str], float]] = defaultdict(dict)
        self._waiting: list[tuple[str, float, int]] = []  # model, time and bytes of each batch
        self._bytes = 0

    def add(self, partition: Partition, model: str, points: Points, now_ms: int) -> None:
        if points.times_ms is not None:
            # The median, so that a stray timestamp does not hold a partition that is on time.
            time_ms = min(float(np.median(points.times_ms)), now_ms)
            size = points.values.nbytes + 2 * points.times_ms.nbytes
            self._times_ms[partition][points.source, model] = time_ms
            self._waiting.append((model, time_ms, size))
            self._bytes += size

    @property
    def needs_news(self) -> bool:
        return self._bytes > MAX_LEAD_BYTES / 2 or len(self._waiting) > _MOST_BATCHES

    def catch_up(self, noted: Iterable[Mapping[str, int | None]]) -> None:
        """Takes the watermarks of each shuffle partition."""
        watermarks_ms: dict[str, int] = {}
        for of_partition in noted:
            for model, time_ms in of_partition.items():
                if time_ms is not None and model in self._windows_ms:
                    watermarks_ms[model] = min(time_ms, watermarks_ms.get(model, time_ms))
        self._horizons_ms |= {m: at + self._windows_ms[m] for m, at in watermarks_ms.items()}
        self._waiting = [sent for sent in self._waiting if sent[1] > self._horizons_ms[sent[0]]]
        self._bytes = sum(size for _, _, size in self._waiting)

    def too_far(self) -> set[Partition]:
        """Only those ahead on every route, so that holding them cannot stop a watermark."""
        if self._bytes <= MAX_LEAD_BYTES:
            return set()
        return {
            partition
            for partition, times_ms in self._times_ms.items()
            if all(
                times_ms.get(route, -math.inf) > self._horizons_ms[route[1]]
                for route in self._routes[partition[0]]
            )
        }


class Backlog:
    """Rows that wait for their models. They do so in memory, where other rows can pass them."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._topics: dict[str, set[str]] = defaultdict(set)  # by home
        for source in pipeline.sources.values():
            for model in source.models:
                self._topics[home_of(pipeline, model)].add(source.topic)
        self._bytes: Counter[str] = Counter()  # at most
        self._full: set[str] = set()

    def add(self, sent_bytes: Mapping[str, int]) -> None:
        self._bytes.update(sent_bytes)

    @property
    def needs_news(self) -> bool:
        return bool(self._full) or max(self._bytes.values(), default=0) > MAX_BACKLOG_BYTES

    def catch_up(self, noted: Iterable[Mapping[str, int]]) -> None:
        """Takes what waits on each shuffle partition. A full model must first get through half."""
        self._bytes = sum(map(Counter, noted), Counter[str]())
        self._full = {
            home
            for home, size in self._bytes.items()
            if size > MAX_BACKLOG_BYTES / (2 if home in self._full else 1)
        }

    def topics_to_hold(self) -> set[str]:
        return {topic for home in self._full for topic in self._topics[home]}
