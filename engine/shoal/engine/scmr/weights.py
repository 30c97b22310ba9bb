"""Weights on the evidence: where they start, and the regression that moves them.

There are no labels, so `rivals` and `valley` each make their own. Every fit starts from the prior,
so that an early mistake is not inherited. A score is the weighted evidence, in log-odds.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from shoal.engine.scmr import state
from shoal.engine.scmr.state import WHOLE_FEATURES, Floats

Vector = NDArray[np.floating]
Indexes = NDArray[np.int64]
Mask = NDArray[np.bool_]

LEVELS = np.arange(18, -12, -0.25)  # of scores, for histograms
# Under the prior, copies score about 14, and records that share half their text about 5.
_PRIOR = {
    state.SIMILARITY: 2.0,
    state.PRESENT_SIMILARITY: 7.0,
    state.CONTAINMENT: 1.0,
    state.WORDS: 3.0,
    state.SHARED: 2.0,
    state.CODE: 1.0,
    state.SAME_IDENTIFIER: 2.0,
    state.CLASHES: -8.0,
    state.NUMBER_CLASH: -1.5,
}
_NEAR = 9.0
_libraries = cache(ThreadpoolController)
_limiting = threading.Lock()  # the limit is process-wide: two at once would restore it wrongly


class Pairs(NamedTuple):
    """Sampled records, their pairs with their candidates, and the evidence on each pair."""

    sample: Indexes
    left: Indexes
    right: Indexes
    rows: Floats

    def where(self, chosen: Mask) -> "Pairs":
        if chosen.all():
            return self
        return Pairs(self.sample, self.left[chosen], self.right[chosen], self.rows[chosen])


@contextmanager
def one_thread() -> Iterator[None]:
    """These tables are too small to gain from BLAS's threads, which spin long after each use."""
    with _limiting, _libraries().limit(limits=1, user_api="blas"):
        yield


def prior(threshold: float = 0.0) -> Floats:
    weights = np.zeros(state.FEATURES, np.float32)
    weights[list(_PRIOR)] = list(_PRIOR.values())
    weights[state.BIAS] = -threshold
    return weights


def by_field(rows: Floats) -> Floats:
    return rows[:, WHOLE_FEATURES:].reshape(-1, state.WEIGHED_FIELDS, state.FIELD_FEATURES)


def are_near(rows: Floats) -> Mask:
    """Which pairs would match, clashes aside."""
    return rows[:, : state.CLASHES] @ prior()[: state.CLASHES] > _NEAR


def sigmoid(scores: Vector) -> Vector:
    chances: Vector = 1 / (1 + np.exp(-np.clip(scores, -30, 30)))
    return chances


def regress(rows: Floats, matches: Vector, start: Floats, center: Floats, pull: float) -> Floats:
    """Two Newton steps of a logistic regression that is pulled towards `center`."""
    used = int(np.flatnonzero(np.ones(len(rows), np.float32) @ rows)[-1]) + 1
    table, weights = rows[:, :used], start.copy()
    pulls = pull * np.where(np.arange(used) < WHOLE_FEATURES, 1.0, 3.0)
    pulls[state.BIAS] = 0.3
    for _ in range(2):
        expected = sigmoid(table @ weights[:used])
        slope = (matches - expected).astype(np.float32) @ table - pulls * (weights - center)[:used]
        scaled = table * np.sqrt(expected * (1 - expected) + 1e-3)[:, None]
        step = np.linalg.solve(scaled.T @ scaled + np.diag(pulls), slope).astype(np.float32)
        weights[:used] += step / max(1.0, float(np.abs(table @ step).mean()) / 2)
    return weights


def level_of(scores: Vector) -> Indexes:
    """Each score's place in `LEVELS`, or one past the last."""
    places: Indexes = np.clip((LEVELS[0] - scores) * 4 + 0.5, 0, len(LEVELS)).astype(np.int64)
    return places


def histogram(scores: Vector) -> Indexes:
    return np.bincount(level_of(scores), minlength=len(LEVELS) + 1)[:-1]


def smooth(counts: Indexes | Vector, width: float) -> Vector:
    return np.convolve(counts, np.exp(-0.5 * (np.arange(-16, 17) / 4 / width) ** 2), mode="same")
