"""The clusters of one window: a label for each cell of its tree, and so for any point."""

from typing import NamedTuple

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, Structs
from shoal.engine.cds.constants import NODES, NODES_A_CLUSTER
from shoal.engine.cds.density.frame import all_axes
from shoal.engine.cds.density.grouping import find_groups
from shoal.engine.cds.density.hotspots import find_hotspots
from shoal.engine.cds.density.oddness import Oddness, oddness_of, rare_ids
from shoal.engine.cds.density.terrain import Terrain, landmarks_of, masses_of, terrain_of
from shoal.engine.cds.plan import Plan
from shoal.engine.cds.tracking import Change, track
from shoal.engine.cds.tree.cell_tree import CellTree, same_cells
from shoal.engine.cds.tree.dense import dense_clusters
from shoal.engine.cds.tree.window import Window
from shoal.engine.jit import kernel
from shoal.schemas.outputs.clusters import NOISE

_UNKNOWN = -2


class Verdict(NamedTuple):
    """What was decided. All else follows from this and the tree."""

    labels: Ints
    sizes: dict[int, int]  # by id, largest first
    lifts: dict[int, float]  # of hot-spots: how many times denser
    with_categories: bool  # even those that are idle
    nodes: int  # that were wanted


class Clustering:
    __slots__ = ("_grain", "_oddness", "_plan", "landmarks", "tree", "verdict")

    def __init__(
        self, window: Window, tree: CellTree, verdict: Verdict, terrain: Terrain | None = None
    ) -> None:
        self._plan, self._grain = window.plan, window.coarsest_grain
        self.tree, self.verdict = tree, verdict
        self._oddness: tuple[Oddness, Ints] | None = None
        if terrain is None and not window.plan.settings.threshold:
            ground = ground_of(self._plan, tree, self._grain)
            terrain = terrain_of(window.plan.space, *ground, verdict.with_categories, verdict.nodes)
        self.landmarks = terrain and landmarks_of(
            window.plan.space, terrain, tree.cells, verdict.labels
        )

    @property
    def nbytes(self) -> int:
        landmarks = self.landmarks.nbytes if self.landmarks else 0
        return self.tree.nbytes + self.verdict.labels.nbytes + landmarks

    def label(self, points: Floats) -> Ints:
        if self.landmarks:
            return self.landmarks.label(points)
        leaves = self.tree.leaves_of(points)
        return np.where(leaves < 0, NOISE, self.verdict.labels[leaves])

    def scores(self, points: Floats, labels: Ints) -> Floats:
        if not self._oddness:
            ground = ground_of(self._plan, self.tree, self._grain)
            rare = rare_ids(self.verdict.sizes, int(self.tree.totals.sum()))
            self._oddness = oddness_of(*ground, self._plan.tree_cells), np.append(rare, NOISE)
        oddness, outlying = self._oddness
        scores = oddness.scores(points)
        if self._plan.settings.find == "hotspots":  # where to lie in no cluster is usual
            return scores
        return (scores + np.isin(labels, outlying)) / 2

    def labels_in(self, tree: CellTree, part_of: Ints, parts: int) -> Ints:
        """The cluster that each part of a later tree's cells lay in."""
        same = same_cells(tree.cells, self.tree.cells)
        labels, asked = _known_labels(same, self.verdict.labels, part_of, parts)
        if len(asked):
            labels[part_of[asked]] = self.label(tree.cells.take(asked, axis=0))
        return labels


def cluster(
    window: Window, tree: CellTree, before: Clustering | None, keeps_habits: bool, next_id: int
) -> tuple[Clustering, list[Change], int]:
    """Also returns how the clusters changed, and the next id."""
    plan, settings, grain = window.plan, window.plan.settings, window.coarsest_grain
    terrain, lifts, with_categories = None, dict[int, float](), settings.find == "hotspots"
    least, most = NODES
    nodes = min(max(NODES_A_CLUSTER * len(before.verdict.sizes), least), most) if before else most

    def earlier_labels(part_of: Ints, parts: int) -> Ints:
        return before.labels_in(tree, part_of, parts) if before else np.full(parts, NOISE)

    if settings.threshold:
        found = dense_clusters(tree, settings.threshold, window.points)
        earlier = earlier_labels(np.arange(len(found)), len(found))
    else:
        ground = ground_of(plan, tree, grain)
        while True:
            terrain = terrain_of(plan.space, *ground, with_categories, nodes)
            graph = terrain.graph
            earlier = earlier_labels(graph.node_of, len(graph.nodes))
            if settings.find == "hotspots":
                found, lifts = find_hotspots(
                    terrain, ground[2], earlier, settings.detail, bool(settings.geo)
                )
            else:
                found = find_groups(graph, earlier, settings.detail, keeps_habits, grain)
            # A category that goes with no other field parts clusters only where nothing else does.
            if with_categories or not plan.space.categories or len(set(found) - {NOISE}) > 1:
                break
            with_categories = True
        found, earlier = found[graph.node_of], earlier[graph.node_of]
    tracked = track(found, earlier, tree.totals, before.verdict.sizes if before else {}, next_id)
    lifts = {tracked.ids[label]: lift for label, lift in lifts.items() if label in tracked.ids}
    verdict = Verdict(tracked.labels, tracked.sizes, lifts, with_categories, nodes)
    return Clustering(window, tree, verdict, terrain), tracked.changes, tracked.next_id


def ground_of(plan: Plan, tree: CellTree, grain: int) -> tuple[Structs, Floats, Floats]:
    masses = masses_of(plan.space, tree, grain)
    return all_axes(plan.space, tree.cells, masses), tree.cells, masses


@kernel
def _known_labels(same: Ints, old: Ints, part_of: Ints, parts: int) -> tuple[Ints, Ints]:
    """Of the parts that have a cell which lasted; and a cell of each of the others."""
    labels, asked, count = np.full(parts, _UNKNOWN), np.empty(parts, np.int64), 0
    for cell in range(len(same)):
        if same[cell] >= 0:
            labels[part_of[cell]] = max(labels[part_of[cell]], old[same[cell]])
    for cell in range(len(same)):
        if labels[part_of[cell]] == _UNKNOWN:
            labels[part_of[cell]], asked[count], count = NOISE, cell, count + 1
    return labels, asked[:count]
