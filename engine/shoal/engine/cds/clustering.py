"""The clusters of one window: a label for each cell of its tree, and so for any point."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.engine.cds import dense
from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.grid import snap, widths_of
from shoal.engine.cds.peaks import find_peaks, neighbourhood_points
from shoal.engine.cds.resolution import Resolution
from shoal.engine.cds.scale import measure
from shoal.engine.cds.scatter import is_even
from shoal.engine.cds.search import Index, build_index, neighbours, same_cells
from shoal.engine.cds.tree import CellTree
from shoal.engine.cds.window import Window
from shoal.engine.compiled import kernel
from shoal.schemas.outputs.clusters import NOISE

LEAST_POINTS = 5  # of a cluster


class Clustering(NamedTuple):
    tree: CellTree
    search: Index
    labels: Ints
    sparseness: Floats  # of each cell: above 1 exactly where it is noise
    radii: Floats  # how far from each cell a point still belongs with it

    @property
    def nbytes(self) -> int:
        arrays = (*self.search, self.labels, self.sparseness, self.radii)
        return self.tree.nbytes + sum(array.nbytes for array in arrays)

    def label(self, points: Floats) -> tuple[Ints, Floats]:
        """The cluster and the outlier score of each point, from the nearest cell."""
        cells = snap(points, self.tree.levels)
        found = neighbours(self.search, self.tree.totals, cells, 1, 0.0)
        return _labels(found.links, found.radii, self.labels, self.sparseness, self.radii)

    def labels_in(self, tree: CellTree) -> Ints:
        """The cluster that each cell of a later tree falls in."""
        same = same_cells(tree.cells, self.tree.cells)
        labels = self.labels[same]
        new = np.flatnonzero(same < 0)
        labels[new] = self.label(tree.cells[new])[0]
        return labels


def index_of(tree: CellTree, resolution: Resolution) -> Index:
    d = len(tree.levels)
    # With many dimensions few nodes are out of reach, and one long scan beats descending.
    return build_index(tree.cells, resolution.origin, resolution.scale, d - 1 if d <= 3 else 0)


def cluster(window: Window, tree: CellTree, resolution: Resolution, before: Ints) -> Clustering:
    """Labels each cluster by one of its cells. `before` holds the cells' clusters until now."""
    index, threshold = index_of(tree, resolution), window.plan.settings.threshold
    if threshold is not None:
        sparseness = dense.dense_count(threshold, window.points) / tree.totals
        labels, kept = np.full(len(sparseness), NOISE), np.flatnonzero(sparseness <= 1)
        labels[kept] = dense.connect(tree.cells[kept], resolution.scale)
        return Clustering(tree, index, labels, sparseness, np.full(len(labels), 0.5))
    grain = window.coarsest_grain
    mass = neighbourhood_points(window.points, grain)
    varying = int(resolution.varying.sum())
    widest = float((widths_of(tree.levels) / resolution.scale * resolution.varying).max())
    least = max(resolution.radius, 1.45 * widest)
    most = 8.0 if window.plan.fixed else math.inf
    graph = neighbours(index, tree.totals, tree.cells, mass, least, most)
    peaks, sparseness = find_peaks(graph, tree.totals, grain, window.plan.buckets, max(varying, 1), before)
    labels, clusters = _without_noise(peaks, sparseness, tree.totals, LEAST_POINTS)
    if clusters == 1 and not window.plan.fixed:
        sample = window.plan.space.values_of(window.sample())
        margin = 0.8 if before.max() >= 0 else 1.2
        if is_even(sample, measure(sample)[2], margin):
            labels, _ = _without_noise(peaks, sparseness, tree.totals, window.points + 1)
    return Clustering(tree, index, labels, sparseness, graph.radii)


@kernel
def _without_noise(peaks: Ints, sparseness: Floats, weights: Ints, least: int) -> tuple[Ints, int]:
    """Also marks as sparse the cells of any cluster that has under `least` points."""
    n = len(peaks)
    sizes, labels = np.zeros(n, np.int64), np.empty(n, np.int64)
    for i in range(n):
        sizes[peaks[i]] += weights[i] * (sparseness[i] <= 1)
    clusters = 0
    for i in range(n):
        clusters += sizes[i] >= least
        if sizes[peaks[i]] < least and sparseness[i] <= 1:
            sparseness[i] = 1.01
        labels[i] = peaks[i] if sparseness[i] <= 1 else NOISE
    return labels, clusters


@kernel
def _labels(
    nearest: NDArray[np.int32], distances: Floats, labels: Ints, sparseness: Floats, radii: Floats
) -> tuple[Ints, Floats]:
    found, scores = np.empty(len(nearest), np.int64), np.empty(len(nearest))
    for i in range(len(nearest)):
        cell = nearest[i]
        beyond = distances[i] / radii[cell]
        odds = min(max(sparseness[cell] * max(beyond, 1.0), beyond), 1e300)
        found[i], scores[i] = labels[cell] if odds <= 1 else NOISE, odds / (1 + odds)
    return found, scores
