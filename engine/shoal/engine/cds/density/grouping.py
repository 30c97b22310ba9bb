"""`find: groups`. Nodes climb to hills, hills join, and what is too sparse is noise."""

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, Structs
from shoal.engine.cds.constants import (
    CAUTION,
    DETAIL_ODDS,
    FEW_POINTS,
    HABIT,
    ISLAND_HEIGHT,
    ISLAND_ODDS,
    ISLAND_RADII,
    LEAST_POINTS,
)
from shoal.engine.cds.density.hills import LOW, hills_of, is_spot
from shoal.engine.cds.density.joining import Leanings, join
from shoal.engine.cds.density.network import shipped
from shoal.engine.cds.density.nodes import Graph
from shoal.engine.cds.density.noise import noise_odds
from shoal.engine.cds.density.pairs import mean_height
from shoal.engine.jit import loose_kernel
from shoal.schemas.outputs.clusters import NOISE


def find_groups(graph: Graph, earlier: Ints, detail: float, was_full: bool, grain: int) -> Ints:
    """Labels each node by a number under that of the nodes, given the clusters that they lay in.

    What was is no reason unless the window `was_full` then. Few points are parted only where that
    is sure.
    """
    rule, hills = shipped(), hills_of(graph, earlier)
    are_few = graph.whole["mass"][0] * grain < FEW_POINTS
    leanings = Leanings(
        CAUTION * are_few - DETAIL_ODDS * detail, HABIT * was_full, -HABIT * was_full
    )
    group_of = join(graph, hills, rule.join, leanings)
    odds = noise_odds(graph, hills, group_of, rule.noise)
    _spare_islands(hills.groups, hills.centres, group_of, odds)
    return _without_noise(
        graph.nodes, graph.whole, hills.groups, group_of, odds, HABIT * was_full, grain
    )


@loose_kernel
def _spare_islands(groups: Structs, centres: Floats, group_of: Ints, odds: Floats) -> None:
    """A background lies around the rest. A group that lies wholly apart is none, however sparse."""
    least, lowered = np.full(len(groups), -LOW), np.zeros(len(groups))
    for i in range(len(odds)):
        least[group_of[i]] = min(least[group_of[i]], odds[i])
    for g in range(len(groups)):
        group = groups[g]
        if (
            -ISLAND_ODDS < least[g] < -LOW
            and group.cells >= FEW_POINTS
            and mean_height(group) - group.highest_pass > ISLAND_HEIGHT
            and (centres[g] ** 2).sum() > ISLAND_RADII**2 * group.scatter / group.cells
        ):
            lowered[g] = least[g] + ISLAND_ODDS
    for i in range(len(odds)):
        odds[i] -= lowered[group_of[i]]


@loose_kernel
def _without_noise(
    nodes: Structs,
    whole: Structs,
    groups: Structs,
    group_of: Ints,
    odds: Floats,
    habit: float,
    grain: int,
) -> Ints:
    """A group that was no cluster must have enough points that are surely no noise. Among few
    points, it must also have a spot, or another group to stand apart from."""
    sure, has_spot = np.zeros(len(groups)), np.zeros(len(groups), np.bool_)
    for i in range(len(nodes)):
        group = group_of[i]
        if is_spot(nodes[i], whole[0].mass) and nodes[i].mass >= LEAST_POINTS:
            odds[i], has_spot[group] = LOW, True
        sure[group] += nodes[i].mass * (odds[i] < -habit * (groups[group].earlier == NOISE))
    is_cluster = sure >= max(LEAST_POINTS / grain, 2)
    if whole[0].mass * grain < FEW_POINTS and is_cluster.sum() == 1:
        is_cluster &= has_spot
    labels = np.empty(len(nodes), np.int64)
    for i in range(len(nodes)):
        labels[i] = group_of[i] if odds[i] < 0 and is_cluster[group_of[i]] else NOISE
    return labels
