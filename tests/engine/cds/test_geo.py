import itertools

import numpy as np
import pytest

from shoal.engine import StreamClusterer
from shoal.schemas.settings.clusters import Geo
from tests.engine.cds.rig import Driver, adjusted_rand, blobs, ring

GEO = Geo(latitude="lat", longitude="lon")


def fitted(points, **options):
    fields = ["lat", "lon", "depth"][: points.shape[1]]
    return StreamClusterer(len(points), fields=fields, geo=GEO, **options).partial_fit(points)


def area(ring):
    return sum(x * y2 - x2 * y for (x, y), (x2, y2) in itertools.pairwise(ring)) / 2


def covers(outline, lon, lat):
    sides = (s for rings in outline.coordinates for r in rings for s in itertools.pairwise(r))
    return sum((y > lat) != (y2 > lat) and x > lon for (x, y), (_, y2) in sides) % 2 == 1


@pytest.mark.parametrize("options", [{}, {"cell_size": 10_000, "threshold": 0.001}])
def test_a_cluster_across_longitude_180_is_one(options):
    points = np.random.default_rng(0).normal([-17, 180], 0.1, (4000, 2))
    points[:, 1] = (points[:, 1] + 180) % 360 - 180
    [cluster] = fitted(points, **options).snapshot.clusters
    assert cluster.center[0] == pytest.approx(-17, abs=0.03) and abs(cluster.center[1]) > 179.97
    assert 179 < cluster.bounds.min[1] < 180 and -180 < cluster.bounds.max[1] < -179
    assert cluster.radius_m == pytest.approx(15_400, rel=0.12)
    assert covers(cluster.outline, 179.95, -17) and covers(cluster.outline, -179.95, -17)
    assert not covers(cluster.outline, 0, -17)


def test_a_cluster_around_the_pole_is_one():
    rng = np.random.default_rng(0)
    points = np.c_[90 - rng.rayleigh(0.5, 3000), rng.uniform(-180, 180, 3000)]
    [cluster] = fitted(points).snapshot.clusters
    assert cluster.center[0] > 89.9 and 89.9 < cluster.bounds.max[0] <= 90


def test_an_outline_is_geojson_with_holes():
    points = ring(np.random.default_rng(0), 5000, 0.05, 0.004) + np.array([48, 11])
    [cluster] = fitted(points).snapshot.clusters
    outer, *holes = max(cluster.outline.coordinates, key=lambda rings: area(rings[0]))
    assert outer[0] == outer[-1] and area(outer) > 0 and holes and all(area(h) < 0 for h in holes)
    assert not covers(cluster.outline, 11, 48)
    assert np.mean([covers(cluster.outline, lon, lat) for lat, lon in points[:300]]) > 0.9


def test_hotspots_in_a_city_stand_out_from_its_scatter():
    rng = np.random.default_rng(0)
    points, truth = blobs(rng, [[52.50, 13.40], [52.53, 13.35], [52.48, 13.46]], 6000, 0.003)
    points[::10], truth[::10] = rng.uniform([52.45, 13.3], [52.56, 13.5], (600, 2)), -1
    assert adjusted_rand(fitted(points).predict(points), truth) > 0.93


def test_other_fields_count_beside_the_place():
    points, truth = blobs(np.random.default_rng(0), [[10, 20, 5], [10, 20, 9]], 3000, 0.2)
    model = fitted(points)
    assert adjusted_rand(model.predict(points), truth) > 0.98
    assert sorted(round(cluster.center[2]) for cluster in model.snapshot.clusters) == [5, 9]


def test_degrees_out_of_range_are_refused():
    driver = Driver(["lat", "lon"], geo=GEO)
    refusals = driver.feed([[91, 0], [0, 350], [0, -400]])
    assert [(r.offset, r.field) for r in refusals] == [(0, "lat"), (2, "lon")]
    assert driver.model.metrics().points == 1
    with pytest.raises(ValueError, match="lat is out of range"):
        fitted(np.array([[91.0, 0]]))
