"""Why two records did or did not match, field by field."""

import math
from typing import Any

import numpy as np

from shoal.engine.scmr import state
from shoal.engine.scmr.memory import Memory
from shoal.engine.scmr.ontology import FIELD_KINDS
from shoal.engine.scmr.probes import compare, compare_fields
from shoal.engine.scmr.profiles import COLUMN, FIELD_COUNT
from shoal.engine.scmr.rulings import Rulings
from shoal.schemas.outputs.entities import Explanation, FieldComparison
from shoal.schemas.rows import Member
from shoal.schemas.settings.entities import EntitySettings


def probability(odds: float) -> float:
    return 1 / (1 + math.exp(-max(odds, -50.0)))


def explain(
    memory: Memory, settings: EntitySettings, rulings: Rulings, a: int, b: int
) -> Explanation:
    s, left, right = memory.s, memory.catalog.get(a), memory.catalog.get(b)
    odds = memory.fetching(lambda: compare(s, a, b))
    matched = bool(s.records["entity"][a] == s.records["entity"][b])
    return Explanation(
        left=Member(left.source, left.id or ""),
        right=Member(right.source, right.id or ""),
        matched=matched,
        reason=_why_together(rulings, a, b, odds)
        if matched
        else _why_apart(memory, settings, rulings, a, b, odds),
        probability=probability(odds),
        threshold=0.5,
        similarity=float(s.features[state.SIMILARITY]),
        fields=_fields(memory, a, b),
    )


def _why_together(rulings: Rulings, a: int, b: int, odds: float) -> str:
    if a != b and b in rulings.bound(a):
        return "An operator's must-link joins them."
    if odds > 0:
        return "The evidence is above the threshold."
    return "Their own evidence is under the threshold, but they match the entity's other members."


def _why_apart(
    memory: Memory, settings: EntitySettings, rulings: Rulings, a: int, b: int, odds: float
) -> str:
    s, sources = memory.s, list(memory.ontology.sources)
    if rulings.between(a, b) is False:
        return "An operator's cannot-link keeps them apart."
    rules = [f"They differ in the scope, `{settings.scope}`."] if settings.scope else []
    rules += (f"They differ in `{name}`, which must agree." for name in settings.must_agree)
    for rule, mine, theirs in zip(rules, s.agreed[a], s.agreed[b], strict=True):
        if mine and theirs and mine != theirs:
            return rule
    source = s.records["source"]
    if source[a] == source[b] and s.unique[source[a]]:
        return f"Both come from `{sources[source[a]]}`, which is unique."
    if odds <= 0:
        return "The evidence is under the threshold."
    for slot, other in ((a, b), (b, a)):
        mates = np.flatnonzero(s.records["entity"] == s.records["entity"][other]).tolist()
        for mate in mates:
            if s.sparse[source[slot]] and source[mate] == source[slot]:
                rival = memory.catalog.get(mate)
                return f"They are alike, but `{rival.source}/{rival.id}` holds its source's place."
            if rulings.between(slot, mate) is False:
                return "They are alike, but a cannot-link lies between their entities."
    return "They are alike, but their entities are not, as wholes, or were never compared."


def _fields(memory: Memory, a: int, b: int) -> list[FieldComparison]:
    s, ontology = memory.s, memory.ontology
    values: dict[str, list[Any]] = {}
    kinds: dict[str, str] = {}
    for side, slot in enumerate((a, b)):
        entry = memory.catalog.get(slot)
        record = entry.fields or {}
        for column, name in zip(ontology.layout(entry.source, record), record, strict=True):
            field = ontology.field_name(column) or name
            values.setdefault(field, [None, None])[side] = record[name]
            kinds[field] = FIELD_KINDS[s.columns["kind"][column]]

    # The evidence of the whole records is shared out by each field's weight in their similarity.
    sources = s.records["source"][[a, b]]
    weights = s.weights[int(sources[0] != sources[1] and s.sparse[sources].any())]
    evidence = weights * s.features
    sides = s.sides[0, : s.arena[s.registers["focus"][0] + FIELD_COUNT]].copy()
    closeness = np.zeros((state.MAX_COMPARED_FIELDS, 2), np.float32)
    compare_fields(s, closeness)
    closeness, mass = closeness[: len(sides)], sides["scale"] * sides["mass"] * (sides["twin"] >= 0)
    likeness = float(weights[state.TRIGRAMS : state.SHARED].sum())
    shares = likeness * mass / max(mass.sum(), 1e-9) * (closeness[:, 0] - 0.5)
    clashes = mass * closeness[:, 1]
    shares += (
        evidence[state.CLASHES : state.WHOLE_FEATURES].sum() * clashes / max(clashes.sum(), 1e-9)
    )
    found: dict[str, tuple[float, float]] = {}
    for side, close, share in zip(sides, closeness[:, 0].tolist(), shares.tolist(), strict=True):
        if side["twin"] >= 0:
            column = s.arena[side["at"] + COLUMN]
            first = s.columns["features"][column]
            if first:  # beside a field that half agrees
                share += float(evidence[first + state.HIGH : first + state.FIELD_FEATURES].sum())
                share -= float(weights[first + state.HIGH : first + state.CLASH].sum()) / 2
            found[ontology.field_name(column)] = close, max(share, 0.0) if close == 1 else share
    return [
        FieldComparison(field, kinds[field], left, right, *found.get(field, (None, 0.0)))
        for field, (left, right) in values.items()
    ]
