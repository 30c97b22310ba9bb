import itertools
import json
from collections import Counter

import msgspec
import numpy as np
import pytest

from shoal.engine import StreamClusterer
from shoal.schemas.settings.base import Duration, Size
from shoal.schemas.settings.clusters import ClusterWindow, Geo
from tests.engine.cds.rig import Driver, blobs, minute

SPOT = [[1.0, 1.0]] * 6
COUNTED = ClusterWindow(points=1003, buckets=4)
SETTINGS = {
    "defaults": {"window": COUNTED, "labels": "all"},
    "paper": {"window": COUNTED, "cell_size": 0.5, "threshold": 0.004},
    "tight": {"window": ClusterWindow(points=2000, buckets=2), "memory": Size(50_000)},
    "tight paper": {"window": COUNTED, "memory": Size(30_000), "cell_size": 0.1, "threshold": 0.01},
    "geo": {"window": COUNTED, "geo": Geo(latitude="x", longitude="y")},
    "wide": {"window": ClusterWindow(points=2600, buckets=3), "fields": "abcdef"},
    "keys": {"window": COUNTED, "key": "k"},
    "time": {"window": minute(buckets=6), "key": "k"},
}


def run(options, seed, restarts):
    """One drifting stream, cut into batches at random."""
    rng, n = np.random.default_rng(0), 6000
    driver = Driver(**options)
    d = len(driver.settings.fields)
    points = blobs(rng, np.outer([0, 8, 20], np.ones(d)), n)[0] * np.linspace(1, 3, n)[:, None]
    times = np.cumsum(rng.integers(60, size=n)) + (np.arange(n) > 4000) * 500_000
    keys = rng.choice(["a", "b", "ü"], n).tolist() if "key" in options else None
    jittered = times - rng.integers(4000, size=n)
    cuts = np.random.default_rng(seed).integers(n, size=seed * 7)
    for start, end in itertools.pairwise([0, *sorted(cuts), n]):
        part = slice(start, end)
        assert driver.feed(points[part], jittered[part], keys and keys[part], first=start) == []
        driver.advance(0, int(times[max(end - 1, 0)]))
        if restarts:
            driver.restart()
    driver.model.finish()
    published = {
        (topic, key): driver.published(topic, key)
        for topic in ("clusters", "events", "labels")
        for key in sorted(set(keys or [""]))
    }
    assert sum(v[-1].points_seen for (topic, _), v in published.items() if topic == "clusters") == n
    return published, driver.model.metrics()


@pytest.mark.parametrize("name", SETTINGS)
def test_batches_and_restarts_change_nothing(name):
    whole, metrics = run(SETTINGS[name], 0, restarts=False)
    assert any(snapshot.clusters for snapshot in next(iter(whole.values())))
    for seed, restarts in ((3, False), (4, True)):
        published, later = run(SETTINGS[name], seed, restarts)
        assert published == whole
        assert (later.cells, later.memory_bytes) == (metrics.cells, metrics.memory_bytes)


@pytest.mark.parametrize("window", [COUNTED, minute(buckets=6), minute(buckets=6, freeze=True)])
@pytest.mark.parametrize("labels", [None, "all"])
@pytest.mark.parametrize("memory", [2**26, 50_000])
def test_keys_on_disk_change_nothing(window, labels, memory):
    options = {"window": window, "key": "k", "labels": labels, "memory": Size(memory)}
    whole, metrics = run(options, 3, restarts=False)
    for restarts in (False, True):
        published, later = run(options | {"total_memory": Size(1)}, 3, restarts)
        assert published == whole
        assert (later.keys, later.keys_on_disk, later.clusters) == (3, 2, metrics.clusters)


@pytest.mark.parametrize("timed", [False, True])
def test_keys_that_end_together_do_so_in_steps_that_outlast_restarts(timed):
    window = minute(buckets=2) if timed else ClusterWindow(points=100, idle=Duration(60_000))
    driver, keys = Driver(window=window, key="k", total_memory=Size(10**6)), range(1000)
    driver.feed(np.ones((1000, 2)), [0] * 1000, map(str, keys))
    sizes = []
    while driver.model.advance(3_600_000, 3_600_000):
        assert driver.model.takes_rows != timed
        before = len(driver.outputs)
        driver.restart() if len(sizes) % 5 == 0 else driver.flush()
        sizes.append(len(driver.outputs) - before)
    assert max(sizes) <= 110 and driver.model.takes_rows
    points = Counter((s.key, s.window.points) for s in driver.published("clusters"))
    assert points == {(str(k), n): 1 + n * timed for k in keys for n in (0, 1)}
    assert driver.model.metrics().keys == driver.model.metrics().memory_bytes == 0


def test_the_model_and_the_python_interface_agree():
    points = blobs(np.random.default_rng(0), [[0, 0], [9, 9]], 2500)[0]
    driver, python = Driver(window=COUNTED), StreamClusterer(1003, 4, fields=["x", "y"])
    driver.feed(points)
    python.partial_fit(points)
    assert driver.published("clusters")[-1] == driver.model.snapshot("") == python.snapshot
    history = [msgspec.structs.replace(event, time=None) for event in driver.model.history("")]
    assert driver.published("events") == history == list(python.events)
    label = driver.model.predict("", [9, 9])
    assert [label.cluster] == python.predict([[9, 9]]) and label.outlier_score < 0.5
    assert [driver.model.snapshot("z"), driver.model.predict("z", [0, 0])] == [None, None]


def test_flush_writes_only_what_changed_and_the_store_does_not_grow():
    rng, driver, written, sizes = np.random.default_rng(0), Driver(), [], []
    write = driver.store.write
    driver.store.write = lambda changes: (written.append(changes), write(changes))
    for _ in range(6):
        driver.feed(rng.normal(size=(10_000, 2)))
        driver.flush()
        sizes.append(sum(map(len, driver.store.entries.values())))
    assert sizes[-1] < 1.2 * sizes[0]
    written.clear()
    driver.advance(10**12, None)
    driver.flush()
    assert written == []
    driver.feed(rng.normal(size=(10, 2)))
    driver.flush()
    assert sum(map(len, written[0].values())) < 200


def test_after_silence_a_cluster_is_published_and_later_ends():
    driver = Driver(window=minute())
    driver.feed(SPOT, [1000] * 6)
    driver.advance(0, 8999)
    assert driver.published("clusters") == []
    driver.advance(0, 9000)
    [first] = driver.published("clusters")
    assert (first.window.start, first.window.end, first.clusters[0].points) == (-54_000, 6000, 6)
    driver.advance(0, 10**15)
    snapshots = driver.published("clusters")
    assert [s.window.points for s in snapshots] == [6] * 10 + [0]
    assert {s.points_seen for s in snapshots} == {6}
    assert [(e.type, e.time) for e in driver.published("events")] == [
        ("born", 6000),
        ("ended", 66_000),
    ]


def test_an_old_cluster_has_ended_after_a_restart_and_one_later_point():
    driver = Driver(window=minute())
    driver.feed(SPOT, [0] * 6)
    driver.restart()
    driver.feed([[1, 1]], [600_000])
    driver.advance(0, 600_000)
    assert [event.type for event in driver.published("events")] == ["born", "ended"]
    assert driver.model.predict("", [1, 1]).cluster == -1


def test_late_points_are_counted_and_refused_with_their_row():
    driver = Driver(window=minute(time="at", grace=Duration(1000)), key="k")
    driver.advance(0, 13_000)
    driver.restart()
    [late] = driver.feed([[1, 2], [3, 4], [5, 6]], [12_000, 11_999, 900_000], "aba")
    assert (late.offset, late.reason, late.field) == (1, "late", "at")
    assert json.loads(late.row) == {"x": 3, "y": 4, "k": "b", "at": 11_999}
    assert driver.feed([[1, 2]], [12_001], "a") == []  # a point far ahead closes nothing
    driver.restart()
    metrics = driver.model.metrics()
    assert (metrics.points, metrics.late_points, metrics.keys) == (3, 1, 1)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("timed", [False, True])
def test_an_idle_key_expires_but_keeps_its_count_and_ids(timed, restart):
    window = minute() if timed else ClusterWindow(points=100, idle=Duration(60_000))
    driver = Driver(window=window, key="k")
    for visit in range(2):
        start = visit * 10**6
        driver.feed(SPOT * 4, [start] * 24, "a" * 24, now_ms=start)
        driver.advance(start + 59_000, start + 59_000)
        assert [summary.key for summary in driver.model.keys(5)] == ["a"]
        if restart:
            driver.restart()
        driver.advance(start + 70_000, start + 70_000)
        assert driver.model.metrics().keys == driver.model.metrics().memory_bytes == 0
        if restart:
            driver.restart()
    last = driver.published("clusters")[-1]
    assert (last.points_seen, last.window.points, len(driver.store.entries)) == (48, 0, 2)
    events = [(e.type, e.cluster) for e in driver.published("events") if e.cluster is not None]
    assert events == [("born", 0), ("ended", 0), ("born", 1), ("ended", 1)]


def test_a_key_that_returns_before_the_next_flush_is_saved_whole():
    driver = Driver(window=ClusterWindow(points=100, idle=Duration(1000)), key="k")
    driver.feed(SPOT * 4, keys="a" * 24)
    driver.flush()
    driver.advance(5000, None)
    driver.feed(np.array(SPOT) + 50, keys="a" * 6, now_ms=5000)
    driver.restart()
    driver.model.finish()
    last = driver.published("clusters")[-1]
    assert (last.points_seen, last.window.points, round(last.clusters[0].center[0])) == (30, 6, 51)


def test_each_key_has_its_own_clusters_and_an_overlong_one_is_refused():
    rng, driver = np.random.default_rng(0), Driver(window=COUNTED, key="k")
    points, truth = blobs(rng, [[0, 0], [9, 9], [-50, 0]], 3000)
    keys = ["ab"[blob // 2] for blob in truth]
    [refusal] = driver.feed([*points, [0, 0]], keys=[*keys, "k" * 1001])
    assert (refusal.reason, refusal.offset) == ("limit", 3000)
    assert [(summary.key, summary.clusters) for summary in driver.model.keys(9)] == [
        ("a", 2),
        ("b", 1),
    ]
    metrics = driver.model.metrics()
    assert (metrics.keys, metrics.points, metrics.clusters) == (2, 3000, 3)
    assert 0 < metrics.dsf < 1 < metrics.granularity


@pytest.mark.parametrize(("labels", "rows"), [("all", [b"0", b"1", b"2"]), ("outliers", [b"2"])])
def test_labels_follow_the_rows_under_their_message_keys(labels, rows):
    driver = Driver(window=COUNTED, key="k", labels=labels)
    driver.feed(np.random.default_rng(0).normal(size=(1003, 2)), keys="a" * 1003)
    driver.model.flush()
    driver.feed([[0, 0], [0, 0], [40, 40]], keys="aba")
    found = {output.key: output.value for output in driver.model.flush()}
    assert list(found) == rows
    assert found[b"2"].cluster == -1 and found[b"2"].outlier_score > 0.9
    if labels == "all":
        assert (found[b"0"].cluster, found[b"1"].outlier_score, found[b"1"].key) == (0, 0, "b")
