"""A truncate deletes the rows that were written before it, a step at a time.

It comes on one partition. So rows from before it may yet come on others, and rows from after it
may be here already: their places in the database's log tell them apart.
"""

from collections.abc import Iterator

import msgspec
import numpy as np

from shoal.engine.scmr.store.catalog import Entry
from shoal.engine.scmr.store.memory import Memory
from shoal.engine.stores import Store

_KEY = b"truncates"
_STEP = 1000  # records: about as long as a worker's cycle


class _Progress(msgspec.Struct):
    latest: list[Entry] = []  # of each table
    cursor: int | None = None  # the next slot to look at


def _table_of(entry: Entry) -> int:
    return entry.row.logged[2] if entry.row else 0


class Truncates:
    def __init__(self, memory: Memory, store: Store) -> None:
        self._memory, self._saved = memory, store.get(_KEY) or msgspec.json.encode(_Progress())
        self._progress = msgspec.json.decode(self._saved, type=_Progress)

    @property
    def is_sweeping(self) -> bool:
        return self._progress.cursor is not None

    def add(self, truncate: Entry) -> None:
        progress, table = self._progress, (truncate.source, _table_of(truncate))
        progress.latest = [one for one in progress.latest if (one.source, _table_of(one)) != table]
        progress.latest.append(truncate)
        progress.cursor = 0

    def undoes(self, entry: Entry, is_next: bool = False) -> bool:
        """Whether a truncate came after it. One that `is_next` on its partition follows all there,
        even if the topic was made again and its offsets are lower."""
        return any(
            truncate.source == entry.source
            and (_table_of(entry) == _table_of(truncate) or not _table_of(entry))
            and not (is_next and truncate.partition == entry.partition)
            and truncate.is_after(entry)
            for truncate in self._progress.latest
        )

    def step(self) -> Iterator[Entry]:
        """The next records to delete."""
        progress, catalog = self._progress, self._memory.catalog
        first = progress.cursor or 0
        progress.cursor = first + _STEP if first + _STEP < catalog.slots else None
        slots = first + np.flatnonzero(self._memory.s.records["entity"][first : first + _STEP])
        return filter(self.undoes, map(catalog.get, slots.tolist()))

    def save(self) -> dict[bytes, bytes]:
        saved, self._saved = self._saved, msgspec.json.encode(self._progress)
        return {} if saved == self._saved else {_KEY: self._saved}
