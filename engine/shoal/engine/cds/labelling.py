"""Labels as they are published, and the rows that wait for theirs."""

import heapq
import struct
from collections.abc import Iterator
from itertools import repeat

import msgspec
import numpy as np

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.stores import Store
from shoal.schemas.outputs.clusters import Label
from shoal.schemas.outputs.output import Output
from shoal.schemas.rows import Points, array_from_tuple, array_to_tuple
from shoal.schemas.settings.clusters import ClusterSettings

_NAME = struct.Struct(">cqQ")  # `l`, the time of its bucket, and its turn
_encode = msgspec.msgpack.Encoder(enc_hook=array_to_tuple).encode
_decode = msgspec.msgpack.Decoder(Points, dec_hook=array_from_tuple).decode


class WaitingRows:
    """Rows that came before the bucket ahead of theirs had closed. They wait in the store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._names = sorted(_NAME.unpack(name)[1:] for name, _ in store.scan(b"l"))
        self._turn = max((turn for _, turn in self._names), default=0)
        self.unsaved: dict[bytes, bytes | None] = {}

    @property
    def first_ms(self) -> int | None:
        return self._names[0][0] if self._names else None

    def add(self, time_ms: int, rows: Points) -> None:
        self._turn += 1
        heapq.heappush(self._names, (time_ms, self._turn))
        self.unsaved[_NAME.pack(b"l", time_ms, self._turn)] = _encode(rows)

    def pop(self) -> Points:
        name = _NAME.pack(b"l", *heapq.heappop(self._names))
        if not (packed := self.unsaved.pop(name, None)):
            packed, self.unsaved[name] = self._store.get(name), None
        return _decode(packed or b"")


def rounded(scores: Floats) -> Floats:
    """Upwards, so that none falls to 0.5."""
    return np.ceil(scores * 1e4) / 1e4


def label_outputs(
    settings: ClusterSettings, rows: Points, order: Ints | None, parts: list[tuple[Ints, Floats]]
) -> Iterator[Output]:
    """In the rows' own order. The `parts` hold their clusters and scores in `order`."""
    clusters, scores = (np.concatenate(column) for column in zip(*parts, strict=True))
    places = np.arange(len(clusters)) if order is None else order.argsort()
    if settings.labels == "outliers":
        places = places[scores[places] > 0.5]
    if len(places) < len(rows.values):
        rows = rows.select(places if order is None else order[places])
    times_ms = rows.timestamps_ms if rows.times_ms is None else rows.times_ms
    labels = map(
        Label,
        clusters[places].tolist(),
        rounded(scores[places]).tolist(),
        rows.keys or repeat(""),
        repeat(rows.source),
        repeat(rows.partition),
        rows.offsets.tolist(),
        repeat(msgspec.UNSET) if times_ms is None else times_ms.tolist(),
        settings.values_of(rows.values, rows.names),
    )
    return map(Output, repeat("labels"), rows.message_keys or repeat(None), labels)
