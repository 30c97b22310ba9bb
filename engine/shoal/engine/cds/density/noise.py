"""Which nodes are noise, by the trained rule."""

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, Places, Singles, Struct, Structs, unsigned
from shoal.engine.cds.constants import FAR_OUT, LEAST_POINTS, NEAR
from shoal.engine.cds.density.hills import LOW, NO_PASS, Hills, tightness
from shoal.engine.cds.density.network import NOISE_FEATURES, NOISE_LAYERS, log_odds
from shoal.engine.cds.density.nodes import Graph, quick_log
from shoal.engine.cds.density.pairs import mean_height, of_group, of_whole, put
from shoal.engine.jit import inline, loose_kernel

NO_TRACE = np.zeros((0, NOISE_FEATURES), np.float32)
_CORE = 0.3, 2.0  # a node that is within these of its group's mean height and top is of its core
_SURE = -4.0  # log-odds of one such node, which then stand for the others too


def noise_odds(
    graph: Graph, hills: Hills, group_of: Ints, network: Structs, trace: Singles = NO_TRACE
) -> Floats:
    """A `trace` has room for each node's features, which training learns from."""
    seen = graph.nodes, graph.positions, graph.links, graph.lengths, graph.whole
    layers = np.zeros(1, NOISE_LAYERS)
    return _judge(*seen, hills.groups, hills.centres, group_of, network, layers, trace)


@inline
def _own_height(node: Struct, dimension: float) -> float:
    """By its own cells, as a sparse node's neighbours may all lie in the cluster beside it."""
    if node.cells < 2:
        return float(node.close)
    radius = max(quick_log(2 * node.inner) / 2, node.radius - 3)
    return quick_log(node.calm * (node.cells - 1) / node.cells) - dimension * radius


@inline
def _is_far_out(node: Struct, links: Places, lengths: Singles, i: int) -> bool:
    """Whether it and its few mates lie farther from the rest than the rule has ever seen."""
    if links.shape[1] <= NEAR or node.cells >= LEAST_POINTS:
        return False
    beyond = lengths[i, NEAR - 1] - lengths[unsigned(links[i, NEAR - 1]), links.shape[1] - 1]
    return bool(beyond > np.log(FAR_OUT))


@loose_kernel
def _judge(
    nodes: Structs,
    positions: Floats,
    links: Places,
    lengths: Singles,
    wholes: Structs,
    groups: Structs,
    centres: Floats,
    group_of: Ints,
    network: Structs,
    layers: Structs,
    trace: Singles,
) -> Floats:
    (n, count), whole, features = links.shape, wholes[0], layers[0].features
    squares, rims, linked = np.zeros(n), np.zeros(len(groups)), np.zeros(n)
    within, mean, highest = np.empty(n), 0.0, LOW
    for i in range(n):
        group = groups[group_of[i]]
        for j in range(positions.shape[1]):
            squares[i] += (positions[i, j] - centres[group_of[i], j]) ** 2
        squares[i] /= group.scatter / group.cells + 1e-30
        rims[group_of[i]] += nodes[i].cells / group.cells * (min(squares[i], 9.0) - 1) ** 2
        within[i] = _own_height(nodes[i], whole.dimension)
        mean += nodes[i].cells / whole.cells * nodes[i].height
        highest = max(highest, mean_height(group) + quick_log(group.calm / whole.calm))
        for k in range(count):
            linked[unsigned(links[i, k])] += 1
    shared, odds = np.zeros((len(groups), NOISE_FEATURES), np.float32), np.empty(n)
    is_known, known, of_cores = np.zeros(len(groups), np.bool_), 0, np.zeros(len(groups))
    for i in range(n):
        g, node = group_of[i], nodes[i]
        group, level = groups[g], mean_height(groups[g])
        if _is_far_out(node, links, lengths, i):
            odds[i] = -LOW
            continue
        is_core = min(node.close, node.height, within[i]) > max(
            level - _CORE[0], group.top - _CORE[1]
        )
        if is_core and of_cores[g] < _SURE and not len(trace):
            odds[i] = of_cores[g]
            continue
        if not is_known[g]:
            known = put(shared[g], put(shared[g], 0, of_whole(whole)), of_group(group, whole))
            standing = (
                (level - whole.ground[0]) / 2,
                (level - mean) / 2,
                (level - highest) / 2,
                min(level - group.highest_pass, NO_PASS) / 2,
                group.links_out / group.nodes,
                quick_log(0.1 + (centres[g] ** 2).sum() / (group.scatter / group.cells + 1e-9)) / 2,
                quick_log(rims[g] * whole.axes + 0.05),
                whole.ground[1] - whole.ground[0],
                whole.ground[2] - whole.ground[1],
                whole.ground[3] - whole.ground[2],
                whole.ground[4] - whole.ground[3],
            )
            known, is_known[g] = put(shared[g], known, standing), True
        best, around, mates = float(node.height), 0.0, 0.0
        for k in range(count):
            other = nodes[unsigned(links[i, k])]
            best, around = max(best, other.height), around + (k < NEAR) * (other.close - node.close)
            mates += group_of[unsigned(links[i, k])] == g
        for k in range(known):
            features[k] = shared[g, k]
        nearest = unsigned(links[i, 0]) if count else unsigned(i)
        usual = (node.calm + nodes[nearest].calm) / 2
        own = (
            node.close - level,
            node.height - level,
            node.wide - group.wide / group.cells,
            best - level,
            around / NEAR,
            (node.close - whole.ground[0]) / 2,
            lengths[i, 0] - node.radius if count else 0.0,
            (linked[i] + 1) / (count + 1) - 1,
            2 * (mates + 1) / (count + 1) - 2,
            quick_log(squares[i] + 0.05),
            quick_log(node.calm / whole.calm * whole.nodes),
            tightness(node),
            (within[i] - level) * (node.cells > 1),
            (within[i] + within[nearest]) / 2 - level,
            quick_log(usual) - whole.dimension * lengths[i, 0] - level if count else 0.0,
            quick_log(node.cells * whole.nodes / whole.cells),
        )
        put(features, known, own)
        odds[i] = log_odds(network, layers[0])
        of_cores[g] = odds[i] if is_core and node.calm < 2 * whole.calm / n else of_cores[g]
        for k in range(NOISE_FEATURES if len(trace) else 0):
            trace[i, k] = features[k]
    return odds
