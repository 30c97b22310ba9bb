"""Hills of density, and what flows within and between them.

Each cell climbs to a peak, which makes many small hills. Each link between two cells carries a
flow, which is stronger where the density is higher. A hill's section is the flow across a cut
through its middle; `joining` compares it with the flow across the hill's borders.
"""

from typing import NamedTuple

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, unsigned
from shoal.engine.cds.ball import Graph
from shoal.engine.cds.index import Places, Singles
from shoal.engine.jit import inline, kernel

# The columns of `Hills.figures`. A border has the first three, with the height of its highest link.
FLOW, EVIDENCE, HEIGHT, WEIGHT, POINTS = range(5)

_STRENGTH_POWER = 1.6  # of the density, so that a long border through noise carries little
_TAPER = 0.65  # a link as long as the radius carries this much less than a short one
_ONE_WAY = 0.1  # and one that only one of its cells reaches carries this share
_CUT_SHARE = 0.16  # of all its flow crosses the middle of a hill one neighbourhood in size


class Hills(NamedTuple):
    of_cell: Ints
    tops: Ints
    figures: Floats  # of the section; the weighted sum of heights, and its weight; the points
    first: Ints  # each hill's first border
    borders: Floats
    beyond: Places  # the hill on a border's other side
    following: Places  # the same hill's next border, or -1


def hills_of(
    graph: Graph, height: Floats, weights: Ints, dimension: float, grain: int, buckets: int
) -> Hills:
    of_cell, tops = _climb(graph.starts, graph.links, graph.squares, height)
    surveyed = _survey(*graph[:5], height, weights, of_cell, tops, dimension, grain, buckets)
    return Hills(of_cell, tops, *surveyed)


@inline
def root(parent: Ints, i: int) -> int:
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


@kernel
def _climb(starts: Ints, links: Places, squares: Singles, height: Floats) -> tuple[Ints, Ints]:
    """Each cell's hill, by the steepest way up, and each hill's top cell."""
    n = len(height)
    above, hills, tops = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    level = np.empty(n)
    for i in range(n):
        level[i] = height[i] - 1e-11 * i  # so that a plateau, too, has a way up
    count = 0
    for i in range(n):
        best, steepest = i, 0.0
        for link in range(unsigned(starts[i]), unsigned(starts[i + 1])):
            slope = (level[unsigned(links[link])] - level[i]) / (squares[link] + 0.01)
            best = links[link] if slope > steepest else best
            steepest = max(steepest, slope)
        above[i] = best
        if best == i:
            hills[i], tops[count] = count, i
            count += 1
    for i in range(n):
        hills[i] = hills[root(above, i)]
    return hills, tops[:count]


@kernel
def by_group(groups: Ints, count: int) -> tuple[Ints, Ints]:
    """The places of each group in turn, and where each group starts. Group -1 is left out."""
    starts = np.zeros(count + 2, np.int64)
    for group in groups:
        starts[group + 2] += group >= 0
    for group in range(count):
        starts[group + 2] += starts[group + 1]
    members = np.empty(starts[-1], np.int64)
    for i in range(len(groups)):
        if groups[i] >= 0:
            members[starts[groups[i] + 1]] = i
            starts[groups[i] + 1] += 1
    return members, starts[:-1]


@kernel
def _survey(
    starts: Ints,
    links: Places,
    squares: Singles,
    radii: Floats,
    masses: Floats,
    height: Floats,
    weights: Ints,
    hills: Ints,
    tops: Ints,
    dimension: float,
    grain: int,
    buckets: int,
) -> tuple[Floats, Ints, Floats, Places, Places]:
    count, highest = len(tops), -np.inf
    for top in tops:
        highest = max(highest, height[top])
    strength = np.empty(len(height))
    for i in range(len(height)):
        strength[i] = np.exp(max((height[i] - highest) * _STRENGTH_POWER, -600.0))
    figures, first = np.zeros((count, 5)), np.full(count, -1)
    most = 2 * min(len(links), count * count)
    borders = np.empty((most, 3))
    beyond, following = np.empty(most, np.int32), np.empty(most, np.int32)
    sums, met, size = np.zeros((count, 3)), np.empty(count, np.int64), 0
    members, member_starts = by_group(hills, count)
    for hill in range(count):
        found = 0
        for i in members[member_starts[hill] : member_starts[hill + 1]]:
            # Thinned counts vary up to `grain` times as much, and so are less evidence.
            spread = (starts[i + 1] - starts[i]) * buckets * (grain**2 - 1) / (6 * masses[i])
            worth, share = 1 / min(grain, 1 + spread), weights[i] / masses[i]
            square, flows, carried_in_all = radii[i] ** 2 * 0.9999, 0.0, 0.0
            for link in range(unsigned(starts[i]), unsigned(starts[i + 1])):
                j = unsigned(links[link])
                carried = share * weights[j] * (1 - _TAPER * squares[link])
                carried *= _ONE_WAY if squares[link] * square > radii[j] ** 2 else 1.0
                flow, other = carried * min(strength[i], strength[j]), unsigned(hills[j])
                flows, carried_in_all = flows + flow, carried_in_all + carried
                if hills[j] != hill:
                    if sums[other, EVIDENCE] == 0:
                        met[found], sums[other, HEIGHT] = other, -np.inf
                        found += 1
                    sums[other, FLOW] += flow
                    sums[other, EVIDENCE] += carried * worth
                    sums[other, HEIGHT] = max(sums[other, HEIGHT], min(height[i], height[j]))
            weight = weights[i] * np.sqrt(np.sqrt(strength[i]))  # the core counts most
            figures[hill, FLOW] += flows
            figures[hill, EVIDENCE] += carried_in_all * worth
            figures[hill, HEIGHT] += weight * height[i]
            figures[hill, WEIGHT] += weight
            figures[hill, POINTS] += weights[i]
        cut = _CUT_SHARE * min(masses[tops[hill]] / figures[hill, POINTS], 1.0) ** (1 / dimension)
        figures[hill, FLOW] *= cut
        figures[hill, EVIDENCE] *= cut
        for neighbour in met[:found]:
            for side in range(2):
                owner = neighbour if side else hill
                for column in range(3):
                    borders[size, column] = sums[neighbour, column]
                beyond[size] = hill if side else neighbour
                following[size], first[owner] = first[owner], size
                size += 1
            sums[neighbour, FLOW] = sums[neighbour, EVIDENCE] = 0
    return figures, first, borders, beyond, following
