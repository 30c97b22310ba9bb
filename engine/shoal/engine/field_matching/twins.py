"""Rows that describe the same thing. Fields that agree in them correspond, whatever their names.

This is the idea of DUMAS (Bilke and Naumann, 2005).
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from math import log

import numpy as np
from numpy.typing import NDArray

from shoal.engine.field_matching.terms import normalized
from shoal.schemas.values.durations import parse_duration_s

Texts = dict[str, str]
Row = dict[str, frozenset[str]]  # the terms of each field
_MAX_ROWS_A_TERM = 8  # commoner terms find no candidates, which bounds the work for each row
_MAX_FIELDS_A_TERM = 8
_LEAST_NUMBERS = 10


def agreement(twins: list[tuple[Row, Row]]) -> dict[tuple[str, str], float]:
    """For pairs of fields, how much more they agree in twin rows than in unrelated ones."""
    gains: dict[tuple[str, str], float] = defaultdict(float)
    for (ours, twin), (_, unrelated) in zip(twins, twins[1:] + twins[:1], strict=True):
        for sign, theirs in ((1, twin), (-1, unrelated)):
            for pair, overlap in _overlaps(ours, theirs):
                gains[pair] += sign * overlap
    filled = [Counter(name for pair in twins for name in pair[side]) for side in (0, 1)]
    # The 3 keeps a few chance twins from deciding anything.
    return {
        (a, b): min(1, gain / (filled[0][a] * filled[1][b] / len(twins) + 3))
        for (a, b), gain in gains.items()
        if gain > 0
    }


def correlation(twins: list[tuple[Texts, Texts]]) -> dict[tuple[str, str], float]:
    """For pairs of numeric fields, how far they rise together in twin rows, in any units."""
    ours, theirs = (_numbers([pair[side] for pair in twins]) for side in (0, 1))
    found = {}
    for (a, left), (b, right) in product(ours.items(), theirs.items()):
        both = ~np.isnan(left + right)
        if both.sum() >= _LEAST_NUMBERS:
            # Kendall's tau, on each row and the next, so that a few mistyped values matter little.
            turns = np.sign(np.diff(left[both])) * np.sign(np.diff(right[both]))
            found[a, b] = max(0.0, float(turns.sum() / (len(turns) + 3))) ** 2
    return found


def _numbers(rows: list[Texts]) -> dict[str, NDArray[np.float64]]:
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {n: np.array([parse_duration_s(row.get(n)) for row in rows], float) for n in names}
    return {n: held for n, held in columns.items() if (~np.isnan(held)).sum() >= _LEAST_NUMBERS}


def _overlaps(ours: Row, theirs: Row) -> Iterator[tuple[tuple[str, str], float]]:
    holders = defaultdict(list)
    for name, held in theirs.items():
        for term in held:
            holders[term].append(name)
    telling = {term: names for term, names in holders.items() if len(names) <= _MAX_FIELDS_A_TERM}
    for name, held in ours.items():
        for rival, shared in Counter(n for term in held for n in telling.get(term, ())).items():
            yield (name, rival), 2 * shared / (len(held) + len(theirs[rival]))


def find_twins(left: list[Row], right: list[Row], least: float) -> list[tuple[float, int, int]]:
    """Each left row's likeliest twin, with the cosine of their rare terms; best first.

    Given one sample twice, it finds that sample's own duplicates.
    """
    ours = [frozenset[str]().union(*row.values()) for row in left]
    theirs = ours if right is left else [frozenset[str]().union(*row.values()) for row in right]
    rows = ours if right is left else ours + theirs
    counts = Counter(term for row in rows for term in row)
    rarity = {term: log((len(rows) + 1) / count) for term, count in counts.items()}
    holders = defaultdict(list)
    for index, row in enumerate(theirs):
        for term in row:
            if counts[term] <= _MAX_ROWS_A_TERM:
                holders[term].append(index)
    scored = []
    for a, row in enumerate(ours):
        shared = Counter(b for term in row for b in holders.get(term, ()) if theirs[b] is not row)
        if shared:
            b = min(shared, key=lambda b: (-shared[b], b))
            one, other = (normalized({t: rarity[t] for t in held}) for held in (row, theirs[b]))
            if (score := sum(one[t] * other[t] for t in one.keys() & other.keys())) > least:
                scored.append((score, a, b))
    return sorted(scored, reverse=True)
