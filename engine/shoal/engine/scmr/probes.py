"""Loops that read the state without changing it, for learning and for queries."""

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_kernel
from shoal.engine.scmr.blocking import find_candidates
from shoal.engine.scmr.evidence import compare_field, log_odds
from shoal.engine.scmr.member_rings import REPRESENTATIVES, entity_of, id_of, want, want_members
from shoal.engine.scmr.placing import link, nearest_entities
from shoal.engine.scmr.profiles import FIELD_COUNT
from shoal.engine.scmr.similarity import focus, similarity
from shoal.engine.scmr.state import FEATURES, Floats, State


@lean_kernel
def sample_pairs(s: State, slots: NDArray[np.int64], pairs: NDArray[np.int64], rows: Floats) -> int:
    """Writes these records' pairs with their candidates, and the evidence. Returns their count."""
    size = 0
    for slot in slots:
        want(s, slot)
        start = s.profiles[slot].start
        if not start:
            continue
        count = find_candidates(s, start, slot, -1)
        found = s.candidates[0, : min(count, len(pairs) // len(slots))]
        for candidate in found:
            want(s, candidate.slot)
        if s.registers[0].wanted:
            continue
        focus(s, start)
        for candidate in found:
            pairs[size, 0], pairs[size, 1] = slot, candidate.slot
            other = s.profiles[candidate.slot].start
            log_odds(s, other, similarity(s, other))
            for i in range(FEATURES):
                rows[size, i] = s.features[i]
            size += 1
    return size


@lean_kernel
def compare(s: State, left: int, right: int) -> float:
    """The log-odds of two records. Leaves the evidence in `features` and `sides`."""
    want(s, left)
    want(s, right)
    if s.registers[0].wanted:
        return 0.0
    focus(s, s.profiles[left].start)
    start = s.profiles[right].start
    return log_odds(s, start, similarity(s, start))


@lean_kernel
def likely_entities(s: State, start: int, ids: NDArray[np.int64], rows: Floats) -> int:
    """For a profile: each likely entity, with the log-odds and the similarity to its centre."""
    none = -1
    count, nearest = nearest_entities(s, start, none, none, len(ids)), s.lists[3]
    for slot in nearest[:count]:
        want_members(s, entity_of(s, slot), REPRESENTATIVES)
    for i in range(0 if s.registers[0].wanted else count):
        entity = entity_of(s, nearest[i])
        ids[i], rows[i, 0] = id_of(s, entity), link(s, entity, nearest[i], none, none)
        rows[i, 1] = similarity(s, s.profiles[s.entities[entity].center].start)
    return count


@lean_kernel
def compare_fields(s: State, out: Floats) -> None:
    """After `compare`: how close each field of the left record is, and whether it clashes."""
    for i in range(s.arena[s.registers[0].focus + FIELD_COUNT]):
        if s.sides[0, i].twin >= 0:
            high, low, clash, numbers = compare_field(s, i, s.sides[0, i].twin)
            out[i, 0], out[i, 1] = (high + low) / 2, clash or numbers
