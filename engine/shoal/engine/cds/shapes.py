"""What a snapshot says of each cluster: its centre, bounds and shape, in the model's fields."""

import math
from collections.abc import Mapping

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, by_group, ranks_among
from shoal.engine.cds.clustering import Clustering
from shoal.engine.cds.outline import on_globe
from shoal.engine.cds.plan import Plan
from shoal.engine.cds.tree.grid import COARSEST, FINEST, snap, tally, widths_of
from shoal.engine.jit import kernel
from shoal.schemas.outputs.clusters import Bounds, Cluster, Shape
from shoal.schemas.outputs.output import MAX_VALUE_BYTES
from shoal.schemas.values.points import LONGEST_NAME

_NUMBER_BYTES = 27  # the longest float in JSON, with its comma and a share of brackets
_SHAPE_NUMBERS = 2000  # for all the shapes of a snapshot, unless that leaves each too few cells
_LEAST_CELLS = 12
_DRAWN_FROM = 6  # cells, for each box that may be drawn
_LISTED_VALUES, _LISTED_SHARE = 5, 0.01  # of a category


def describe(plan: Plan, clustering: Clustering, names: Mapping[int, str]) -> list[Cluster]:
    """The largest clusters, as many as are sure to fit in a message."""
    tree, (labels, sizes, lifts, *_), space = clustering.tree, clustering.verdict, plan.space
    if not sizes:
        return []
    d, categories = space.numbers, plan.settings.named("category")
    numbers = min(_SHAPE_NUMBERS, int(tree.totals.sum()) // 2)
    cells_each = max(numbers // (max(d, 1) * len(sizes)), _LEAST_CELLS)
    bytes_each = _NUMBER_BYTES * (d * (cells_each + 4) + 16 + 12 * cells_each * bool(space.geo))
    bytes_each += sum(6 * (len(name) + _LISTED_VALUES * (LONGEST_NAME + 4)) for name in categories)
    room = MAX_VALUE_BYTES * 9 // 10 - 6 * sum(len(name) + 1 for name in space.fields)
    ids = np.array(list(sizes)[: max(room // bytes_each, 0)], np.int64)
    members, starts = by_group(ranks_among(ids, labels), len(ids))
    cells, counts = tree.cells.take(members, axis=0), tree.totals.take(members)
    weights = counts * cells[:, -1].clip(0, 1e280) if space.is_weighted else counts * 1.0
    centers, lows, highs, widths, boxes, ends = _outlines(
        cells[:, :d].copy(), weights + 1e-300, starts, tree.levels[:d], plan.fixed, cells_each
    )
    center, low, high, box = (space.values_of(a).tolist() for a in (centers, lows, highs, boxes))
    cell_size, end, clusters = space.lengths_of(widths).tolist(), ends.tolist(), []
    for c, id in enumerate(ids.tolist()):
        shape, own = Shape(cell_size[c], box[end[c] : end[c + 1]]), slice(starts[c], starts[c + 1])
        clusters.append(
            cluster := Cluster(id, sizes[id], center[c], Bounds(low[c], high[c]), shape)
        )
        if space.geo:
            width_m = float(space.sizes_of(widths_of(tree.levels))[space.geo[0]])
            on_globe(cluster, space, cells[own, :d], counts[own], width_m, cells_each)
        if categories:
            columns = zip(categories, cells[own, space.categories].T, strict=True)
            cluster.categories = {n: _commonest(codes, counts[own], names) for n, codes in columns}
        cluster.weight = float(weights[own].sum()) if space.is_weighted else None
        cluster.times_denser = round(lifts[id], 1) if lifts else None
    return clusters


def _commonest(codes: Floats, counts: Ints, names: Mapping[int, str]) -> dict[str, float]:
    values, places = np.unique(codes, return_inverse=True)
    shares = np.bincount(places, counts) / counts.sum()
    return {
        names[int(values[at])]: round(float(shares[at]), 3)
        for at in np.argsort(-shares, stable=True)[:_LISTED_VALUES]
        if shares[at] >= _LISTED_SHARE and int(values[at]) in names
    }


@kernel
def _outlines(
    cells: Floats, weights: Floats, starts: Ints, levels: Ints, whole: bool, most: int
) -> tuple[Floats, Floats, Floats, Floats, Floats, Ints]:
    """Each group's centre, lower and upper bounds, and at most `most` boxes that draw it."""
    k, d = len(starts) - 1, len(levels)
    means, lows, highs = np.zeros((k, d)), np.empty((k, d)), np.empty((k, d))
    widths, boxes, ends = np.empty((k, d)), np.empty((k * most, d)), np.zeros(k + 1, np.int64)
    coarse = np.empty(d, np.int64)
    for c in range(k):
        own, masses = cells[starts[c] : starts[c + 1]], weights[starts[c] : starts[c + 1]]
        across, inverse = min(most, len(own)) ** (1 / min(max(d, 1), 2)), 1 / masses.sum()
        for j in range(d):
            low, high, mean = np.inf, -np.inf, 0.0
            for i in range(len(own)):
                low, high = min(low, own[i, j]), max(high, own[i, j])
                mean += (own[i, j] / 2 - own[0, j] / 2) * (masses[i] * inverse)
            half = math.ldexp(0.5, levels[j]) if levels[j] > FINEST else 0.0
            shift = _centring(levels[j], whole)
            means[c, j] = (own[0, j] / 2 + mean) * 2 + shift
            lows[c, j], highs[c, j] = low + shift - half, high + shift + half
            wanted = math.frexp((high - low) / across)[1] - 1 if low < high else levels[j]
            coarse[j] = min(max(levels[j], wanted), COARSEST)
        some = own[:: len(own) // (_DRAWN_FROM * most) + 1].copy()
        drawn, counts = tally(snap(some, coarse), np.ones(len(some), np.int64))
        # In few dimensions, coarser boxes draw a cluster better than a sample of fine ones.
        while most < len(drawn) and d <= 2 and coarse[0] < COARSEST:
            for j in range(d):
                coarse[j] = min(coarse[j] + 1, COARSEST)
            drawn, counts = tally(snap(drawn, coarse), counts)
        size = min(len(drawn), most) if d else 0
        ends[c + 1] = ends[c] + size
        for j in range(d):
            widths[c, j], shift = math.ldexp(1.0, coarse[j]), _centring(coarse[j], whole)
            for i in range(size):
                boxes[ends[c] + i, j] = drawn[i * len(drawn) // size, j] + shift
    return means, lows, highs, widths, boxes[: ends[k]], ends


@kernel
def _centring(level: int, whole: bool) -> float:
    """From the point that names a cell to its middle, or to that of the `whole` numbers in it."""
    if level == FINEST:
        return 0.0
    shift = math.ldexp(-1 / 6 if level & 1 else 1 / 6, level)
    return shift - 1 / 6 if whole else shift
