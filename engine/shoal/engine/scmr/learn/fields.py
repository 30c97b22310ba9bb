"""What the records show about each field: its kind, and its weight in blocking and in matching."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr import state
from shoal.engine.scmr.compare.features import NEARLY, Field, Whole
from shoal.engine.scmr.compare.network import PLACES
from shoal.engine.scmr.constants import MUTED, SELDOM
from shoal.engine.scmr.learn.sample import Sample
from shoal.engine.scmr.store.memory import Memory
from shoal.schemas.values.kinds import mailboxes_in

_RECORDS = 300
_VALUES = 40  # of a field, to infer its kind from
_ENTITIES = 40
_MEMBERS = 16
_MAY_BE_NOISE = state.IDENTIFIER, state.NUMBER, state.DATE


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


def study(memory: Memory, slots: NDArray[np.int64]) -> None:
    """Infers the commonest fields' kinds and entropy weights, and gives them their places."""
    table, ontology = memory.s.columns, memory.ontology
    values: dict[int, list[object]] = defaultdict(list)
    for slot in slots[:_RECORDS].tolist():
        entry = memory.catalog.get(slot)
        record = entry.fields or {}
        columns = ontology.layout(entry.source, record)
        for field, value in zip(table["field"][columns].tolist(), record.values(), strict=True):
            values[field].append(value)
    values.pop(0, None)
    commonest = sorted(values, key=lambda field: (-len(values[field]), field))
    del commonest[state.MAX_COMPARED_FIELDS :]
    mailboxes = mailboxes_in(values.values())
    for field in commonest:
        ontology.infer(field, values[field][:_VALUES], mailboxes)
    _set_entropy_weights(memory, slots, {f: Counter(map(str, values[f])) for f in commonest})
    # In a fixed order, so that a field keeps its place while the set of them is the same.
    places = np.zeros(len(table), np.int32)
    placed = sorted(commonest[: PLACES - 1])
    places[placed] = np.arange(1, len(placed) + 1)
    table["place"] = places[table["field"]]


def by_place(memory: Memory) -> state.Structs:
    """The row of each place's field."""
    table = memory.s.columns[: len(memory.ontology.columns)]
    return table[np.unique(table["place"], return_index=True)[1]]


def mute_noise(memory: Memory, sample: Sample) -> bool:
    """Turns down the words of fields such as row numbers and times of entry, on which even the
    closest pairs seldom agree. They would crowd out the others. Returns whether any changed."""
    table, pairs, fields = memory.s.columns, sample.pairs, sample.fields
    is_close = (pairs["rank"] == 0) & (pairs["whole"][:, Whole.SURPRISE] > 0)
    close = np.repeat(is_close, pairs["end"] - pairs["first"])
    both = np.bincount(fields["place"], close, PLACES)
    agreeing = np.bincount(fields["place"], close & (fields["level"] >= NEARLY), PLACES)
    is_noise = (agreeing + 0.5 < SELDOM * both)[table["place"]] & (table["place"] > 0)
    # Relatives' birth dates never agree either, but they lie decades apart.
    near = np.bincount(fields["place"], close * fields["features"][:, Field.NEAR_IN_SPREAD], PLACES)
    is_noise &= (table["kind"] != state.DATE) | (2 * near > both)[table["place"]]
    before = table["weight"].copy()
    table["weight"] = np.where(is_noise & np.isin(table["kind"], _MAY_BE_NOISE), MUTED, 1)
    return bool((table["weight"] != before).any())
