"""The parcels of one shuffle partition that have been read, in a queue for each model.

So a slow model holds up no other. Every parcel before `position` has been applied, and so have
a model's own before its entry in `ahead`. Both are committed, and the queues are not.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping


class Inbox:
    def __init__(self, position: int, ahead: Mapping[str, int]) -> None:
        self.read_to = position
        self._applied_to = dict(ahead)
        self._queues: dict[str, deque[tuple[int, bytes]]] = defaultdict(deque)
        self.waiting_bytes: Counter[str] = Counter()  # by model, of those that have any

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    @property
    def position(self) -> int:
        return min((queue[0][0] for queue in self._queues.values() if queue), default=self.read_to)

    @property
    def ahead(self) -> dict[str, int]:
        position = self.position
        return {model: end for model, end in self._applied_to.items() if end > position}

    def add(self, model: str, offset: int, packed: bytes) -> None:
        if offset >= self._applied_to.get(model, 0):
            self._queues[model].append((offset, packed))
            self.waiting_bytes[model] += len(packed)

    def pop(self, model: str) -> tuple[int, bytes]:
        offset, packed = self._queues[model].popleft()
        self._applied_to[model] = offset + 1
        self.waiting_bytes -= Counter({model: len(packed)})
        return offset, packed
