"""Create, update, combine and split: placing a record among the micro-clusters.

Each step first reads, and gives up if it wants a record that is not in memory; it changes nothing
until it has them all. So what is in memory never changes a placement. Steps that follow from a step
go on the agenda, which is empty between changes.
"""

from shoal.engine.jit import lean_loop
from shoal.engine.scmr.blocking import find_candidates
from shoal.engine.scmr.evidence import log_odds, weights_row
from shoal.engine.scmr.member_rings import (
    BARRED,
    NO_RIVAL,
    REPRESENTATIVES,
    compatible,
    entity_of,
    id_of,
    members,
    merge,
    move,
    rival_in,
    save_record,
    split_off,
    touch,
    want,
    want_members,
)
from shoal.engine.scmr.similarity import focus, similarity
from shoal.engine.scmr.state import MARGIN_STEPS, State

PLACE, COMBINE, REGROUP, DESCRIBE = range(4)
NEVER = -1000.0
_UNWEIGHED = -8.0  # stands for the log-odds of a candidate too unlike to weigh
_NO_EVIDENCE = -0.75  # the least log-odds of records that have no field in common
LOYALTY = 0.25  # in favour of staying, so that close calls do not go back and forth
_OPTIONS = 3
_COMBINED = 4


@lean_loop
def plan(s: State, step: int, subject: int, origin: int) -> None:
    row = s.agenda[s.registers[0].agenda]
    row[0], row[1], row[2] = step, subject, origin
    s.registers[0].agenda += 1


@lean_loop
def look_at(s: State, slot: int) -> None:
    focus(s, s.profiles[slot].start)


@lean_loop
def _weigh(s: State, slot: int, alike: float) -> float:
    pair = s.candidates[1, s.registers[0].known]
    pair.slot, pair.score = slot, log_odds(s, s.profiles[slot].start, alike)
    if not s.registers[0].compared:
        pair.score = max(pair.score, _NO_EVIDENCE)
    s.registers[0].known += 1
    return float(pair.score)


@lean_loop
def score(s: State, slot: int) -> float:
    """The log-odds that a record matches the one in focus."""
    for pair in s.candidates[1, : s.registers[0].known]:
        if pair.slot == slot:
            return float(pair.score)
    return _weigh(s, slot, similarity(s, s.profiles[slot].start))


@lean_loop
def linkage(best: float, total: float, count: int, groups: bool) -> float:
    """Blends the best pair with the mean of all, so that one link cannot chain two groups."""
    share = 0.15 if groups else 0.5
    return share * best + (1 - share) * total / count if count else NEVER


@lean_loop
def bounded(odds: float) -> float:
    """One damaged member cannot outvote all the others."""
    return max(odds, -4.0)


@lean_loop
def link(s: State, entity: int, nearest: int, slot: int, without: int) -> float:
    """The log-odds that the record in focus, `slot`, belongs with the members but `without`."""
    best, total, count = NEVER, 0.0, 0
    other = s.entities[entity].first
    for _ in range(min(s.entities[entity].size, REPRESENTATIVES)):
        if other != slot and other != without:
            odds = score(s, other)
            best, total, count = max(best, odds), total + bounded(odds), count + 1
        other = s.records[other].next
    if nearest >= 0 and nearest != without:
        best = max(best, score(s, nearest))
    return linkage(best, total, count, False)


@lean_loop
def _unlike_mate(s: State, slot: int, entity: int) -> int:
    """A sparse source has one place in an entity, which only duplicates may share. Returns the
    member that holds it against the record in focus, else `NO_RIVAL` or `BARRED`."""
    source, rival = s.records[slot].source, NO_RIVAL
    other = s.entities[entity].first
    for _ in range(min(s.entities[entity].size, REPRESENTATIVES) if s.sparse[source] else 0):
        if other != slot and s.records[other].source == source:
            if score(s, other) > 0:
                return NO_RIVAL
            rival = other if rival == NO_RIVAL and not s.records[other].pinned else BARRED
        other = s.records[other].next
    return rival


@lean_loop
def nearest_entities(s: State, start: int, slot: int, own: int, limit: int) -> int:
    """Puts a profile in focus, and the nearest member of each likely entity in `lists[3]`.

    Their log-odds go to the first row of `matrix[1]`.
    """
    count, found, nearest = find_candidates(s, start, slot, own), s.candidates[0], s.lists[3]
    for candidate in found[:count]:
        want(s, candidate.slot)
    if count and s.registers[0].wanted:  # likely to be wanted next, and quicker to read now
        want_members(s, entity_of(s, found[0].slot), REPRESENTATIVES)
    if s.registers[0].wanted:
        return 0
    focus(s, start)
    for candidate in found[:count]:
        other = s.profiles[candidate.slot].start
        alike = similarity(s, other)
        unlike = slot >= 0 and alike < s.floors[weights_row(s, other)]
        candidate.score = _UNWEIGHED if unlike else _weigh(s, candidate.slot, alike)
    size = 0
    while size < limit:
        best = 0
        for i in range(count):
            if (found[i].score, found[best].slot) > (found[best].score, found[i].slot):
                best = i
        if not count or found[best].score == NEVER:
            break
        nearest[size], s.matrix[1, 0, size], size = found[best].slot, found[best].score, size + 1
        for candidate in found[:count]:
            if s.records[candidate.slot].entity == s.records[nearest[size - 1]].entity:
                candidate.score = NEVER
    return size


@lean_loop
def _leave(s: State, slot: int, entity: int) -> None:
    """Plans what follows from an entity's loss of a member."""
    touch(s, entity)
    plan(s, DESCRIBE, entity, -1)
    if s.entities[entity].size > 2:
        plan(s, REGROUP, entity, -1)
    elif s.registers[0].moves > 0:  # the one left alone may now join another
        plan(s, PLACE, s.records[slot].next, -1)


@lean_loop
def place(s: State, slot: int, origin: int) -> None:
    """Puts a record where it fits best, which may displace a worse match or combine entities."""
    record, own, registers = s.records[slot], entity_of(s, slot), s.registers[0]
    want(s, slot)
    if own >= 0:
        want_members(s, own, REPRESENTATIVES)
    if registers.wanted:
        return
    nearest, rivals, links = s.lists[3], s.lists[4], s.matrix[0, 0]
    count = nearest_entities(s, s.profiles[slot].start, slot, own, _OPTIONS)
    runner_up = NEVER
    for i in range(count):
        odds = s.matrix[1, 0, i]
        if odds <= 0:
            count, runner_up = i, odds
            break
        entity = entity_of(s, nearest[i])
        want_members(s, entity, REPRESENTATIVES)
        rivals[i] = rival_in(s, slot, entity)
        if rivals[i] >= 0:
            want(s, rivals[i])
    if registers.wanted:
        return

    alone = own < 0 or s.entities[own].size == 1
    stay = NEVER
    if not alone and rival_in(s, slot, own) == _unlike_mate(s, slot, own) == NO_RIVAL:
        stay = link(s, own, -1, slot, slot) + LOYALTY
    stay = -NEVER if record.pinned and not alone else stay
    for i in range(count):
        if rivals[i] == NO_RIVAL:
            rivals[i] = _unlike_mate(s, slot, entity_of(s, nearest[i]))
        other, rival = nearest[i], rivals[i]
        links[i] = NEVER if rival == BARRED else link(s, entity_of(s, other), other, slot, rival)
    best, chosen = max(stay, 0.0), -1
    runner_up = max(runner_up, min(stay, 0.0))
    for i in range(count):
        entity, rival, odds = entity_of(s, nearest[i]), rivals[i], links[i]
        if rival >= 0 and odds > best:
            look_at(s, rival)
            held = link(s, entity, -1, rival, rival)
            if odds <= held + 0.01 or registers.moves <= 0:
                runner_up = max(runner_up, best + odds - held)
                continue
            runner_up = max(runner_up, held)
        if odds > best:
            runner_up, best, chosen = max(runner_up, best), odds, i
        else:
            runner_up = max(runner_up, odds)
    margin = min(best - runner_up, best if best > 0 else -NEVER)
    record.drift, record.margin = s.totals[0].drift, max(0.0, min(MARGIN_STEPS * margin, 255.0))
    save_record(s, slot)

    if chosen < 0 and (own < 0 or (not alone and stay <= 0)):
        if own >= 0:
            _leave(s, slot, own)
            if stay == NEVER and registers.moves > 0:  # it may have the better claim to the place
                registers.moves -= 1
                plan(s, PLACE, slot, -1)
        split_off(s, slot, id_of(s, own) if own >= 0 else origin)
        return
    for i in range(count):
        if i != chosen and links[i] > 0 and rivals[i] == NO_RIVAL:
            plan(s, COMBINE, slot, nearest[i])
    if chosen >= 0:
        _join(s, slot, entity_of(s, nearest[chosen]), rivals[chosen])


@lean_loop
def _join(s: State, slot: int, target: int, rival: int) -> None:
    own = entity_of(s, slot)
    s.registers[0].moves -= 1
    s.records[slot].similarity = 0
    touch(s, target)
    if rival >= 0:
        move(s, rival, -1)
        plan(s, PLACE, rival, id_of(s, target))
    if own >= 0 and s.entities[own].size == 1:
        target = merge(s, own, target)
    else:
        if own >= 0:
            _leave(s, slot, own)
        move(s, slot, target)
    plan(s, DESCRIBE, target, -1)


@lean_loop
def combine(s: State, slot: int, other: int) -> None:
    """Merges the entities of two records, if they are alike as wholes."""
    a, b, left, right = entity_of(s, slot), entity_of(s, other), s.lists[1], s.lists[2]
    if a < 0 or b < 0 or a == b:
        return
    want_members(s, a, _COMBINED)
    want_members(s, b, REPRESENTATIVES)
    if s.registers[0].wanted:
        return
    best, total = NEVER, 0.0
    rows, columns = members(s, a, left, _COMBINED), members(s, b, right, _COMBINED)
    for i in range(rows):
        look_at(s, left[i])
        if _unlike_mate(s, left[i], b) != NO_RIVAL:
            return
        for j in range(columns):
            odds = score(s, right[j])
            best, total = max(best, odds), total + bounded(odds)
    if linkage(best, total, rows * columns, min(rows, columns) > 1) > 0 and compatible(s, a, b):
        plan(s, DESCRIBE, merge(s, a, b), -1)
