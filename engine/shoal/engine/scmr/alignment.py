"""Finds fields that sources name differently, from the values of confident matches."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from shoal.engine.scmr import state
from shoal.engine.scmr.folding import fold, read_short
from shoal.engine.scmr.memory import Memory
from shoal.engine.scmr.weights import Pairs
from shoal.schemas.values.text import flat_text, is_placeholder

_PAIRS = 60  # of two sources
_FIELDS = 40  # of a record
_FEWEST_AGREEMENTS = 5
_FEWEST_VALUES = 3
_LEAST_AGREEMENT = 0.4
_WORD = re.compile(r"[a-z]+|[1-9]\d*")

Value = tuple[frozenset[str], float | None]  # its words, and the number that it is


def _read(value: object) -> Value:
    text = flat_text(value)[:200]
    text, numbers = read_short(text) if len(text) < 40 and not text[:1].isalpha() else (text, ())
    number = float(np.int32(numbers[0]).view(np.float32)) if len(numbers) == 1 else None
    return frozenset(_WORD.findall(fold(text).lower())), number


def _agreement(left: Value, right: Value) -> float:
    (a, x), (b, y) = left, right
    if x and y:  # in the same unit, or in two units of time
        ratio = max(x / y, y / x)
        near = any(abs(ratio / unit - 1) < 0.01 for unit in (60, 1000, 60_000))
        return float(near or abs(ratio - 1) < (2e-4 if x.is_integer() else 0.01))
    return 2 * len(a & b) / (len(a) + len(b)) if a and b and (x is None) == (y is None) else 0.0


def propose(pairs: Pairs, memory: Memory) -> Iterator[tuple[int, int]]:
    """Pairs of fields to make one, best first. No source has a column in both."""
    ontology, table, records = memory.ontology, memory.s.columns, memory.s.records
    holders: dict[int, set[int]] = defaultdict(set)
    for (source, _), field in zip(ontology.columns[1:], table["field"][1:].tolist(), strict=False):
        holders[field].add(source)
    partial = {field for field, held in holders.items() if len(held) < len(ontology.sources)}
    if not any(
        a.isdisjoint(b) for a, b in combinations({frozenset(holders[f]) for f in partial}, 2)
    ):
        return

    def values(slot: int) -> list[tuple[int, Value]]:
        entry = memory.catalog.get(slot)
        record = entry.fields or {}
        fields = table["field"][ontology.layout(entry.source, record)].tolist()
        named = zip(fields, record.values(), strict=True)
        return [(f, _read(v)) for f, v in named if f in partial and not is_placeholder(v)][:_FIELDS]

    left, right = records[pairs.left], records[pairs.right]
    sure = (left["entity"] == right["entity"]) & (left["source"] != right["source"])
    sure &= pairs.rows[:, state.SIMILARITY] > 0.4
    seen: Counter[tuple[int, int]] = Counter()
    agreements: dict[tuple[int, int], list[float]] = defaultdict(list)
    distinct: dict[tuple[int, int], set[Value]] = defaultdict(set)
    ends = np.sort(np.column_stack((pairs.left, pairs.right))[sure], axis=1).tolist()
    for a, b in dict.fromkeys(map(tuple, ends)):
        sources = min(records["source"][[a, b]]), max(records["source"][[a, b]])
        seen[sources] += 1
        if seen[sources] > _PAIRS:
            continue
        theirs = values(b)
        for field, value in values(a):
            for other, their_value in theirs:
                if holders[field].isdisjoint(holders[other]):
                    key = min(field, other), max(field, other)
                    agreements[key].append(agreement := _agreement(value, their_value))
                    if agreement >= 0.5:
                        distinct[key].add(value)
    found = {
        key: sum(scores) / (len(scores) + 2)
        for key, scores in agreements.items()
        if sum(scores) >= _FEWEST_AGREEMENTS and len(distinct[key]) >= _FEWEST_VALUES
    }
    for key in sorted(found, key=lambda key: (-found[key], key)):
        a, b = table["field"][list(key)].tolist()
        declared = all(ontology.declared(ontology.columns[field][1]) for field in (a, b))
        if found[key] >= _LEAST_AGREEMENT and holders[a].isdisjoint(holders[b]) and not declared:
            holders[a] = holders[b] = holders[a] | holders[b]
            yield a, b
