"""A map from 31-bit hashes to record slots, at eight bytes an entry.

A table is one sorted array with gaps. An entry is `key << 32 | slot + 1`, a gap is 0, and no entry
lies before its key's home or has a gap between the two. So the slots of a key are adjacent and in
order, whatever the history of the table, and it can grow in place.
"""

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_inline, lean_kernel

Multimap = NDArray[np.int64]
KEY_MASK = 2**31 - 1
_MIXER = np.uint64(0x2545F4914F6CDD1D)
_TAIL = 8192  # room past the last home
_FULLEST = 0.8


@lean_inline
def mix(value: int) -> int:
    """A 31-bit hash. It is unsigned, as the compiler assumes that no signed product overflows."""
    bits = np.uint64(value)
    bits = (bits ^ bits >> np.uint64(31)) * _MIXER
    return int(np.int64((bits ^ bits >> np.uint64(29)) * _MIXER >> np.uint64(33)))


def new_table() -> Multimap:
    return np.zeros(2 * _TAIL, np.int64)


def reserve(table: Multimap, entries: int, more: int) -> None:
    """Makes room for `more` entries, at most a few thousand, beside the `entries` that it has."""
    while entries + more > _FULLEST * (len(table) - _TAIL) or table[-more - 8]:
        size = len(table)
        table.resize(size * 2 if size < 2**22 else size * 5 // 4, refcheck=False)
        _spread(table, size)


@lean_kernel
def home(table: Multimap, key: int) -> int:
    return key * (len(table) - _TAIL) >> 31


@lean_kernel
def _spread(table: Multimap, old_size: int) -> None:
    first = len(table)
    for at in range(old_size - 1, -1, -1):
        held = table[at]
        if held:
            first -= 1
            table[at] = 0
            table[first] = held
    free = 0
    for at in range(first, len(table)):
        held = table[at]
        table[at] = 0
        free = max(free, home(table, held >> 32))
        table[free] = held
        free += 1


@lean_kernel
def seek(table: Multimap, key: int) -> int:
    """Where the entries of a key start, or would."""
    at = home(table, key)
    while 0 < table[at] < key << 32:
        at += 1
    return at


@lean_kernel
def slot_at(table: Multimap, at: int, key: int) -> int:
    """The slot in a cell, or -1 if the cell is not this key's."""
    return (table[at] & KEY_MASK) - 1 if table[at] >> 32 == key else -1


@lean_kernel
def add(table: Multimap, key: int, slot: int) -> None:
    moving = key << 32 | slot + 1
    at = home(table, key)
    while 0 < table[at] < moving:
        at += 1
    while moving:
        table[at], moving = moving, table[at]
        at += 1


@lean_kernel
def remove(table: Multimap, key: int, slot: int) -> bool:
    at = seek(table, key)
    while 0 <= slot_at(table, at, key) < slot:
        at += 1
    if slot_at(table, at, key) != slot:
        return False
    while table[at + 1] and home(table, table[at + 1] >> 32) <= at:
        table[at] = table[at + 1]
        at += 1
    table[at] = 0
    return True
