"""The closed buckets of one key, and the tree that holds their counts.

- The tree is a function of the buckets, its levels and the grain. Sliding it gives what building
  it anew would, so it is never saved.
- Its grid is never finer than that of a bucket in the window, and its cells stay within bounds.
"""

import math

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.bucket import Bucket
from shoal.engine.cds.granularity import is_crowded, may_refine
from shoal.engine.cds.grid import COARSEST, FINEST, snap, tally, thin
from shoal.engine.cds.plan import SAMPLE_ROWS, Plan
from shoal.engine.cds.resolution import Resolution, choose, levels_at, most_cells
from shoal.engine.cds.tree import CellTree


class Window:
    __slots__ = ("buckets", "grain", "plan", "points", "resolution", "tree")

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.buckets: dict[int, Bucket] = {}  # by index, oldest first; none is empty
        self.points = 0
        self.grain = 1
        self.resolution: Resolution | None = None
        self.tree: CellTree | None = None

    @property
    def coarsest_grain(self) -> int:
        """How many points one of a sparse cell's points may stand for."""
        return max([self.grain, *(b.counted.grain for b in self.buckets.values() if b.counted)])

    def slide(self, index: int, bucket: Bucket | None) -> Bucket | None:
        """Takes in bucket `index`, and returns the one that it pushes out."""
        expired = self.buckets.pop(index - self.plan.buckets, None)
        self.points -= expired.points if expired else 0
        if bucket:
            self.buckets[index] = bucket
            self.points += bucket.points
        if not self.buckets:
            self.grain, self.resolution, self.tree = 1, None, None
        elif bucket or expired:
            self._fit(index)
        return expired

    def fit_anew(self) -> None:
        """After its first buckets were put in all at once."""
        self.points = sum(bucket.points for bucket in self.buckets.values())
        if self.buckets:
            self._fit(max(self.buckets))

    def _fit(self, index: int) -> None:
        self._fit_given_grid(index) if self.plan.fixed else self._fit_chosen_grid(index)

    def sample(self) -> Floats:
        """About `SAMPLE_ROWS` points, each bucket giving its share."""
        size, buckets = min(SAMPLE_ROWS, max(self.plan.tree_cells, 128)), self.buckets.values()
        if self.points <= size and not any(bucket.counted for bucket in buckets):
            rows = bytearray().join([bucket.waiting for bucket in buckets])
            return np.frombuffer(rows).reshape(-1, self.plan.dimensions)
        share = min(size / self.points, 1.0)
        return np.concatenate(
            [
                bucket.sample(self.plan, min(math.ceil(bucket.points * share), SAMPLE_ROWS), index)
                for index, bucket in self.buckets.items()
            ]
        )

    def build(self, levels: Ints, most: float = math.inf) -> CellTree:
        """The tree of all the buckets, or of the first few that have more than `most` cells."""
        tree = CellTree.empty(levels, self.plan.buckets)
        for index in self.buckets:
            tree = self._with_bucket(tree, index)
            if len(tree.cells) > most:
                break
        return tree

    def _with_bucket(self, tree: CellTree, index: int) -> CellTree:
        cells, counts = tree.cells[:0], tree.totals[:0]
        if bucket := self.buckets.get(index):
            rows, weights = bucket.contents(self.plan)
            cells, counts = tally(snap(rows, tree.levels), weights)
            if self.grain > 1:
                cells, counts = thin(cells, counts, self.grain, index * 7919)
        return tree.with_bucket(index % self.plan.buckets, cells, counts)

    def _least_levels(self, floor: int) -> Ints:
        least = np.full(self.plan.dimensions, floor)
        for bucket in self.buckets.values():
            if bucket.counted:
                least = np.maximum(least, np.frombuffer(bucket.counted.levels, np.int64))
        return least

    def _fit_chosen_grid(self, index: int) -> None:
        least = self._least_levels(FINEST)
        self.resolution = choose(self.plan, self.sample(), self.points, least, self.resolution)
        most, tree = most_cells(self.plan, self.points, self.resolution.radius), self.tree
        roomy = tree is not None and self.grain == 1 and len(tree.cells) < most // 4
        levels = levels_at(self.resolution, tree.levels if tree else least - 1, least, roomy)
        if tree and levels is tree.levels:
            tree = self._with_bucket(tree, index)
            if self.grain > 1 and len(tree.cells) < 0.45 * most:
                self.grain = max(math.floor(self.grain * len(tree.cells) / (0.8 * most)), 1)
                tree = self.build(levels, most)
        else:
            tree = self.build(levels, most)
        while len(tree.cells) > most:
            if self.grain > self.points:  # so many buckets that one cell from each is too many
                levels = np.minimum(levels + 1, COARSEST)
                if levels.min() == COARSEST:
                    tree = self.build(levels)
                    break
            else:
                whole = len(tree.cells) * self.points / int(tree.totals.sum())
                self.grain = math.ceil(self.grain * min(whole / (0.8 * most), 4))
            tree = self.build(levels, most)
        self.tree = tree

    def _fit_given_grid(self, index: int) -> None:
        """Algorithm 3, between the given cell size and the memory budget."""
        room, tree, least = self.plan.tree_cells, self.tree, self._least_levels(0)
        if tree is None or tree.levels[0] < least[0]:
            tree = self.build(least, room)
        else:
            tree = self._with_bucket(tree, index)
        while tree.levels[0] > least[0] and may_refine(tree.cells, tree.totals, tree.levels, room):
            tree = self.build(tree.levels - 1, room)
        while is_crowded(len(tree.cells), room) and tree.levels[0] < COARSEST:
            tree = self.build(tree.levels + 1, room)
        self.tree = tree
        d = self.plan.dimensions
        scale = np.full(d, 2.0 ** int(tree.levels[0]))
        self.resolution = Resolution(np.zeros(d), scale, 0.0, np.ones(d, np.int64))
