"""The clusters of one window: a label for each cell of its tree, and so for any point."""

import math
from typing import NamedTuple

import numpy as np

from shoal.engine.cds import background, dense, density
from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.grid import snap, widths_of
from shoal.engine.cds.index import Index, Places, index_of
from shoal.engine.cds.joining import join
from shoal.engine.cds.peaks import hills_of
from shoal.engine.cds.resolution import RADIUS_CELLS, Resolution
from shoal.engine.cds.search import neighbours, same_cells
from shoal.engine.cds.tree import CellTree
from shoal.engine.cds.window import Window
from shoal.engine.jit import kernel
from shoal.schemas.outputs.clusters import NOISE

_GIVEN_GRID_CELLS = 8.0  # on a given grid, a neighbourhood reaches no farther
_LINKS = 32


class Clustering(NamedTuple):
    tree: CellTree
    search: Index
    labels: Ints
    sparseness: Floats  # of each cell: above 1 exactly where it is noise
    radii: Floats  # a point more than twice this far from a cell does not belong with it
    reach: float = math.inf  # beyond which no cell is looked for

    @property
    def nbytes(self) -> int:
        return self.tree.nbytes + self.search.nbytes + 3 * self.labels.nbytes

    def label(self, points: Floats) -> tuple[Ints, Floats]:
        """The cluster and the outlier score of each point, from the nearest cell."""
        cells = snap(points, self.tree.levels)
        near = neighbours(self.search, self.tree.totals, cells, most=self.reach)
        return _labels(*near[:2], near.radii, self.labels, self.sparseness, self.radii)

    def labels_in(self, tree: CellTree) -> Ints:
        """The cluster that each cell of a later tree falls in."""
        same = same_cells(tree.cells, self.tree.cells)
        labels, new = self.labels.take(same), (same < 0).nonzero()[0]
        labels[new] = self.label(tree.cells.take(new, axis=0))[0]
        return labels


def cluster(window: Window, tree: CellTree, resolution: Resolution, before: Ints) -> Clustering:
    """Labels each cluster by one of its cells. `before` holds the cells' clusters until now."""
    plan, weights, threshold = window.plan, tree.totals, window.plan.settings.threshold
    width = max((widths_of(tree.levels) / resolution.scale * resolution.varying).tolist())
    descend = plan.dimensions <= 3 or threshold is not None
    index = index_of(tree.cells, resolution.origin, resolution.scale, width or 1.0, descend)
    if threshold is not None:
        sparseness = dense.dense_count(threshold, window.points) / weights
        labels, kept = np.full(len(weights), NOISE), np.flatnonzero(sparseness <= 1)
        labels[kept] = dense.connect(tree.cells[kept], resolution.scale)
        return Clustering(tree, index, labels, sparseness, np.full(len(labels), 0.25), 1.5)

    grain = max(window.coarsest_grain, resolution.repeats)
    dimensions = max(sum(resolution.varying.tolist()) - bool(plan.space.geo), 1)
    mass = density.neighbourhood_points(window.points, grain, dimensions, resolution.flags)
    least = max(resolution.radius, RADIUS_CELLS * width)
    most = _GIVEN_GRID_CELLS if plan.fixed else math.inf
    graph = neighbours(
        index,
        weights,
        tree.cells,
        mass=mass,
        grain=grain,
        least=least,
        most=most,
        links=_LINKS,
        own=True,
    )
    height, dimension = density.heights(*graph[3:], weights, grain, dimensions)
    close = density.close_heights(*graph[:3], *graph[4:], weights, height, dimension)
    hills = hills_of(graph, height, weights, dimension, grain, plan.buckets)
    full = len(window.buckets) == plan.buckets
    peaks, passes = join(hills, height, before, dimension, density.LEAST_POINTS * grain, full)
    floor = -math.inf
    if window.points >= background.LEAST_POINTS:
        places, points = (
            background.probes(plan, tree.cells, index),
            background.PROBED_POINTS * grain,
        )
        probed = neighbours(index, weights, places, mass=points, grain=grain, least=least)
        floor = background.height(probed, mass, grain, dimensions, dimension)
    labels, sparseness = density.without_noise(
        peaks, passes, height, close, weights, dimension, floor
    )
    return Clustering(tree, index, labels, sparseness, graph.radii)


@kernel
def _labels(
    starts: Ints, near: Places, distances: Floats, labels: Ints, sparseness: Floats, radii: Floats
) -> tuple[Ints, Floats]:
    found, scores = np.full(len(distances), NOISE), np.ones(len(distances))
    for i in range(len(distances)):
        if starts[i] < starts[i + 1]:
            cell = near[starts[i]]
            beyond = distances[i] / radii[cell]
            odds = min(max(sparseness[cell] * max(beyond, 1.0), beyond / 2), 1e300)
            found[i], scores[i] = labels[cell] if odds <= 1 else NOISE, odds / (1 + odds)
    return found, scores
