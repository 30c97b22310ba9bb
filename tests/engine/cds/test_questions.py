"""Where are the crowds, what is odd, and what is new?"""

import numpy as np
import pytest

from shoal.engine import StreamClusterer
from shoal.schemas.settings.clusters import ClusterWindow
from tests.engine.cds.rig import Driver, blobs, count, minute

CITY = [40.70, -74.02], [40.80, -73.90]
CROWDS = [[40.72, -74.0], [40.76, -73.96], [40.765, -73.955]]


def hotspots(window, **options):
    return StreamClusterer(
        window, fields=["lat", "lon"], geo=("lat", "lon"), find="hotspots", **options
    )


def pickups(rng, n):
    """Three crowds of 5% each, in a district with half of a city's. Gives each one's crowd."""
    points, truth = blobs(rng, CROWDS, n, 0.0007)
    part = rng.random(n)
    points[part > 0.15] = rng.uniform(*CITY, (n, 2))[part > 0.15]
    points[part > 0.5] = rng.uniform([40.71, -74.01], [40.77, -73.95], (n, 2))[part > 0.5]
    return points, np.where(part > 0.15, -1, truth)


@pytest.mark.parametrize("n", [1500, 30_000])
def test_each_crowd_is_a_tight_hotspot_and_its_district_is_none(n):
    points, truth = pickups(np.random.default_rng(0), n)
    model = hotspots(n).partial_fit(points)
    found, clusters = model.predict(points), {one.id: one for one in model.snapshot.clusters}
    assert len(clusters) == 3
    for crowd, id in enumerate(model.predict(CROWDS)):
        ours, theirs = found == id, truth == crowd
        assert (ours & theirs).sum() > 0.7 * (ours | theirs).sum()
        assert 3 < clusters[id].times_denser < 200 and clusters[id].radius_m < 200


@pytest.mark.parametrize("n", [200, 5000])
@pytest.mark.parametrize("shape", [(1, 1), (1, 0.1)])
def test_an_even_scatter_has_no_hotspot(n, shape):
    for seed in range(5):
        points = np.random.default_rng(seed).random((n, 2)) * shape / 10
        assert count(hotspots(n).partial_fit(points).predict(points)) == 0


def test_hotspots_keep_their_ids():
    rng = np.random.default_rng(0)
    model = hotspots(1500).partial_fit(pickups(rng, 1500)[0])
    ids = model.predict(CROWDS).tolist()
    for _ in range(60):
        assert model.partial_fit(pickups(rng, 150)[0]).predict(CROWDS).tolist() == ids


def test_a_fault_that_recurs_stays_odd():
    rng = np.random.default_rng(0)
    points, _ = blobs(rng, [[0, 0, 0], [9, 0, 3]], 5000)
    points[::40] = rng.normal([4, 12, 0], 0.1, (125, 3))
    model = StreamClusterer(5000).partial_fit(points)
    scores, usual = model.outlier_scores(points), np.arange(5000) % 40 > 0
    assert model.predict([[4, 12, 0]]) >= 0 and scores[~usual].min() > 0.5
    assert np.quantile(scores[usual], 0.99) < 0.5


def test_among_many_like_clusters_none_is_odd():
    points, _ = blobs(np.random.default_rng(0), np.mgrid[:6, :6].reshape(2, -1).T, 4000, 0.05)
    assert (StreamClusterer(4000).partial_fit(points).outlier_scores(points) > 0.5).mean() < 0.02


@pytest.mark.parametrize("timed", [False, True])
def test_a_frozen_window_stays_the_baseline(timed):
    rng = np.random.default_rng(0)
    window = minute(freeze=True) if timed else ClusterWindow(points=1000, freeze=True)
    driver = Driver(window=window, key="k", labels="outliers")
    for turn, centre in enumerate((0, 0, 30, 30, 30)):
        times = 60_000 * turn + 60 * np.arange(1000)
        driver.feed(rng.normal(centre, 1, (1000, 2)), times if timed else None, "k" * 1000)
        driver.advance(0, int(times[-1]))
        driver.restart()
    driver.advance(10**15, 10**15)
    assert sum(label.point[0] > 20 for label in driver.published("labels")) == 3000
    snapshot = driver.published("clusters")[-1]
    assert (snapshot.points_seen, snapshot.window.points) == (5000, 1000)
    assert [round(cluster.center[0]) for cluster in snapshot.clusters] == [0]
    assert snapshot.window.end == (60_000 if timed else None)


@pytest.mark.parametrize("d", [2, 10])
@pytest.mark.parametrize("seed", range(3))
def test_a_regime_that_returns_is_not_novel(d, seed):
    rng, model = np.random.default_rng(seed), StreamClusterer(1000)
    day, night, other = rng.normal(size=(3, d)) + np.outer([0, 20, -15], np.ones(d))
    for centre in [day, night] * 7 + [other]:
        model.partial_fit(rng.normal(centre, 1, (1800, d)))
    born = [event for event in model.events if event.type == "born"]
    assert [event.novel for event in born] == [True] * 2 + [False] * 12 + [True]
    assert [event.resembles for event in born[2:-1]] == [event.cluster for event in born[:-3]]
    assert sum(bool(event.novel) for event in model.events) == 3


def test_a_key_remembers_its_clusters_after_it_has_expired():
    rng, driver = np.random.default_rng(0), Driver(window=minute(), key="k")
    for visit, centre in enumerate((0, 50, 0)):
        driver.feed(rng.normal(centre, 1, (200, 2)), [visit * 10**6] * 200, "k" * 200)
        driver.advance(0, visit * 10**6 + 500_000)
        driver.restart()
        assert driver.model.metrics().keys == 0
    born = [(e.novel, e.resembles) for e in driver.published("events") if e.type == "born"]
    assert born == [(True, None), (True, None), (False, 0)]


def test_the_memory_of_clusters_is_bounded():
    rng, model, sizes = np.random.default_rng(0), StreamClusterer(100, 1), []
    for turn in range(400):
        sizes.append(model.partial_fit(rng.normal(100 * turn, 1, (100, 2))).memory_bytes)
    assert max(sizes[300:]) < 1.05 * max(sizes[150:200])


def around(rng, metres_east, n, sigma_m):
    return CITY[0] + (rng.normal([0, metres_east], sigma_m, (n, 2)) / [111_200, 84_300])


@pytest.mark.parametrize("sizes", [[300], [900, 100], [600, 200, 100]])
@pytest.mark.parametrize("strays", [0, 20])
def test_a_crowd_that_holds_most_of_the_window_is_a_hotspot(sizes, strays):
    rng = np.random.default_rng(0)
    crowds = [around(rng, 2000 * at, n, 30) for at, n in enumerate(sizes)]
    points = np.concatenate([*crowds, rng.uniform(*CITY, (strays, 2))])
    model = hotspots(len(points), buckets=1).partial_fit(points)
    assert [one.points for one in model.snapshot.clusters] == pytest.approx(sizes, rel=0.05)


def test_a_town_is_no_hotspot_beside_a_few_faulty_fixes_and_its_people_are_not_odd():
    points = np.random.default_rng(0).uniform(*CITY, (3000, 2))
    points[:30] = 0
    model = hotspots(3000, buckets=1).partial_fit(points)
    assert [(one.points, one.center) for one in model.snapshot.clusters] == [
        (30, pytest.approx([0, 0], abs=1e-6))
    ]
    assert (model.outlier_scores(points) > 0.5).tolist() == [True] * 30 + [False] * 2970


@pytest.mark.parametrize("seed", range(4))
def test_an_airport_takes_in_no_strays_from_far_around(seed):
    rng = np.random.default_rng(seed)
    points = rng.permutation(np.r_[around(rng, 0, 4000, 2200), around(rng, 8000, 150, 100)])
    model = hotspots(len(points)).partial_fit(points)
    (airport,) = (one for one in model.snapshot.clusters if one.center[1] > CITY[0][1] + 0.09)
    assert airport.radius_m < 200 and airport.times_denser > 30


def test_a_gradual_change_of_regime_is_seldom_novel_again():
    rng, model = np.random.default_rng(0), StreamClusterer(2000)
    day, night = np.array([70, 1500, 4.0]), np.array([40, 600, 1.5])
    for before, after in [(night, day), (day, night)] * 6:
        centres = np.r_[np.linspace(before, after, 300), [after] * 4000]
        model.partial_fit(rng.normal(centres, [1.5, 25, 0.12]))
    born = [event for event in model.events if event.type == "born" and event.points_seen > 17_200]
    assert len(born) >= 8 and sum(event.novel for event in born) <= len(born) / 5
