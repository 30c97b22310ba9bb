"""Algorithm 3: the finest grid whose cells fit in memory."""

import math

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.tree.cell_tree import log_box

LAMBDA = 1.5  # refining must leave room for this many times the cells that it may add
ETA = 0.1  # coarsen when this share of the room is left


def is_crowded(cells: int, room: int) -> bool:
    return room - cells <= ETA * room


def may_refine(cells: Floats, counts: Ints, levels: Ints, room: int) -> bool:
    return room - len(cells) >= LAMBDA * (cells_if_refined(cells, counts, levels) - len(cells))


def cells_if_refined(cells: Floats, counts: Ints, levels: Ints) -> float:
    """The paper's estimate, (1 − DSF) · w′, of the cells after halving every interval.

    It is capped by the points, or it would never let many dimensions refine.
    """
    log_cells, points = log_box(cells, levels), int(counts.sum())
    # (1 − DSF) · w is the sum of min(count / mean, 1), which survives a w of any size.
    per_mean = math.exp(min(log_cells - math.log(points), 0.0))
    filled = float(np.minimum(counts * per_mean, 1.0).sum())
    return min(max(filled * 2.0 ** min(len(levels), 64), len(cells)), points)
