"""Create, update, combine and split: placing a record among the micro-clusters.

Each step first reads, and gives up if it wants a record that is not in memory; it changes nothing
until it has them all. So what is in memory never changes a placement. Steps that follow from a step
go on the agenda, which is empty between changes.
"""

from shoal.engine.jit import lean_loop
from shoal.engine.scmr.assign.linking import (
    NEVER,
    add_tie,
    link,
    linkage,
    rank_options,
    untie,
    verdict_on,
)
from shoal.engine.scmr.assign.member_rings import (
    BARRED,
    MOVED,
    NO_RIVAL,
    absorb,
    compatible,
    doubt_of,
    entity_of,
    id_of,
    members,
    merge,
    move,
    rate,
    rival_in,
    save_record,
    split_off,
    touch,
    want,
    want_members,
)
from shoal.engine.scmr.assign.neighbours import introduce, look_around, look_at
from shoal.engine.scmr.constants import LEAST_VOUCHER, LOYALTY, OPTIONS, REPRESENTATIVES
from shoal.engine.scmr.state import MARGIN_STEPS, State, Struct

PLACE, COMBINE, REGROUP, DESCRIBE, LOOK_AGAIN = range(5)
_COMBINED = 4  # members of each entity


@lean_loop
def plan(s: State, step: int, subject: int, origin: int) -> None:
    row = s.agenda[s.work[0].agenda]
    row[0], row[1], row[2] = step, subject, origin
    s.work[0].agenda += 1


@lean_loop
def _unlike_mate(s: State, slot: int, entity: int) -> int:
    """A sparse source has one place in an entity, which only duplicates may share. Returns the
    member that holds it against the record in focus, else `NO_RIVAL` or `BARRED`."""
    source, rival = s.records[slot].source, NO_RIVAL
    other = s.entities[entity].first
    for _ in range(
        min(s.entities[entity].size, REPRESENTATIVES) if s.sources[source].sparse else 0
    ):
        if other != slot and s.records[other].source == source:
            if verdict_on(s, other).best > 0:
                return NO_RIVAL
            rival = other if rival == NO_RIVAL and not s.records[other].pinned else BARRED
        other = s.records[other].next
    return rival


@lean_loop
def _leave(s: State, slot: int, entity: int) -> None:
    """Plans what follows from an entity's loss of a member."""
    touch(s, entity)
    plan(s, DESCRIBE, entity, -1)
    if s.entities[entity].size > 2:
        plan(s, REGROUP, entity, -1)
    elif s.work[0].moves > 0:  # the one left alone may now join another
        plan(s, PLACE, s.records[slot].next, -1)


@lean_loop
def _find_options(s: State, slot: int, found: int) -> tuple[int, float]:
    """Returns how many entities are worth linking with, and the log-odds of the next."""
    count = rank_options(s, found, entity_of(s, slot), OPTIONS, True)
    for i in range(count):
        option = s.work[0].options[i]
        entity = entity_of(s, option.nearest)
        if option.odds <= (LEAST_VOUCHER if s.entities[entity].size > 1 else 0):
            return i, float(option.odds)
        want_members(s, entity, REPRESENTATIVES)
        option.rival = rival_in(s, slot, entity)
        if option.rival >= 0:
            want(s, option.rival)
    return count, NEVER


@lean_loop
def _link_with_own(s: State, slot: int, found: int) -> float:
    own, nearest = entity_of(s, slot), -1
    if own < 0 or s.entities[own].size == 1:
        return NEVER
    if s.records[slot].pinned:
        return -NEVER
    if not rival_in(s, slot, own) == _unlike_mate(s, slot, own) == NO_RIVAL:
        return NEVER
    for i in range(found - 1, -1, -1):
        other = s.work[0].candidates[i].slot
        nearest = other if entity_of(s, other) == own else nearest
    odds = link(s, own, nearest, slot, slot)
    if nearest >= 0 and s.records[nearest].pinned:  # a must-link answers for the unlike members
        odds = max(odds, verdict_on(s, nearest).best)
    return odds + LOYALTY


@lean_loop
def place(s: State, slot: int, origin: int) -> None:
    """Puts a record where it fits best, which may displace a worse match or combine entities."""
    record, own, w = s.records[slot], entity_of(s, slot), s.work[0]
    want(s, slot)
    if own >= 0:
        want_members(s, own, REPRESENTATIVES)
    if w.wanted:
        return
    found = look_around(s, s.profiles[slot].start, slot, own)
    if not record.neighbourhood.source and own < 0 and not w.wanted:
        introduce(s, slot, found)
    if w.wanted:
        return
    record.neighbourhood = w.neighbourhood
    count, runner_up = _find_options(s, slot, found)
    if w.wanted:
        return

    options, alone = w.options[:count], own < 0 or s.entities[own].size == 1
    stay = _link_with_own(s, slot, found)
    for option in options:
        entity = entity_of(s, option.nearest)
        if option.rival == NO_RIVAL:
            option.rival = _unlike_mate(s, slot, entity)
        is_barred = option.rival == BARRED
        option.link = NEVER if is_barred else link(s, entity, option.nearest, slot, option.rival)
    best, chosen = max(stay, 0.0), -1
    runner_up = max(runner_up, min(stay, 0.0))
    for i in range(count):
        entity, rival, odds = entity_of(s, options[i].nearest), options[i].rival, options[i].link
        if rival >= 0 and odds > best:
            look_at(s, rival)
            held = link(s, entity, -1, rival, rival)
            if odds <= held + LOYALTY or w.moves <= 0:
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
            if stay == NEVER and w.moves > 0:  # it may have the better claim to the place
                w.moves -= 1
                plan(s, PLACE, slot, -1)
        record.doubt = 0
        split_off(s, slot, id_of(s, own) if own >= 0 else origin)
        return
    for i in range(count):
        if i != chosen and options[i].link > 0 and options[i].rival == NO_RIVAL:
            plan(s, COMBINE, slot, options[i].nearest)
    if chosen >= 0:
        if stay > LOYALTY and options[chosen].rival == NO_RIVAL:
            plan(s, COMBINE, slot, record.next)
        _join(s, slot, origin, options[chosen])
    elif not alone:
        rate(s, slot, stay - LOYALTY)


@lean_loop
def _join(s: State, slot: int, origin: int, option: Struct) -> None:
    """A record that goes from one entity to another does so by a split and a merge, so that the
    events account for it."""
    own, target = entity_of(s, slot), entity_of(s, option.nearest)
    s.work[0].moves -= 1
    touch(s, target)
    if option.rival >= 0:
        move(s, option.rival, -1, MOVED)
        plan(s, PLACE, option.rival, id_of(s, target))
    if s.entities[target].size == 1:
        rate(s, s.entities[target].first, option.link)
    if own >= 0 and s.entities[own].size == 1:
        target = merge(s, own, target)
    elif own >= 0 or origin >= 0:
        if own >= 0:
            _leave(s, slot, own)
        absorb(s, target, split_off(s, slot, id_of(s, own) if own >= 0 else origin))
    else:
        move(s, slot, target, MOVED)
    if target == own:  # it was the other that moved
        rate(s, slot, option.link)
    else:
        s.records[slot].doubt = doubt_of(s, option.link)
    s.records[slot].similarity = 0
    plan(s, DESCRIBE, target, -1)


@lean_loop
def combine(s: State, slot: int, other: int) -> None:
    """Merges the entities of two records, if they are alike as wholes."""
    a, b, w = entity_of(s, slot), entity_of(s, other), s.work[0]
    if a < 0 or b < 0 or a == b:
        return
    want(s, slot)
    want(s, other)
    want_members(s, a, _COMBINED)
    want_members(s, b, REPRESENTATIVES)
    if w.wanted:
        return
    left, right = w.members[0], w.members[1]
    rows, columns = members(s, a, left, _COMBINED), members(s, b, right, _COMBINED)
    untie(w.tie)
    for i in range(rows):
        look_at(s, left[i])
        if _unlike_mate(s, left[i], b) != NO_RIVAL:
            return
        for j in range(columns):
            add_tie(w.tie, verdict_on(s, right[j]))
    look_at(s, slot)
    w.tie.best = max(w.tie.best, verdict_on(s, other).best)
    odds = linkage(w.tie, rows * columns, min(rows, columns) > 1)
    if odds > 0 and compatible(s, a, b):
        for lone, count in ((left[0], rows), (right[0], columns)):
            if count == 1:
                rate(s, lone, odds)
        plan(s, DESCRIBE, merge(s, a, b), -1)
