"""A point's label is that of the bucket before its own, and names its message."""

import itertools

import numpy as np
import pytest

from shoal.engine import StreamClusterer
from shoal.engine.cds import model
from tests.engine.cds.rig import Driver, blobs, minute

N = 900
POINTS = blobs(np.random.default_rng(0), [[0, 0], [9, 9]], N)[0]
TIMES = np.arange(N) * 200  # 30 in a bucket


def labels(batches, restarts=False):
    """By time. Each batch is some rows, and the watermark after them."""
    driver = Driver(window=minute(), labels="all")
    for rows, watermark_ms in batches:
        assert driver.feed(POINTS[rows], TIMES[rows]) == []
        driver.advance(0, watermark_ms)
        if restarts:
            driver.restart()
    driver.model.finish()
    published = driver.published("labels")
    assert len(published) == N and not any(name[:1] == b"l" for name in driver.store.entries)
    return sorted((one.time, one.point, one.cluster, one.outlier_score) for one in published)


def expected():
    oracle = StreamClusterer(300, 10)
    for rows in np.split(np.arange(N), 30):
        found = oracle.predict(POINTS[rows]).tolist(), oracle.outlier_scores(POINTS[rows])
        for row, cluster, score in zip(rows, *found, strict=True):
            yield TIMES[row], POINTS[row].tolist(), cluster, pytest.approx(score, abs=1e-4)
        oracle.partial_fit(POINTS[rows])


def test_a_backlog_has_the_labels_that_its_points_get_one_at_a_time():
    whole = labels([(slice(N), int(TIMES[-1]))])
    assert whole == labels(([row], int(TIMES[row])) for row in range(N)) == list(expected())
    assert {cluster for _, _, cluster, _ in whole[100:]} >= {0, 1}


@pytest.mark.parametrize("restarts", [False, True])
def test_a_partition_that_runs_ahead_changes_no_label(restarts):
    rows = np.arange(N)
    ahead, behind = rows[TIMES // 6000 % 2 == 0], np.array_split(rows[TIMES // 6000 % 2 == 1], 7)
    batches = [(ahead, None), *((part, int(TIMES[part[-1]])) for part in behind)]
    assert labels(batches, restarts) == list(expected())


def test_labels_that_waited_come_in_bounded_steps(monkeypatch):
    monkeypatch.setattr(model, "_EFFORT_A_STEP", 5)
    driver, counts = Driver(window=minute(), labels="all"), [0]
    driver.feed(POINTS, TIMES)
    while counts[-1] < N:
        driver.model.advance(0, 10**6)
        driver.restart()
        counts.append(len(driver.published("labels")))
    assert max(later - count for count, later in itertools.pairwise(counts)) <= 90
    assert [one.cluster for one in driver.published("labels")] == [one[2] for one in expected()]
