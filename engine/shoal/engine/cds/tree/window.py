"""The closed buckets of one key, and the tree that holds their counts.

- The tree is a function of the buckets, its levels and the grain. Sliding it gives what building
  it anew would, so it is never saved.
- Its grid is never finer than that of a bucket in the window, and its cells stay within bounds.
- Unless a grid is given, it is no coarser either. Any wider interval would depend on the units.
"""

import math

import numpy as np

from shoal.engine.cds.arrays import Ints
from shoal.engine.cds.plan import Plan
from shoal.engine.cds.tree.bucket import Bucket
from shoal.engine.cds.tree.cell_tree import CellTree
from shoal.engine.cds.tree.granularity import is_crowded, may_refine
from shoal.engine.cds.tree.grid import COARSEST, FINEST, along_widest, levels_for, snap, tally, thin

PHASE = 7919  # a prime, so that each bucket starts its sample elsewhere
_SPARSE, _FILLED = 0.6, 0.9  # of the most cells: when a sample is drawn anew, and to what size


class Window:
    __slots__ = ("buckets", "grain", "plan", "points", "tree")

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.buckets: dict[int, Bucket] = {}  # by index, oldest first; none is empty
        self.points = 0
        self.grain = 1
        self.tree: CellTree | None = None

    @property
    def coarsest_grain(self) -> int:
        """How many points one of a sparse cell's points may stand for."""
        return max([self.grain, *(b.counted.grain for b in self.buckets.values() if b.counted)])

    def is_full_before(self, index: int) -> bool:
        """Whether bucket `index` would push one out."""
        return next(iter(self.buckets), index) <= index - self.plan.buckets

    def slide(self, index: int, bucket: Bucket | None) -> Bucket | None:
        """Takes in bucket `index`, and returns the one that it pushes out."""
        expired = self.buckets.pop(index - self.plan.buckets, None)
        self.points -= expired.points if expired else 0
        if bucket:
            self.buckets[index] = bucket
            self.points += bucket.points
        if not self.buckets:
            self.grain, self.tree = 1, None
        elif bucket or expired or self.tree is None:
            self._fit(index)
        return expired

    def fit_anew(self) -> None:
        """After its first buckets were put in all at once."""
        self.points = sum(bucket.points for bucket in self.buckets.values())
        if self.buckets:
            self._fit(max(self.buckets))

    def _fit(self, index: int) -> None:
        self._fit_given_grid(index) if self.plan.fixed else self._fit_finest_grid(index)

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
            if self.grain > 1:
                order = along_widest(rows).argsort()
                rows, weights = thin(rows, weights, order, self.grain, index * PHASE)
            cells, counts = tally(snap(rows, tree.levels), weights)
        return tree.with_bucket(index % self.plan.buckets, cells, counts)

    def _least_levels(self, floor: int) -> Ints:
        least = np.full(self.plan.dimensions, floor)
        for bucket in self.buckets.values():
            if bucket.counted:
                least = np.maximum(least, np.frombuffer(bucket.counted.levels, np.int64))
        return least

    def _fit_finest_grid(self, index: int) -> None:
        levels, most, tree = (
            self._least_levels(FINEST),
            self.plan.most_cells(self.points),
            self.tree,
        )
        if tree is None or tree.levels.tobytes() != levels.tobytes():
            tree = self.build(levels, most)
        else:
            tree = self._with_bucket(tree, index)
        finer = self._grain_for(tree, most)
        if len(tree.cells) < _SPARSE * most and finer < self.grain:
            self.grain = finer
            tree = self.build(levels, most)
        while len(tree.cells) > most and self.grain <= self.points:
            self.grain = max(self._grain_for(tree, most), self.grain + 1)
            tree = self.build(levels, most)
        while len(tree.cells) > most and levels.min() < COARSEST:
            # There are so many buckets that one cell from each is too many.
            wide = levels_for(np.ptp(tree.cells, axis=0) / most)
            levels = np.minimum(np.maximum(levels + 1, wide), COARSEST)
            tree = self.build(levels)
        self.tree = tree

    def _grain_for(self, tree: CellTree, most: int) -> int:
        """Judged by a tree that may hold only some of the buckets."""
        cells = len(tree.cells) * self.points / int(tree.totals.sum()) * self.grain
        return 1 if cells <= most else math.ceil(cells / (_FILLED * most))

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
