"""A truncate deletes the rows that were written before it, a step at a time.

It comes on one partition. So rows from before it may yet come on others, and rows from after it
may be here already: their places in the database's log tell them apart.
"""

from collections.abc import Iterator

import msgspec

from shoal.engine.scmr.store.catalog import Catalog
from shoal.engine.scmr.store.entries import Entry
from shoal.engine.stores import Store
from shoal.schemas.rows import Logged

_KEY = b"truncates"
_STEP = 1000  # records: about as long as a worker's cycle


class _Progress(msgspec.Struct):
    latest: list[Entry] = []  # of each table
    cursor: int | None = None  # the next slot to look at


def was_before(one: Logged, other: Logged) -> bool:
    """Whether that is sure. Numbers start again in a restored database, and clocks can be set."""
    return 0 < one[1] < other[1] and one[0] <= other[0] and one[2] == other[2]


def _logged(entry: Entry) -> Logged:
    return entry.row.logged if entry.row else (0, 0, 0)


def _follows(truncate: Entry, entry: Entry, is_next: bool) -> bool:
    """The log counts first, since events may be sent again. Offsets may start again too."""
    if was_before(_logged(entry), _logged(truncate)):
        return True
    if was_before(_logged(truncate), _logged(entry)):
        return False
    return truncate.is_after(entry) and not (is_next and truncate.partition == entry.partition)


class Truncates:
    def __init__(self, catalog: Catalog, store: Store) -> None:
        self._catalog, self._saved = catalog, store.get(_KEY) or msgspec.json.encode(_Progress())
        self._progress = msgspec.json.decode(self._saved, type=_Progress)

    @property
    def is_sweeping(self) -> bool:
        return self._progress.cursor is not None

    def add(self, truncate: Entry) -> None:
        progress, table = self._progress, (truncate.source, _logged(truncate)[2])
        progress.latest = [one for one in progress.latest if (one.source, _logged(one)[2]) != table]
        progress.latest.append(truncate)
        progress.cursor = 0

    def undoes(self, entry: Entry, is_next: bool = False) -> bool:
        """Whether a truncate came after it. `is_next` says that it is its partition's latest."""
        return any(
            truncate.source == entry.source
            and _logged(entry)[2] in (0, _logged(truncate)[2])
            and _follows(truncate, entry, is_next)
            for truncate in self._progress.latest
        )

    def step(self) -> Iterator[Entry]:
        """The next records to delete."""
        progress, catalog = self._progress, self._catalog
        first = progress.cursor or 0
        progress.cursor = first + _STEP if first + _STEP < catalog.slots else None
        return (e for e in catalog.entries(first, _STEP) if e.fields is not None and self.undoes(e))

    def save(self) -> dict[bytes, bytes]:
        saved, self._saved = self._saved, msgspec.json.encode(self._progress)
        return {} if saved == self._saved else {_KEY: self._saved}
