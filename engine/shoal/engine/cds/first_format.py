"""A key's clusters as Shoal 0.1 stored them: by the cells of a coarser tree."""

import msgspec
import numpy as np

from shoal.engine.cds.clustering import Clustering, Verdict
from shoal.engine.cds.constants import NODES
from shoal.engine.cds.tree.cell_tree import CellTree
from shoal.engine.cds.tree.grid import snap, tally, thin
from shoal.engine.cds.tree.window import PHASE, Window


class FirstGrid(msgspec.Struct, array_like=True):
    origin: bytes
    scale: bytes
    radius: float
    varying: bytes
    repeats: int
    flags: int
    levels: bytes
    grain: int
    earlier: bytes
    labels: bytes
    sizes: list[tuple[int, int]]


def clustering_of(grid: FirstGrid, window: Window) -> Clustering:
    """It has that tree, and the window none until it next slides."""
    levels, labels = (np.frombuffer(raw, np.int64).copy() for raw in (grid.levels, grid.labels))
    tree = CellTree.empty(levels, window.plan.buckets)
    for index, bucket in window.buckets.items():
        rows, weights = bucket.contents(window.plan)
        cells, counts = tally(snap(rows, levels), weights)
        cells, counts = thin(cells, counts, np.arange(len(cells)), grid.grain, index * PHASE)
        tree = tree.with_bucket(index % window.plan.buckets, cells, counts)
    return Clustering(window, tree, Verdict(labels, dict(grid.sizes), {}, False, NODES[1]))
