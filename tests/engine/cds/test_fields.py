"""Columns as they really are: rounded, repeated, skewed or idle, and those that are no numbers."""

import msgspec
import numpy as np
import pytest

from shoal.engine import StreamClusterer
from tests.engine.cds.rig import adjusted_rand, blobs, count, labelled

THREE = [[0, 0], [12, 1], [4, 11]]
SEEDS = range(3)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("sigma", [0.3, 1])
@pytest.mark.parametrize("size", [0.01, 1])
def test_a_skewed_hill_is_one_cluster_rounded_or_not(seed, sigma, size):
    values = np.random.default_rng(seed).lognormal(0, sigma, (3200, 1)) * size
    for found in (labelled(values), labelled(values.round(3))):
        assert count(found) == 1 and (found >= 0).mean() > 0.95


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("geo", [None, ("lat", "lon")])
@pytest.mark.parametrize("n", [400, 6000])
def test_two_spots_of_rounded_degrees(seed, geo, n):
    points, truth = blobs(np.random.default_rng(seed), [[52.5, 13.4], [52.52, 13.43]], n, 0.002)
    found = labelled(points.round(3), fields=["lat", "lon"], geo=geo)
    assert count(found) == 2 and adjusted_rand(found, truth) > 0.95


@pytest.mark.parametrize("find", ["groups", "hotspots"])
@pytest.mark.parametrize("n", [30, 9000])
def test_one_point_again_and_again_is_one_cluster(n, find):
    assert set(labelled(np.tile([3.5, -2], (n, 1)), find=find)) == {0}


@pytest.mark.parametrize("seed", SEEDS)
def test_repeats_at_a_clusters_centre_make_no_more_noise(seed):
    points = np.random.default_rng(seed).normal(size=(300, 2))
    found = labelled(np.random.default_rng(0).permutation(np.r_[points, np.zeros((700, 2))]))
    assert count(found) == 1 and (found < 0).sum() <= (labelled(points) < 0).sum() + 1


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("flags", [3, 5, 8, 20])
def test_idle_flags_part_nothing(seed, flags):
    rng = np.random.default_rng(seed)
    points, truth = blobs(rng, THREE, (600, 3000, 10_000)[seed])
    found = labelled(np.c_[points, rng.integers(2, size=(len(points), flags))])
    assert count(found) == 3 and adjusted_rand(found, truth) > 0.97


@pytest.mark.parametrize(("n", "d"), [(700, 2), (20_000, 3), (1500, 6), (9000, 15)])
def test_units_and_the_order_of_fields_change_no_label(n, d):
    """The groups overlap, so that any change in the distances would move some border."""
    rng = np.random.default_rng(d)
    points, _ = blobs(rng, rng.normal(size=(6, d)) * 4 / d**0.5, n)
    points[:, 0], points[:, 1] = np.exp(points[:, 0] / 2), points[:, 1].round(1)
    other = (points * 10.0 ** rng.uniform(-4, 4, d) + rng.normal(size=d))[:, ::-1]
    found = labelled(points)
    assert count(found) > 1 and adjusted_rand(labelled(other), found) > 0.995


@pytest.mark.parametrize("seed", SEEDS)
def test_two_gaussians_that_a_line_separates_in_128_dimensions(seed):
    points, truth = blobs(np.random.default_rng(seed), [np.zeros(128), np.full(128, 0.55)], 2000)
    found = labelled(points)
    assert count(found) == 2 and adjusted_rand(found, truth) > 0.95


def test_groups_that_show_only_in_the_logarithm():
    logs, truth = blobs(np.random.default_rng(0), [[0, 0], [3, 2], [6, 1], [9, 3]], 4000, 0.4)
    assert adjusted_rand(labelled(np.exp(logs)), truth) > 0.95


@pytest.mark.parametrize("find", ["groups", "hotspots"])
@pytest.mark.parametrize("n", [6, 12, 20])
def test_a_few_scattered_points_are_no_cluster(n, find):
    for seed in range(20):
        points = np.random.default_rng(seed).uniform([40.6, -74.1], [40.9, -73.8], (n, 2))
        assert count(labelled(points, fields="ab", geo=("a", "b"), find=find)) == 0


def test_detail_finds_more_clusters_above_0_and_fewer_below():
    points, _ = blobs(np.random.default_rng(0), [[0, 0], [3.2, 0], [20, 0], [20, 3.2]], 1200)
    counts = [count(labelled(points, detail=detail)) for detail in (-3, -1, 0, 1, 3)]
    assert counts == sorted(counts) and counts[0] == 2 and counts[-1] > 4


def segments(rows):
    fields = {"spend": "number", "plan": "category"}
    return StreamClusterer(len(rows), fields=fields).partial_fit(rows)


def test_a_category_parts_what_numbers_do_not_and_is_named():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=1500)
    plans = [rng.choice([("Free", " free"), ("PRO", "pro"), (None, "N/A")][own]) for own in truth]
    model = segments(rows := list(zip(rng.normal(size=1500), plans, strict=True)))
    assert adjusted_rand(model.predict(rows), truth) > 0.97
    named = sorted(map(msgspec.json.encode, (c.categories for c in model.snapshot.clusters)))
    assert named == [b'{"plan":{"%s":1.0}}' % name for name in (b"", b"free", b"pro")]
    assert model.snapshot.fields == ["spend"] and model.predict([[0, "gold"]]) == [-1]


@pytest.mark.parametrize("values", [3, 400])
def test_an_idle_category_leaves_clusters_whole(values):
    rng = np.random.default_rng(0)
    points, truth = blobs(rng, [[0], [15], [40]], 3000)
    rows = [(x, f"plan {rng.integers(values)}") for (x,) in points.tolist()]
    assert adjusted_rand(segments(rows).predict(rows), truth) > 0.97


@pytest.mark.parametrize("length", [8, 384, 1000])
def test_vectors_go_by_their_direction_alone(length):
    rng = np.random.default_rng(0)
    vectors, truth = blobs(rng, rng.normal(size=(6, length)), 1200, 0.15 * length**0.3)
    vectors *= rng.lognormal(0, 2, (1200, 1))
    model = StreamClusterer(1200, fields={"text": "vector"})
    model.predict([[[1] * (length + 1)]])  # a question does not fix the length
    model.partial_fit(vectors)
    found = model.predict([[vector.tolist()] for vector in vectors])
    assert adjusted_rand(found, truth) > 0.95
    for bad, message in (
        ([[[0] * length]], "all 0"),
        ([[[1] * (length + 1)]], f"{length} numbers"),
    ):
        with pytest.raises(ValueError, match=message):
            model.partial_fit(bad)


def test_weights_count_as_so_many_points():
    """The places are an even lattice, so that only the weights show the two hills."""
    places = np.random.default_rng(0).permutation(np.mgrid[-4:14:0.3, -4:4:0.3].reshape(2, -1).T)
    hills = [np.exp(-((places - centre) ** 2).sum(axis=1) / 4) for centre in ([0, 0], [10, 0])]
    weights = 100 * hills[0] + 50 * hills[1] + 0.01
    model = StreamClusterer(len(places), weight="orders").partial_fit(np.c_[places, weights])
    left, right = sorted(model.snapshot.clusters, key=lambda cluster: cluster.center)
    assert [*left.center, *right.center] == pytest.approx([0, 0, 10, 0], abs=0.2)
    assert left.weight == pytest.approx(2 * right.weight, rel=0.1)
    assert model.predict([[0, 0], [10, 0]]).tolist() == [left.id, right.id]
    with pytest.raises(ValueError, match="orders is under 0 in row 1"):
        model.partial_fit([[0, 0, 1], [0, 0, -1]])


@pytest.mark.parametrize("seed", range(4))
def test_orders_of_a_few_items_each_are_one_cluster(seed):
    rng = np.random.default_rng(seed)
    items = rng.geometric(0.5, 4000)
    orders = np.c_[items, (items * rng.lognormal(3, 0.4, 4000)).round(2)]
    assert len(StreamClusterer(4000).partial_fit(orders).snapshot.clusters) == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_few_values_that_are_not_rounded_leave_the_rounded_ones_whole(seed):
    rng = np.random.default_rng(seed)
    centres = np.array([[70, 4.0], [40, 1.5]])[np.arange(2000) % 2]
    points = rng.normal(centres, [1.5, 0.12])
    points[100:] = points[100:].round(1)
    assert len(StreamClusterer(2000, 1).partial_fit(points).snapshot.clusters) == 2
