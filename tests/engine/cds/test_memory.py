import gc
import tracemalloc

import msgspec
import numpy as np
import pytest

from shoal.engine import StreamClusterer
from shoal.engine.cds.model import ClusterModel
from shoal.schemas.outputs.output import MAX_VALUE_BYTES
from shoal.schemas.settings.base import Size
from shoal.schemas.settings.clusters import ClusterWindow
from tests.engine.cds.rig import Driver, adjusted_rand, blobs, minute

BUDGET = 2**20
RULES = [{}, {"cell_size": 0.01, "threshold": 0.0001}]


def traced(work):
    """The bytes that `work` leaves allocated, and the most that it ever had."""
    gc.collect()
    tracemalloc.start()
    try:
        kept = work()  # noqa: F841
        return tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("d", [2, 20])
@pytest.mark.parametrize("rule", RULES)
def test_real_memory_stays_in_budget_through_a_scattered_burst(rule, d):
    rng = np.random.default_rng(0)
    calm = blobs(rng, rng.uniform(0, 50, (3, d)), 60_000)[0]
    points = np.concatenate([calm, rng.uniform(-1e6, 1e6, (30_000, d)), calm])

    def work():
        model = StreamClusterer(100_000, memory=BUDGET, **rule)
        for start in range(0, len(points), 500):
            assert model.partial_fit(points[start : start + 500]).memory_bytes <= BUDGET
        assert model.tree.totals.sum() == 100_000
        return model

    reported = work().memory_bytes
    kept, peak = traced(work)
    assert peak <= BUDGET and kept == pytest.approx(reported, rel=0.15)


def test_a_given_grid_coarsens_for_a_burst_and_comes_back():
    rng = np.random.default_rng(0)
    model = StreamClusterer(20_000, memory=BUDGET, cell_size=0.5, threshold=0.001)
    calm = rng.normal(size=(20_000, 2))
    assert model.partial_fit(calm).tree.levels.tolist() == [0, 0]
    assert model.partial_fit(rng.uniform(-500, 500, (6000, 2))).tree.levels.min() > 2
    assert model.partial_fit(calm).partial_fit(calm).tree.levels.tolist() == [0, 0]
    sizes = [event.cell_size[0] for event in model.events if event.type == "regridded"]
    assert max(sizes) > 4 and sizes[-1] == 0.5


@pytest.mark.parametrize(("d", "memory"), [(2, "64KB"), (2, "256KB"), (30, "2MB")])
def test_a_tight_budget_still_finds_the_clusters(d, memory):
    rng = np.random.default_rng(0)
    points, truth = blobs(rng, np.outer([0, 15, 30], np.ones(d)), 100_000)
    model = StreamClusterer(100_000, memory=memory).partial_fit(points)
    assert model.memory_bytes <= Size.parse(memory)
    assert adjusted_rand(model.predict(points[:5000]), truth[:5000]) > 0.97


def test_a_backlog_of_open_buckets_stays_in_budget():
    rng = np.random.default_rng(0)
    driver = Driver(window=minute(), memory=Size(BUDGET))
    for start in range(0, 300_000, 10_000):
        driver.feed(rng.normal(size=(10_000, 2)), np.arange(start, start + 10_000))
        assert driver.model.metrics().memory_bytes <= BUDGET
        driver.restart()
    driver.model.finish()
    assert [s.points_seen for s in driver.published("clusters")] == list(range(6000, 300_001, 6000))


def test_small_keys_cost_under_50_kb_each():
    rng = np.random.default_rng(0)
    points, keys = rng.normal(size=(20_000, 2)), [f"key-{row % 100}" for row in range(20_000)]

    def work():
        driver = Driver(key="k", window=ClusterWindow(points=100))
        driver.feed(points, keys=keys)
        driver.model.flush()
        return driver

    work()
    assert traced(work)[0] < 100 * 50_000


def test_all_keys_together_stay_within_the_total():
    rng, total = np.random.default_rng(0), 4 * BUDGET
    driver = Driver(key="k", window=ClusterWindow(points=1000, buckets=1), total_memory=Size(total))
    keys = [f"key-{row // 1000}" for row in range(200_000)]
    driver.feed(rng.normal(size=(200_000, 2)), keys=keys)
    driver.flush()

    def work():
        model = ClusterModel(driver.settings, driver.store)
        assert all(model.snapshot(key).points_seen == 1000 for key in set(keys))
        return model

    metrics = work().metrics()
    assert metrics.keys == 200 and metrics.keys_on_disk > 100 and metrics.memory_bytes <= total
    assert traced(work)[1] < 1.2 * total


@pytest.mark.parametrize("d", [2, 300])
def test_snapshots_and_entries_fit_in_a_message(d):
    n = 40_000 if d == 2 else 1000
    points = np.random.default_rng(0).normal(size=(n, d)) * 1e9 / 3
    window = ClusterWindow(points=n, buckets=1)
    fields = [f"f{j}" for j in range(d)]
    driver = Driver(fields, window=window, cell_size=1 / 7, threshold=1 / n)
    driver.feed(points)
    [snapshot] = driver.published("clusters")
    assert len(snapshot.clusters) + snapshot.omitted_clusters == n > len(snapshot.clusters) > 0
    assert snapshot.omitted_points == snapshot.omitted_clusters
    assert len(msgspec.json.encode(snapshot)) < MAX_VALUE_BYTES
    assert max(map(len, driver.store.entries.values())) < MAX_VALUE_BYTES
    driver.restart()
    assert driver.model.snapshot("") == snapshot
