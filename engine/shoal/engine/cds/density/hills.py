"""Nodes climb to many small hills. What is known of hills and of their borders adds up, so the
same figures describe any group of them."""

from typing import NamedTuple

import numpy as np

from shoal.engine.cds import constants
from shoal.engine.cds.arrays import (
    Floats,
    Ints,
    Places,
    Singles,
    Struct,
    Structs,
    by_group,
    root,
    unsigned,
)
from shoal.engine.cds.constants import NEAR
from shoal.engine.cds.density.nodes import Graph, quick_log
from shoal.engine.jit import inline, loose_kernel

LOW = -1e9  # under any height
NO_PASS = 12.0  # how far a group stands above a pass that is not there
_PART = 0.25
GROUP = np.dtype(
    [
        *((name, "<f8") for name in ("nodes", "cells", "mass", "calm")),
        # Sums over its nodes, by their cells
        *((name, "<f8") for name in ("height", "height_square", "wide", "tightness")),
        ("scatter", "<f8"),  # of the squared distances from its centre
        ("top", "<f8"),
        ("wide_top", "<f8"),
        ("links_out", "<f8"),
        ("section", "<f8"),  # the logarithm of the links across the borders that it has joined over
        ("highest_pass", "<f8"),  # to another group
        ("earlier", "<i8"),  # the cluster that most of it lay in
        ("lead", "<f8"),  # by so many cells
        ("first_hill", "<i8"),
        ("last_hill", "<i8"),
    ]
)
BORDER = np.dtype(
    [
        ("links", "<f4", 2),  # out, and in
        ("near_links", "<f4", 2),
        ("flanks", "<f4", 2),  # sums over the links: of the tops of the hills on either side
        ("height", "<f4"),
        ("step", "<f4"),  # in height, up from this side
        ("stretch", "<f4"),  # of their lengths, beside the radii of their ends
        ("saddle", "<f4"),
        ("wide_saddle", "<f4"),
        ("least_stretch", "<f4"),
        ("hills", "<i4", 2),
        ("following", "<i4", 2),  # the next border of each
    ]
)


class Hills(NamedTuple):
    groups: Structs  # one for each hill, at first
    centres: Floats
    members: Ints  # the nodes, hill by hill
    starts: Ints
    first_borders: Ints
    borders: Structs


def hills_of(graph: Graph, earlier: Ints) -> Hills:
    """`earlier` has the cluster that each node lay in until now."""
    hill_of, count = _climb(graph.nodes, graph.links, graph.lengths, graph.whole)
    members, starts = by_group(hill_of, count)
    groups = np.zeros(count, GROUP)
    centres = _describe(groups, graph.nodes, graph.positions, earlier, members, starts)
    borders = np.empty(min(graph.links.size, count * count), BORDER)
    first, size = _survey(
        groups, borders, graph.nodes, graph.links, graph.lengths, hill_of, members, starts
    )
    return Hills(groups, centres, members, starts, first, borders[:size])


@inline
def is_spot(node: Struct, mass: float) -> bool:
    """Among this much mass."""
    return bool(node.mass >= max(constants.SPOT_REPEATS * node.cells, constants.SPOT_SHARE * mass))


@inline
def tightness(node: Struct) -> float:
    """How near its own cells lie, beside its neighbours: from 0, as for one cell, downwards."""
    below = float(quick_log(node.inner) / 2 - node.radius + 1)
    return max(min(below, 0.0), -4.0) if node.cells > 2 else 0.0


@loose_kernel
def _climb(nodes: Structs, links: Places, lengths: Singles, whole: Structs) -> tuple[Ints, int]:
    above, hill_of, count = np.arange(len(nodes)), np.empty(len(nodes), np.int64), 0
    for i in range(len(nodes)):
        for k in range(0 if is_spot(nodes[i], whole[0].mass) else min(NEAR, links.shape[1])):
            other = unsigned(links[i, k])
            is_within = lengths[i, k] <= lengths[other, -1] + np.log(constants.LONGEST_CLIMB)
            if is_within and nodes[other].height > nodes[i].height:
                above[i] = other
                break
        hill_of[i], count = count, count + (above[i] == i)
    for i in range(len(nodes)):
        hill_of[i] = hill_of[root(above, i)]
    return hill_of, count


@inline
def _vote(group: Struct, earlier: int, cells: float) -> None:
    """Boyer and Moore's count, which ends on any majority."""
    lead = group.lead + (cells if earlier == group.earlier else -cells)
    group.earlier, group.lead = earlier if lead < 0 else group.earlier, abs(lead)


@loose_kernel
def _describe(
    groups: Structs, nodes: Structs, positions: Floats, earlier: Ints, members: Ints, starts: Ints
) -> Floats:
    centres = np.zeros((len(groups), positions.shape[1]))
    for hill in range(len(groups)):
        group = groups[hill]
        group.top = group.wide_top = group.highest_pass = LOW
        group.first_hill = group.last_hill = hill
        for at in range(starts[hill], starts[hill + 1]):
            i = unsigned(members[at])
            node, cells = nodes[i], np.float64(nodes[i].cells)
            group.nodes, group.cells = group.nodes + 1, group.cells + cells
            group.mass, group.calm = group.mass + node.mass, group.calm + node.calm
            group.height += cells * node.height
            group.height_square += cells * node.height * node.height
            group.wide += cells * node.wide
            group.tightness += cells * tightness(node)
            group.top, group.wide_top = max(group.top, node.height), max(group.wide_top, node.wide)
            _vote(group, earlier[i], cells)
            share = cells / group.cells
            group.scatter += cells * node.inner
            for j in range(positions.shape[1]):
                offset = positions[i, j] - centres[hill, j]
                centres[hill, j] += share * offset
                group.scatter += cells * (1 - share) * offset**2
    return centres


@inline
def clear(border: Struct) -> None:
    for side in range(2):
        border.links[side] = border.near_links[side] = border.flanks[side] = 0
    border.height = border.step = border.stretch = 0
    border.saddle, border.wide_saddle, border.least_stretch = LOW, LOW, -LOW


@inline
def bridge(border: Struct, a: Struct, b: Struct) -> None:
    """Makes up a border for two groups that have none: a part of one link, long and low."""
    clear(border)
    border.saddle = border.wide_saddle = min(a.height / a.cells, b.height / b.cells) - NO_PASS
    border.links[0], border.least_stretch, border.stretch = _PART, NO_PASS, _PART * NO_PASS
    border.flanks[0], border.flanks[1] = _PART * a.top, _PART * b.top
    border.height = _PART * border.saddle


@loose_kernel
def _survey(
    groups: Structs,
    borders: Structs,
    nodes: Structs,
    links: Places,
    lengths: Singles,
    hill_of: Ints,
    members: Ints,
    starts: Ints,
) -> tuple[Ints, int]:
    """A border holds the links from one hill to another, and is in the lists of both."""
    first, border_to, size = np.full(len(groups), -1), np.full(len(groups), -1), 0
    for hill in range(len(groups)):
        own = size
        for at in range(starts[hill], starts[hill + 1]):
            i = unsigned(members[at])
            for k in range(links.shape[1]):
                other = unsigned(hill_of[unsigned(links[i, k])])
                if other == hill:
                    continue
                if border_to[other] < own:
                    border, border_to[other] = borders[size], size
                    clear(border)
                    border.hills[0], border.hills[1] = hill, other
                    border.following[0], border.following[1] = first[hill], first[other]
                    first[hill] = first[other] = size
                    size += 1
                border, a, b = borders[border_to[other]], nodes[i], nodes[unsigned(links[i, k])]
                stretch = lengths[i, k] - min(a.radius, b.radius)
                border.links[0] += 1
                border.near_links[0] += k < NEAR
                border.height += (a.height + b.height) / 2
                border.step += b.height - a.height
                border.stretch += stretch
                border.saddle = max(border.saddle, min(a.height, b.height) - max(stretch, 0))
                border.wide_saddle = max(border.wide_saddle, min(a.wide, b.wide))
                border.least_stretch = min(border.least_stretch, stretch)
        for border in borders[own:size]:
            groups[hill].links_out += border.links[0]
            for side in range(2):
                border.flanks[side] = border.links[0] * groups[border.hills[side]].top
    return first, size


@inline
def add_border(total: Struct, border: Struct, side: int) -> None:
    """As it is seen from one side."""
    total.links[side] += border.links[0]
    total.near_links[side] += border.near_links[0]
    total.flanks[0] += border.flanks[side]
    total.flanks[1] += border.flanks[1 - side]
    total.height, total.stretch = total.height + border.height, total.stretch + border.stretch
    total.step += border.step * (1 - 2 * side)
    total.saddle = max(total.saddle, border.saddle)
    total.wide_saddle = max(total.wide_saddle, border.wide_saddle)
    total.least_stretch = min(total.least_stretch, border.least_stretch)


@inline
def absorb(groups: Structs, centres: Floats, host: int, guest: int, links: float) -> None:
    """Two groups become one, over a border of so many links."""
    a, b = groups[host], groups[guest]
    share = b.cells / (a.cells + b.cells)
    for j in range(centres.shape[1]):
        offset = centres[guest, j] - centres[host, j]
        centres[host, j] += share * offset
        a.scatter += a.cells * share * offset**2
    # A border between like groups shows how thick they are, and one with a small group does not.
    ours, theirs = a.section or quick_log(links), b.section or quick_log(links)
    section = (1 - share) * ours + share * theirs
    a.section = section + min(share, 1 - share) * (quick_log(links) - section)
    a.nodes, a.cells, a.mass = a.nodes + b.nodes, a.cells + b.cells, a.mass + b.mass
    a.calm, a.height, a.wide = a.calm + b.calm, a.height + b.height, a.wide + b.wide
    a.height_square, a.tightness = a.height_square + b.height_square, a.tightness + b.tightness
    a.scatter, a.links_out = a.scatter + b.scatter, max(a.links_out + b.links_out - links, 0.0)
    a.top, a.wide_top = max(a.top, b.top), max(a.wide_top, b.wide_top)
    _vote(a, b.earlier, b.lead)
