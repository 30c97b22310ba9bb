"""Weights and threshold for pairs across sources, of which one or both are sparse.

A record has at most one partner in a sparse source. So when pairs are chosen best first, those
that lose are known non-matches, and they teach both the weights and the threshold.
"""

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import kernel
from shoal.engine.scmr.state import BIAS, Floats
from shoal.engine.scmr.weights import (
    LEVELS,
    Indexes,
    Mask,
    Pairs,
    Vector,
    histogram,
    level_of,
    prior,
    regress,
    sigmoid,
    smooth,
)

THRESHOLD = 7.5  # while there is little to learn from
_CENTER = 6.0
_FIRST_THRESHOLD = 4.0  # at most, for the matches that teach the first round
_ROUNDS = 3
_FEW = 100  # pairs, at which the data and the prior count alike
_TOLERATED = 0.6  # the share of chance pairs at the threshold


@kernel
def _best_first(order: Indexes, left: Indexes, right: Indexes, chosen: Mask, full: Mask) -> None:
    for pair in order:
        if not full[2 * left[pair]] and not full[2 * right[pair] + 1]:
            chosen[pair] = full[2 * left[pair]] = full[2 * right[pair] + 1] = True


def _threshold(scores: Vector, chosen: Mask, both_free: Vector) -> float:
    """The score under which most chosen pairs are chance.

    A chance pair is chosen only if both its records are still free, and is a rival otherwise. So
    the rivals at a score tell how many of the pairs chosen at that score are chance.
    """
    rivals, free = histogram(scores[~chosen]), np.minimum(both_free, 0.8)
    chance, picked = smooth(rivals * free / (1 - free), 1), smooth(histogram(scores[chosen]), 1)
    # Where all are chance the two should be equal; families of like records make it overcount.
    low = chance > picked
    excess = np.clip(chance[low].sum() / (picked[low].sum() + 1), 1, 3)
    gain = np.cumsum(_TOLERATED * excess * picked - chance)
    found = LEVELS[(gain >= gain.max() - 0.5).argmax()] - 0.25
    trust = rivals.sum() / (rivals.sum() + _FEW)
    return float(trust * found + (1 - trust) * (THRESHOLD - _CENTER))


def fit_rivals(pairs: Pairs, sources: NDArray[np.int16], sparse: Mask, taken: Mask) -> Floats:
    """In `taken` pairs, one side has a partner already."""
    if not len(pairs.left):
        return prior(THRESHOLD)
    mine, theirs = sources[pairs.left].astype(np.int64), sources[pairs.right]
    low = np.where(mine > theirs, pairs.right, pairs.left)
    high = pairs.left + pairs.right - low
    _, once, edge = np.unique(low << 32 | high, return_index=True, return_inverse=True)
    low, high, rows, taken = low[once], high[once], pairs.rows[once], taken[once]

    def places(records: Indexes, others: Indexes) -> Indexes:
        """A record has one place for each sparse source, and any number for the rest."""
        named = np.where(sparse[sources[others]], records << 16 | sources[others], ~once)
        return np.unique(named, return_inverse=True)[1]

    left, right = places(low, high), places(high, low)
    # A way leads from the sampled records of one source to another source.
    _, ways, way = np.unique(mine << 16 | theirs, return_index=True, return_inverse=True)
    sampled = np.bincount(sources[pairs.sample])[mine[ways], None] + 20

    def choose(scores: Vector) -> tuple[Mask, float]:
        order, chosen = np.argsort(-scores), np.zeros(len(rows), np.bool_)
        _best_first(order[~taken[order]], left, right, chosen, np.zeros(2 * len(rows), np.bool_))
        width = len(LEVELS) + 1
        matched = np.bincount(way * width + level_of(scores)[edge], chosen[edge], len(ways) * width)
        above = matched.reshape(-1, width).cumsum(axis=1)[:, :-1]
        free = np.log(np.maximum(1 - above / sampled, 0.02)) * sparse[theirs[ways], None]
        both_free = np.exp(2 * (above * free).sum(axis=0) / (above.sum(axis=0) + 1e-9))
        return chosen, _threshold(scores, chosen, both_free)

    center = weights = prior(_CENTER)
    for done in range(_ROUNDS):
        chosen, threshold = choose(scores := rows @ weights)
        if not done:  # a high one would teach that few pairs match, and so confirm itself
            threshold = min(threshold, _FIRST_THRESHOLD - _CENTER)
        matches = chosen * sigmoid(1.5 * (scores - threshold))
        weights = regress(rows, matches, weights, center, 0.3)
    weights[BIAS] -= choose(rows @ weights)[1]
    if len(rows) < 4 * _FEW:
        weights += (prior(THRESHOLD) - weights) * _FEW / (len(rows) + _FEW)
    return weights
