"""The neighbour graph. Where cells are many, a node stands for a few that lie together.

A height is the logarithm of a density. It is taken in the data's own dimension, which for a curve
or a sheet is lower than the number of axes.
"""

from typing import NamedTuple

import numpy as np

from shoal.engine.cds import constants
from shoal.engine.cds.arrays import Floats, Ints, Places, Singles, Structs, unsigned
from shoal.engine.cds.constants import NEAR
from shoal.engine.cds.density.search import MOST_POSITIONS, Blocks, blocks_of, halve, neighbours
from shoal.engine.jit import inline, loose_kernel

NODE = np.dtype(
    [
        (name, "<f4")
        for name in (
            "cells",  # distinct ones
            "mass",  # their points, in units of what a sampled point stands for
            "calm",  # that, without the repeats that its neighbours do not share
            "inner",  # the mean square of its cells' distances from it
            "radius",  # the logarithm of the usual distance to its nearest neighbours
            "close",  # its height, by those
            "height",  # the same, smoothed over them
            "wide",  # and by the farther ones
        )
    ]
)
_GROUND = np.array(
    [0.02, 0.06, 0.12, 0.25, 0.5]
)  # a background shows as like heights at these shares
WHOLE = np.dtype(
    [
        *((name, "<f8") for name in ("mass", "calm", "cells", "nodes", "dimension", "evenness")),
        ("variance", "<f8"),
        ("ground", "<f8", len(_GROUND)),
        # Of the frame
        ("axes", "<f8"),  # the most dimensions that positions can fill
        ("fields", "<f8"),  # the axes before any were turned
        ("stock", "<f8"),  # the share of those in which most cells have one value
        ("rounded", "<f8"),  # and of those that are rounded
        ("step", "<f8"),  # the widest of their steps
    ]
)
_USUAL = 20.0  # spreads; what lies farther out does not count in the variance
_FILLED = 0.62  # of the most cells that a node may have, on average


class Graph(NamedTuple):
    blocks: Blocks
    positions: Floats
    nodes: Structs
    links: Places  # (nodes, neighbours)
    lengths: Singles  # their logarithms
    whole: Structs  # one row
    node_of: Ints  # each cell's


def graph_of(
    positions: Floats, masses: Floats, whole: Structs, may_coincide: bool, wanted: int
) -> Graph:
    """Of about the `wanted` nodes. Fills in the rest of `whole`."""
    most = 1
    if len(positions) > constants.UNMERGED:
        most = round(len(positions) / wanted / _FILLED)
    if most > 1 or may_coincide:
        while len((parts := halve(positions, most, False))[1]) > MOST_POSITIONS:
            most *= 2
        order, starts = parts
    else:  # near ties go by the nodes' order, so that must not follow the fields'
        order, starts = positions.sum(axis=1).argsort(), np.arange(len(positions) + 1)
    nodes = np.zeros(len(starts) - 1, NODE)
    blocks, moved = blocks_of(centres := _centres(positions, order, starts))
    centres = centres.take(moved, axis=0)
    node_of = _fill(nodes, centres, moved, positions, masses, order, starts)
    links, squares = neighbours(blocks, constants.NEIGHBOURS)
    lengths = np.log(squares, out=squares)
    lengths /= 2
    _measure(nodes, centres, links, lengths, whole)
    whole["ground"] = np.sort(nodes["height"])[(_GROUND * len(nodes)).astype(np.int64)]
    return Graph(blocks, centres, nodes, links, lengths, whole, node_of)


@loose_kernel
def _centres(positions: Floats, order: Ints, starts: Ints) -> Floats:
    centres = np.zeros((len(starts) - 1, positions.shape[1]))
    for node in range(len(centres)):
        share = 1 / (starts[node + 1] - starts[node])
        for at in range(unsigned(starts[node]), unsigned(starts[node + 1])):
            for j in range(positions.shape[1]):
                centres[node, j] += share * positions[unsigned(order[at]), j]
    return centres


@loose_kernel
def _fill(
    nodes: Structs,
    centres: Floats,
    moved: Ints,
    positions: Floats,
    masses: Floats,
    order: Ints,
    starts: Ints,
) -> Ints:
    node_of = np.empty(len(positions), np.int64)
    for i in range(len(nodes)):
        first, end, mass, inner = starts[moved[i]], starts[moved[i] + 1], 0.0, 0.0
        for at in range(unsigned(first), unsigned(end)):
            cell = unsigned(order[at])
            node_of[cell], mass = i, mass + masses[cell]
            for j in range(positions.shape[1] if end - first > 1 else 0):
                inner += (positions[cell, j] - centres[i, j]) ** 2
        node = nodes[i]
        node.mass, node.inner = mass, inner / (end - first)
        node.cells = end - first if node.inner > 1e-24 else 1
    return node_of


@inline
def quick_log(value: float) -> float:
    """Right to 0.005, from the number's own bits."""
    bits = np.float32(value).view(np.int32)
    fraction = (bits & 0x7FFFFF) * 2.0**-23
    return float(0.693147 * ((bits >> 23) - 127 + fraction * (1.3466 - 0.3466 * fraction)))


@loose_kernel
def _measure(
    nodes: Structs, positions: Floats, links: Places, lengths: Singles, whole: Structs
) -> None:
    (n, count), of_all = links.shape, whole[0]
    near, half = min(NEAR, count), min(NEAR + NEAR // 2, count)
    for i in range(n):
        most = second = 0.0
        for k in range(half):
            other = nodes[unsigned(links[i, k])]
            repeats = other.mass / other.cells
            most, second = max(most, repeats), max(second, min(most, repeats))
        node = nodes[i]
        node.calm = min(node.mass, 2 * second * node.cells) if second else node.mass
        of_all.mass, of_all.calm = of_all.mass + node.mass, of_all.calm + node.calm
        of_all.cells, of_all.nodes = of_all.cells + node.cells, n
    for j in range(positions.shape[1]):
        mean = square = 0.0
        for i in range(n):
            value = min(max(positions[i, j], -_USUAL), _USUAL)
            mean, square = mean + value / n, square + value**2 / n
        of_all.variance += square - mean**2
    far = np.zeros(n)
    grown = widened = uneven = 0.0
    for i in range(n):
        node, inner, outer, total = nodes[i], 0.0, 0.0, 0.0
        for k in range(count):
            total += nodes[unsigned(links[i, k])].calm
            inner += total if k < half else 0.0
            outer += total if k >= half else 0.0
            node.radius += lengths[i, k] / max(half - 1, 1) if 0 < k < half or count == 1 else 0.0
            far[i] += lengths[i, k] / (count - half) if k >= half else 0.0
        node.close = quick_log(node.calm / 2 + inner / max(half, 1))
        node.wide = (
            quick_log(node.calm / 2 + outer / (count - half)) if count > half else node.close
        )
        far[i] = far[i] if count > half else node.radius
        grown, widened = grown + node.wide - node.close, widened + min(far[i] - node.radius, 1.5)
        uneven += min(lengths[i, near - 1] - lengths[i, 0], 3.0) if count else 0.0
    dimension = min(max(grown / (widened + 1e-9), 1.0), of_all.axes)
    of_all.dimension, of_all.evenness = dimension, uneven / n * dimension
    for i in range(n):
        nodes[i].close -= dimension * nodes[i].radius
        nodes[i].wide -= dimension * far[i]
    for i in range(n):
        around = 0.0
        for k in range(half):
            # A far denser neighbour is of another group, and must not lift it.
            around += min(nodes[unsigned(links[i, k])].close, nodes[i].close + dimension)
        nodes[i].height = (nodes[i].close + around / half) / 2 if half else nodes[i].close
