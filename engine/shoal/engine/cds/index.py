"""The tree's pointers, and two ways to collect the cells near a point.

A descent enters only the nodes whose intervals, with those above them, lie within reach. Where
those nodes are small, it reads their leaves in one sweep. With a wide reach in many dimensions it
would enter nearly all, and a scan of the leaves is quicker.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.engine.cds.arrays import Floats, Ints, lowest_bit, signed, unsigned
from shoal.engine.jit import inline, kernel

Singles = NDArray[np.float32]
Places = NDArray[np.int32]

FAR = 1e17  # positions are limited to this, so that even a sum of their squares is finite
COMBS = 64
_LEAVES_A_NODE = 64  # about as quick to read in one sweep as it is to enter one node


class Index(NamedTuple):
    """Has either `positions` and `siblings`, to descend, or `columns`, to scan."""

    origin: Floats
    scale: Floats
    spacing: float  # the narrowest that a cell is likely to be from the next
    positions: Floats  # (dimensions, cells), from `origin` in units of `scale`
    siblings: Places  # (dimensions - 1, cells): the first leaf of the next node on that level
    columns: Singles  # positions too, padded to whole combs

    @property
    def nbytes(self) -> int:
        return self.positions.nbytes + self.siblings.nbytes + self.columns.nbytes


def index_of(cells: Floats, origin: Floats, scale: Floats, spacing: float, descend: bool) -> Index:
    return Index(origin, scale, spacing, *_build(cells, origin, scale, descend))


@kernel
def _build(
    cells: Floats, origin: Floats, scale: Floats, descend: bool
) -> tuple[Floats, Places, Singles]:
    n, d = cells.shape
    positions, siblings = np.empty((d, n * descend)), np.empty((d - 1, n * descend), np.int32)
    padded = 0 if descend else (n + COMBS - 1) // COMBS * COMBS
    columns = np.empty((d, padded), np.float32)
    for j in range(d):
        inverse = 1 / scale[j]
        for i in range(n - 1, -1, -1):
            position = min(max((cells[i, j] - origin[j]) * inverse, -FAR), FAR)
            if not descend:
                columns[j, i] = position
                continue
            positions[j, i] = position
            if j < d - 1:
                same = i + 1 < n and cells[i, j] == cells[i + 1, j]
                same = same and (j == 0 or siblings[j - 1, i] > i + 1)
                siblings[j, i] = siblings[j, i + 1] if same else i + 1
        for i in range(n, padded):
            columns[j, i] = columns[j, 0]
    return positions, siblings, columns


@inline
def descend(
    positions: Floats,
    siblings: Places,
    point: Floats,
    reach: float,
    path: Ints,
    above: Floats,
    found: Places,
    lengths: Floats,
) -> int:
    """Collects the leaves within squared distance `reach`. `path` and `above` are its stack."""
    d, n = positions.shape
    count, j, entered = 0, 0, True
    path[0, 0], path[0, 1] = 0, n
    while j >= 0:
        if entered:
            slack = np.sqrt(max(reach - above[j], 0.0)) * (1 + 1e-9)
            first, end = _span(positions, j, path[j, 0], path[j, 1], point[j], slack)
            leaf, read = first, _LEAVES_A_NODE * (d - j)
            while j < d - 1 and leaf < end and read < end - first:
                leaf, read = siblings[j, leaf], read + _LEAVES_A_NODE
            if j == d - 1 or read >= end - first:
                count = _read(
                    positions, j, first, end, point, above[j], reach, count, found, lengths
                )
                first = end
            path[j, 0], path[j, 1] = first, end
        first = path[j, 0]
        entered = first < path[j, 1]
        if entered:
            path[j, 0] = path[j + 1, 1] = siblings[j, first]
            path[j + 1, 0] = first
            above[j + 1] = above[j] + (positions[j, first] - point[j]) ** 2
        j += 1 if entered else -1
    return count


@inline
def _span(
    positions: Floats | Singles, j: int, first: int, end: int, centre: float, slack: float
) -> tuple[int, int]:
    """The part of a run of leaves, ascending in dimension `j`, that lies within `slack` there."""
    low, high, size, one = unsigned(first), unsigned(first), unsigned(end - first), unsigned(1)
    while size:
        half, size = (size + one) >> one, size >> one
        low += half * unsigned(positions[j, low + half - one] < centre - slack)
        high += half * unsigned(positions[j, high + half - one] <= centre + slack)
    return signed(low), signed(high)


@inline
def _read(
    positions: Floats,
    level: int,
    first: int,
    end: int,
    point: Floats,
    above: float,
    reach: float,
    count: int,
    found: Places,
    lengths: Floats,
) -> int:
    """Adds those of a run of leaves that are within reach to the `count` that were found."""
    start, place = unsigned(first), unsigned(count)
    for j in range(level, len(point)):
        centre = point[j]
        for i in range(unsigned(end - first)):
            before = lengths[place + i] if j > level else above
            lengths[place + i] = before + (positions[j, start + i] - centre) ** 2
    total = within(lengths, count, count + end - first, reach, found, count)
    for i in range(place, unsigned(total)):
        lengths[i], found[i] = lengths[unsigned(found[i])], found[i] + first - count
    return total


@inline
def scan(
    columns: Singles,
    varying: Ints,
    n: int,
    point: Floats,
    base: float,
    least: float,
    wanted: int,
    sums: Singles,
    found: Places,
    lengths: Floats,
) -> int:
    """Collects the leaves within squared distance `least`, and at least the `wanted` nearest.

    Only the `varying` dimensions are read; `base` is the squared distance in the others.
    """
    # The leaves ascend in the first dimension, so a slab of them often holds all that is needed.
    padded, bound = columns.shape[1], np.float32(least * (1 + 1e-6))
    first, end = _span(columns, 0, 0, n, np.float64(np.float32(point[0])), np.sqrt(least) * 1.001)
    first, end = first // COMBS * COMBS, (end + COMBS - 1) // COMBS * COMBS
    _add_squares(columns, varying, first, end, n, point, base, sums)
    count = within(sums, first, end, bound, found, 0)
    if count < wanted:
        _add_squares(columns, varying, 0, first, n, point, base, sums)
        _add_squares(columns, varying, end, padded, n, point, base, sums)
        count = within(sums, 0, n, max(bound, _bound(sums, wanted)), found, 0)
    for i in range(unsigned(count)):
        lengths[i] = sums[unsigned(found[i])]
    return count


@inline
def _add_squares(
    columns: Singles,
    varying: Ints,
    first: int,
    end: int,
    n: int,
    point: Floats,
    base: float,
    sums: Singles,
) -> None:
    """The squared distances of a run of leaves. Padding, from leaf `n` on, is infinitely far."""
    low, high, whole = unsigned(first), unsigned(end), len(varying) - len(varying) % 4
    for i in range(low, high):
        sums[i] = base
    for k in range(0, whole, 4):
        a, b, c, e = varying[k], varying[k + 1], varying[k + 2], varying[k + 3]
        pa, pb = np.float32(point[a]), np.float32(point[b])
        pc, pe = np.float32(point[c]), np.float32(point[e])
        for i in range(low, high):
            da, db = columns[a, i] - pa, columns[b, i] - pb
            dc, de = columns[c, i] - pc, columns[e, i] - pe
            sums[i] += (da * da + db * db) + (dc * dc + de * de)
    for k in range(whole, len(varying)):
        a, pa = varying[k], np.float32(point[varying[k]])
        for i in range(low, high):
            sums[i] += (columns[a, i] - pa) * (columns[a, i] - pa)
    for i in range(unsigned(max(n, first)), high):
        sums[i] = np.inf


@inline
def _bound(sums: Singles, wanted: int) -> np.float32:
    """A comb is every 64th leaf. The wanted-th least of the combs' minima bounds what is needed."""
    combs, padded = unsigned(COMBS), unsigned(len(sums) - COMBS)
    for i in range(combs):
        sums[padded + i] = np.inf
    for start in range(unsigned(0), padded, combs):
        for i in range(combs):
            value, lowest = sums[start + i], sums[padded + i]
            sums[padded + i] = value if value < lowest else lowest
    bound = np.float32(np.inf)
    for i in range(combs):
        value, nearer = sums[padded + i], np.int32(0)
        if value < bound:
            for k in range(combs):
                nearer = np.int32(nearer + (sums[padded + k] <= value))
            bound = value if nearer >= wanted else bound
    return bound


@inline
def within(
    values: Floats | Singles,
    first: int,
    end: int,
    bound: float | np.float32,
    places: Places,
    count: int,
) -> int:
    """Adds the places of a run's values of at most `bound` to `count` others, 64 at a time."""
    size, one = unsigned(count), unsigned(1)
    for start in range(unsigned(first), unsigned(end), unsigned(64)):
        bits = unsigned(0)
        for i in range(min(unsigned(64), unsigned(end) - start)):
            bits |= unsigned(values[start + i] <= bound) << i
        while bits:
            places[size] = start + lowest_bit(bits)
            size, bits = size + one, bits & (bits - one)
    return signed(size)
