"""Nested grids with no bounds, and counting points into their cells (Algorithm 1).

- A grid is one level a dimension. At level e, intervals are 2**e wide.
- A cell is written as its interval numbers times their widths. That is a point inside the cell,
  so coarsening is counting cells as points, and is exact.
- Borders lie a third of a width off the multiples of the width, to one side at even levels and
  to the other at odd ones. Each level's borders are then among those of the level below, yet no
  border lasts through all levels: enough halving joins any two cells, wherever the data lies.
"""

import math

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, signed, unsigned
from shoal.engine.jit import inline, kernel, loose_kernel

FINEST = -1000
COARSEST = 1004  # one interval of which holds every point
_ENOUGH = 64
_FEW = 12  # rows that insertion sorts faster than another pass


def levels_for(widths: Floats) -> Ints:
    """The coarsest grid whose intervals are no wider than these."""
    exponents = np.frexp(np.maximum(widths, 2.0**FINEST))[1]
    return exponents.astype(np.int64) - 1


def widths_of(levels: Ints) -> Floats:
    return np.ldexp(1.0, levels)


@kernel
def snap(points: Floats, levels: Ints) -> Floats:
    """The cell of each point."""
    n, d = points.shape
    width, inverse, offset = np.empty(d), np.empty(d), np.empty(d)
    for j in range(d):
        level = min(levels[j], COARSEST)
        width[j] = math.ldexp(1.0, level)
        inverse[j] = 1 / width[j]
        offset[j] = 2 / 3 if level & 1 else 1 / 3
    cells = np.empty((n, d))
    for i in range(n):
        for j in range(d):
            scaled = points[i, j] * inverse[j]
            cell = np.floor(scaled + offset[j]) * width[j]
            # Far out, floats are spaced wider than the grid, and each is a cell of its own.
            cell = cell if abs(scaled) < 2.0**50 else points[i, j]
            cells[i, j] = cell if abs(cell) < np.inf else points[i, j]
    return cells


@kernel
def tally(rows: Floats, weights: Ints) -> tuple[Floats, Ints]:
    """The distinct rows in tree order, and the total weight of each.

    Sorts a dimension at a time, by spreading each unsorted run over bins between its extremes.
    """
    n, d = rows.shape
    order, moved, bins = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    values, ends = np.empty(n), np.empty(n + 2, np.int64)
    repeats = np.zeros(n, np.bool_)  # whether a place in `order` equals the one before
    runs = np.empty((n // _FEW + 2, 3), np.int64)
    size = 0
    merged = np.zeros(n, np.int64)
    for i in range(n):
        # Streams often repeat a row many times over, which then needs no sorting.
        differences = signed(i == 0)
        for j in range(d):
            differences += rows[i, j] != rows[max(i - 1, 0), j]
        if differences:
            order[size] = i
            size += 1
        merged[unsigned(order[unsigned(size - 1)])] += weights[i]
    runs[0, 0], runs[0, 1], runs[0, 2] = 0, size, 0
    pending = 1 if size else 0
    while pending:
        pending -= 1
        start, end, j = runs[pending, 0], runs[pending, 1], runs[pending, 2]
        differing = d
        for i in range(start + 1, end):
            differing = _agreeing(rows, order[i], rows, order[start], j, differing)
            if differing == j:
                break
        j = differing
        if j == d:
            for i in range(start + 1, end):
                repeats[i] = True
            continue
        last, low, high = end - start, np.inf, -np.inf
        for i in range(unsigned(start), unsigned(end)):
            values[i] = rows[unsigned(order[i]), unsigned(j)]
            low, high = min(low, values[i]), max(high, values[i])
        factor = last / (high / 2 - low / 2) / 2
        for b in range(last + 2):
            ends[b] = 0
        for i in range(unsigned(start), unsigned(end)):
            if 0 < factor < np.inf:
                bins[i] = signed(min(values[i] / 2 - low / 2, 8e307) * factor * 2)
            else:
                bins[i] = values[i] > low
            bins[i] = min(bins[i], last)
            ends[unsigned(bins[i] + 1)] += 1
        for b in range(last + 1):
            ends[b + 1] += ends[b]
        for i in range(unsigned(start), unsigned(end)):
            moved[unsigned(start + ends[unsigned(bins[i])])] = order[i]
            ends[unsigned(bins[i])] += 1
        for i in range(unsigned(start), unsigned(end)):
            order[i] = moved[i]
        first = start
        for b in range(last + 1):
            after = start + ends[b]
            if after - first > _FEW:
                runs[pending, 0], runs[pending, 1], runs[pending, 2] = first, after, j
                pending += 1
            elif after - first > 1:
                for i in range(first + 1, after):
                    row, place, sign = order[i], i, 1
                    while place > first:
                        sign = compare(rows, row, rows, order[place - 1], j)
                        if sign >= 0:
                            break
                        order[place], repeats[place] = order[place - 1], repeats[place - 1]
                        place -= 1
                    order[place], repeats[place] = row, sign == 0
            first = after
    distinct = size
    for i in range(size):
        distinct -= repeats[i]
    cells, counts = np.empty((distinct, d)), np.zeros(distinct, np.int64)
    cell = -1
    for i in range(size):
        if not repeats[i]:
            cell += 1
            for j in range(d):
                cells[cell, j] = rows[order[i], j]
        counts[cell] += merged[order[i]]
    return cells, counts


@inline
def compare(left: Floats, i: int, right: Floats, k: int, j: int = 0) -> int:
    """The sign of one row against another in tree order, from dimension `j` on."""
    j = _agreeing(left, i, right, k, j, left.shape[1])
    return 0 if j == left.shape[1] else -1 if left[i, j] < right[k, j] else 1


@inline
def _agreeing(left: Floats, i: int, right: Floats, k: int, j: int, end: int) -> int:
    """The first dimension from `j` on in which two rows differ, or else `end`."""
    while j < end and left[unsigned(i), unsigned(j)] == right[unsigned(k), unsigned(j)]:
        j += 1
    return j


@kernel
def thin(cells: Floats, counts: Ints, order: Ints, grain: int, phase: int) -> tuple[Floats, Ints]:
    """Among cells of under `grain` points, lets every grain-th point stand for those around it.

    The total is kept. An `order` that follows where they lie spreads the sample evenly.
    """
    shares = np.zeros(len(counts), np.int64)
    carried, owed, last = phase % grain, 0, -1
    for i in order:
        if counts[i] >= grain:
            shares[i] = counts[i]
            continue
        carried += counts[i]
        owed += counts[i]
        if carried >= grain:
            carried -= grain
            owed -= grain
            shares[i] = grain
        if shares[i] or last < 0:
            last = i
    if last >= 0:
        shares[last] += owed
    size = 0
    for share in shares:
        size += signed(share > 0)
    kept, weights = np.empty((size, cells.shape[1])), np.empty(size, np.int64)
    size = 0
    for i in range(len(counts)):
        if shares[i]:
            for j in range(cells.shape[1]):
                kept[size, j] = cells[i, j]
            weights[size] = shares[i]
            size += 1
    return kept, weights


@loose_kernel
def along_widest(rows: Floats) -> Floats:
    """Each row's place along a direction in which they spread widely, whatever the units and the
    order of their dimensions. A few of the rows are enough to find one."""
    n, d = rows.shape
    few = rows[:: n // _ENOUGH + 1].copy()
    means, scales, direction = np.zeros(d), np.full(d, 1e-290), np.zeros(d)
    for row in few:
        for j in range(d):
            means[j] += (row[j] - rows[0, j]) / len(few)
    for row in few:
        for j in range(d):
            row[j] = row[j] - rows[0, j] - means[j]
            scales[j] += abs(row[j])
    for row in few:
        for j in range(d):
            row[j] /= scales[j]
    for turn in range(3):  # of the power method, from the first row
        before, direction = few[0].copy() if turn == 0 else direction, np.zeros(d)
        for row in few:
            along = 0.0
            for j in range(d):
                along += row[j] * before[j]
            for j in range(d):
                direction[j] += along * row[j]
    places = np.zeros(n)
    for j in range(d):
        direction[j] /= scales[j]
    for i in range(n):
        for j in range(d):
            places[i] += min(max((rows[i, j] - rows[0, j]) * direction[j], -1e300), 1e300)
    return places
