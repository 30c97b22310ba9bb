"""`find: groups`. Nodes climb to hills, hills join, and what is too sparse is noise."""

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, Structs
from shoal.engine.cds.constants import (
    CAUTION,
    DETAIL_ODDS,
    FEW_POINTS,
    HABIT,
    LEAST_POINTS,
)
from shoal.engine.cds.density.hills import LOW, hills_of, is_spot
from shoal.engine.cds.density.joining import Leanings, join
from shoal.engine.cds.density.network import shipped
from shoal.engine.cds.density.nodes import Graph
from shoal.engine.cds.density.noise import noise_odds
from shoal.engine.jit import loose_kernel
from shoal.schemas.outputs.clusters import NOISE


def find_groups(graph: Graph, earlier: Ints, detail: float, keeps_habits: bool, grain: int) -> Ints:
    """Labels each node by a number under that of the nodes, given the clusters that they lay in.

    What was is a reason only if it `keeps_habits`. Few points are parted only where that is sure.
    """
    rule, hills = shipped(), hills_of(graph, earlier)
    are_few = graph.whole["mass"][0] * grain < FEW_POINTS
    leanings = Leanings(
        CAUTION * are_few - DETAIL_ODDS * detail, HABIT * keeps_habits, -HABIT * keeps_habits
    )
    group_of = join(graph, hills, rule.join, leanings)
    odds = noise_odds(graph, hills, group_of, rule.noise)
    return _without_noise(
        graph.nodes, graph.whole, hills.groups, group_of, odds, HABIT * keeps_habits, grain
    )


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
