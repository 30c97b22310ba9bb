"""What the directory and the parts tell each other. It is a stored format, so only add to it."""

from collections import deque
from enum import IntEnum
from typing import Any

import msgspec

from shoal.engine.model import Place
from shoal.engine.scmr.assign.rulings import Examples
from shoal.engine.scmr.store.entries import Entry
from shoal.engine.scmr.store.ontology import Column
from shoal.schemas.rows import Decision, Member, Memo, Prepared

BUCKETS = 4096  # of scopes. Each goes whole to one partition
MOST_ITEMS, MOST_BYTES = 500, 400_000  # of a memo; with one record more, Kafka still takes it


class Way(IntEnum):
    STAYS = 0
    IS_NEW = 1
    ARRIVES = 2  # from another part, whose link still stands
    LEAVES = 3


class Sent(msgspec.Struct, array_like=True, gc=False):
    """An upsert, or a delete if `fields` is None."""

    source: str
    id: str
    fields: dict[str, Any] | None
    timestamp_ms: int
    size: int
    prepared: Prepared | None
    prepared_by: int
    number: int = 0
    way: Way = Way.STAYS


class Mover(msgspec.Struct, array_like=True, gc=False):
    entry: Entry
    doubt: int
    similarities: list[int]  # of its neighbourhood
    nearest_source: str | None


class Moving(msgspec.Struct, array_like=True):
    """An entity, or some of a large one. With no `id`, a record that has left its entity."""

    leader: Member  # whose scope counts
    bucket: int
    members: list[Mover]
    id: str | None = None
    version: int = 0
    touched: int = 0
    is_bound: bool = False  # whether must-links held any of it
    is_first: bool = True
    is_sorted: bool = False  # with many others, after which all are decided again


class Scopes(msgspec.Struct):
    """Where they belong."""

    field: str | None
    edition: int = 0  # rises when the field changes
    partitions: dict[int, int] = {}  # by bucket


class Batch[T](msgspec.Struct, tag=True):
    items: list[T]


class Writes(Batch[Sent]):
    pass


class Returned(Batch[Sent]):
    """To the directory."""


class Departures(Batch[Moving]):
    """To the directory."""


class Arrivals(Batch[Moving]):
    pass


class Recalls(Batch[Member]):
    """Of records that a must-link joins to one on another partition."""


class Ruled(Batch[Decision]):
    pass


class Alike(Batch[tuple[Column, Column]]):
    """To the directory: fields that should be aligned."""


class Aligned(Batch[tuple[Column, Column]]):
    """The first of each pair names the field."""


class Unbound(msgspec.Struct, tag=True):
    """Records that a must-link may have kept away from their scope."""

    records: list[Member]
    scopes: Scopes


class Tick(msgspec.Struct, tag=True):
    """The directory's count of writes, by which a window of records moves."""

    clock: int


class Round(msgspec.Struct, tag=True):
    """Every part answers, and so has taken all that came before."""

    sort_by: Scopes | None = None
    ends_sorting: bool = False


class Answer(msgspec.Struct, tag=True):
    """To the directory."""

    has_more_to_sort: bool


ForDirectory = Returned | Departures | Alike | Answer
ForPart = Writes | Arrivals | Recalls | Ruled | Aligned | Unbound | Tick | Round | Examples


class Envelope(msgspec.Struct, array_like=True):
    sender: int
    content: ForDirectory | ForPart


opened = msgspec.msgpack.Decoder(Envelope).decode
_encode = msgspec.msgpack.Encoder().encode


class Post:
    """Memos on their way out. Those to the sender's own partition never leave it."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self.queues = [deque[ForDirectory | ForPart]() for _ in range(place.partitions)]
        self._batch_bytes = [0] * place.partitions

    def send(self, partition: int, content: ForDirectory | ForPart) -> None:
        self.queues[partition].append(content)

    def add(self, partition: int, kind: Any, item: object, size: int) -> None:
        """To a `Batch` of this kind."""
        queue = self.queues[partition]
        last: Any = queue[-1] if queue else None
        size_after = self._batch_bytes[partition] + size
        if type(last) is kind and len(last.items) < MOST_ITEMS and size_after <= MOST_BYTES:
            last.items.append(item)
        else:
            queue.append(kind([item]))
            size_after = size
        self._batch_bytes[partition] = size_after

    def others(self) -> list[int]:
        return [at for at in range(self.place.partitions) if at != self.place.partition]

    def memos(self) -> list[Memo]:
        memos = []
        for partition in self.others():
            while self.queues[partition]:
                envelope = Envelope(self.place.partition, self.queues[partition].popleft())
                memos.append(Memo(partition, _encode(envelope)))
        return memos


def size_in_memo(value: object) -> int:
    return len(_encode(value))
