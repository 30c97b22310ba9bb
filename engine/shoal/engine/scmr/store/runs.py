"""The saved part of a multimap: a run, which is read from its file at four bytes an entry.

A run is never added to. New entries go to the multimap's table, and a merge of both makes the next
run. Its cells are, in order:

- the entries, by key and slot. Each is a key's low bits, above a slot of `slot_bits`;
- a bit for each slot, set once its entries no longer count;
- for each value of a key's high bits, where its entries start; then where the last ones end;
- `slot_bits`.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_inline, lean_kernel, lean_loop

Run = NDArray[np.uint32]
_FEWEST_SLOT_BITS = 5  # so that the slots' bits fill whole cells
_MERGED = 2**20  # entries that are in memory at once
_SLOT = 2**31 - 1  # of a table's entry, plus one
_PAST_ALL = 2**63 - 1


def empty_run() -> Run:
    return np.concatenate(list(_ending(np.zeros(2 ** (_FEWEST_SLOT_BITS - 1) + 1, np.uint32))))


def _ending(counts: Run) -> Iterator[Run]:
    slot_bits = (len(counts) - 1).bit_length()
    yield np.zeros(2**slot_bits // 32, np.uint32)
    yield np.cumsum(counts, out=counts)
    yield np.array([slot_bits], np.uint32)


@lean_inline
def _slot_bits(run: Run) -> int:
    return int(np.int64(run[len(run) - 1]))


@lean_inline
def _starts_at(run: Run) -> int:
    return len(run) - 2 - (1 << _slot_bits(run) - 1)


@lean_inline
def _bits_at(run: Run) -> int:
    return _starts_at(run) - (1 << _slot_bits(run) - 5)


@lean_inline
def neighbours_start(run: Run, key: int) -> int:
    """Where the entries start whose keys have the same high bits."""
    return int(np.int64(run[_starts_at(run) + (key >> 32 - _slot_bits(run))]))


@lean_loop
def span(run: Run, key: int) -> tuple[int, int]:
    """Where a key's entries start and end."""
    bits = _slot_bits(run)
    low = key & (1 << 32 - bits) - 1
    first, end = neighbours_start(run, key), neighbours_start(run, key + (1 << 32 - bits))
    last = end
    while first < last:
        middle = (first + last) // 2
        first, last = (middle + 1, last) if run[middle] >> bits < low else (first, middle)
    while last < end and run[last] >> bits == low:
        last += 1
    return first, last


@lean_inline
def slot_at(run: Run, at: int) -> int:
    """-1 for an entry that no longer counts."""
    slot = int(np.int64(run[at])) & (1 << _slot_bits(run)) - 1
    return -1 if run[_bits_at(run) + (slot >> 5)] >> (slot & 31) & 1 else slot


@lean_kernel
def forget(run: Run, slot: int) -> None:
    if slot < 1 << _slot_bits(run):
        run[_bits_at(run) + (slot >> 5)] |= 1 << (slot & 31)


@lean_kernel
def _merge_on(
    run: Run, table: NDArray[np.int64], cursors: NDArray[np.int64], counts: Run, out: Run, bits: int
) -> int:
    at, high, added = cursors[0], cursors[1], cursors[2]
    old_bits, size, none = _slot_bits(run), 0, _PAST_ALL
    while size < len(out):
        while at < _bits_at(run) and slot_at(run, at) < 0:
            at += 1
        while added < len(table) and not table[added]:
            added += 1
        entry = none
        if at < _bits_at(run):
            while run[_starts_at(run) + high + 1] <= at:
                high += 1
            entry = (high << 32 - old_bits | run[at] >> old_bits) << 32 | slot_at(run, at) + 1
        if added < len(table) and table[added] < entry:
            entry, added = table[added], added + 1
        elif entry == none:
            break
        else:
            at += 1
        key = entry >> 32
        counts[(key >> 32 - bits) + 1] += 1
        out[size] = (key & (1 << 32 - bits) - 1) << bits | (entry & _SLOT) - 1
        size += 1
    cursors[0], cursors[1], cursors[2] = at, high, added
    return size


def merged(run: Run, table: NDArray[np.int64], slots: int) -> Iterator[Run]:
    """The next run, in parts. Each must be used before the next is asked for."""
    bits = max(_FEWEST_SLOT_BITS, (slots - 1).bit_length(), int(run[-1]))
    counts, cursors = np.zeros(2 ** (bits - 1) + 1, np.uint32), np.zeros(3, np.int64)
    out = np.empty(_MERGED, np.uint32)
    while size := _merge_on(run, table, cursors, counts, out, bits):
        yield out[:size]
    yield from _ending(counts)
