"""Two reasons to stop reading a source partition: it keeps failing, or it runs far ahead."""

from collections import defaultdict, deque
from collections.abc import Mapping

import msgspec

from shoal.schemas.rows import Points
from shoal.schemas.settings.clusters import ClusterSettings
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.kafka.broker import Partition

_REMEMBERED_MESSAGES = 1000
_FAILURES_THAT_COUNT = 100
MAX_LEAD_BYTES = 64 * 2**20


class Tally(msgspec.Struct, frozen=True):
    """A source's recent messages. A few failures are bad messages; most is a bad pipeline."""

    seen: float = 0
    failed: float = 0

    def plus(self, seen: int, failed: int) -> "Tally":
        kept = min(1.0, _REMEMBERED_MESSAGES / max(self.seen, 1))
        return Tally(self.seen * kept + seen, self.failed * kept + failed)

    def exceeds(self, share: float) -> bool:
        return self.failed >= _FAILURES_THAT_COUNT and self.failed > share * self.seen


class Lead:
    """Points sent more than a window past their model's watermark, where they wait in memory."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._window_ms = {
            name: model.window.duration or 0
            for name, model in pipeline.models.items()
            if isinstance(model, ClusterSettings)
        }
        self._sent: dict[Partition, dict[str, deque[tuple[int, int]]]] = defaultdict(dict)
        self.bytes = 0

    def add(self, partition: Partition, model: str, points: Points) -> None:
        if points.times_ms is not None:
            size = points.values.nbytes + 2 * points.times_ms.nbytes
            sent = self._sent[partition].setdefault(model, deque())
            sent.append((int(points.times_ms.max()), size))
            self.bytes += size

    def catch_up(self, watermarks_ms: Mapping[str, int]) -> None:
        for models in self._sent.values():
            for model in models.keys() & watermarks_ms.keys():
                sent, horizon_ms = models[model], watermarks_ms[model] + self._window_ms[model]
                while sent and sent[0][0] <= horizon_ms:
                    self.bytes -= sent.popleft()[1]

    def too_far(self) -> set[Partition]:
        """Never one that a model waits for, so holding these cannot stop the watermark."""
        if self.bytes <= MAX_LEAD_BYTES:
            return set()
        return {partition for partition, models in self._sent.items() if all(models.values())}
