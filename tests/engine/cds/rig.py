"""Generated points, oracles, and a driver for the keyed model."""

from collections import Counter

import numpy as np

from shoal.engine import StreamClusterer
from shoal.engine.cds.model import ClusterModel
from shoal.engine.stores import MemoryStore
from shoal.schemas.rows import Points
from shoal.schemas.settings.base import Duration
from shoal.schemas.settings.clusters import ClusterSettings, ClusterWindow


def blobs(rng, centres, n, spread=1.0):
    """Shuffled points, and the centre that each belongs to."""
    centres = np.asarray(centres, float)
    truth = rng.integers(len(centres), size=n)
    spreads = np.broadcast_to(spread, len(centres))[truth, None]
    return centres[truth] + rng.normal(size=(n, centres.shape[1])) * spreads, truth


def ring(rng, n, radius, spread):
    angles = rng.uniform(0, 2 * np.pi, n)
    return np.c_[np.cos(angles), np.sin(angles)] * radius + rng.normal(size=(n, 2)) * spread


def labelled(points, **options):
    """The labels that a file gets: one window, and the first."""
    return StreamClusterer(len(points), **options).partial_fit(points).predict(points)


def count(found):
    return len(set(found) - {-1})


def adjusted_rand(found, truth):
    def pairs(labels):
        return sum(n * (n - 1) / 2 for n in Counter(labels).values())

    found, truth = list(found), list(truth)
    ours, theirs = pairs(found), pairs(truth)
    chance = ours * theirs / pairs([0] * len(truth))
    return (pairs(zip(found, truth, strict=True)) - chance) / ((ours + theirs) / 2 - chance)


def minute(**options):
    return ClusterWindow(duration=Duration(60_000), **options)


class Driver:
    def __init__(self, fields=("x", "y"), **options):
        self.settings = ClusterSettings(fields=list(fields), **options)
        self.store = MemoryStore()
        self.model = ClusterModel(self.settings, self.store)
        self.outputs = []

    def feed(self, values, times_ms=None, keys=None, now_ms=0, first=0):
        values = np.array(values, float)
        rows = Points(
            source="in",
            values=values,
            offsets=first + np.arange(len(values)),
            times_ms=None if times_ms is None else np.array(times_ms, np.int64),
            keys=None if keys is None else list(keys),
            message_keys=[b"%d" % row for row in range(len(values))],
        )
        return self.model.process(rows, now_ms)

    def advance(self, now_ms, watermark_ms):
        while self.model.advance(now_ms, watermark_ms):
            pass

    def flush(self):
        self.outputs += self.model.flush()

    def restart(self):
        self.flush()
        self.model = ClusterModel(self.settings, self.store)

    def published(self, topic, key=None):
        self.flush()
        values = [output.value for output in self.outputs if output.topic == topic]
        return [value for value in values if key in (None, value.key)]
