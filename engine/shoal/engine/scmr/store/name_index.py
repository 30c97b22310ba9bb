"""The slots that may go by a name. Hashes collide, so the caller checks each."""

import zlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_kernel
from shoal.engine.scmr.store import multimap, runs
from shoal.engine.scmr.store.multimap import KEY_MASK, Multimap
from shoal.engine.scmr.store.runs import Run

_LONGEST_ROW = 4  # of one name's slots in the table; a longer one would slow its neighbours
_RESERVED = 1024


@lean_kernel
def _find(table: Multimap, run: Run, key: int, out: NDArray[np.int32]) -> int:
    """Returns how many slots there are, and writes those that fit."""
    count, at = 0, multimap.seek(table, key)
    while multimap.slot_at(table, at + count, key) >= 0:
        out[count] = multimap.slot_at(table, at + count, key)
        count += 1
    first, end = runs.span(run, key)
    for at in range(first, end):
        if count < len(out):
            out[count] = runs.slot_at(run, at)
        count += runs.slot_at(run, at) >= 0
    return count


@lean_kernel
def _add_to_short_row(table: Multimap, key: int, slot: int) -> bool:
    is_short = multimap.slot_at(table, multimap.seek(table, key) + _LONGEST_ROW - 1, key) < 0
    if is_short:
        multimap.add(table, key, slot)
    return is_short


def name_key(source: str, name: str) -> int:
    return zlib.crc32(f"{source}/{name}".encode()) * 0x9E3779B1 >> 8 & KEY_MASK


class NameIndex:
    """A slot has at most one name in it."""

    def __init__(self, run: Run | None = None) -> None:
        self.table, self._run = multimap.new_table(), runs.empty_run() if run is None else run
        self._count = self._room = 0
        self._crowded: dict[int, set[int]] = {}
        self._found = np.zeros(_LONGEST_ROW, np.int32)

    def slots(self, key: int) -> list[int]:
        while (count := _find(self.table, self._run, key, self._found)) > len(self._found):
            self._found = np.zeros(2 * count, np.int32)
        if not count and key not in self._crowded:
            return []
        return sorted([*self._found[:count].tolist(), *self._crowded.get(key, ())])

    def add(self, key: int, slot: int) -> None:
        if self._count >= self._room:
            multimap.reserve(self.table, self._count, _RESERVED)
            self._room = self._count + _RESERVED
        if _add_to_short_row(self.table, key, slot):
            self._count += 1
        else:
            self._crowded.setdefault(key, set()).add(slot)

    def remove(self, key: int, slot: int) -> None:
        if multimap.remove(self.table, key, slot):
            self._count -= 1
            self._room -= 1
        elif slot in self._crowded.get(key, ()):
            self._crowded[key].remove(slot)
            if not self._crowded[key]:
                del self._crowded[key]
        else:
            runs.forget(self._run, slot)

    def next_run(self, slots: int) -> Iterator[Run]:
        crowded = [key << 32 | slot + 1 for key, some in self._crowded.items() for slot in some]
        added = np.sort(np.append(self.table[self.table > 0], np.array(crowded, np.int64)))
        return runs.merged(self._run, added, slots)
