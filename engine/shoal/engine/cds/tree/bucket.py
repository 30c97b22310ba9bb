"""One bucket's points, kept as finely as its share of memory allows.

- The finest granularity is that of the numbers themselves: points wait as they came. Whenever
  they fill the bucket's share, they are counted into cells, on a grid that Algorithm 3 chooses.
- So what a bucket holds depends only on its own points and their order, never on batches.
- Its counts always add up to `points`.
"""

import zlib

import msgspec
import numpy as np

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.plan import SAMPLE_ROWS, Plan
from shoal.engine.cds.tree.granularity import is_crowded, may_refine
from shoal.engine.cds.tree.grid import COARSEST, levels_for, snap, tally, thin

# Where in its stretch of a bucket each pick lies: in step with no periodic stream.
_PLACES = np.array([zlib.crc32(b"%d" % i**3) / 2**32 for i in range(SAMPLE_ROWS)])
_MOST_HALVINGS = 20
_LEAST_HALVINGS = 4  # a coarser grid would lose the shapes; a sample of the cells loses less


class Counted(msgspec.Struct, array_like=True, gc=False):
    """Cells and their counts, as the bytes of arrays."""

    cells: bytes
    counts: bytes
    levels: bytes
    halvings: int  # of each field's spread, to give the cells' width
    grain: int


class Bucket:
    __slots__ = ("counted", "points", "waiting")

    def __init__(self) -> None:
        self.points = 0
        self.waiting = bytearray()
        self.counted: Counted | None = None

    @property
    def nbytes(self) -> int:
        counted = self.counted
        held = len(counted.cells) + len(counted.counts) + len(counted.levels) if counted else 0
        return held + len(self.waiting) * 9 // 8  # a bytearray takes up to an eighth more

    def add(self, rows: memoryview, plan: Plan) -> None:
        while len(rows) > (room := plan.waiting_bytes[bool(self.counted)] - len(self.waiting)):
            self.waiting += rows[:room]
            rows = rows[room:]
            self.points += room // plan.row_bytes
            self.compact(plan, plan.bucket_bytes // 2)
        self.waiting += rows
        self.points += len(rows) // plan.row_bytes

    def absorb(self, other: Bucket, plan: Plan) -> None:
        """Takes the points of a bucket that another plan filled."""
        if theirs := other.counted:
            ours = self.counted or Counted(b"", b"", theirs.levels, theirs.halvings, theirs.grain)
            levels = np.maximum(*(np.frombuffer(c.levels, np.int64) for c in (ours, theirs)))
            self.counted = Counted(
                ours.cells + theirs.cells,
                ours.counts + theirs.counts,
                levels.tobytes(),
                min(ours.halvings, theirs.halvings),
                max(ours.grain, theirs.grain),
            )
            self.points += other.points - len(other.waiting) // plan.row_bytes
            self.compact(plan, plan.bucket_bytes // 2)
        self.add(memoryview(other.waiting), plan)

    def contents(self, plan: Plan) -> tuple[Floats, Ints]:
        """Rows, and how many points each stands for. Drop them before the next `add`."""
        rows = np.frombuffer(self.waiting).reshape(-1, plan.dimensions)
        weights = np.ones(len(rows), np.int64)
        if self.counted is None:
            return rows, weights
        cells = np.frombuffer(self.counted.cells).reshape(-1, plan.dimensions)
        counts = np.frombuffer(self.counted.counts, np.int64)
        return np.concatenate((cells, rows)), np.concatenate((counts, weights))

    def sample(self, plan: Plan) -> Floats:
        """One point from each of some equal stretches of the bucket."""
        rows, weights = self.contents(plan)
        if len(rows) <= SAMPLE_ROWS and self.counted is None:
            return rows
        picks = (np.arange(SAMPLE_ROWS) + _PLACES) * (self.points / SAMPLE_ROWS)
        sample: Floats = rows[np.searchsorted(weights.cumsum(), picks.astype(np.int64), "right")]
        return sample

    def compact(self, plan: Plan, room_bytes: int) -> None:
        """Counts the waiting points into cells that fit in `room_bytes`."""
        room = max(room_bytes // (plan.row_bytes + 8), 4)
        rows, weights = self.contents(plan)
        before = self.counted
        if plan.fixed:
            spreads, halvings, least, most = np.ones(plan.dimensions), 0, -COARSEST, 0
        else:
            spreads = plan.spreads(self.sample(plan))
            halvings, least, most = 6, _LEAST_HALVINGS, _MOST_HALVINGS
        levels = levels_for(spreads / 2.0**halvings)
        grain = 1
        if before:
            halvings, grain = before.halvings, before.grain
            levels = levels_for(spreads * 2.0**-halvings)
            levels = np.maximum(levels, np.frombuffer(before.levels, np.int64))
        cells, counts = tally(snap(rows, levels), weights)
        while not before and halvings < most and may_refine(cells, counts, levels, room):
            halvings += 1
            levels = levels_for(spreads / 2.0**halvings)
            cells, counts = tally(snap(rows, levels), weights)
        while is_crowded(len(cells), room) and halvings > least:
            halvings -= 1
            levels = np.maximum(levels, levels_for(spreads * 2.0**-halvings))
            cells, counts = tally(snap(cells, levels), counts)
        if grain > 1:
            cells, counts = thin(cells, counts, np.arange(len(cells)), grain, self.points)
        while is_crowded(len(cells), room):
            grain *= 2
            cells, counts = thin(cells, counts, np.arange(len(cells)), grain, self.points)
        self.counted = Counted(cells.tobytes(), counts.tobytes(), levels.tobytes(), halvings, grain)
        self.waiting = bytearray()
