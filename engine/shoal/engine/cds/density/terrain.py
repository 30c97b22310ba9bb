"""A tree's cells as a graph, and the way from any point to the node that it belongs with."""

import math
from typing import NamedTuple

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, Places, Singles, Struct, Structs, unsigned
from shoal.engine.cds.constants import NEAR, REACH
from shoal.engine.cds.density.frame import Frame, frame_of
from shoal.engine.cds.density.nodes import WHOLE, Graph, graph_of
from shoal.engine.cds.density.search import Blocks, nearest
from shoal.engine.cds.space import Space
from shoal.engine.cds.tree.cell_tree import CellTree
from shoal.engine.jit import inline, loose_kernel
from shoal.schemas.outputs.clusters import NOISE

_LIGHTEST, _HEAVIEST = 1e-3, 1e9  # weights, beside the usual one
_UNLIMITED = 1e305
_ROUNDING = 1e-10  # a squared distance that only arithmetic has made


class Terrain(NamedTuple):
    frame: Frame
    places: Floats  # of the cells
    graph: Graph


class Landmarks(NamedTuple):
    """What is kept of a terrain, to label points."""

    frame: Frame
    blocks: Blocks
    labels: Ints
    reaches: Singles  # squared
    spacing: float  # of the nodes, in spreads
    limits: Floats  # the least and most of each number that has no axis. Beyond those is noise

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (*self[:4], self.limits))

    def label(self, points: Floats) -> Ints:
        nodes, squares = nearest(self.blocks, self.frame.place(points), 1)
        return _labels(nodes, squares, self.labels, self.reaches, self.limits, points)


def masses_of(space: Space, tree: CellTree, grain: int) -> Floats:
    """In units of one usual point of the tree's sample."""
    masses = tree.totals / grain
    if space.is_weighted and (weights := tree.cells[:, -1]).max() > 0:
        usual = np.median(weights[weights > 0])
        masses *= weights.clip(usual * _LIGHTEST, min(usual, 1e290) * _HEAVIEST) / usual
    return masses


def terrain_of(
    space: Space, axes: Structs, cells: Floats, masses: Floats, with_categories: bool, nodes: int
) -> Terrain:
    frame, positions = frame_of(axes, cells, masses, with_categories)
    may_coincide = space.dimensions > space.numbers or len(frame.axes) < len(axes)
    whole = np.zeros(1, WHOLE)
    _note_axes(whole, frame.axes, max(positions.shape[1] - bool(space.geo), 1))
    return Terrain(frame, positions, graph_of(positions, masses, whole, may_coincide, nodes))


def landmarks_of(space: Space, terrain: Terrain, cells: Floats, cell_labels: Ints) -> Landmarks:
    graph, labels = terrain.graph, np.empty(len(terrain.graph.nodes), np.int64)
    labels[graph.node_of] = cell_labels
    reaches = _reaches(graph.nodes, graph.links, graph.lengths, labels, terrain.frame.axes)
    spacing = math.exp(graph.nodes["radius"].sum() / len(labels))
    return Landmarks(
        terrain.frame,
        graph.blocks,
        labels,
        reaches,
        spacing,
        _limits(cells, space.numbers, terrain.frame.axes),
    )


@loose_kernel
def _limits(cells: Floats, numbers: int, axes: Structs) -> Floats:
    limits = np.empty((2, numbers))
    limits[0], limits[1] = -_UNLIMITED, _UNLIMITED
    is_ignored = np.ones(cells.shape[1], np.bool_)
    for axis in axes:
        is_ignored[axis.column] = False
    for j in range(numbers):
        low = high = cells[0, j]
        for i in range(len(cells) if is_ignored[j] else 0):
            low, high = min(low, cells[i, j]), max(high, cells[i, j])
        if is_ignored[j]:  # a margin, as a coarse bucket has rounded its flags
            limits[0, j], limits[1, j] = low - (high - low) / 4, high + (high - low) / 4
    return limits


@loose_kernel
def _labels(
    nodes: Places, squares: Singles, labels: Ints, reaches: Singles, limits: Floats, points: Floats
) -> Ints:
    found = np.empty(len(points), np.int64)
    for i in range(len(points)):
        belongs = squares[i, 0] <= reaches[nodes[i, 0]]
        for j in range(limits.shape[1]):
            belongs &= limits[0, j] <= points[i, j] <= limits[1, j]
        found[i] = labels[nodes[i, 0]] if belongs else NOISE
    return found


@loose_kernel
def _note_axes(wholes: Structs, axes: Structs, dimensions: int) -> None:
    whole = wholes[0]
    whole.axes, whole.fields = dimensions, len(axes)
    for axis in axes:
        whole.stock += axis.has_stock / len(axes)
        whole.rounded += (axis.step > 0) / len(axes)
        whole.step = max(whole.step, _step(axis))


@inline
def _step(axis: Struct) -> float:
    """The most that a rounded field's can be, in spreads."""
    return float(axis.step / (axis.softness or 1.0) / axis.spread)


@loose_kernel
def _reaches(
    nodes: Structs, links: Places, lengths: Singles, labels: Ints, axes: Structs
) -> Singles:
    reaches, moved = np.empty(len(nodes), np.float32), 0.0  # a rounded cell may have been, squared
    for axis in axes:
        moved += (_step(axis) / 2) ** 2
    for i in range(len(nodes)):
        farthest = np.float32(-40)
        for k in range(min(NEAR + NEAR // 2, links.shape[1])):
            farthest = lengths[i, k] if labels[unsigned(links[i, k])] == labels[i] else farthest
        own = 4 * nodes[i].inner + moved / max(nodes[i].mass, 1.0)
        reaches[i] = REACH**2 * max(np.exp(2 * farthest), own) + _ROUNDING
    return reaches
