"""A tree's cells as a graph, and the way from any point to the node that it belongs with."""

import math
from typing import NamedTuple

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, Places, Singles, Structs, unsigned
from shoal.engine.cds.constants import NEAR, REACH
from shoal.engine.cds.density.frame import Frame, frame_of
from shoal.engine.cds.density.nodes import WHOLE, Graph, graph_of
from shoal.engine.cds.density.search import Blocks, nearest
from shoal.engine.cds.space import Space
from shoal.engine.cds.tree.cell_tree import CellTree
from shoal.engine.jit import loose_kernel
from shoal.schemas.outputs.clusters import NOISE

_LIGHTEST, _HEAVIEST = 1e-3, 1e9  # weights, beside the usual one
_ROUNDING = 1e-10  # a squared distance that only arithmetic has made


class Terrain(NamedTuple):
    frame: Frame
    graph: Graph


class Landmarks(NamedTuple):
    """What is kept of a terrain, to label points."""

    frame: Frame
    blocks: Blocks
    labels: Ints
    reaches: Singles  # squared
    spacing: float  # of the nodes, in spreads

    @property
    def nbytes(self) -> int:
        return self.frame.nbytes + self.blocks.nbytes + self.labels.nbytes + self.reaches.nbytes

    def label(self, points: Floats) -> Ints:
        nodes, squares = nearest(self.blocks, self.frame.place(points), 1)
        return np.where(squares <= self.reaches[nodes], self.labels[nodes], NOISE)[:, 0]


def masses_of(space: Space, tree: CellTree, grain: int) -> Floats:
    """In units of one usual point of the tree's sample."""
    masses = tree.totals / grain
    if space.is_weighted and (weights := tree.cells[:, -1]).max() > 0:
        usual = np.median(weights[weights > 0])
        masses *= weights.clip(usual * _LIGHTEST, min(usual, 1e290) * _HEAVIEST) / usual
    return masses


def terrain_of(
    space: Space, axes: Structs, cells: Floats, masses: Floats, with_categories: bool
) -> Terrain:
    frame, positions = frame_of(axes, cells, masses, with_categories)
    may_coincide = space.dimensions > space.numbers or len(frame.axes) < len(axes)
    whole = np.zeros(1, WHOLE)
    whole["axes"], whole["fields"] = max(positions.shape[1] - bool(space.geo), 1), len(frame.axes)
    whole["stock"] = np.count_nonzero(frame.axes["has_stock"]) / len(frame.axes)
    return Terrain(frame, graph_of(positions, masses, whole, may_coincide))


def landmarks_of(terrain: Terrain, cell_labels: Ints) -> Landmarks:
    graph, labels = terrain.graph, np.empty(len(terrain.graph.nodes), np.int64)
    labels[graph.node_of] = cell_labels
    reaches = _reaches(graph.nodes, graph.links, graph.lengths, labels, terrain.frame.axes)
    spacing = math.exp(graph.nodes["radius"].sum() / len(labels))
    return Landmarks(terrain.frame, graph.blocks, labels, reaches, spacing)


@loose_kernel
def _reaches(
    nodes: Structs, links: Places, lengths: Singles, labels: Ints, axes: Structs
) -> Singles:
    reaches, moved = np.empty(len(nodes), np.float32), 0.0  # a rounded cell may have been, squared
    for axis in axes:
        moved += (axis.step / (axis.softness or 1.0) / axis.spread / 2) ** 2
    for i in range(len(nodes)):
        farthest = np.float32(-40)
        for k in range(min(NEAR + NEAR // 2, links.shape[1])):
            farthest = lengths[i, k] if labels[unsigned(links[i, k])] == labels[i] else farthest
        own = 4 * nodes[i].inner + moved / max(nodes[i].mass, 1.0)
        reaches[i] = REACH**2 * max(np.exp(2 * farthest), own) + _ROUNDING
    return reaches
