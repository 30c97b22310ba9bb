import numpy as np
import pytest

from shoal.engine import StreamClusterer
from tests.engine.cds.rig import blobs, ring


def changes(model):
    """Takes the events since the last call, but for those about the grid."""
    events = [(e.type, e.cluster, e.others) for e in model.events if e.type != "regridded"]
    model.events.clear()
    return events


@pytest.mark.parametrize(("window", "seed"), [(1000, 0), (3700, 1), (3700, 2), (20_000, 3)])
def test_a_steady_stream_has_no_events(window, seed):
    rng = np.random.default_rng(seed)

    def draw(n):
        parts = ring(rng, n * 4 // 10, 2, 0.1), blobs(rng, [[5, 0], [4, 4]], n * 55 // 100, 0.3)[0]
        return rng.permutation(np.concatenate([*parts, rng.uniform(-4, 7, (n // 20, 2))]))

    model = StreamClusterer(window).partial_fit(draw(2 * window))
    changes(model)
    assert len(model.snapshot.clusters) == 3
    model.partial_fit(draw(10 * window))
    assert changes(model) == []


@pytest.mark.parametrize("d", [2, 12])
def test_ids_last_while_clusters_move_and_grow(d):
    rng = np.random.default_rng(0)
    centres = np.array([np.zeros(d), np.full(d, 12.0)])
    model = StreamClusterer(2000).partial_fit(blobs(rng, centres, 2000)[0])
    ids = model.predict(centres).tolist()
    changes(model)
    for step in range(150):
        size = 1.02**step
        model.partial_fit(blobs(rng, centres + 0.05 * step, 200)[0] * size)
        assert changes(model) == []
    assert model.predict((centres + 0.05 * step) * size / 1.1).tolist() == ids


def test_an_id_is_never_used_again():
    rng = np.random.default_rng(0)
    a, b, c = [0, 0], [20, 0], [10, 20]
    model = StreamClusterer(1000).partial_fit(blobs(rng, [a, b], 1000)[0])
    id_a, id_b = model.predict([a, b])
    changes(model)
    model.partial_fit(blobs(rng, [b], 1500)[0])
    assert changes(model) == [("ended", id_a, [])]
    model.partial_fit(blobs(rng, [b, c], 1000)[0])
    assert changes(model) == [("born", 2, [])]
    assert model.predict([a, b, c]).tolist() == [-1, id_b, 2]


def test_clusters_merge_and_split_once():
    rng = np.random.default_rng(0)
    model = StreamClusterer(3000).partial_fit(blobs(rng, [[-5, 0], [5, 0]], 3000)[0])
    changes(model)
    for x in np.linspace(5, 0, 80):
        model.partial_fit(blobs(rng, [[-x, 0], [x, 0]], 300)[0])
    [(kind, kept, gone)] = changes(model)
    assert kind == "merged" and {kept, *gone} == {0, 1}
    for x in np.linspace(0, 5, 80):
        model.partial_fit(blobs(rng, [[-x, 0], [x, 0]], 300)[0])
    assert changes(model) == [("split", kept, [2])]


def test_ids_last_in_a_window_of_one_bucket():
    rng = np.random.default_rng(0)
    model = StreamClusterer(500, 1).partial_fit(blobs(rng, [[0] * 5, [9] * 5], 5000)[0])
    assert [kind for kind, *_ in changes(model)] == ["born", "born"]
