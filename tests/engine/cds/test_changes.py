"""A stored model is opened with another window or memory."""

import math

import msgspec
import numpy as np
import pytest

from shoal.engine.cds.model import ClusterModel
from shoal.schemas.settings.base import Duration, Size
from shoal.schemas.settings.clusters import ClusterWindow
from tests.engine.cds.rig import Driver, blobs

CENTRES = [(0, 0), (30, 0), (0, 30)]


def timed(seconds, buckets=10):
    return ClusterWindow(duration=Duration(1000 * seconds), buckets=buckets)


def feed(driver, first, end, keys="k"):
    """A point every 10 ms, for each key."""
    for key in keys:
        points = blobs(np.random.default_rng(first), CENTRES, end - first)[0]
        assert not driver.feed(points, range(10 * first, 10 * end, 10), key * (end - first))
    driver.advance(0, 10 * end + driver.settings.window.grace_ms)


def change(driver, **settings):
    driver.flush()
    driver.settings = msgspec.structs.replace(driver.settings, **settings)
    driver.model = ClusterModel(driver.settings, driver.store)
    driver.advance(0, None)


def ids(driver, key="k"):
    clusters = driver.model.snapshot(key).clusters
    return [min(clusters, key=lambda one: math.dist(one.center, centre)).id for centre in CENTRES]


@pytest.mark.parametrize("memory", [2**26, 2**16], ids=["as they came", "counted"])
@pytest.mark.parametrize(
    ("before", "after", "kept", "full"),
    [
        (ClusterWindow(points=6000), ClusterWindow(points=3000), 3000, 3000),
        (ClusterWindow(points=6000), ClusterWindow(points=9000, buckets=3), 6000, 9000),
        (timed(60), timed(30), 3000, 3000),
        (timed(60), timed(120, 4), 6000, 12_000),
        (timed(60), ClusterWindow(points=1200, buckets=4), 1200, 1200),
    ],
)
def test_a_new_window_keeps_counts_and_ids(before, after, kept, full, memory):
    driver = Driver(window=before, key="key", memory=Size(memory))
    feed(driver, 0, 12_000)
    known = ids(driver)
    change(driver, window=after)
    snapshot = driver.published("clusters")[-1]
    assert (snapshot.window.points, snapshot.points_seen) == (kept, 12_000)
    assert ids(driver) == known and len(set(known)) == 3
    driver.restart()
    assert driver.model.snapshot("k") == snapshot
    for first in range(12_000, 30_000, 600):
        feed(driver, first, first + 600)
        assert first > 15_000 or ids(driver) == known
    snapshot = driver.published("clusters")[-1]
    assert (snapshot.window.points, snapshot.points_seen) == (full, 30_000)


def test_less_memory_applies_and_loses_no_count():
    driver = Driver(window=ClusterWindow(points=20_000), key="key")
    feed(driver, 0, 20_500)
    known = ids(driver)
    assert driver.model.metrics().memory_bytes > 100_000
    change(driver, memory=Size(100_000))
    assert driver.model.metrics().memory_bytes <= 100_000
    assert (driver.model.snapshot("k").window.points, ids(driver)) == (20_000, known)


def test_counts_have_no_times_so_their_clusters_end_and_no_id_is_used_again():
    driver = Driver(window=ClusterWindow(points=3000), key="key")
    feed(driver, 0, 3000)
    known = ids(driver)
    change(driver, window=timed(30))
    assert {e.cluster for e in driver.published("events") if e.type == "ended"} >= set(known)
    assert [refusal.reason for refusal in driver.feed([(0, 0)], None, "k")] == ["field"]
    feed(driver, 3000, 6000)
    assert min(ids(driver)) > max(known) and driver.model.snapshot("k").points_seen == 6000


def test_many_keys_change_in_steps_and_through_a_restart():
    driver, keys = Driver(window=timed(2, 2), key="key"), [chr(0x100 + n) for n in range(120)]
    for key in keys:
        driver.feed(np.zeros((200, 2)), range(0, 2000, 10), key * 200)
    driver.advance(0, 2500)
    driver.flush()
    driver.settings = msgspec.structs.replace(driver.settings, window=timed(8, 2))
    driver.restart()
    assert driver.model.advance(0, None)
    driver.restart()
    assert 0 < sum(driver.model.snapshot(key) is not None for key in keys) < 120
    driver.advance(0, 6000)
    assert {driver.model.snapshot(key).window.points for key in keys} == {200}


@pytest.mark.parametrize("seed", range(3))
def test_a_new_detail_gives_what_it_would_have_given_from_the_start(seed):
    points = blobs(np.random.default_rng(seed), np.mgrid[:4, :4].reshape(2, -1).T, 1500, 0.28)[0]
    window = ClusterWindow(points=1500, buckets=1)
    changed, fresh = Driver(window=window, detail=-5), Driver(window=window, detail=0.5)
    changed.feed(points)
    fresh.feed(points)
    change(changed, detail=0.5)
    sizes = ([one.points for one in d.model.snapshot("").clusters] for d in (changed, fresh))
    assert next(sizes) == next(sizes)
