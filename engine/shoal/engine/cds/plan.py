"""What follows from a model's settings, worked out once for all its keys."""

from itertools import pairwise

import numpy as np

from shoal.engine.cds import constants
from shoal.engine.cds.arrays import Floats
from shoal.engine.cds.space import Space
from shoal.schemas.settings.clusters import ClusterSettings

KEY_BYTES = 4096  # the objects that any key needs
BUCKET_BYTES = 512  # and any bucket
PORTRAIT_BYTES = 160
SAMPLE_ROWS = 512
_FEWEST_NODES = 200  # for which room is always made, as fewer show no shapes
_SLICES = 16
_KNOTS = np.linspace(0.01, 0.99, _SLICES + 1)


class Plan:
    """Half of a key's memory is for its buckets: the window's, and two open ones. The rest is for
    the tree and its clustering, which for a moment exist twice, and for the scratch arrays."""

    def __init__(self, settings: ClusterSettings) -> None:
        window = settings.window
        self.settings = settings
        self.space = Space(settings)
        self.dimensions = d = self.space.dimensions
        self.buckets = min(window.buckets, window.points or window.buckets)
        # Count buckets take these sizes in turn, so any window's worth add up to the window.
        ends = [(window.points or 0) * index // self.buckets for index in range(self.buckets + 1)]
        self.bucket_points = [end - start for start, end in pairwise(ends)]
        self.fixed = settings.cell_size is not None
        free_bytes = settings.memory - KEY_BYTES - (self.buckets + 2) * BUCKET_BYTES
        self.row_bytes = 8 * d
        self.least_bytes = 6 * (self.row_bytes + 8)  # of a bucket that is squeezed
        self.pool_bytes = free_bytes // 2
        self.bucket_bytes = self.pool_bytes // (self.buckets + 2)
        # For a bucket without counted cells, and with. A bytearray takes up to an eighth more.
        shares = (self.bucket_bytes * 8 // 9 // parts // self.row_bytes for parts in (1, 2))
        self.waiting_bytes = [max(rows, 1) * self.row_bytes for rows in shares]
        cell_bytes = 16 * d + 8 * self.buckets + 56
        self.tree_cells = max(int(0.2 * free_bytes) // cell_bytes, 2)
        if not settings.threshold and self.tree_cells > _FEWEST_NODES:
            node_bytes = 16 * d + 200
            self.tree_cells = max(int(0.2 * free_bytes) // (cell_bytes + node_bytes), _FEWEST_NODES)
        self.portraits = min(free_bytes // 32 // (32 * d + PORTRAIT_BYTES), constants.PORTRAITS)

    def most_cells(self, points: int) -> int:
        """Of a tree whose grid is not given. Beyond that, some points stand for the others."""
        if len(self.settings.fields) <= constants.FEW_DIMENSIONS and not self.space.vectors:
            return min(constants.CELLS_IN_FEW, self.tree_cells)
        has_leisure = self.space.vectors or self.buckets == 1 or points <= constants.SMALL_WINDOW
        most = constants.CELLS_AT_LEISURE if has_leisure else constants.CELLS_IN_MANY
        return min(most, self.tree_cells)

    def spreads(self, sample: Floats) -> Floats:
        """Each dimension's range without its outer 1%, and without what is far wider than the rest
        suggests: a heavy tail, or the emptiness between far groups. Codes have none."""
        knots = np.sort(sample, axis=0)[(_KNOTS * (len(sample) - 1)).round().astype(np.int64)] / 2
        usual = np.sort(np.diff(knots, axis=0), axis=0)[_SLICES * 3 // 4 - 1].clip(max=1e305)
        spreads: Floats = np.minimum(
            knots[-1] - knots[0], np.where(usual > 0, 3 * _SLICES * usual, np.inf)
        )
        spreads = 2 * np.where(spreads > 0, spreads, np.ptp(sample / 2, axis=0))
        spreads[self.space.categories] = 0
        if self.space.geo:
            spreads[:3] = max(spreads[:3].max(), 1.0)
        return spreads
