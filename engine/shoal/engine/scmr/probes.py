"""Loops that answer queries, and change nothing."""

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_kernel
from shoal.engine.scmr.assign.linking import link, rank_options
from shoal.engine.scmr.assign.member_rings import entity_of, id_of, want, want_members
from shoal.engine.scmr.assign.neighbours import look_around
from shoal.engine.scmr.compare.evidence import log_odds
from shoal.engine.scmr.compare.profiles import SOURCE
from shoal.engine.scmr.compare.similarity import focus, similarity
from shoal.engine.scmr.constants import REPRESENTATIVES
from shoal.engine.scmr.state import MAX_OPTIONS, Floats, State
from shoal.engine.scmr.store.entries import Entry
from shoal.engine.scmr.store.memory import Memory


@lean_kernel
def compare(s: State, left: int, right: int, left_start: int, right_start: int) -> float:
    """The log-odds of two records, as these profiles show them. Leaves the evidence in `work`."""
    focus(s, left_start)
    s.work[0].neighbourhood = s.records[left].neighbourhood
    alike = similarity(s, right_start)
    return log_odds(s, right_start, s.records[right].neighbourhood, alike)[0]


@lean_kernel
def _link_options(s: State, start: int, slot: int, ids: NDArray[np.int64], rows: Floats) -> int:
    w, none = s.work[0], -1
    own = entity_of(s, slot) if slot >= 0 else none
    count = rank_options(s, look_around(s, start, slot, own), own, len(ids), False)
    for option in w.options[:count]:
        want_members(s, entity_of(s, option.nearest), REPRESENTATIVES)
        want(s, s.entities[entity_of(s, option.nearest)].center)
    for i in range(0 if w.wanted else count):
        entity = entity_of(s, w.options[i].nearest)
        ids[i], rows[i, 0] = id_of(s, entity), link(s, entity, w.options[i].nearest, none, none)
        rows[i, 1] = similarity(s, s.profiles[s.entities[entity].center].start)
    return count


def likely_entities(memory: Memory, entry: Entry, slot: int = -1) -> list[tuple[int, float, float]]:
    """Those but the record's own: each id, the log-odds, and the similarity to its centre."""
    ids, rows = np.zeros(MAX_OPTIONS, np.int64), np.zeros((MAX_OPTIONS, 2), np.float32)
    sources = memory.s.sources[: len(memory.ontology.sources)]
    with memory.borrowing([entry]) as (start,):
        if slot < 0:  # a stranger is taken to be like the records that the model has learned from
            memory.s.sources["unique"][-1] = sources["unique"].all()
            if len(sources) == 1 and not sources["unique"][0]:
                memory.s.arena[start + SOURCE] = 0
        count = memory.fetching(lambda: _link_options(memory.s, start, slot, ids, rows))
    return list(zip(ids[:count].tolist(), *rows[:count].T.tolist(), strict=True))
