"""What the records show about each field: its kind, and its weight in blocking and in matching."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr import state
from shoal.engine.scmr.memory import Memory
from shoal.engine.scmr.weights import Pairs, are_near, by_field
from shoal.schemas.values import hints

_RECORDS = 300
_VALUES = 40  # of a field, to infer its kind from
_ENTITIES = 40
_MEMBERS = 16
_MUTED = 0.1  # the weight of a field that duplicates do not agree on


class Weighed(NamedTuple):
    """The fields that have weights of their own. A clash in a firm one may mean another thing."""

    fields: list[int]
    kinds: NDArray[np.int64]
    firm: NDArray[np.bool_]


def entity_weights(memory: Memory, entity: int) -> dict[int, float]:
    """Equation 6: each field's weight in an entity, by the members that have it."""
    s, weights = memory.s, defaultdict[int, float](float)
    slot = int(s.entities["first"][entity])
    for _ in range(min(s.entities["size"][entity], _MEMBERS)):
        entry, similarity = memory.catalog.get(slot), max(int(s.records["similarity"][slot]), 1)
        columns = memory.ontology.layout(entry.source, entry.fields or ())
        for field in set(s.columns["field"][columns].tolist()):
            weights[field] += similarity
        slot = int(s.records["next"][slot])
    total = sum(weights.values())
    return {field: weight / total for field, weight in weights.items()}


def _entropy(shares: Iterable[float]) -> float:
    return -sum(share * math.log(share) for share in shares)


def _set_entropy_weights(
    memory: Memory, slots: NDArray[np.int64], counts: dict[int, Counter[str]]
) -> None:
    """Combines how reliably entities have a field with how well its values divide records."""
    s, presence = memory.s, defaultdict[int, float](float)
    entities = s.records["entity"][slots] - 1
    for entity in entities[s.entities["size"][entities] > 1][:_ENTITIES].tolist():
        for field, weight in entity_weights(memory, entity).items():
            presence[field] += _entropy([weight])
    most = max(presence.values(), default=0.0)
    for field, counted in counts.items():
        total = counted.total()
        division = (_entropy(n / total for n in counted.values()) + 1) / (math.log(total) + 1)
        weight = (3 + (presence[field] + 1) / (most + 1)) / 4 * (1 + division) / 2
        s.columns["entropy"][s.columns["field"] == field] = weight


def _is_firm(name: str, kind: int, counted: Counter[str]) -> bool:
    total = counted.total()
    if hints.BOOKKEEPING.fits(name):
        return False
    if hints.TELLING.fits(name) or kind == state.DATE:
        return True
    repeats = sum(n * (n - 1) for n in counted.values()) / (total * total)  # of two at random
    if sum(n * text.count(" ") for text, n in counted.items()) > 2 * total:  # no mere label
        return kind != state.EMBEDDING
    if kind == state.NUMBER:  # one of a few sizes, but no measurement
        return len(counted) < total / 2 or total < 50
    if kind in (state.CATEGORY, state.IDENTIFIER):  # a year or a track, but no serial number
        numeric = sum(n for text, n in counted.items() if text.isdigit()) > total / 2
        return numeric and (len(counted) < 0.9 * total or (kind == state.CATEGORY and total < 50))
    return kind in (state.TEXT, state.NAME, state.LIST) and repeats < 0.04


def study(memory: Memory, slots: NDArray[np.int64], infer: bool) -> Weighed:
    """Gives the commonest fields weights of their own. May infer kinds and entropy weights."""
    table, ontology = memory.s.columns, memory.ontology
    field_of = table["field"][: len(ontology.columns)].tolist()
    values: dict[int, list[object]] = defaultdict(list)
    for slot in slots[:_RECORDS].tolist():
        entry = memory.catalog.get(slot)
        record = entry.fields or {}
        for column, value in zip(
            ontology.layout(entry.source, record), record.values(), strict=True
        ):
            values[field_of[column]].append(value)
    values.pop(0, None)
    commonest = sorted(values, key=lambda field: (-len(values[field]), field))[
        : state.MAX_COMPARED_FIELDS
    ]
    counts = {field: Counter(map(str, values[field])) for field in commonest}
    if infer:
        for field in commonest:
            ontology.infer(field, values[field][:_VALUES])
        _set_entropy_weights(memory, slots, counts)
    size = state.WEIGHED_FIELDS
    # In a fixed order, so that a field keeps its place in the weights while the set is the same.
    weighed = Weighed(sorted(commonest[:size]), np.zeros(size, np.int64), np.zeros(size, np.bool_))
    table["features"] = 0
    for place, field in enumerate(weighed.fields):
        first = state.WHOLE_FEATURES + place * state.FIELD_FEATURES
        table["features"][table["field"] == field] = first
        weighed.kinds[place] = kind = int(table["kind"][field])
        weighed.firm[place] = _is_firm(ontology.columns[field][1], kind, counts[field])
    return weighed


def mute_noise(memory: Memory, weighed: Weighed, pairs: Pairs) -> bool:
    """Turns down fields such as row numbers and times of entry, on which otherwise equal records
    seldom agree. Returns whether any weight changed."""
    table = memory.s.columns
    shared = pairs.rows[:, state.SHARED]
    near = by_field(pairs.rows[shared > np.where(are_near(pairs.rows), 0.5, 0.7)])
    both = near[:, :, state.BOTH].sum(axis=0)
    agreeing = (near[:, :, state.LOW] > 0.9).sum(axis=0)
    before = table["weight"].copy()
    for place, field in enumerate(weighed.fields):
        seldom = 0.03 if weighed.kinds[place] == state.IDENTIFIER else 0.15
        noise = not weighed.firm[place] and agreeing[place] + 0.3 < seldom * both[place]
        loose = weighed.kinds[place] not in (state.EMBEDDING, state.LOCATION)
        table["weight"][table["field"] == field] = _MUTED if noise and loose else 1
    return bool((table["weight"] != before).any())
