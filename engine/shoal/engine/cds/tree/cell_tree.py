"""The CDS-Tree of Definition 6, in flat arrays.

- The leaves are the non-empty cells, in ascending order of their first interval, then their
  second, and so on. Each has a count for every bucket, and their total.
- A node at level j is a run of leaves that agree in dimensions 0 to j, so halving the runs is a
  descent.
- A tree is never changed: each operation gives a new one, without the cells that have emptied.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.tree.grid import compare, snap, tally, widths_of
from shoal.engine.jit import kernel


class CellTree(NamedTuple):
    levels: Ints
    cells: Floats
    counts: Ints  # (cells, buckets)
    totals: Ints

    @classmethod
    def empty(cls, levels: Ints, buckets: int) -> Self:
        counts = np.zeros((0, buckets), np.int64)
        return cls(levels, np.zeros((0, len(levels))), counts, np.zeros(0, np.int64))

    @property
    def intervals(self) -> Floats:
        """The interval numbers of each leaf."""
        return self.cells / widths_of(self.levels)

    @property
    def nbytes(self) -> int:
        return self.cells.nbytes + self.counts.nbytes + self.totals.nbytes

    def with_bucket(self, bucket: int, cells: Floats, counts: Ints) -> CellTree:
        """Replaces one bucket's counts by those of some tallied cells."""
        merged = _merge(self.cells, self.counts, cells, counts.reshape(-1, 1), bucket, bucket)
        return CellTree(self.levels, *merged)

    def leaves_of(self, points: Floats) -> Ints:
        """The leaf that each point lies in, or -1."""
        return _descend(self.cells, snap(points, self.levels))

    def coarsened(self, levels: Ints) -> CellTree:
        tree = CellTree.empty(np.maximum(levels, self.levels), self.counts.shape[1])
        cells = snap(self.cells, tree.levels)
        for bucket, counts in enumerate(self.counts.T):
            tree = tree.with_bucket(bucket, *tally(cells, counts.copy()))
        return tree

    def merged(self, other: CellTree) -> CellTree:
        """The tree of both trees' points, bucket by bucket, on the finest grid that both allow."""
        left, right = self.coarsened(other.levels), other.coarsened(self.levels)
        merged = _merge(left.cells, left.counts, right.cells, right.counts, 0, -1)
        return CellTree(left.levels, *merged)


@kernel
def _merge(
    cells: Floats, counts: Ints, others: Floats, added: Ints, column: int, dropped: int
) -> tuple[Floats, Ints, Ints]:
    """Leaves out bucket `dropped` of one tree, and adds another's counts from `column` on."""
    n, m, d, buckets = len(cells), len(others), cells.shape[1], counts.shape[1]
    pairs = np.empty((n + m, 3), np.int64)
    i = k = size = 0
    while i < n or k < m:
        sign = 1 if i == n else -1 if k == m else compare(cells, i, others, k)
        total = 0
        if sign <= 0:
            for b in range(buckets):
                total += counts[i, b] * (b != dropped)
        if sign >= 0:
            for b in range(added.shape[1]):
                total += added[k, b]
        pairs[size, 0], pairs[size, 1] = i if sign <= 0 else -1, k if sign >= 0 else -1
        pairs[size, 2] = total
        size += total > 0
        i += sign <= 0
        k += sign >= 0
    leaves, lists = np.empty((size, d)), np.zeros((size, buckets), np.int64)
    totals = np.empty(size, np.int64)
    for leaf in range(size):
        i, k, totals[leaf] = pairs[leaf, 0], pairs[leaf, 1], pairs[leaf, 2]
        if i >= 0:
            for j in range(d):
                leaves[leaf, j] = cells[i, j]
            for b in range(buckets):
                lists[leaf, b] = counts[i, b] * (b != dropped)
        if k >= 0:
            for j in range(d):
                leaves[leaf, j] = others[k, j]
            for b in range(added.shape[1]):
                lists[leaf, column + b] += added[k, b]
    return leaves, lists, totals


@kernel
def _descend(leaves: Floats, cells: Floats) -> Ints:
    found = np.empty(len(cells), np.int64)
    for i in range(len(cells)):
        low, size = 0, len(leaves)
        while size > 1:
            low += (size >> 1) * (compare(leaves, low + (size >> 1), cells, i) <= 0)
            size -= size >> 1
        found[i] = low if compare(leaves, low, cells, i) == 0 else -1
    return found


@kernel
def same_cells(cells: Floats, others: Floats) -> Ints:
    """For each leaf of one tree, the same cell in another, or -1."""
    found, i, k = np.full(len(cells), -1), 0, 0
    while i < len(cells) and k < len(others):
        sign = compare(cells, i, others, k)
        found[i] = k if sign == 0 else -1
        i, k = i + (sign <= 0), k + (sign >= 0)
    return found


@kernel
def log_box(cells: Floats, levels: Ints) -> float:
    """The natural logarithm of w: all the cells, empty or not, in the box around these."""
    total = 0.0
    for j in range(cells.shape[1]):
        low, high = np.inf, -np.inf
        for i in range(len(cells)):
            low, high = min(low, cells[i, j]), max(high, cells[i, j])
        if low < high:
            width = math.ldexp(1.0, levels[j])
            total += math.log(high / 4 - low / 4 + width / 4) - math.log(width / 4)
    return total


@kernel
def skew(counts: Ints, log_cells: float) -> float:
    """The data skew factor (Definition 7), from the cells above the mean alone (Theorem 1)."""
    points = 0
    for count in counts:
        points += count
    mean, excess = points * math.exp(-log_cells), 0.0
    for count in counts:
        excess += max(count - mean, 0.0)
    return excess / max(points, 1)
