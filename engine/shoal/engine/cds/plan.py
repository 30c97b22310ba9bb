"""What follows from a model's settings, worked out once for all its keys."""

from itertools import pairwise

from shoal.engine.cds.arrays import Floats
from shoal.engine.cds.scale import measure
from shoal.engine.cds.space import Space
from shoal.schemas.settings.clusters import ClusterSettings

KEY_BYTES = 4096  # the objects that any key needs
BUCKET_BYTES = 512  # and any bucket
SAMPLE_ROWS = 512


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
        self.tree_cells = max(int(0.2 * free_bytes) // (16 * d + 8 * self.buckets + 56), 2)

    def measure(self, sample: Floats) -> tuple[Floats, Floats, Floats, int]:
        """Each dimension's median, spread and lattice step, and how many are flags."""
        medians, spreads, steps, flags = measure(sample)
        if self.space.geo:
            spreads[:3], steps[:3] = max(spreads[:3].max(), 1.0), 0.0
        return medians, spreads, steps, flags
