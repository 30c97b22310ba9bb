"""Algorithm 2: clusters as dense cells that share a face."""

import math

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, root
from shoal.engine.cds.tree.cell_tree import CellTree
from shoal.engine.cds.tree.grid import compare, widths_of
from shoal.engine.jit import kernel
from shoal.schemas.outputs.clusters import NOISE


def dense_clusters(tree: CellTree, threshold: float, points: int) -> Ints:
    """Labels each cluster by a number under that of the cells."""
    # 0.07 * 100 is a hair over 7 in floating point, yet 7 of 100 points reach that threshold.
    dense = np.flatnonzero(tree.totals >= math.ceil(threshold * points - 1e-9))
    labels = np.full(len(tree.totals), NOISE)
    labels[dense] = _connect(tree.cells[dense], widths_of(tree.levels))
    return labels


@kernel
def _connect(cells: Floats, widths: Floats) -> Ints:
    """For each of these cells, the first of those that it reaches through shared faces.

    The cells' neighbours along one dimension are in tree order too, so one sweep finds them all.
    """
    (n, d), first = cells.shape, np.arange(len(cells))
    wanted = np.empty((1, d))
    for j in range(d):
        other = 0
        for i in range(n):
            for k in range(d):
                wanted[0, k] = cells[i, k] + widths[k] * (k == j)
            while other < n and compare(cells, other, wanted, 0) < 0:
                other += 1
            if other < n and compare(cells, other, wanted, 0) == 0:
                mine, theirs = root(first, i), root(first, other)
                first[max(mine, theirs)] = min(mine, theirs)
    for i in range(n):
        first[i] = root(first, i)
    return first
