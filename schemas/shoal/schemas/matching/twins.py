"""Rows that two samples share. Fields that agree in such rows correspond, whatever their names.

This is the idea of DUMAS (Bilke and Naumann, 2005).
"""

from collections import Counter, defaultdict
from math import log

from shoal.schemas.matching.terms import dot, normalized, terms

Row = dict[str, str]
_MAX_ROWS_A_TERM = 8  # commoner terms find no candidates, which bounds the work for each row
_MAX_TWINS = 200


def agreement(left: list[Row], right: list[Row]) -> dict[tuple[str, str], float]:
    """For pairs of fields, how much more they agree in shared rows than in unrelated ones."""
    cut = [[{name: set(terms(v)) for name, v in row.items()} for row in s] for s in (left, right)]
    twins = _twins(*([set().union(*row.values()) for row in rows] for rows in cut))[:_MAX_TWINS]
    gains: dict[tuple[str, str], float] = defaultdict(float)
    for (a, b), (_, unrelated) in zip(twins, twins[1:] + twins[:1], strict=True):
        for sign, other in ((1, b), (-1, unrelated)):
            holders = defaultdict(list)
            for name, held in cut[1][other].items():
                for term in held:
                    holders[term].append(name)
            for name, held in cut[0][a].items():
                for rival, shared in Counter(n for t in held for n in holders.get(t, ())).items():
                    gains[name, rival] += (
                        sign * 2 * shared / (len(held) + len(cut[1][other][rival]))
                    )
    # The 3 keeps a few chance twins from deciding anything.
    return {pair: gain / (len(twins) + 3) for pair, gain in gains.items() if gain > 0}


def _twins(left: list[set[str]], right: list[set[str]]) -> list[tuple[int, int]]:
    """Pairs of rows whose rare terms mostly agree, best first."""
    counts = Counter(term for row in left + right for term in row)
    rarity = {term: log((len(left) + len(right)) / count) for term, count in counts.items()}
    holders = defaultdict(list)
    for index, row in enumerate(right):
        for term in row:
            if counts[term] <= _MAX_ROWS_A_TERM:
                holders[term].append(index)
    scored = []
    for a, row in enumerate(left):
        for b, shared in Counter(b for t in row for b in holders.get(t, ())).most_common(1):
            if shared > 1:
                vectors = (normalized({t: rarity[t] for t in held}) for held in (row, right[b]))
                scored.append((dot(*vectors), a, b))
    return [(a, b) for score, a, b in sorted(scored, reverse=True) if score > 0.4]
