"""Takes a problem through the engine's own tree, graph and joining, and labels what it judged."""

from typing import NamedTuple

import numpy as np
from numba import njit

from shoal.engine.cds.clustering import ground_of
from shoal.engine.cds.constants import NODES
from shoal.engine.cds.density.hills import hills_of
from shoal.engine.cds.density.joining import Leanings, Trace, join
from shoal.engine.cds.density.network import JOIN_FEATURES, NOISE_FEATURES, Rule
from shoal.engine.cds.density.nodes import Graph
from shoal.engine.cds.density.noise import noise_odds
from shoal.engine.cds.density.search import nearest
from shoal.engine.cds.density.terrain import terrain_of
from shoal.engine.cds.plan import Plan
from shoal.engine.cds.python_points import values_from
from shoal.engine.cds.tree.bucket import Bucket
from shoal.engine.cds.tree.window import Window
from training.clusters.problems import Problem

_GUIDED = 30.0  # log-odds that no rule outweighs
_PAIRS, _NODES = 60, 200  # examples that a problem gives, about
_STRAY = 3.0  # noise in a cluster widens its bounds, and so is worse than a member that is left out
_SMALL, _MOST_COST = 0.02, 6.0  # a group with less of the points is as bad to lose, up to a point
_MOSTLY_NOISE = 0.6


class Lesson(NamedTuple):
    graph: Graph
    classes: np.ndarray  # the points of each node: in each true group, and last in none


class Examples(NamedTuple):
    features: np.ndarray
    truth: np.ndarray
    weights: np.ndarray


def lesson_of(problem: Problem) -> Lesson:
    settings = problem.settings
    plan, values = Plan(settings), values_from(settings, problem.values, {})
    points, window = plan.space.points_of(values), Window(plan)
    for index, part in enumerate(np.array_split(points, plan.buckets)):
        window.buckets[index] = Bucket()
        window.buckets[index].add(part.data.cast("B"), plan)
    window.fit_anew()
    ground = ground_of(plan, window.tree, window.coarsest_grain)
    frame, _, graph = terrain_of(plan.space, *ground, False, NODES[0])
    # A sample's node takes its class from its own points, and not from those that it stands for.
    leaves = window.tree.leaves_of(points)
    nodes = graph.node_of[leaves]
    if len(np.unique(leaves[leaves >= 0])) < len(window.tree.cells):
        nodes, leaves = nearest(graph.blocks, frame.place(points), 1)[0][:, 0], 0 * leaves
    classes = np.zeros((len(graph.nodes), problem.truth.max() + 2), np.float32)
    np.add.at(classes, (nodes[leaves >= 0], problem.truth[leaves >= 0]), 1)
    classes *= (graph.nodes["mass"] / (classes.sum(axis=1) + 1e-9))[:, None]
    return Lesson(graph._replace(node_of=graph.node_of[:0]), classes)


def examples_of(
    lesson: Lesson, rule: Rule, guidance: float, rng: np.random.Generator
) -> tuple[Examples, Examples]:
    """Of joins and of noise. With `guidance` from 0 to 1, the truth steers which groups meet."""
    graph, classes = lesson
    hills = hills_of(graph, classes.argmax(axis=1))
    room = 40 * len(hills.groups)
    trace = Trace(np.empty((room, JOIN_FEATURES), np.float32), np.full((room, 3), -1))
    leanings = Leanings(rng.normal() * 0.5, _GUIDED * guidance, -_GUIDED * guidance)
    group_of = join(graph, hills, rule.join, leanings, trace)
    of_hills = np.add.reduceat(classes[hills.members], hills.starts[:-1])
    truth, stakes = _replay(trace.steps, of_hills.astype(np.float64))
    seen = np.zeros((len(group_of), NOISE_FEATURES), np.float32)
    noise_odds(graph, hills, group_of, rule.noise, seen)
    masses, sizes = classes.sum(axis=1), classes.sum(axis=0)
    shares = np.minimum(masses / masses.sum(), 0.1)
    costs = np.clip(_SMALL * sizes.sum() / (sizes + 1e-9), 1, _MOST_COST)
    costs[-1] = _STRAY
    stray, harms = (
        _STRAY * classes[:, -1] / (masses + 1e-9),
        classes @ costs / (masses + 1e-9) + 1e-9,
    )
    return (
        _some(Examples(trace.features, truth, stakes), _PAIRS, rng),
        _some(Examples(seen, stray / harms, shares * harms * seen.any(axis=1)), _NODES, rng),
    )


def _some(examples: Examples, count: int, rng: np.random.Generator) -> Examples:
    chances = np.minimum(count * examples.weights, 1)
    kept = rng.random(len(chances)) < chances
    features, truth, weights = (column[kept] for column in examples)
    return Examples(features, np.float32(truth), np.float32(weights / chances[kept]))


@njit
def _replay(steps: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each pair is one, and how much of the problem hangs on that."""
    truth, stakes, sizes = np.zeros(len(steps)), np.zeros(len(steps)), classes.sum(axis=0)
    usual = np.sqrt(sizes.sum() * (sizes**2).sum() / sizes.sum())
    for at in range(len(steps)):
        a, b, has_joined = steps[at]
        if has_joined == 1:
            classes[b] += classes[a]
        elif a >= 0:
            ours, theirs = classes[a], classes[b]
            noisy = (
                ours[-1] >= _MOSTLY_NOISE * ours.sum(),
                theirs[-1] >= _MOSTLY_NOISE * theirs.sum(),
            )
            smaller = min(ours.sum(), theirs.sum())
            stakes[at] = min(smaller / usual, 0.5) * (0.3 if noisy[0] or noisy[1] else 1.0)
            if noisy[0] or noisy[1]:
                truth[at] = noisy[0] and noisy[1]
            else:
                ours, theirs = ours[:-1], theirs[:-1]
                truth[at] = ((ours * theirs).sum() ** 2) / (ours**2).sum() / (theirs**2).sum()
    return truth, stakes
