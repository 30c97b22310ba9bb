"""Weights and threshold for pairs where a record may have any number of partners.

No pair is known not to match, so two assumptions take the place of labels: duplicates agree on a
field more often than they clash on it, and their scores form a hill of their own.
"""

import numpy as np

from shoal.engine.scmr import state
from shoal.engine.scmr.state import CLASH, NUMBERS, Floats
from shoal.engine.scmr.weights import (
    LEVELS,
    Indexes,
    Mask,
    Pairs,
    Vector,
    are_near,
    by_field,
    histogram,
    prior,
    regress,
    sigmoid,
    smooth,
)

THRESHOLD = 9.5  # while there is little to learn from
_HIGHEST, _LOWEST = 13.0, 3.0  # copies score above the first, so they always match
_PENALTY = 6.0  # of a clash in a field that tells neighbours apart
_ERRORS, _NEIGHBOURS = 0.4, 0.8  # clashing pairs for each clean one: no penalty, and the whole
_FEW = 200  # pairs, too few for a regression


def _clash_penalties(rows: Floats, firm: Mask, kinds: Indexes) -> Floats:
    """Weights, by field, against differences in the fields that tell near neighbours apart.

    Variants of a product or relatives at an address are alike but for one or two fields. They show
    as clashes that are too common, or come together too often, to be errors in duplicates.
    """
    near = by_field(rows[are_near(rows)])
    clashes = np.maximum(near[:, :, CLASH], near[:, :, NUMBERS]) * firm
    clashing = clashes.any(axis=1)
    clean = np.count_nonzero(~clashing) + 4
    together = clashes.T @ clashes
    counts = np.diag(together)

    # Errors in a name and in a date are unrelated, so these two clash together only in relatives.
    alone = counts[:, None] - together
    neither = len(clashes) - together - alone - alone.T
    unrelated = np.outer(kinds == state.NAME, kinds == state.DATE)
    linked = (unrelated | unrelated.T) & (together * neither > 5 * (alone + 2) * (alone.T + 2))

    # A clash counts against a field only if no field with more clashes accounts for the pair.
    order = np.argsort(-counts, kind="stable")
    blamed = np.bincount(order[clashes[:, order].argmax(axis=1)][clashing], minlength=len(order))
    rate = (blamed + 8 * (together * linked).max(axis=1) + 2) / clean
    strength = _PENALTY * firm * np.clip((rate - _ERRORS) / (_NEIGHBOURS - _ERRORS), 0, 1)
    penalties = np.zeros((state.WEIGHED_FIELDS, state.FIELD_FEATURES), np.float32)
    penalties[:, CLASH] = -strength
    penalties[:, state.BOTH], penalties[:, state.HIGH] = -strength / 2, strength / 2
    # Numbers that differ count in full until there are clean pairs to compare with.
    penalties[:, NUMBERS] = -np.maximum(strength, _PENALTY * firm * 10 / (10 + clean))
    return penalties


def _valley(scores: Vector, records: int, lowest: float) -> float:
    """The score that parts the hill of duplicates from the slope of other neighbours."""
    counts = histogram(scores)
    width = 0.7 + 40 / (100 + counts[LEVELS > THRESHOLD].sum())  # wider for a small hill
    density = smooth(counts, width) * 0.7 / width
    above, peak = np.cumsum(counts), np.maximum.accumulate(density)
    # A hill that is far higher than at the scores of copies is one of other neighbours.
    valley = (LEVELS <= _HIGHEST) & (peak <= 2.5 * peak[LEVELS >= _HIGHEST][-1] + 5)
    valley &= (density + np.sqrt(density) <= 0.6 * peak) | (density < 1)
    floor = np.minimum.accumulate(np.where(valley, density, np.inf))
    beyond = np.logical_or.accumulate(density > 1.4 * floor + 2 * np.sqrt(floor) + 2)
    valley &= ~beyond & (lowest <= LEVELS)
    if valley.any():
        cost = (density + 1 + 2 * (LEVELS - THRESHOLD) ** 2) / (above + 10)
        return float(LEVELS[valley][cost[valley].argmin()])
    # With no sign of duplicates, merge next to nothing.
    high = (LEVELS <= _HIGHEST) & (LEVELS >= THRESHOLD)
    cost = np.where(above <= records / 250, LEVELS - LEVELS[0], density)
    return float(LEVELS[high][cost[high].argmin()])


def fit_valley(pairs: Pairs, firm: Mask, kinds: Indexes) -> Floats:
    """`firm` and `kinds` describe the fields that have weights of their own."""
    weights, rows = prior(), pairs.rows
    penalties = _clash_penalties(rows, firm, kinds)
    weights[state.WHOLE_FEATURES :] = penalties.ravel()
    # Where near neighbours are known not to match, a deeper valley lies beyond some of them.
    lowest = _LOWEST - 0.9 * float(penalties[:, CLASH].min())
    weights[state.BIAS] = 0.5 - _valley(rows @ weights, len(pairs.sample), lowest)
    if len(rows) < _FEW:
        return weights
    return regress(rows, sigmoid(3 * (rows @ weights)), weights, weights, 8)
