import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from shoal.workers.cli.support.plot import draw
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
