"""The Table, and its Store: a replica of each partition that this worker holds or follows.

- A key is a shuffle partition's number and some bytes. A value is bytes.
- A change is seen at once, and reaches the changelog and the disk only with its commit.
- Only the worker's work thread uses either.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NoReturn

import faust
from faust.stores.base import Store
from faust.types import TP

from shoal.engine.stores import Changes
from shoal.workers.steps.clock import wall_ms
from shoal.workers.tables.replica import Replica

Key = tuple[int, bytes]


class ReplicaStore(Store[Key, bytes]):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.replicas: dict[int, Replica] = {}

    def __getitem__(self, key: Key) -> bytes:
        if (value := self.replicas[key[0]].get(key[1])) is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: Key, value: bytes | None) -> None:
        self.replicas[key[0]].put(key[1], value)

    def __delitem__(self, key: Key) -> None:
        self[key] = None

    def __contains__(self, key: Any) -> bool:
        return self.get(key) is not None

    def __iter__(self) -> Iterator[Key]:
        return ((index, key) for index, one in self.replicas.items() for key, _ in one.scan(b""))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def persisted_offset(self, tp: TP) -> int | None:
        """Of the last change on disk."""
        next_offset = self.replicas[tp.partition].changelog_offset
        return next_offset - 1 if next_offset > 0 else None

    def set_persisted_offset(self, tp: TP, offset: int) -> None:
        """The pending changes are committed, up to this offset. Writes them and it together."""
        self.replicas[tp.partition].committed(offset, wall_ms())

    def apply_changelog_batch(
        self, batch: Iterable[Any], to_key: Callable[[Any], Key], to_value: Callable[[Any], bytes]
    ) -> None:
        """Each event is a whole fetch: a partition, its changes and their end."""
        for index, changes, next_offset in batch:
            self.replicas[index].apply(changes, next_offset)

    def close(self, index: int) -> None:
        """Forgets its uncommitted changes. Its files stay, for the next recovery."""
        self.replicas.pop(index).close()

    def reset_state(self) -> None:
        for index in list(self.replicas):
            self.close(index)

    def backup_partition(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("the changelog is the backup")

    restore_backup = backup_partition


class StateTable(faust.Table[Key, bytes]):
    data: ReplicaStore

    def __getitem__(self, key: Key) -> bytes:
        return self.data[key]  # Faust's would read the disk twice

    def on_key_set(self, key: Key, value: bytes) -> None:
        """Faust would publish it now. It waits in its replica for the transaction instead."""

    def on_key_del(self, key: Key) -> None:
        """Likewise."""


class Shard:
    """One partition of the Table, as the store that models take."""

    def __init__(self, table: StateTable, index: int) -> None:
        self._table, self._index = table, index

    def get(self, key: bytes) -> bytes | None:
        return self._table.get((self._index, key))

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        return self._table.data.replicas[self._index].scan(prefix)

    def write(self, changes: Changes) -> None:
        table, index = self._table, self._index
        for key, value in changes.items():
            if value is None:
                del table[index, key]
            else:
                table[index, key] = value
