import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from shoal.schemas.settings.clusters import ClusterSettings, Geo
from shoal.workers.cli.cluster.plot import draw, draw_model
from tests.engine.cds.rig import blobs


def shows(path, colour):
    return (np.abs(imread(path)[..., :3] - to_rgb(colour)).max(axis=2) < 0.03).any()


@pytest.mark.parametrize("d", [1, 2, 3, 40])
def test_each_cluster_has_its_colour_despite_a_far_outlier(tmp_path, d):
    points, labels = blobs(np.random.default_rng(0), np.outer([0, 9], np.ones(d)), 2000)
    points[0], labels[0] = 1e300, -1
    draw(points, labels, [f"$_{{{j}$" for j in range(d)], tmp_path / "a.png")
    assert shows(tmp_path / "a.png", "#2f6fde") and shows(tmp_path / "a.png", "#f08c1a")


@pytest.mark.parametrize(("n", "d"), [(0, 2), (1, 1), (3, 2), (3, 5)])
def test_noise_alone_is_drawn_in_no_cluster_colour(tmp_path, n, d):
    draw(np.ones((n, d)), np.full(n, -1), list("abcde")[:d], tmp_path / "a.png")
    assert not shows(tmp_path / "a.png", "#2f6fde")


def test_a_map_has_longitude_across_and_true_proportions(tmp_path):
    """At latitude 60, 4 degrees of longitude by 1 of latitude are twice as wide as high."""
    places = np.random.default_rng(0).uniform([59.5, 178], [60.5, 182], (20_000, 2))
    places[:, 1] = (places[:, 1] + 180) % 360 - 180
    settings = ClusterSettings(fields=["lat", "lon"], geo=Geo(latitude="lat", longitude="lon"))
    draw_model(settings, places, np.zeros(len(places), int), tmp_path / "a.png")
    image = imread(tmp_path / "a.png")
    high, wide = np.ptp(np.nonzero(image[..., 2] - image[..., 0] > 0.5), axis=1)
    assert wide / high == pytest.approx(2, rel=0.03)
