"""A record's nearest neighbours, whose similarities it keeps.

A pair means more where each record has no other as near. A thing may be in every source, so only
those from the nearest one's source count as its rivals.
"""

from shoal.engine.jit import lean_inline, lean_loop
from shoal.engine.scmr.assign.blocking import find_candidates
from shoal.engine.scmr.assign.member_rings import entity_of, save_record, want, want_members
from shoal.engine.scmr.compare.similarity import focus, similarity
from shoal.engine.scmr.constants import REPRESENTATIVES
from shoal.engine.scmr.state import NEIGHBOURS, State, Struct

MARKS = 255  # of sources; further ones share them


@lean_inline
def _mark(source: int) -> int:
    return source % MARKS + 1


@lean_loop
def _meet(neighbourhood: Struct, source: int, alike: float) -> bool:
    """Returns whether the neighbour is near enough to be noted."""
    known, level = neighbourhood.similarities, int(255 * min(alike, 1.0) + 0.5)
    if _mark(source) != neighbourhood.source:
        if level <= known[0]:
            return False
        known[0], neighbourhood.source = level, _mark(source)
        return True
    at = NEIGHBOURS
    while at and known[at - 1] < level:
        at -= 1
        if at + 1 < NEIGHBOURS:
            known[at + 1] = known[at]
        known[at] = level
    return at < NEIGHBOURS


@lean_loop
def look_at(s: State, slot: int) -> None:
    focus(s, s.profiles[slot].start)
    s.work[0].neighbourhood = s.records[slot].neighbourhood


@lean_loop
def look_around(s: State, start: int, slot: int, own: int) -> int:
    """Puts a profile in focus with its neighbourhood, and scores `candidates` by similarity."""
    w, count = s.work[0], find_candidates(s, start, slot, own)
    for candidate in w.candidates[:count]:
        want(s, candidate.slot)
    if count and w.wanted:  # likely to be wanted next, and quicker to read now
        want_members(s, entity_of(s, w.candidates[0].slot), REPRESENTATIVES)
    if w.wanted:
        return 0
    focus(s, start)
    for rank in range(NEIGHBOURS):
        w.neighbourhood.similarities[rank] = 0
    w.neighbourhood.source = _mark(0)
    for size in range(count):  # most similar first
        other = w.candidates[size].slot
        alike = similarity(s, s.profiles[other].start)
        while size and w.candidates[size - 1].score < alike:
            w.candidates[size] = w.candidates[size - 1]
            size -= 1
        w.candidates[size].slot, w.candidates[size].score = other, alike
    for candidate in w.candidates[:count]:
        _meet(w.neighbourhood, s.records[candidate.slot].source, candidate.score)
    return count


@lean_loop
def look_again(s: State, slot: int) -> None:
    """After a mate has changed or gone, whose earlier self would otherwise be its own rival."""
    want(s, slot)
    if not s.work[0].wanted:
        look_around(s, s.profiles[slot].start, slot, entity_of(s, slot))
    if not s.work[0].wanted:
        s.records[slot].neighbourhood = s.work[0].neighbourhood
        save_record(s, slot)


@lean_loop
def introduce(s: State, slot: int, count: int) -> None:
    """Tells the candidates of a new record about it."""
    for candidate in s.work[0].candidates[:count]:
        neighbourhood = s.records[candidate.slot].neighbourhood
        if neighbourhood.source and _meet(neighbourhood, s.records[slot].source, candidate.score):
            save_record(s, candidate.slot)
