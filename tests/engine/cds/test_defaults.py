"""With only a window given."""

import doctest
import itertools

import numpy as np
import pytest

from shoal.engine import StreamClusterer
from shoal.engine.cds import clusterer
from tests.engine.cds.rig import adjusted_rand, blobs, labelled, ring

THREE = [[0, 0], [12, 1], [4, 11]]


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def test_the_example_in_the_docstring():
    assert doctest.testmod(clusterer) == (0, 4)


def test_before_any_data_all_is_noise():
    for model in (StreamClusterer(100), StreamClusterer(100).partial_fit([[1, 2]])):
        assert model.predict([[1, 2], [3, 4]]).tolist() == [-1, -1]
        assert model.outlier_scores([[1, 2]]).tolist() == [0]
        assert model.snapshot.clusters == []


def test_three_far_points_are_no_cluster():
    assert labelled([[0, 0], [100, 3], [40, 900]]).tolist() == [-1] * 3


@pytest.mark.parametrize(("n", "d"), [(1000, 1), (300, 2), (50_000, 2), (3000, 3), (2000, 100)])
def test_one_blob_is_one_cluster(rng, n, d):
    found = labelled(rng.normal(size=(n, d)))
    assert len(set(found) - {-1}) == 1 and (found >= 0).mean() > 0.9


@pytest.mark.parametrize(("n", "d"), [(3000, 1), (500, 2), (50_000, 2), (3000, 3), (2000, 20)])
def test_uniform_noise_has_no_cluster(rng, n, d):
    assert set(labelled(rng.random((n, d)))) == {-1}


@pytest.mark.parametrize(("n", "d"), [(21, 2), (103, 2), (5003, 1), (5003, 5), (3001, 100)])
def test_blobs_in_a_first_window_of_any_size(rng, n, d):
    centres = np.arange(2 + (n > 50))[:, None] * rng.uniform(12, 20, d) * rng.choice([-1, 1], d)
    points, truth = blobs(rng, centres, n)
    assert adjusted_rand(labelled(points), truth) > 0.9


@pytest.mark.parametrize("units", [(1e-9, 1e12), (1, 1000), (1e200, 1e-200)])
def test_units_and_offsets_do_not_matter(rng, units):
    points, truth = blobs(rng, THREE, 3000)
    assert adjusted_rand(labelled((points + np.array([1e6, -500])) * units), truth) > 0.98


def test_rings_within_rings_amid_noise(rng):
    parts = [ring(rng, 3000, 4, 0.12), ring(rng, 1500, 2, 0.12), rng.normal(size=(800, 2)) * 0.3]
    points = np.concatenate([*parts, rng.uniform(-6, 6, (400, 2))])
    truth = np.repeat([0, 1, 2, -1], [3000, 1500, 800, 400])
    order = rng.permutation(len(points))
    found = labelled(points[order])
    assert len(set(found)) == 4 and adjusted_rand(found, truth[order]) > 0.9
    assert (found[truth[order] == -1] == -1).mean() > 0.6


def test_clusters_of_unlike_density(rng):
    points, truth = blobs(rng, [[0, 0], [1, 0], [20, 10]], 6000, [0.08, 0.08, 3])
    assert adjusted_rand(labelled(points), truth) > 0.97


def test_a_small_wide_group_far_from_the_rest_is_a_cluster(rng):
    logs, truth = blobs(rng, [[0, 1, 0], [2, 3, 2]], 10_000, 0.2)
    logs[::20], truth[::20] = rng.normal([9, 7, 8], 0.2, (500, 3)), 2
    found = labelled(np.exp(logs))
    assert adjusted_rand(found, truth) > 0.97 and (found[::20] >= 0).mean() > 0.95


def test_a_wide_scatter_around_tight_clusters_is_noise(rng):
    points, truth = blobs(rng, THREE, 10_000)
    points[::5], truth[::5] = rng.uniform(-1000, 1000, (2000, 2)), -1
    found = labelled(points)
    assert len(set(found)) == 4 and (found[::5] == -1).mean() > 0.99


def test_two_hundred_clusters(rng):
    points, truth = blobs(rng, list(itertools.product(range(20), range(10))), 20_000, 0.08)
    found = labelled(points)
    assert 197 <= len(set(found) - {-1}) <= 200 and adjusted_rand(found, truth) > 0.97


def test_heavy_tails(rng):
    truth = rng.integers(3, size=6000)
    points = np.array(THREE)[truth] * 2 + rng.standard_t(2, (6000, 2))
    assert adjusted_rand(labelled(points), truth) > 0.9


@pytest.mark.parametrize("step", [1, 0.5, 100])
def test_whole_number_fields(rng, step):
    points, truth = blobs(rng, THREE, 6000, 1.5)
    assert adjusted_rand(labelled(points.round() * step), truth) > 0.97


@pytest.mark.parametrize("flags", [2, 12, 40])
def test_flags_part_clusters_without_shattering_them(rng, flags):
    kinds = np.array([np.arange(flags) % 2, 1 - np.arange(flags) % 2, np.arange(flags) < flags / 2])
    truth = rng.integers(2 + (flags > 2), size=5000)
    flipped = rng.random((5000, flags)) < (0.02 if flags > 2 else 0)
    points = np.c_[kinds[truth] ^ flipped, rng.normal(size=5000)]
    assert adjusted_rand(labelled(points), truth) > 0.95


def test_spots_that_repeat_exactly_keep_their_places(rng):
    spots = rng.uniform(0, 100, (12, 2))
    model = StreamClusterer(3000).partial_fit(spots[rng.integers(12, size=3000)])
    centres = sorted(cluster.center for cluster in model.snapshot.clusters)
    np.testing.assert_allclose(centres, sorted(spots.tolist()))


def test_points_that_are_sent_again_and_again_keep_their_clusters(rng):
    points, truth = blobs(rng, THREE, 700)
    found = labelled(np.tile(points, (15, 1)))[:700]
    assert len(set(found) - {-1}) == 3 and adjusted_rand(found, truth) > 0.95


def test_a_constant_column_and_a_point_at_1e300_change_nothing(rng):
    points, _ = blobs(rng, THREE, 3000)
    odd = np.c_[points, np.full(3000, 5.0)]
    odd[0], odd[1500, 2] = 1e300, -1e300
    model = StreamClusterer(3000).partial_fit(odd)
    found = model.predict(odd)
    assert found[0] == found[1500] == -1
    assert adjusted_rand(found, labelled(points)) > 0.99
    assert [cluster.center[2] for cluster in model.snapshot.clusters] == pytest.approx([5.0] * 3)


def test_a_field_that_has_never_varied_is_still_watched(rng):
    model = StreamClusterer(1000).partial_fit(np.c_[rng.normal(size=1000), np.zeros(1000)])
    assert model.predict([[0, 0], [0, 3]]).tolist() == [0, -1]


@pytest.mark.parametrize("memory", ["64MB", "400KB"])
@pytest.mark.parametrize("order", ["by field", "by cluster", "constant first"])
def test_a_file_in_any_order(rng, order, memory):
    points, truth = blobs(rng, THREE, 20_000)
    rows = points[:, 0].argsort() if order == "by field" else truth.argsort()
    points, truth = points[rows], truth[rows]
    if order == "constant first":
        points[:2500], truth[:2500] = [30, 30], 3
    assert adjusted_rand(labelled(points, memory=memory), truth) > 0.97


@pytest.mark.parametrize(("factor", "shift"), [(1e6, 0), (1e-6, 0), (1, 1e9)])
def test_a_sudden_jump_in_range(rng, factor, shift):
    model = StreamClusterer(3000).partial_fit(blobs(rng, THREE, 6000)[0])
    points, truth = blobs(rng, THREE, 3000)
    points = points * factor + shift
    assert adjusted_rand(model.partial_fit(points).predict(points), truth) > 0.98


def test_groups_a_million_spreads_apart_keep_their_own_clusters(rng):
    points, truth = blobs(rng, [[0, 0], [10, 0], [1e7, 1e7], [1e7, 1e7 + 10]], 4000)
    assert adjusted_rand(labelled(points), truth) > 0.98


def test_outlier_scores_rise_with_distance_and_agree_with_labels(rng):
    model = StreamClusterer(5000).partial_fit(rng.normal(size=(5000, 2)))
    scores = model.outlier_scores([[0, 0], [2.5, 0], [8, 0], [100, 0], [1e308, -1e308]])
    assert (np.diff(scores) > 0).all() and scores[0] > 0 and scores[-1] <= 1
    probes = rng.uniform(-6, 6, (2000, 2))
    assert ((model.outlier_scores(probes) > 0.5) == (model.predict(probes) == -1)).all()


@pytest.mark.parametrize("d", [2, 30])
def test_a_snapshot_describes_its_clusters(rng, d):
    centres = rng.uniform(0, 100, (3, d))
    points, truth = blobs(rng, centres, 9000)
    model = StreamClusterer(9000).partial_fit(points)
    snapshot = model.snapshot
    assert snapshot.noise + sum(cluster.points for cluster in snapshot.clusters) == 9000
    by_id = {cluster.id: cluster for cluster in snapshot.clusters}
    for blob, id in enumerate(model.predict(centres)):
        cluster = by_id.pop(id)
        assert cluster.points == pytest.approx((truth == blob).sum(), rel=0.02)
        np.testing.assert_allclose(cluster.center, centres[blob], atol=0.8)
        assert (cluster.bounds.min < centres[blob]).all() and (
            centres[blob] < cluster.bounds.max
        ).all()
        gaps = np.abs(np.array(cluster.shape.cells) - centres[blob]) - cluster.shape.cell_size
        assert gaps.max() < 6
    assert not by_id


def test_finish_closes_a_part_filled_bucket(rng):
    model = StreamClusterer(10_000).partial_fit(blobs(rng, THREE, 600)[0])
    assert model.snapshot.points_seen == 0
    assert (model.finish().snapshot.points_seen, len(model.snapshot.clusters)) == (600, 3)
    assert model.finish().snapshot.window.points == 600


def test_a_window_that_buckets_do_not_divide_is_exact(rng):
    model, sizes = StreamClusterer(107, 10), set()
    model.partial_fit(rng.random((107, 2)))
    for point in rng.random((300, 1, 2)):
        sizes.add(model.partial_fit(point).snapshot.window.points)
    assert sizes == {107}


@pytest.mark.parametrize(
    ("points", "message"),
    [([[1, np.nan]], "x1 is not a finite"), ([[1, 2, 3]], "2 values"), ([1, 2], "rows")],
)
def test_bad_points_are_refused_whole(points, message):
    model = StreamClusterer(1).partial_fit([[0, 0]])
    for method in (model.partial_fit, model.predict):
        with pytest.raises(ValueError, match=message):
            method(points)
    assert model.snapshot.points_seen == 1


@pytest.mark.parametrize(
    "options",
    [{"window": 0}, {"buckets": 0}, {"threshold": 0.1}, {"cell_size": -1}, {"memory": "1KB"}],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        StreamClusterer(**options)
