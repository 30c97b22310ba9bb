"""The tree's pointers, and two ways to collect the cells near a point.

A descent enters only the nodes whose intervals, with those above them, lie within reach. With a
wide reach in many dimensions it would enter nearly all, and one pass over the leaves is quicker.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.engine.cds.arrays import Floats, Ints, signed, unsigned
from shoal.engine.compiled import kernel

Singles = NDArray[np.float32]
Places = NDArray[np.int32]

FAR = 1e17  # positions are limited to this, so that even a sum of their squares is finite
COMBS = 64
_SHORT_RUN = 6  # leaves that are quicker to read than to search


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


@kernel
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
    last, one = d - 1, unsigned(1)
    count, j, entered = unsigned(0), 0, True
    path[0, 0], path[0, 1] = 0, n
    while j >= 0:
        first, end = unsigned(path[j, 0]), unsigned(path[j, 1])
        slack = np.sqrt(max(reach - above[j], 0.0)) * (1 + 1e-9)
        if entered and end - first > _SHORT_RUN:
            size = end - first
            while size > 2:
                half = size >> one
                first += half * unsigned(positions[j, first + half - one] < point[j] - slack)
                size -= half
        if j == last:
            while first < end and positions[j, first] <= point[j] + slack:
                found[count] = first
                lengths[count] = above[j] + (positions[j, first] - point[j]) ** 2
                count += unsigned(lengths[count] <= reach)
                first += one
        else:
            while first < end and positions[j, first] < point[j] - slack:
                first = unsigned(siblings[j, first])
            if first < end and positions[j, first] <= point[j] + slack:
                path[j, 0] = path[j + 1, 1] = siblings[j, first]
                path[j + 1, 0] = first
                above[j + 1] = above[j] + (positions[j, first] - point[j]) ** 2
                j, entered = j + 1, True
                continue
        j, entered = j - 1, False
    return signed(count)


@kernel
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
    padded, whole = unsigned(columns.shape[1]), len(varying) - len(varying) % 4
    for i in range(padded):
        sums[i] = base
    for k in range(0, whole, 4):
        a, b, c, e = varying[k], varying[k + 1], varying[k + 2], varying[k + 3]
        pa, pb = np.float32(point[a]), np.float32(point[b])
        pc, pe = np.float32(point[c]), np.float32(point[e])
        for i in range(padded):
            da, db = columns[a, i] - pa, columns[b, i] - pb
            dc, de = columns[c, i] - pc, columns[e, i] - pe
            sums[i] += (da * da + db * db) + (dc * dc + de * de)
    for k in range(whole, len(varying)):
        a, pa = varying[k], np.float32(point[varying[k]])
        for i in range(padded):
            sums[i] += (columns[a, i] - pa) * (columns[a, i] - pa)
    # A comb is every 64th leaf. The wanted-th least of the combs' minima bounds what is needed.
    combs = unsigned(COMBS)
    for i in range(unsigned(n), padded + combs):
        sums[i] = np.inf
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
    bound, count = max(bound, np.float32(least * (1 + 1e-6))), unsigned(0)
    for comb in range(combs):
        if sums[padded + comb] <= bound:
            for i in range(comb, unsigned(n), combs):
                found[count], lengths[count] = i, sums[i]
                count += unsigned(sums[i] <= bound)
    return signed(count)
