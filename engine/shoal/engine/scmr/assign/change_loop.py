"""Applies changes to the state one at a time, with all that follows from each."""

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_kernel, lean_loop
from shoal.engine.scmr.assign.blocking import join_blocks, leave_blocks
from shoal.engine.scmr.assign.member_rings import (
    BY_DECISION,
    BY_DELETE,
    BY_LEARNING,
    BY_UPSERT,
    CARRIED,
    ENDED,
    MOVED,
    SURE,
    compatible,
    end,
    entity_of,
    id_of,
    merge,
    move,
    note,
    rate,
    split_off,
    touch,
    want,
)
from shoal.engine.scmr.assign.neighbours import look_again
from shoal.engine.scmr.assign.placing import (
    COMBINE,
    DESCRIBE,
    LOOK_AGAIN,
    PLACE,
    REGROUP,
    combine,
    place,
    plan,
)
from shoal.engine.scmr.assign.splitting import describe, regroup
from shoal.engine.scmr.compare.profiles import SOURCE, count_tokens
from shoal.engine.scmr.constants import (
    EARLY_REVIEWS,
    EVERY_RECORD,
    FEW_RECORDS,
    MOVES,
    REPRESENTATIVES,
    REVIEWS,
    SECOND_LOOK_AFTER,
    SECOND_LOOK_MARGIN,
)
from shoal.engine.scmr.state import DRIFT_MASK, MARGIN_STEPS, Ints, State
from shoal.engine.scmr.store import multimap

# A change is `type, slot, argument`, and then the record's hashes for `agreed`. The argument is
# the start of a new profile, another slot, or how many records a sweep may place. To `REREAD` a
# record is to take a new profile of it, and to place nothing. Nor is anything placed when an
# entity's records `LEAVE` for another partition, or when they `SETTLE` there.
UPSERT, REPLACE, DELETE, REREAD, LEAVE, JOIN, PART, FOLLOW, GO_ALONG = range(9)
REVIEW, RECONSIDER, SWEEP, SWEEP_ON, SETTLE, SETTLED = range(9, 15)
JOURNAL_ROWS = 512  # the most that one step writes, besides a row for each member that it moves
_SCANNED = 64  # slots for each record that may be placed again


@lean_loop
def _tell_mates(s: State, entity: int, slot: int) -> None:
    other = s.entities[entity].first
    for _ in range(min(s.entities[entity].size, REPRESENTATIVES)):
        if other != slot:
            plan(s, LOOK_AGAIN, other, -1)
        other = s.records[other].next


@lean_loop
def _remove(s: State, slot: int, others_stay: bool) -> None:
    entity = entity_of(s, slot)
    touch(s, entity)
    move(s, slot, -1, MOVED)
    s.records[slot].neighbourhood.source = 0
    if not s.entities[entity].size:
        note(s, ENDED, id_of(s, entity), -1)
        end(s, entity)
    if not (s.entities[entity].size and others_stay):
        return
    if s.entities[entity].size == 1:
        plan(s, PLACE, s.entities[entity].first, -1)
    plan(s, DESCRIBE, entity, -1)
    plan(s, REGROUP, entity, -1)
    _tell_mates(s, entity, slot)


@lean_loop
def _count_out(s: State, slot: int, joined: Ints) -> None:
    """Leaves no hash of its values."""
    count_tokens(s, slot, -1)
    leave_blocks(s, slot, joined)
    s.profiles[slot].low = s.profiles[slot].high = 0
    for i in range(s.agreed.shape[1]):
        s.agreed[slot, i] = 0


@lean_loop
def _write(s: State, change: NDArray[np.int64], joined: Ints) -> None:
    type, slot, totals = change[0], change[1], s.totals[0]
    if entity_of(s, slot) >= 0:
        _count_out(s, slot, joined)
        totals.records -= 1
        if type in (REPLACE, DELETE, LEAVE):
            _remove(s, slot, type != LEAVE)
    s.profiles[slot].start = change[2]
    totals.changes += type < REREAD
    are_few = totals.changes < FEW_RECORDS
    totals.credit = _SCANNED * (EARLY_REVIEWS // totals.slots if are_few else REVIEWS)
    if are_few and not totals.unswept:
        totals.unswept = totals.slots
        totals.drift = totals.drift + MARGIN_STEPS * EVERY_RECORD & DRIFT_MASK
    if type in (DELETE, LEAVE):
        return
    totals.records += 1
    s.records[slot].source = s.arena[change[2] + SOURCE]
    for i in range(s.agreed.shape[1]):
        s.agreed[slot, i] = change[3 + i]
    count_tokens(s, slot, 1)
    join_blocks(s, slot, joined)
    if type == REREAD:
        return
    entity = entity_of(s, slot)
    if entity >= 0:
        touch(s, entity)
        plan(s, DESCRIBE, entity, -1)
        plan(s, REGROUP, entity, -1)
    elif not s.work[0].is_rebuilding:
        s.work[0].second_look = max(slot + 1 - SECOND_LOOK_AFTER, 0)
    plan(s, PLACE, slot, -1)
    if entity >= 0:
        _tell_mates(s, entity, slot)


@lean_loop
def _obey(s: State, type: int, slot: int, other: int) -> None:
    """`JOIN` merges two records' entities if the rules allow, `PART` leaves a record on its own,
    and `FOLLOW` moves it to the other's entity whatever the rules. To `GO_ALONG` is to be one more
    record of the split that has just parted the other."""
    entity, target = entity_of(s, slot), entity_of(s, other)
    if type == GO_ALONG:
        move(s, slot, target, CARRIED)
        plan(s, DESCRIBE, entity, -1)
        plan(s, DESCRIBE, target, -1)
        return
    rate(s, slot, SURE)
    rate(s, other, SURE)
    if type == JOIN:
        if entity != target and compatible(s, entity, target):
            plan(s, DESCRIBE, merge(s, entity, target), -1)
        return
    if type == FOLLOW and entity == target:
        return
    if s.entities[entity].size > 1:
        touch(s, entity)
        plan(s, DESCRIBE, entity, -1)
        entity = split_off(s, slot, id_of(s, entity))
    if type == FOLLOW:
        plan(s, DESCRIBE, merge(s, entity, target), -1)


@lean_loop
def _reconsider(s: State, slot: int) -> None:
    entity = entity_of(s, slot)
    if s.entities[entity].first == slot and s.entities[entity].size > 3:
        plan(s, REGROUP, entity, -1)
    plan(s, PLACE, slot, -1)


@lean_loop
def _sweep(s: State) -> bool:
    """Plans to place again the next record that newer weights may change, if there is credit."""
    totals = s.totals[0]
    while totals.credit > 0 and totals.unswept:
        slot = totals.cursor = (totals.cursor + 1) % totals.slots
        totals.credit, totals.unswept = totals.credit - 1, totals.unswept - 1
        record, entity = s.records[slot], entity_of(s, slot)
        drift = (totals.drift - record.drift) & DRIFT_MASK
        if entity >= 0 and record.margin < drift and not s.entities[entity].solid:
            totals.credit -= _SCANNED - 1
            _reconsider(s, slot)
            return True
    return False


@lean_loop
def _look_twice(s: State) -> bool:
    """Plans to place again a record that joined its entity before its relatives had come."""
    slot, s.work[0].second_look = s.work[0].second_look - 1, 0
    if slot < 0 or s.records[slot].margin >= MARGIN_STEPS * SECOND_LOOK_MARGIN:
        return False
    entity = entity_of(s, slot)
    if entity < 0 or s.entities[entity].size == 1 or s.entities[entity].solid:
        return False
    _reconsider(s, slot)
    return True


@lean_kernel
def apply(s: State, changes: NDArray[np.int64], joined: Ints, done: int, by_count: bool) -> int:
    """Goes on after `done` changes, and returns how many are begun, plus 1 once all are finished.

    It stops early if it wants records, or room in the journal or for entities. `joined` has the
    old blocks of each changed record, and gets the new ones.
    """
    work, totals = s.work[0], s.totals[0]
    while True:
        if work.journal + work.largest + JOURNAL_ROWS > len(s.journal):
            return done
        if totals.indexes + JOURNAL_ROWS > len(s.entities):
            return done
        if work.agenda:
            work.agenda -= 1
            row = s.agenda[work.agenda]
            step, subject, origin = row[0], row[1], row[2]
            if step == PLACE:
                place(s, subject, origin)
            elif step == COMBINE:
                combine(s, subject, origin)
            elif step == REGROUP:
                regroup(s, subject)
            elif step == LOOK_AGAIN:
                look_again(s, subject)
            else:
                describe(s, subject)
            if work.wanted:
                work.agenda += 1
                return done
            continue
        work.moves = MOVES
        if done and not work.is_rebuilding and (_look_twice(s) or _sweep(s)):
            work.cause, work.trigger = BY_LEARNING, -1
            continue
        if done == len(changes):
            return done + 1
        change = changes[done]
        if not work.is_rebuilding:  # else the rebuild has set the cause
            work.cause = BY_DELETE if change[0] == DELETE else BY_UPSERT
            work.cause = work.cause if change[0] <= DELETE else BY_DECISION
            work.trigger = change[1]
        if change[0] <= LEAVE:
            if entity_of(s, change[1]) >= 0:
                want(s, change[1])
            if work.wanted:
                return done
            totals.slots = max(totals.slots, change[1] + 1)
            totals.clock = totals.changes + (change[0] < REREAD) if by_count else totals.clock
            _write(s, change, joined[done])
        elif change[0] == REVIEW:
            plan(s, PLACE, change[1], -1)
        elif change[0] == RECONSIDER:
            _reconsider(s, change[1])
        elif change[0] == SWEEP:
            totals.unswept, totals.credit = totals.slots, change[2] * _SCANNED
            if totals.slots < FEW_RECORDS:  # from the first, so that a tie goes to the earlier
                totals.cursor = totals.slots - 1
        elif change[0] == SWEEP_ON:
            totals.credit = change[2] * _SCANNED
        elif change[0] == SETTLE and change[2] < 0:
            split_off(s, change[1], -1)
        elif change[0] == SETTLE:
            touch(s, entity_of(s, change[2]))
            move(s, change[1], entity_of(s, change[2]), MOVED)
        elif change[0] == SETTLED:
            plan(s, DESCRIBE, entity_of(s, change[1]), -1)
        else:
            _obey(s, change[0], change[1], change[2])
        done += 1


@lean_kernel
def restore(
    s: State, slots: Ints, starts: NDArray[np.int64], joined: Ints, anew: NDArray[np.bool_]
) -> None:
    """Counts stored records in, and puts them back in their blocks, or in new ones."""
    totals = s.totals[0]
    for i in range(len(slots)):
        slot, capped = slots[i], totals.capped_blocks
        s.profiles[slot].start = starts[i]
        count_tokens(s, slot, 1)
        if anew[i]:
            join_blocks(s, slot, joined[i])
            totals.capped_blocks = capped
            continue
        for key in joined[i]:
            if key >= 0:
                multimap.add(s.blocks, key, slot)
                s.work[0].blocks += 1


@lean_kernel
def withdraw(s: State, slots: Ints, starts: NDArray[np.int64], joined: Ints) -> None:
    """Undoes `restore`."""
    for i in range(len(slots)):
        s.profiles[slots[i]].start = starts[i]
        _count_out(s, slots[i], joined[i])
