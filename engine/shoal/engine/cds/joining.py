"""Clusters with no threshold: hills join unless a neck or a valley parts them.

Small groups go first, so that groups of like size meet. Each joins the neighbour with which it
shares the most flow, unless their border is narrower than their sections, and lower than their
heights, by more than chance would give. A joined group learns its section from the border that
it joined over, so a ring knows that it is thin and a blob that it is wide.
"""

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, signed
from shoal.engine.cds.index import Places
from shoal.engine.cds.peaks import EVIDENCE, FLOW, HEIGHT, POINTS, WEIGHT, Hills, root
from shoal.engine.jit import kernel

# In natural logarithms. Chance shrinks with the evidence: the points that the section rests on.
_DEPTH, _CHANCE_DEPTH, _CHANCE_VALLEY, _LEAST_DEPTH = 0.8, 3.2, 0.45, 0.4
_MANY_DIMENSIONS_RELIEF = 1.2  # there a border has many ways across, and chance closes few
# Shares of the depth, so that a close call is not made anew with every bucket.
_TO_STAY_APART, _TO_PART = 0.8, 1.3
_USUAL_LENGTH = 50.0  # of a group, in sections
_LEARNING = 1.2  # how far a border between like groups draws their section, times two


def join(
    hills: Hills, height: Floats, before: Ints, dimension: float, least: int, full: bool
) -> tuple[Ints, Floats]:
    """Each cell's peak and, at the peaks, the highest pass to another group.

    `before` holds the cells' clusters until now. Groups of under `least` points join whatever they
    touch. Until the window is `full`, having been one cluster is no reason to stay one. The hills
    are used up.
    """
    return _join(*hills, height, before, max(1 - 3 / dimension, 0.0), least, full)


@kernel
def _join(
    of_cell: Ints,
    tops: Ints,
    groups: Floats,
    first: Ints,
    borders: Floats,
    beyond: Places,
    following: Places,
    height: Floats,
    before: Ints,
    many: float,
    least: int,
    full: bool,
) -> tuple[Ints, Floats]:
    count = len(tops)
    parent, settled, place = np.arange(count), np.zeros(count, np.bool_), np.full(count, -1)
    passes, unsettled = np.empty(len(of_cell)), count
    while unsettled:
        smallest = np.inf
        for u in range(count):
            smallest = smallest if settled[u] else min(smallest, groups[u, POINTS])
        for u in range(count):
            if settled[u] or groups[u, POINTS] > 1.2 * smallest:
                continue
            last = _fold(u, parent, first, borders, beyond, following, place)
            border, best, passes[tops[u]] = first[u], -1, -np.inf
            while border >= 0:
                v = signed(beyond[border])
                place[v], passes[tops[u]] = -1, max(passes[tops[u]], borders[border, HEIGHT])
                if best < 0 or borders[border, FLOW] > borders[best, FLOW]:
                    mine, theirs = before[tops[u]], before[tops[v]]
                    habit = _TO_PART if full and max(mine, theirs) >= 0 else 1.0
                    habit = _TO_STAY_APART if min(mine, theirs) >= 0 and mine != theirs else habit
                    small = min(groups[u, POINTS], groups[v, POINTS]) < least
                    if small or not _are_apart(groups, u, v, borders, border, many, habit):
                        best = border
                border = following[border]
            settled[u], unsettled = True, unsettled - 1
            if best < 0:
                continue
            v = signed(beyond[best])
            unsettled += settled[v]
            parent[u], settled[v] = v, False
            following[last], first[v] = first[v], first[u]
            share = groups[u, POINTS] / (groups[u, POINTS] + groups[v, POINTS])
            for column in (FLOW, EVIDENCE):
                section = groups[v, column] * (1 - share) + groups[u, column] * share
                section += _LEARNING * min(share, 1 - share) * (borders[best, column] - section)
                groups[v, column] = max(section, borders[best, column])
            for column in (HEIGHT, WEIGHT, POINTS):
                groups[v, column] += groups[u, column]
            if height[tops[u]] > height[tops[v]]:
                tops[v] = tops[u]
    peaks = np.empty(len(of_cell), np.int64)
    for i in range(len(of_cell)):
        peaks[i] = tops[root(parent, of_cell[i])]
    return peaks, passes


@kernel
def _are_apart(
    groups: Floats, u: int, v: int, borders: Floats, border: int, many: float, habit: float
) -> bool:
    """`many` is 0 for data of up to three dimensions, and rises towards 1."""
    weaker = u if groups[u, FLOW] < groups[v, FLOW] else v
    evidence = groups[weaker, EVIDENCE]
    # A long group has many places at which chance can make a neck.
    length = min(groups[u, POINTS], groups[v, POINTS]) / evidence
    places = (np.log(2 + length) / np.log(_USUAL_LENGTH)) ** (1.5 * max(1 - 2 * many, 0.0))
    chance = places * _CHANCE_DEPTH / evidence**0.8
    needed = habit * max(_DEPTH - _MANY_DIMENSIONS_RELIEF * many + chance, _LEAST_DEPTH)
    neck = np.log(groups[weaker, FLOW] / borders[border, FLOW])
    lower = min(groups[u, HEIGHT] / groups[u, WEIGHT], groups[v, HEIGHT] / groups[v, WEIGHT])
    valley = lower - borders[border, HEIGHT]
    # A neck with no valley is more often a ragged border than a bridge, and must be far narrower.
    dips = valley > habit * _CHANCE_VALLEY / np.sqrt(evidence)
    return bool(neck + valley > needed and (dips or neck > 2 * needed))


@kernel
def _fold(
    u: int,
    parent: Ints,
    first: Ints,
    borders: Floats,
    beyond: Places,
    following: Places,
    place: Ints,
) -> int:
    """Leaves a group one border for each neighbour, noted in `place`, and returns the last."""
    border, first[u], last = first[u], -1, -1
    while border >= 0:
        after, v = following[border], root(parent, signed(beyond[border]))
        kept = place[v]
        if v != u and kept >= 0:
            borders[kept, FLOW] += borders[border, FLOW]
            borders[kept, EVIDENCE] += borders[border, EVIDENCE]
            borders[kept, HEIGHT] = max(borders[kept, HEIGHT], borders[border, HEIGHT])
        elif v != u:
            last = border if last < 0 else last
            place[v], beyond[border], following[border], first[u] = border, v, first[u], border
        border = after
    return last
