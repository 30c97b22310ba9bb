"""Field weights and the threshold, from pairs with no labels.

Between unique sources a record has at most one partner in each, so beaten rivals are known
non-matches. Elsewhere nothing is known, and two assumptions take the place of labels: duplicates
agree on a field more often than they clash on it, and their scores form a hill of their own.
Each fit starts from the prior, so an early mistake is not inherited.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr import state
from shoal.engine.scmr.state import CLASH, FIELD_FEATURES, NUMBERS, WHOLE_FEATURES, Floats

Vector = NDArray[np.float64]
Indexes = NDArray[np.int64]
Mask = NDArray[np.bool_]

P = dict(
    lam=2.0,
    lamf=4.0,
    rounds=4,
    floor=0.03,
    near=9.0,
    r0=0.4,
    r1=0.8,
    pen=6.0,
    depth=0.6,
    K=2.5,
    t0=9.5,
    tu=7.0,
    refine=1,
    sharp=1.0,
    pull=0.3,
    top=13.3,
    off=1.0,
    olam=5.0,
    shift=0.0,
    sigma=0.7,
    slope=1.0,
)
_PRIOR = {
    state.SIMILARITY: 2.0,
    state.PRESENT_SIMILARITY: 7.0,
    state.CONTAINMENT: 1.0,
    state.WORDS: 3.0,
    state.SHARED: 2.0,
    state.CODE: 1.0,
    state.CLASHES: -8.0,
    state.NUMBER_CLASH: -1.5,
    state.SAME_IDENTIFIER: 2.0,
}


class Pairs(NamedTuple):
    """Sampled records, their pairs with their candidates, and the evidence on each pair."""

    sample: Indexes
    left: Indexes
    right: Indexes
    rows: Floats

    def where(self, chosen: Mask | Indexes) -> "Pairs":
        return Pairs(self.sample, self.left[chosen], self.right[chosen], self.rows[chosen])


def prior(threshold: float = 0.0) -> Vector:
    weights = np.zeros(state.FEATURES)
    weights[list(_PRIOR)] = list(_PRIOR.values())
    weights[state.BIAS] = -threshold
    return weights


def _sigmoid(odds: Vector) -> Vector:
    return 1 / (1 + np.exp(-np.clip(odds, -30, 30)))


def _regress(
    rows: Floats, matches: Vector, start: Vector, center: Vector, stiffness: float
) -> Vector:
    """Two Newton steps of a logistic regression that is pulled towards `center`."""
    used = np.flatnonzero(rows.any(axis=0))
    table, weights = rows[:, used].astype(np.float64), start.copy()
    pull = stiffness * np.where(used < WHOLE_FEATURES, P["lam"], P["lamf"])
    pull[0] = 0.3
    for _ in range(2):
        expected = _sigmoid(table @ weights[used])
        slope = table.T @ (matches - expected) - pull * (weights - center)[used]
        curve = (table * (expected * (1 - expected) + 1e-3)[:, None]).T @ table + np.diag(pull)
        step = np.linalg.solve(curve, slope)
        weights[used] += step / max(1.0, np.abs(table @ step).mean() / 2)
    return weights


def _share_out(odds: Vector, left: Indexes, right: Indexes) -> Vector:
    """Each pair's chance of being a match, where a place holds one at most (belief propagation)."""
    ratio = np.exp(np.clip(odds, -30, 25))
    from_right = ratio
    for _ in range(6):
        from_left = ratio / (1 + np.maximum(np.bincount(left, from_right)[left] - from_right, 0))
        from_right = ratio / (1 + np.maximum(np.bincount(right, from_left)[right] - from_left, 0))
    chances: Vector = from_right / (1 + np.bincount(left, from_right)[left])
    return chances


def fit_unique(pairs: Pairs, sources: NDArray[np.int16], taken: Mask) -> Vector:
    """For pairs of two unique sources. In `taken` pairs, one side has a partner already."""
    center = weights = prior(P["tu"])
    if not len(pairs.left):
        return weights
    swap = sources[pairs.left] > sources[pairs.right]
    low, high = np.where(swap, pairs.right, pairs.left), np.where(swap, pairs.left, pairs.right)
    _, once, edge = np.unique(low << 32 | high, return_index=True, return_inverse=True)
    low, high, rows, taken = low[once], high[once], pairs.rows[once], taken[once]
    left = np.unique(low << 16 | sources[high], return_inverse=True)[1]
    right = np.unique(high << 16 | sources[low], return_inverse=True)[1]
    mine, theirs = sources[pairs.left].astype(np.int64), sources[pairs.right]
    _, first, way = np.unique(mine << 16 | theirs, return_index=True, return_inverse=True)
    sampled = np.bincount(sources[pairs.sample])[mine[first]]
    bonus = 0.0
    for _ in range(P["rounds"]):
        chances = _share_out(np.where(taken, -30, rows @ weights + bonus), left, right)
        weights = _regress(rows, chances, weights, center, 1.0)
        # The regression compares matches with all other pairs. But only two free records can be
        # matched in error, so the fewer are free, the less evidence is needed.
        matched = np.bincount(way, chances[edge])
        free = np.maximum(1 - matched / (sampled + 20), P["floor"])
        bonus = -2 * P["off"] * float(matched @ np.log(free) / (matched.sum() + 1e-9))
    weights[state.BIAS] += bonus
    return weights


def _clash_penalties(rows: Floats, firm: Mask, kinds: Indexes) -> Vector:
    """Weights against clashes in the fields that tell near neighbours apart.

    Variants of a product or relatives at an address are alike but for one or two fields. They show
    as clashes that are too common, or come together too often, to be errors in duplicates.
    """
    fields = rows[:, WHOLE_FEATURES:].reshape(-1, state.WEIGHED_FIELDS, FIELD_FEATURES)
    near = rows[:, : state.CLASHES] @ prior()[: state.CLASHES] > P["near"]
    clashes = (np.maximum(fields[near, :, CLASH], fields[near, :, NUMBERS]) * firm).astype(
        np.float64
    )
    clean = np.count_nonzero(~clashes.any(axis=1)) + 4
    together = clashes.T @ clashes
    counts = np.diag(together)
    by_chance = np.outer(counts, counts) / (len(clashes) + 1)
    unlike = np.outer(kinds == state.NAME, kinds == state.DATE)
    linked = np.where((unlike | unlike.T) & (together > 2 * by_chance + 2), together, 0).max(axis=1)
    rate = (counts + 8 * linked + 2) / clean
    penalties = np.zeros((state.WEIGHED_FIELDS, FIELD_FEATURES))
    strength = P["pen"] * firm * np.clip((rate - P["r0"]) / (P["r1"] - P["r0"]), 0, 1)
    penalties[:, CLASH] = -strength
    penalties[:, NUMBERS] = -np.maximum(strength, P["pen"] * firm * 10 / (10 + clean))
    return np.concatenate((np.zeros(WHOLE_FEATURES), penalties.ravel()))


def _valley(scores: Vector, records: int) -> float:
    """The score that parts the hill of duplicates from the slope of other neighbours."""
    levels = np.arange(18, -2, -0.25)
    counts = np.bincount(
        np.clip((18.125 - scores[scores > -2]) * 4, 0, None).astype(np.int64), minlength=82
    )[:80]
    density = np.exp(-0.5 * ((levels[:, None] - levels) / P["sigma"]) ** 2) @ counts
    above, peak = np.cumsum(counts), np.maximum.accumulate(density)
    # A hill far below the scores of near copies, and far higher, is one of other neighbours.
    allowed = (levels <= P["top"]) & (peak <= P["K"] * peak[levels >= 12][-1] + 5)
    allowed &= (density + np.sqrt(density) <= P["depth"] * peak) | (density < 1)
    if not allowed.any():
        return float(min(P["top"], max(P["t0"], levels[above <= records / 250].min(initial=18))))
    cost = (density + 1 + P["pull"] * (levels - P["t0"]) ** 2) / (above + 10)
    return float(levels[allowed][cost[allowed].argmin()])


def fit_open(pairs: Pairs, firm: Mask, kinds: Indexes) -> Vector:
    """For pairs where a source may have duplicates. Clashes count only in `firm` fields."""
    rows = pairs.rows
    weights = center = prior() + _clash_penalties(rows, firm, kinds)
    threshold = _valley(rows @ weights, len(pairs.sample))
    weights[state.BIAS] = -threshold + P["shift"]
    if len(rows):
        for _ in range(P["refine"]):
            weights = _regress(
                rows, _sigmoid(P["sharp"] * 3 * (rows @ weights)), weights, center, P["olam"]
            )
    return weights
