"""Algorithm 2: clusters as dense cells that share a face."""

import math

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.index import index_of
from shoal.engine.cds.peaks import root
from shoal.engine.cds.search import neighbours
from shoal.engine.jit import kernel


def dense_count(threshold: float, points: int) -> int:
    # 0.07 * 100 is a hair over 7 in floating point, yet 7 of 100 points reach that threshold.
    return max(math.ceil(threshold * points - 1e-9), 1)


def connect(cells: Floats, widths: Floats) -> Ints:
    """For each of these cells, the first of those that it reaches through shared faces."""
    n, d = cells.shape
    index = index_of(cells, np.zeros(d), widths, 1.0, descend=True)
    graph = neighbours(index, np.ones(n, np.int64), cells, least=1.1, links=2 * d + 1)
    return _components(graph.starts, graph.links.astype(np.int64))


@kernel
def _components(starts: Ints, links: Ints) -> Ints:
    first = np.arange(len(starts) - 1)
    for i in range(len(first)):
        for link in range(starts[i], starts[i + 1]):
            mine, other = root(first, i), root(first, links[link])
            first[max(mine, other)] = min(mine, other)
    for i in range(len(first)):
        first[i] = root(first, i)
    return first
