"""Field weights and the threshold, from pairs with no labels.

Between unique sources a record has at most one partner in each, so beaten rivals are known
non-matches. Elsewhere nothing is known, and two assumptions take the place of labels: duplicates
agree on a field more often than they clash on it, and their scores form a hill of their own.
Each fit starts from the prior, so an early mistake is not inherited.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.engine.compiled import kernel
from shoal.engine.scmr import state
from shoal.engine.scmr.state import CLASH, FIELD_FEATURES, NUMBERS, WHOLE_FEATURES, Floats

Vector = NDArray[np.float64]
Indexes = NDArray[np.int64]
Mask = NDArray[np.bool_]

P = dict(
    bs=0.9,
    sw=0.8,
    hi=0.5,
    fl=0.8,
    ent=1,
    bottom=3.0,
    rise=1.4,
    mp=0.005,
    drift=0.5,
    q=90,
    lam=1.0,
    lamf=3.0,
    rounds=2,
    floor=0.03,
    near=9.0,
    r0=0.4,
    r1=0.8,
    pen=6.0,
    depth=0.6,
    K=2.5,
    t0=9.5,
    tu=6.0,
    tp=1.5,
    n0=100,
    qc=0.8,
    ex=2,
    p=0.55,
    s0=20,
    refine=1,
    sharp=1.0,
    pull=0.7,
    top=13.3,
    off=1.0,
    olam=8.0,
    shift=0.5,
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


def _regress(rows: Floats, matches: Vector, start: Vector, center: Vector, pull: float) -> Vector:
    """Two Newton steps of a logistic regression that is pulled towards `center`."""
    used = np.arange(np.flatnonzero(np.ones(len(rows), np.float32) @ rows)[-1] + 1)
    table, weights = rows[:, : len(used)], start.copy()
    pulls = pull * np.where(used < WHOLE_FEATURES, P["lam"], P["lamf"])
    pulls[state.BIAS] = 0.3
    for _ in range(2):
        expected = _sigmoid(table @ weights[used].astype(np.float32))
        slope = (matches - expected).astype(np.float32) @ table - pulls * (weights - center)[used]
        scaled = table * np.sqrt(expected * (1 - expected) + 1e-3)[:, None]
        step = np.linalg.solve(scaled.T @ scaled + np.diag(pulls), slope)
        weights[used] += step / max(1.0, np.abs(table @ step.astype(np.float32)).mean() / 2)
    return weights


@kernel
def _best_first(order: Indexes, left: Indexes, right: Indexes, chosen: Mask, full: Mask) -> None:
    for pair in order:
        if not full[2 * left[pair]] and not full[2 * right[pair] + 1]:
            chosen[pair] = full[2 * left[pair]] = full[2 * right[pair] + 1] = True


_LEVELS = np.arange(18, -12, -0.25)


def _level(scores: Vector) -> Indexes:
    """Each score's place in `_LEVELS`, or one past the last."""
    return np.clip((_LEVELS[0] - scores) * 4 + 0.5, 0, len(_LEVELS)).astype(np.int64)


def _histogram(scores: Vector) -> Indexes:
    return np.bincount(_level(scores), minlength=len(_LEVELS) + 1)[:-1]


def _smooth(counts: Indexes | Vector, width: float) -> Vector:
    bell = np.exp(-0.5 * (np.arange(-16, 17) / 4 / width) ** 2)
    return np.convolve(counts, bell, mode="same")


def _decoy_threshold(scores: Vector, chosen: Mask, both_free: Vector) -> float:
    """The score under which most chosen pairs are chance.

    A chance pair is chosen only if both its records are still free, and is a rival otherwise. So
    the rivals at a score tell how many of the pairs chosen at that score are chance.
    """
    rivals, free = _histogram(scores[~chosen]), np.minimum(both_free, P["qc"])
    chance, picked = (
        _smooth(rivals * free / (1 - free), 1.0),
        _smooth(_histogram(scores[chosen]), 1.0),
    )
    # Where all are chance the two should be equal; families of like records make it overcount.
    low = chance > picked
    excess = np.clip(chance[low].sum() / (picked[low].sum() + 1), 1, P["ex"])
    gain = np.cumsum(P["p"] * excess * picked - chance)
    found = _LEVELS[(gain >= gain.max() - 0.5).argmax()] - 0.25
    trust = rivals.sum() / (rivals.sum() + P["n0"])
    return float(trust * found + (1 - trust) * P["tp"])


def fit_across(pairs: Pairs, sources: NDArray[np.int16], sparse: Mask, taken: Mask) -> Vector:
    """For pairs across sources, of which one or both are sparse. In `taken` pairs, one side has a partner already."""
    center = weights = prior(P["tu"])
    if not len(pairs.left):
        return prior(P["tu"] + P["tp"])
    swap = sources[pairs.left] > sources[pairs.right]
    low, high = np.where(swap, pairs.right, pairs.left), np.where(swap, pairs.left, pairs.right)
    _, once, edge = np.unique(low << 32 | high, return_index=True, return_inverse=True)
    low, high, rows, taken = low[once], high[once], pairs.rows[once], taken[once]

    def places(records: Indexes, others: Indexes) -> Indexes:
        """A record has one place for each sparse source, and any number for the rest."""
        named = np.where(sparse[sources[others]], records << 16 | sources[others], ~once)
        return np.unique(named, return_inverse=True)[1]

    left, right = places(low, high), places(high, low)
    mine, theirs = sources[pairs.left].astype(np.int64), sources[pairs.right]
    _, first, way = np.unique(mine << 16 | theirs, return_index=True, return_inverse=True)
    sampled = np.bincount(sources[pairs.sample])[mine[first], None] + P["s0"]
    for last in (*[False] * P["rounds"], True):
        scores, chosen = rows @ weights.astype(np.float32), np.zeros(len(rows), np.bool_)
        order = np.argsort(-scores)
        _best_first(order[~taken[order]], left, right, chosen, np.zeros(2 * len(rows), np.bool_))
        cells, size = (
            way * (len(_LEVELS) + 1) + _level(scores)[edge],
            len(first) * (len(_LEVELS) + 1),
        )
        matched = (
            np.bincount(cells, chosen[edge], size).reshape(len(first), -1).cumsum(axis=1)[:, :-1]
        )
        free = np.log(np.maximum(1 - matched / sampled, 0.02))
        free *= sparse[theirs[first], None]
        both_free = np.exp(2 * (matched * free).sum(axis=0) / (matched.sum(axis=0) + 1e-9))
        threshold = _decoy_threshold(scores, chosen, both_free)
        if not last:
            weights = _regress(rows, chosen * _sigmoid(scores - threshold), weights, center, 1.0)
    weights[state.BIAS] -= threshold
    trust = len(rows) / (len(rows) + P["n0"]) if len(rows) < 400 else 1
    return trust * weights + (1 - trust) * prior(P["tu"] + P["tp"])


def by_field(rows: Floats) -> Floats:
    return rows[:, WHOLE_FEATURES:].reshape(-1, state.WEIGHED_FIELDS, FIELD_FEATURES)


def are_near(rows: Floats) -> Mask:
    """Which pairs would match, clashes aside."""
    return rows[:, : state.CLASHES] @ prior()[: state.CLASHES] > P["near"]


def _clash_penalties(rows: Floats, firm: Mask, kinds: Indexes) -> Vector:
    """Weights against clashes in the fields that tell near neighbours apart.

    Variants of a product or relatives at an address are alike but for one or two fields. They show
    as clashes that are too common, or come together too often, to be errors in duplicates.
    """
    fields = by_field(rows)
    near = are_near(rows)
    clashes = (np.maximum(fields[near, :, CLASH], fields[near, :, NUMBERS]) * firm).astype(
        np.float64
    )
    clean = np.count_nonzero(~clashes.any(axis=1)) + 4
    together = clashes.T @ clashes
    counts = np.diag(together)
    alone = counts[:, None] - together
    odds_ratio = (
        together * (len(clashes) - together - alone - alone.T) / ((alone + 2) * (alone.T + 2))
    )
    unlike = np.outer(kinds == state.NAME, kinds == state.DATE)
    linked = np.where((unlike | unlike.T) & (odds_ratio > 5), together, 0).max(axis=1)
    # A clash counts against a field only if no field with more clashes accounts for the pair.
    order = np.argsort(-counts, kind="stable")
    first = order[clashes[:, order].argmax(axis=1)][clashes.any(axis=1)]
    rate = (np.bincount(first, minlength=len(counts)) + 8 * linked + 2) / clean
    penalties = np.zeros((state.WEIGHED_FIELDS, FIELD_FEATURES))
    strength = P["pen"] * firm * np.clip((rate - P["r0"]) / (P["r1"] - P["r0"]), 0, 1)
    penalties[:, CLASH] = -strength
    penalties[:, state.BOTH], penalties[:, state.HIGH] = -strength * P["hi"], strength * P["hi"]
    penalties[:, NUMBERS] = -np.maximum(strength, P["pen"] * firm * 10 / (10 + clean))
    return np.concatenate((np.zeros(WHOLE_FEATURES), penalties.ravel()))


def _valley(scores: Vector, records: int, bottom: float) -> float:
    """The score that parts the hill of duplicates from the slope of other neighbours."""
    levels = _LEVELS
    counts = _histogram(scores)
    width = P["sigma"] + P["sw"] * 100 / (100 + counts[levels > P["t0"]].sum())
    density = _smooth(counts, width) * P["sigma"] / width
    above, peak = np.cumsum(counts), np.maximum.accumulate(density)
    # A hill far below the scores of near copies, and far higher, is one of other neighbours.
    allowed = (levels <= P["top"]) & (peak <= P["K"] * peak[levels >= 13][-1] + 5)
    allowed &= (density + np.sqrt(density) <= P["depth"] * peak) | (density < 1)
    lowest = np.minimum.accumulate(np.where(allowed, density, np.inf))
    allowed &= (levels >= bottom) & ~np.logical_or.accumulate(
        density > P["rise"] * lowest + 2 * np.sqrt(lowest) + 2
    )
    if not allowed.any():
        return float(min(P["top"], max(P["t0"], levels[above <= records / 250].min(initial=18))))
    cost = (density + 1 + (P["pull"] + density * P["mp"]) * (levels - P["t0"]) ** 2) / (above + 10)
    return float(levels[allowed][cost[allowed].argmin()])


def fit_open(pairs: Pairs, firm: Mask, kinds: Indexes) -> Vector:
    """For pairs where a source may have duplicates. Clashes count only in `firm` fields."""
    rows = pairs.rows
    weights = center = prior() + _clash_penalties(rows, firm, kinds)
    # Where near neighbours are known not to match, a deeper valley lies beyond some of them.
    bottom = P["bottom"] - P["bs"] * weights[WHOLE_FEATURES + CLASH :: FIELD_FEATURES].min()
    threshold = _valley(rows @ weights, len(pairs.sample), bottom)
    weights[state.BIAS] = -threshold + P["shift"]
    if len(rows) >= 200:
        for _ in range(P["refine"]):
            weights = _regress(
                rows, _sigmoid(P["sharp"] * 3 * (rows @ weights)), weights, center, P["olam"]
            )
    return weights
