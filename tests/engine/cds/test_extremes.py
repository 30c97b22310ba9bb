"""Any finite numbers, under any settings, give sound snapshots and no warning."""

import math

import msgspec
import numpy as np
import pytest

from shoal.schemas.settings.base import Size
from shoal.schemas.settings.clusters import ClusterWindow, Geo
from tests.engine.cds.rig import Driver

EXTREMES = [0.0, -0.0, 5e-324, -1e-310, 1e-300, 1.0, 2.0**53, 1e300, 1.797e308, -1.797e308]


def column(rng, n):
    return [
        lambda: rng.choice(EXTREMES, n),
        lambda: np.full(n, rng.choice(EXTREMES)),
        lambda: rng.uniform(-1, 1, n) * rng.choice(EXTREMES),
        lambda: 10 ** rng.uniform(-300, 300, n),
        lambda: rng.integers(-4, 5, n) * (rng.choice(EXTREMES) / 4),
        lambda: 1 + rng.integers(3, size=n) * 2.0**-52,
        lambda: rng.normal(size=n),
    ][rng.integers(7)]()


# Sockets that other tests leave to the garbage collector are no fault of the arithmetic.
@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
@pytest.mark.parametrize("seed", range(150))
def test_snapshots_are_finite_and_add_up(seed):
    rng = np.random.default_rng(seed)
    d, buckets = int(rng.choice([1, 2, 3, 5])), int(rng.choice([1, 3, 10]))
    options = [{}, {}, {"cell_size": 1e-3}, {"cell_size": 7.0, "threshold": 0.01}][rng.integers(4)]
    if d > 1 and rng.random() < 0.25:
        options["geo"] = Geo(latitude="a", longitude="b")
    window = ClusterWindow(points=int(rng.choice([2, 40, 700])), buckets=buckets)
    memory = Size(rng.choice([24_100, 100_000, 2**26]))
    driver = Driver("abcde"[:d], window=window, memory=memory, labels="all", **options)
    for _ in range(3):
        n = int(rng.integers(1, 2 * window.points))
        values = np.column_stack([column(rng, n) for _ in range(d)])
        if "geo" in options:
            values[:, :2] = values[:, :2].clip([-90, -180], [90, 180])
        assert driver.feed(values) == []
        driver.restart()
        metrics = driver.model.metrics()
        assert metrics.memory_bytes <= memory and math.isfinite(metrics.granularity + metrics.dsf)
    for snapshot in driver.published("clusters"):
        assert b"null" not in msgspec.json.encode(snapshot)  # as NaN and infinity are written
        assert snapshot.noise >= 0 and snapshot.window.points <= window.points
    assert all(0 <= label.outlier_score <= 1 for label in driver.published("labels"))
