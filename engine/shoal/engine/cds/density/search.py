"""Nearest neighbours, exactly, for a block of queries at a time.

Space is halved until each part holds few positions. The parts depend on where the positions lie,
and not on their order. A block of queries visits the others' blocks from the nearest outwards.
"""

from typing import NamedTuple

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, Places, Singles, signed, unsigned
from shoal.engine.cds.density.lanes import (
    LANES,
    add_product,
    any_under,
    filled,
    less,
    load,
    ordered,
    store,
    tagged,
)
from shoal.engine.jit import inline, loose_kernel

MOST_POSITIONS = 2**13  # a position's number rides in the last bits of its distance
FARTHEST = 1e15  # along an axis, so that float32 holds any sum of squares
_NEAREST_SQUARE, _NONE = 1e-30, 3e38
_DEEPEST = 64  # parts that wait, as the smaller one is halved first


class Blocks(NamedTuple):
    offsets: Singles  # block by block, from one of each block's positions, which keeps their digits
    origins: Floats
    starts: Ints
    lows: Floats  # (axes, blocks)
    highs: Floats

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)


def blocks_of(positions: Floats) -> tuple[Blocks, Ints]:
    """Also returns where each of their positions came from."""
    order, starts = halve(positions, LANES, True)
    return Blocks(*_boxes(positions, order, starts)), order


def nearest(among: Blocks, queries: Floats, count: int) -> tuple[Places, Singles]:
    """For each query, so many positions and their squared distances, nearest first."""
    blocks, order = blocks_of(queries)
    return search(*among, *blocks, order, min(count, len(among.offsets)), 0)


def neighbours(among: Blocks, count: int) -> tuple[Places, Singles]:
    """As `nearest`, for each position among the others."""
    size = len(among.offsets)
    return search(*among, *among, np.arange(size), min(count, size - 1), 1)


@loose_kernel
def halve(positions: Floats, most: int, is_strict: bool) -> tuple[Ints, Ints]:
    """An order of the positions, and where each part starts. A part has at most `most` of them,
    unless they are all the same and it is not `is_strict`."""
    n, d = positions.shape
    order, is_start = np.arange(n), np.zeros(n + 1, np.bool_)
    spans, boxes = np.empty((_DEEPEST, 2), np.int64), np.empty((_DEEPEST, 2, d))
    spans[0, 0], spans[0, 1], top, is_start[n] = 0, n, 0 if n else -1, True
    _fit_box(positions, order, 0, n, boxes, 0)
    while top >= 0:
        start, end, axis = spans[top, 0], spans[top, 1], 0
        for j in range(1, d if end - start > most else 0):
            is_wider = (
                boxes[top, 1, j] - boxes[top, 0, j] > boxes[top, 1, axis] - boxes[top, 0, axis]
            )
            axis = j if is_wider else axis
        low, high = boxes[top, 0, axis], boxes[top, 1, axis]
        if end - start <= most or low == high:
            for at in range(start, end, most if is_strict else n):
                is_start[at] = True
            top -= 1
            continue
        middle, cut, under, over = max(low / 2 + high / 2, low), unsigned(start), low, high
        middle = middle if middle < high else low
        for i in range(unsigned(start), unsigned(end)):
            row = order[i]
            value = positions[unsigned(row), unsigned(axis)]
            order[i], order[cut] = order[cut], row
            cut += unsigned(value <= middle)
            under = max(under, value if value <= middle else low)
            over = min(over, high if value <= middle else value)
        at = signed(cut)
        if at in (start, end):  # the box was its parent's
            _fit_box(positions, order, start, end, boxes, top)
            continue
        for j in range(d):
            boxes[top + 1, 0, j], boxes[top + 1, 1, j] = boxes[top, 0, j], boxes[top, 1, j]
        left, right = (top + 1, top) if at - start < end - at else (top, top + 1)
        spans[left, 0], spans[left, 1], spans[right, 0], spans[right, 1] = start, at, at, end
        boxes[left, 1, axis], boxes[right, 0, axis], top = under, over, top + 1
    return order, np.flatnonzero(is_start)


@inline
def _fit_box(positions: Floats, order: Ints, start: int, end: int, boxes: Floats, at: int) -> None:
    for i in range(start, end):
        for j in range(positions.shape[1]):
            value = positions[unsigned(order[i]), j]
            boxes[at, 0, j] = min(boxes[at, 0, j], value) if i > start else value
            boxes[at, 1, j] = max(boxes[at, 1, j], value) if i > start else value


@loose_kernel
def _boxes(
    positions: Floats, order: Ints, starts: Ints
) -> tuple[Singles, Floats, Ints, Floats, Floats]:
    count, d = 0, positions.shape[1]
    for part in range(1, len(starts)):  # parts that follow each other share a block where they fit
        if part == len(starts) - 1 or starts[part + 1] - starts[count] > LANES:
            count += 1
            starts[count] = starts[part]
    starts = starts[: count + 1].copy()
    offsets, origins = np.empty(positions.shape, np.float32), np.empty((count, d))
    lows, highs = np.empty((d, count)), np.empty((d, count))
    for block in range(count):
        for j in range(d):
            low = high = origin = positions[order[(starts[block] + starts[block + 1]) // 2], j]
            for i in range(unsigned(starts[block]), unsigned(starts[block + 1])):
                value = positions[unsigned(order[i]), j]
                offsets[i, j], low, high = value - origin, min(low, value), max(high, value)
            origins[block, j], lows[j, block], highs[j, block] = origin, low, high
    return offsets, origins, starts, lows, highs


@loose_kernel
def search(
    offsets: Singles,
    origins: Floats,
    starts: Ints,
    lows: Floats,
    highs: Floats,
    queries: Singles,
    query_origins: Floats,
    query_starts: Ints,
    query_lows: Floats,
    query_highs: Floats,
    rows: Ints,
    count: int,
    own: int,
) -> tuple[Places, Singles]:
    """Takes both `Blocks` apart. If the queries are the positions themselves, `own` is 1."""
    (m, d), tag, kept = queries.shape, MOST_POSITIONS - 1, count + own
    found, squares = np.empty((m, count), np.int32), np.empty((m, count), np.float32)
    asked, best = np.empty((d, LANES), np.float32), np.empty((kept, LANES), np.float32)
    gaps, moved = np.empty(len(starts) - 1, np.float32), np.empty_like(asked)
    ranks, bits = gaps.view(np.int32), best.view(np.int32)
    for block in range(len(query_starts) - 1):
        first, size = query_starts[block], query_starts[block + 1] - query_starts[block]
        gaps[:] = 0
        for j in range(d):
            low, high = query_lows[j, block], query_highs[j, block]
            for lane in range(LANES):
                asked[j, lane] = queries[first + min(lane, size - 1), j]
            for other in range(len(gaps)):
                gaps[other] += np.float32(max(lows[j, other] - high, low - highs[j, other], 0) ** 2)
        for other in range(len(gaps)):
            ranks[other] = ranks[other] & ~tag | other
        best[:] = _NONE
        while True:
            rank, worst = ranks[0], bits[kept - 1, 0]
            for other in range(len(ranks)):
                rank = min(rank, ranks[other])
            for lane in range(LANES):
                worst = max(worst, bits[kept - 1, lane])
            if rank & ~tag > worst or rank == np.iinfo(np.int32).max:
                break
            other = rank & tag
            ranks[other] = np.iinfo(np.int32).max
            sums = filled(0)  # of each query's own way to the block
            for j in range(d):
                origin = origins[other, j]
                lanes = less(load(asked, j), filled(origin - query_origins[block, j]))
                store(moved, j, lanes)
                inside = ordered(lanes, filled(lows[j, other] - origin))[1]
                gap = less(lanes, ordered(inside, filled(highs[j, other] - origin))[0])
                sums = add_product(sums, gap, gap)
            if not any_under(tagged(sums, ~tag, 0), load(best, kept - 1)):
                continue
            for i in range(starts[other], starts[other + 1]):
                sums = filled(_NEAREST_SQUARE)
                for j in range(d):
                    gap = less(load(moved, j), filled(offsets[unsigned(i), j]))
                    sums = add_product(sums, gap, gap)
                sums = tagged(sums, ~tag, i)
                for place in range(kept if any_under(sums, load(best, kept - 1)) else 0):
                    lesser, sums = ordered(load(best, place), sums)
                    store(best, place, lesser)
        for lane in range(size):
            row, place = unsigned(rows[first + lane]), 0
            for k in range(unsigned(count)):
                place += own and bits[place, lane] & tag == first + lane
                found[row, k] = bits[unsigned(place), lane] & tag
                squares[row, k] = np.int32(bits[unsigned(place), lane] & ~tag).view(np.float32)
                place += 1
    return found, squares
