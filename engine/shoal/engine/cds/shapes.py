"""What a snapshot says of each cluster: its centre, bounds and shape, in the model's fields."""

import math

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.clustering import Clustering
from shoal.engine.cds.grid import FINEST, snap, tally
from shoal.engine.cds.outline import on_globe
from shoal.engine.cds.plan import Plan
from shoal.engine.compiled import kernel
from shoal.schemas.outputs.clusters import Bounds, Cluster, Shape
from shoal.schemas.outputs.output import MAX_VALUE_BYTES

_NUMBER_BYTES = 27  # the longest float in JSON, with its comma and a share of brackets
_SHAPE_NUMBERS = 1200  # for all the shapes of a snapshot, unless that leaves each too few cells
_LEAST_CELLS = 12


def describe(plan: Plan, clustering: Clustering, sizes: dict[int, int]) -> list[Cluster]:
    """The largest clusters, as many as are sure to fit in a message."""
    tree, space, d = clustering.tree, plan.space, plan.dimensions
    if not sizes:
        return []
    cells_each = max(_SHAPE_NUMBERS // (d * len(sizes)), _LEAST_CELLS)
    numbers_each = d * (cells_each + 4) + 12 + (12 * cells_each if space.geo else 0)
    room = MAX_VALUE_BYTES * 9 // 10 - 6 * sum(len(name) + 1 for name in space.fields)
    ids = np.array(list(sizes)[: max(room // (_NUMBER_BYTES * numbers_each), 0)], np.int64)
    order = ids.argsort()
    members, starts = _members(clustering.labels, ids[order], order)
    cells, weights = tree.cells.take(members, axis=0), tree.totals[members]
    # With a given cell size, level 0 holds whole interval numbers, which need no centring.
    floor = 0 if plan.fixed else FINEST - 1
    centers, lows, highs, widths, boxes, ends = _outlines(
        cells, weights, starts, tree.levels, floor, cells_each
    )
    center, low, high, box = (space.values_of(a).tolist() for a in (centers, lows, highs, boxes))
    cell_size, end = (widths * (space.cell_size or 1.0)).tolist(), ends.tolist()
    clusters = [
        Cluster(
            id,
            sizes[id],
            center[c],
            Bounds(low[c], high[c]),
            Shape(cell_size[c], box[end[c] : end[c + 1]]),
        )
        for c, id in enumerate(ids.tolist())
    ]
    if space.geo:
        for c, cluster in enumerate(clusters):
            span = slice(starts[c], starts[c + 1])
            width = float(space.sizes_of(np.ldexp(1.0, tree.levels))[space.geo[0]])
            on_globe(cluster, space, cells[span], weights[span], width, cells_each)
    return clusters


@kernel
def _members(labels: Ints, ascending: Ints, ranks: Ints) -> tuple[Ints, Ints]:
    """The cells of the clusters with these ids, grouped by rank, and where each group starts."""
    rank, starts = np.empty(len(labels), np.int64), np.zeros(len(ranks) + 2, np.int64)
    for i in range(len(labels)):
        low, size = 0, len(ascending)
        while size > 1:
            low += (size >> 1) * (ascending[low + (size >> 1)] <= labels[i])
            size -= size >> 1
        rank[i] = ranks[low] if size and ascending[low] == labels[i] else -1
        starts[rank[i] + 2] += rank[i] >= 0
    for c in range(len(ranks)):
        starts[c + 2] += starts[c + 1]
    members = np.empty(starts[-1], np.int64)
    for i in range(len(labels)):
        if rank[i] >= 0:
            members[starts[rank[i] + 1]] = i
            starts[rank[i] + 1] += 1
    return members, starts[:-1]


@kernel
def _outlines(
    cells: Floats, weights: Ints, starts: Ints, levels: Ints, floor: int, most: int
) -> tuple[Floats, Floats, Floats, Floats, Floats, Ints]:
    """Each group's centre, lower and upper bounds, and at most `most` boxes that draw it."""
    k, d = len(starts) - 1, len(levels)
    centers, lows, highs = np.zeros((k, d)), np.empty((k, d)), np.empty((k, d))
    widths, boxes, ends = np.empty((k, d)), np.empty((k * most, d)), np.zeros(k + 1, np.int64)
    coarse = np.empty(d, np.int64)
    for c in range(k):
        own, counts = cells[starts[c] : starts[c + 1]], weights[starts[c] : starts[c + 1]]
        total = 0
        for count in counts:
            total += count
        halvings = math.ceil(math.log2(len(own) / most) / min(d, 2)) if len(own) > most else 0
        for j in range(d):
            low, high, mean = np.inf, -np.inf, 0.0
            for i in range(len(own)):
                low, high = min(low, own[i, j]), max(high, own[i, j])
                mean += (own[i, j] / 2 - own[0, j] / 2) * (counts[i] / total)
            width = math.ldexp(1.0, levels[j])
            shift = _centring(levels[j], floor)
            centers[c, j] = (own[0, j] / 2 + mean) * 2 + shift
            lows[c, j] = max(low + shift - width / 2, -1.79e308)
            highs[c, j] = min(high + shift + width / 2, 1.79e308)
            coarse[j] = min(levels[j] + (halvings if d <= 3 and low < high else 0), 1023)
        drawn = tally(snap(own, coarse), counts)[0]
        # A little coarser is a better picture than one with gaps, where few dimensions allow it.
        if most < len(drawn) and d <= 2:
            for j in range(d):
                coarse[j] = min(coarse[j] + 1, 1023)
            drawn = tally(snap(own, coarse), counts)[0]
        size = min(len(drawn), most)
        ends[c + 1] = ends[c] + size
        for j in range(d):
            widths[c, j], shift = math.ldexp(1.0, coarse[j]), _centring(coarse[j], floor)
            for i in range(size):
                boxes[ends[c] + i, j] = drawn[i * len(drawn) // size, j] + shift
    return centers, lows, highs, widths, boxes[: ends[k]], ends


@kernel
def _centring(level: int, floor: int) -> float:
    """From the point that names a cell to its middle."""
    shift = math.ldexp(-1 / 6 if level & 1 else 1 / 6, level)
    return shift - 1 / 6 if floor == 0 else shift
