import math
from collections import Counter

import numpy as np
import pytest

from shoal.engine import StreamClusterer


def oracle(points, cell_size, least):
    """Definition 5 on a dictionary: the first cell of each point's cluster, or None."""
    cells = [tuple(math.floor(value / cell_size) for value in point) for point in points]
    dense = {cell for cell, count in Counter(cells).items() if count >= least}
    first = {}
    for start in sorted(dense):
        stack = [start]
        while stack:
            cell = stack.pop()
            if cell in dense and cell not in first:
                first[cell] = start
                for j in range(len(cell)):
                    stack += [(*cell[:j], cell[j] + step, *cell[j + 1 :]) for step in (-1, 1)]
    return [first.get(cell) for cell in cells]


@pytest.mark.parametrize("seed", range(20))
def test_every_window_equals_the_oracle(seed):
    rng = np.random.default_rng(seed)
    d, window, buckets = [1, 2, 2, 3, 7][seed % 5], int(rng.integers(200, 900)), seed % 7 + 1
    cell_size, least = float(rng.choice([0.3, 0.7, 1.0])) * d**0.5, int(rng.integers(1, 6))
    points = rng.normal(size=(3 * window, d)) * 1.5 + rng.choice([-4, 0, 1e9], (3 * window, 1))
    model = StreamClusterer(window, buckets, cell_size=cell_size, threshold=least / window)
    for end in range(window, len(points) + 1, window):
        latest = points[end - window : end]
        found, expected = (
            model.partial_fit(latest).predict(latest),
            oracle(latest, cell_size, least),
        )
        pairs = set(zip(found.tolist(), expected, strict=True))
        assert len(pairs) == len(set(found)) == len(set(expected))
        assert all((label == -1) == (cell is None) for label, cell in pairs)
        sizes = {cluster.id: cluster.points for cluster in model.snapshot.clusters}
        assert sizes == Counter(found[found >= 0].tolist())


def test_spots_that_each_touch_only_the_next_are_one_cluster():
    points = np.repeat([[0.5, 0.5], [2.5, 0.5], [1.5, 0.5]], 10, axis=0)
    model = StreamClusterer(30, cell_size=1, threshold=0.2).partial_fit(points)
    [cluster] = model.snapshot.clusters
    assert cluster.center == pytest.approx([1.5, 0.5])
    assert (cluster.bounds.min, cluster.bounds.max) == ([0, 0], [3, 1])
    assert cluster.shape.cells == [[0.5, 0.5], [1.5, 0.5], [2.5, 0.5]]
    assert model.predict([[2.99, 0.0], [3.0, 0.5], [50, 50]]).tolist() == [cluster.id, -1, -1]


def test_cells_that_share_only_a_corner_are_apart():
    points = np.repeat([[0.5, 0.5], [1.5, 1.5]], 10, axis=0)
    model = StreamClusterer(20, cell_size=1, threshold=0.2).partial_fit(points)
    assert len(model.snapshot.clusters) == 2


def test_a_cell_size_alone_leaves_the_density_level_to_the_data():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(4000, 2)) + rng.choice([0, 12], (4000, 1))
    model = StreamClusterer(4000, cell_size=0.25).partial_fit(points)
    assert [round(cluster.points, -3) for cluster in model.snapshot.clusters] == [2000, 2000]
    assert model.tree.levels.tolist() == [0, 0]
