"""What a snapshot says of each cluster: its centre, bounds and shape, in the model's fields."""

import math

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.clustering import Clustering
from shoal.engine.cds.grid import COARSEST, compare, snap, tally, widths_of
from shoal.engine.cds.outline import on_globe
from shoal.engine.cds.peaks import by_group
from shoal.engine.cds.window import Window
from shoal.engine.jit import kernel
from shoal.schemas.outputs.clusters import Bounds, Cluster, Shape
from shoal.schemas.outputs.output import MAX_VALUE_BYTES

_NUMBER_BYTES = 27  # the longest float in JSON, with its comma and a share of brackets
_SHAPE_NUMBERS = 2000  # for all the shapes of a snapshot, unless that leaves each too few cells
_LEAST_CELLS = 12


def describe(window: Window, clustering: Clustering, sizes: dict[int, int]) -> list[Cluster]:
    """The largest clusters, as many as are sure to fit in a message."""
    tree, plan, space, d = clustering.tree, window.plan, window.plan.space, window.plan.dimensions
    if not sizes:
        return []
    numbers = min(_SHAPE_NUMBERS, window.points // 2)
    cells_each = max(numbers // (d * len(sizes)), _LEAST_CELLS)
    numbers_each = d * (cells_each + 4) + 12 + (12 * cells_each if space.geo else 0)
    room = MAX_VALUE_BYTES * 9 // 10 - 6 * sum(len(name) + 1 for name in space.fields)
    ids = np.array(list(sizes)[: max(room // (_NUMBER_BYTES * numbers_each), 0)], np.int64)
    order = ids.argsort()
    ranks = _ranks(clustering.labels, ids[order], order)
    members, starts = by_group(ranks, len(ids))
    cells, weights = tree.cells.take(members, axis=0), tree.totals.take(members)
    centers, lows, highs, widths, boxes, ends = _outlines(
        cells, weights, starts, tree.levels, plan.fixed, cells_each
    )
    _add_offsets(centers, window.sample(), tree.cells, tree.levels, plan.fixed, ranks)
    center, low, high, box = (space.values_of(a).tolist() for a in (centers, lows, highs, boxes))
    cell_size, end = space.lengths_of(widths).tolist(), ends.tolist()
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
        width_m = float(space.sizes_of(widths_of(tree.levels))[space.geo[0]])
        for c, cluster in enumerate(clusters):
            span = slice(starts[c], starts[c + 1])
            on_globe(cluster, space, cells[span], weights[span], width_m, cells_each)
    return clusters


@kernel
def _ranks(labels: Ints, ascending: Ints, ranks: Ints) -> Ints:
    """For each label, the rank that goes with it among these ids, or -1."""
    found = np.empty(len(labels), np.int64)
    for i in range(len(labels)):
        low, size = 0, len(ascending)
        while size > 1:
            low += (size >> 1) * (ascending[low + (size >> 1)] <= labels[i])
            size -= size >> 1
        found[i] = ranks[low] if size and ascending[low] == labels[i] else -1
    return found


@kernel
def _outlines(
    cells: Floats, weights: Ints, starts: Ints, levels: Ints, whole: bool, most: int
) -> tuple[Floats, Floats, Floats, Floats, Floats, Ints]:
    """Each group's mean cell, lower and upper bounds, and at most `most` boxes that draw it."""
    k, d = len(starts) - 1, len(levels)
    means, lows, highs = np.zeros((k, d)), np.empty((k, d)), np.empty((k, d))
    widths, boxes, ends = np.empty((k, d)), np.empty((k * most, d)), np.zeros(k + 1, np.int64)
    coarse = np.empty(d, np.int64)
    for c in range(k):
        own, counts = cells[starts[c] : starts[c + 1]], weights[starts[c] : starts[c + 1]]
        total = 0
        for count in counts:
            total += count
        # In few dimensions, coarser boxes draw a cluster better than a sample of fine ones.
        halvings = math.ceil(math.log2(max(len(own) / most, 1.0)) / min(d, 2)) if d <= 3 else 0
        for j in range(d):
            low, high, mean, inverse = np.inf, -np.inf, 0.0, 1 / total
            for i in range(len(own)):
                low, high = min(low, own[i, j]), max(high, own[i, j])
                mean += (own[i, j] / 2 - own[0, j] / 2) * (counts[i] * inverse)
            half, shift = math.ldexp(0.5, levels[j]), _centring(levels[j], whole)
            means[c, j] = (own[0, j] / 2 + mean) * 2
            lows[c, j] = low + shift - half
            highs[c, j] = high + shift + half
            coarse[j] = min(levels[j] + (halvings if low < high else 0), COARSEST)
        drawn, counts = tally(snap(own, coarse), counts)
        while most < len(drawn) and d <= 2 and coarse[0] < COARSEST:
            for j in range(d):
                coarse[j] = min(coarse[j] + 1, COARSEST)
            drawn, counts = tally(snap(drawn, coarse), counts)
        size = min(len(drawn), most)
        ends[c + 1] = ends[c] + size
        for j in range(d):
            widths[c, j], shift = math.ldexp(1.0, coarse[j]), _centring(coarse[j], whole)
            for i in range(size):
                boxes[ends[c] + i, j] = drawn[i * len(drawn) // size, j] + shift
    return means, lows, highs, widths, boxes[: ends[k]], ends


@kernel
def _add_offsets(
    means: Floats, sample: Floats, cells: Floats, levels: Ints, whole: bool, ranks: Ints
) -> None:
    """Moves each mean cell by where in their cells the cluster's sampled points lie.

    Where a cluster is narrower than its cells, the mean of those points themselves is truer.
    """
    k, d = means.shape
    snapped, sums, counts = snap(sample, levels), np.zeros((k, d, 4)), np.zeros(k)
    for i in range(len(sample)):
        low, size = 0, len(cells)
        while size > 1:
            low += (size >> 1) * (compare(cells, low + (size >> 1), snapped, i) <= 0)
            size -= size >> 1
        c = ranks[low]
        if c >= 0 and compare(cells, low, snapped, i) == 0:
            counts[c] += 1
            for j in range(d):
                for way, offset in enumerate(
                    (sample[i, j] - snapped[i, j], sample[i, j] - means[c, j])
                ):
                    sums[c, j, way] += offset
                    sums[c, j, way + 2] += offset**2
    for c in range(k):
        for j in range(d):
            in_cell = sums[c, j, 2] - sums[c, j, 0] ** 2 / counts[c]
            in_cluster = sums[c, j, 3] - sums[c, j, 1] ** 2 / counts[c]
            way = 1 if counts[c] >= 4 and in_cluster < in_cell else 0
            means[c, j] += sums[c, j, way] / counts[c] if counts[c] else _centring(levels[j], whole)


@kernel
def _centring(level: int, whole: bool) -> float:
    """From the point that names a cell to its middle, or to that of the `whole` numbers in it."""
    shift = math.ldexp(-1 / 6 if level & 1 else 1 / 6, level)
    return shift - 1 / 6 if whole else shift
