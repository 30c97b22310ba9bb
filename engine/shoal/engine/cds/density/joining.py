"""Joins hills into groups, by the trained rule.

Small groups go first, so that groups of like size meet. Each joins the neighbour that the rule is
surest of, or settles, until it or a neighbour has grown. Doubtful joins wait for the sure ones.
"""

from typing import NamedTuple

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, Singles, Struct, Structs, root, signed, unsigned
from shoal.engine.cds.constants import CAUTION, FAR_OUT, FEW_DIMENSIONS
from shoal.engine.cds.density.hills import BORDER, LOW, Hills, absorb, add_border, bridge, clear
from shoal.engine.cds.density.network import JOIN_FEATURES, JOIN_LAYERS, log_odds
from shoal.engine.cds.density.nodes import Graph
from shoal.engine.cds.density.pairs import BINS, LINE, add_to_line, describe_border, describe_line
from shoal.engine.jit import inline, loose_kernel

# Neighbours are tried by the strength of their borders: so many if one will do, and else so many.
_TRIED = 2, 8
_ROUNDS = 4  # in which less and less is asked of a join
_PLAIN = 5.0  # log-odds that leave no need to try another
_SEEN = 3, 32  # of the larger group's nodes on the line: for each of the smaller's, and besides


class Leanings(NamedTuple):
    """Log-odds that are added to the rule's."""

    always: float
    were_one: float
    were_two: float


class Trace(NamedTuple):
    """Room for each pair that is judged, which training learns from."""

    features: Singles
    steps: Ints  # the two groups, and 1 in a row that says that the first joined the second


NO_TRACE = Trace(np.zeros((0, JOIN_FEATURES), np.float32), np.zeros((0, 3), np.int64))


def join(
    graph: Graph, hills: Hills, network: Structs, leanings: Leanings, trace: Trace = NO_TRACE
) -> Ints:
    """Returns each node's group, which `hills` then describes."""
    scratch = np.zeros(len(hills.groups), BORDER), np.zeros(1, LINE), np.zeros(1, JOIN_LAYERS)
    seen = graph.nodes, graph.positions, graph.whole
    return _join(*hills, *seen, network, *leanings, *trace, *scratch)


@inline
def _gather_borders(
    u: int,
    groups: Structs,
    next_hill: Ints,
    parent: Ints,
    first: Ints,
    borders: Structs,
    totals: Structs,
    met: Ints,
) -> int:
    """Sums a group's borders by neighbour. Lists those in `met`, and returns their count."""
    hill, count = groups[u].first_hill, 0
    while hill >= 0:
        at = first[hill]
        while at >= 0:
            border = borders[at]
            side = int(border.hills[0] != hill)
            v, at = root(parent, signed(border.hills[1 - side])), border.following[side]
            if v != u:
                if not totals[v].links[0] + totals[v].links[1]:
                    clear(totals[v])
                    met[count], count = v, count + 1
                add_border(totals[v], border, side)
        hill = next_hill[hill]
    return count


@inline
def _reach_across(
    u: int, groups: Structs, centres: Floats, parent: Ints, totals: Structs, met: Ints, size: int
) -> int:
    """Among many fields a gap in one may mean nothing, and in a lone field chance leaves wide ones.
    So a group also meets the nearest that it has no link with, over an all but empty border."""
    nearest, least = -1, 1e300
    for v in range(len(groups)):
        if parent[v] == v and v != u and not totals[v].links[0] + totals[v].links[1]:
            square = 0.0
            for j in range(centres.shape[1]):
                square += (centres[v, j] - centres[u, j]) ** 2
            nearest, least = (v, square) if square < least else (nearest, least)
    if nearest >= 0:
        bridge(totals[nearest], groups[u], groups[nearest])
        met[size] = nearest
    return size + (nearest >= 0)


@inline
def _strength(border: Struct) -> float:
    return float(
        border.links[0] + border.links[1] + 2 * (border.near_links[0] + border.near_links[1])
    )


@inline
def _draw_line(
    line: Struct,
    pair: tuple[int, int],
    groups: Structs,
    centres: Floats,
    next_hill: Ints,
    starts: Ints,
    positions: Floats,
    masses: Floats,
    direction: Floats,
) -> float:
    """Returns the squared distance between the centres. Nodes are in the order of their hills."""
    (a, b), square, origin = pair, 1e-30, 0.0
    for j in range(len(direction)):
        direction[j] = centres[b, j] - centres[a, j]
        square += direction[j] ** 2
    for j in range(len(direction)):
        direction[j] /= square
        origin += direction[j] * centres[a, j]
    for k in range(BINS + 1):
        line.counts[k] = 0
    for side in range(2):
        for k in range(5):
            line.moments[side, k] = 0
        hill, skipped = groups[pair[side]].first_hill, 0
        stride = int(groups[pair[side]].nodes / (_SEEN[0] * groups[a].nodes + _SEEN[1])) + 1
        while hill >= 0:
            at = starts[hill] + skipped
            while at < starts[hill + 1]:
                along = -origin
                for j in range(len(direction)):
                    along += direction[j] * positions[unsigned(at), j]
                add_to_line(line, side, along, masses[unsigned(at)] * stride)
                at += stride
            hill, skipped = next_hill[hill], at - starts[hill + 1]
    return square


@loose_kernel
def _join(
    groups: Structs,
    centres: Floats,
    members: Ints,
    starts: Ints,
    first_borders: Ints,
    borders: Structs,
    nodes: Structs,
    all_positions: Floats,
    whole: Structs,
    network: Structs,
    always: float,
    were_one: float,
    were_two: float,
    traced: Singles,
    steps: Ints,
    totals: Structs,
    lines: Structs,
    layers: Structs,
) -> Ints:
    count, line, features, taken = len(groups), lines[0], layers[0].features, 0
    parent, next_hill, met = np.arange(count), np.full(count, -1), np.empty(count, np.int64)
    positions, masses = np.empty_like(all_positions), np.empty(len(nodes))
    for at in range(len(nodes)):
        masses[at] = nodes[members[at]].calm * whole[0].cells / whole[0].calm
        for j in range(positions.shape[1]):
            positions[at, j] = all_positions[members[at], j]
    direction, settled = np.empty(positions.shape[1]), np.iinfo(np.int64).max
    turns = np.empty(count, np.int64)  # a group's size, and then its number
    for u in range(count):
        turns[u] = np.int64(groups[u].cells) << 32 | u
    asked, refused = (
        CAUTION,
        np.empty(count),
    )  # the log-odds that a join needs, and the best short of it
    while True:
        turn = turns.min()
        if turn == settled and asked <= 0:
            break
        if turn == settled:
            asked -= CAUTION / _ROUNDS
            for u in range(count):
                is_open = parent[u] == u and refused[u] > asked
                turns[u] = np.int64(groups[u].cells) << 32 | u if is_open else settled
            continue
        u = int(turn & 0xFFFFFFFF)
        size = _gather_borders(u, groups, next_hill, parent, first_borders, borders, totals, met)
        if size < _TRIED[0] and (whole[0].fields > FEW_DIMENSIONS or whole[0].axes == 1):
            size = _reach_across(u, groups, centres, parent, totals, met, size)
        turns[u], best, best_odds, refused[u] = settled, -1, asked, LOW
        for tried in range(min(size, _TRIED[1])):
            if best_odds > _PLAIN or (tried >= _TRIED[0] and best >= 0):
                break
            for other in range(tried + 1, size):
                if _strength(totals[met[other]]) > _strength(totals[met[tried]]):
                    met[tried], met[other] = met[other], met[tried]
            v = met[tried]
            side = int(groups[u].cells > groups[v].cells)
            a, b = (v, u) if side else (u, v)
            at = describe_border(features, groups[a], groups[b], totals[v], side, whole[0])
            square = _draw_line(
                line, (a, b), groups, centres, next_hill, starts, positions, masses, direction
            )
            describe_line(features, at, groups[a], groups[b], line, square, whole[0])
            odds = log_odds(network, layers[0]) + always
            if min(groups[a].earlier, groups[b].earlier) >= 0:
                odds += were_one if groups[a].earlier == groups[b].earlier else were_two
            widest = max(groups[a].scatter / groups[a].cells, groups[b].scatter / groups[b].cells)
            odds = odds if square < FAR_OUT**2 * max(whole[0].variance, 1.0, widest) else LOW
            refused[u] = max(refused[u], odds)
            if odds > best_odds:
                best, best_odds = v, odds
            if taken < len(steps):
                for k in range(len(features)):
                    traced[taken, k] = features[k]
                steps[taken, 0], steps[taken, 1], steps[taken, 2], taken = a, b, 0, taken + 1
        if best >= 0:
            absorb(groups, centres, best, u, totals[best].links[0] + totals[best].links[1])
            next_hill[groups[best].last_hill] = groups[u].first_hill
            groups[best].last_hill, parent[u] = groups[u].last_hill, best
            turns[best] = np.int64(groups[best].cells) << 32 | best
            if taken < len(steps):
                steps[taken, 0], steps[taken, 1], steps[taken, 2], taken = u, best, 1, taken + 1
        groups[u].highest_pass = LOW
        for v in met[:size]:
            groups[u].highest_pass = max(groups[u].highest_pass, totals[v].saddle)
            totals[v].links[0] = totals[v].links[1] = 0
    group_of = np.empty(len(nodes), np.int64)
    for hill in range(count):
        for at in range(starts[hill], starts[hill + 1]):
            group_of[members[at]] = root(parent, hill)
    return group_of
