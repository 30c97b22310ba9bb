"""Who belongs to which entity, and the journal of changes to that.

Every live record is in exactly one entity between changes. An entity's members form a ring, in the
order of joining, except that those of unique sources lead. Its first few represent it.
"""

import math

from shoal.engine.jit import lean_kernel, lean_loop
from shoal.engine.scmr.constants import DOUBT_STEP
from shoal.engine.scmr.state import PAGE_ROWS, WHOLE, Ints, State
from shoal.engine.scmr.store import multimap
from shoal.engine.scmr.store.multimap import mix

# Rows of the journal. A merge or a split is followed by its cause, and the records that it carries.
BORN, MERGED, SPLIT, ENDED, SOLIDIFIED, CHANGED, MOVED, CARRIED, RATED, CAUSE = range(10)
BY_UPSERT, BY_DELETE, BY_DECISION, BY_LEARNING, BY_SETTINGS = range(5)  # causes
SURE = 50.0  # log-odds
NO_RIVAL, BARRED = -1, -2
ADOPTED = 2**30  # added to the generation of an entity that has its id from another partition
_LONGEST_WALK = 256


@lean_loop
def id_of(s: State, entity: int) -> int:
    """Never used twice, unlike the index."""
    return s.entities[entity].generation << 32 | entity if entity >= 0 else -1


@lean_loop
def entity_of(s: State, slot: int) -> int:
    return int(s.records[slot].entity - 1)


@lean_loop
def note(s: State, type: int, first: int, second: int) -> None:
    row = s.journal[s.work[0].journal]
    row[0], row[1], row[2] = type, first, second
    s.work[0].journal += 1


@lean_loop
def _note_with_cause(s: State, type: int, first: int, second: int) -> None:
    note(s, type, first, second)
    note(s, CAUSE, s.work[0].cause, s.work[0].trigger)


@lean_loop
def save_record(s: State, slot: int) -> None:
    s.unsaved[slot // PAGE_ROWS * 2] = True


@lean_loop
def _save_entity(s: State, entity: int) -> None:
    s.unsaved[entity // PAGE_ROWS * 2 + 1] = True


@lean_kernel
def touch(s: State, entity: int) -> None:
    """Marks an entity as changed, which brings it back into the window. A rebuild may change them
    all, so it does that only for its own step."""
    row = s.entities[entity]
    s.totals[0].solid_records -= row.size * row.solid
    if not (s.work[0].is_rebuilding and row.size):
        row.touched = s.totals[0].clock
    row.solid, row.version = 0, row.version + 1
    _save_entity(s, entity)
    note(s, CHANGED, id_of(s, entity), 0)


@lean_loop
def doubt_of(s: State, odds: float) -> int:
    return int(0.5 + 100 / (1 + math.exp(min(odds + s.lesson[0].threshold, SURE))))


@lean_loop
def rate(s: State, slot: int, odds: float) -> None:
    """Notes how well a record that stays fits its entity, if that is news."""
    if abs(doubt_of(s, odds) - s.records[slot].doubt) >= DOUBT_STEP:
        s.records[slot].doubt = doubt_of(s, odds)
        save_record(s, slot)
        note(s, RATED, slot, -1)


@lean_loop
def set_density(s: State, entity: int, density: int) -> None:
    row, totals = s.entities[entity], s.totals[0]
    grouped = int(row.size > 1)
    totals.groups += grouped - row.grouped
    totals.density += grouped * density - row.grouped * row.density
    row.density, row.grouped = density, grouped


@lean_loop
def create(s: State) -> int:
    totals = s.totals[0]
    if totals.free_index:
        entity = totals.free_index - 1
        totals.free_index = s.entities[entity].first
    else:
        entity, totals.indexes = totals.indexes, totals.indexes + 1
    totals.entities += 1
    s.entities[entity].version, s.entities[entity].density = 0, WHOLE
    return int(entity)


@lean_loop
def end(s: State, entity: int) -> None:
    """Frees the index of an entity that has no members left."""
    row, totals = s.entities[entity], s.totals[0]
    set_density(s, entity, 0)
    row.generation = row.generation % ADOPTED + 1
    row.first, totals.free_index, totals.entities = (
        totals.free_index,
        entity + 1,
        totals.entities - 1,
    )


@lean_loop
def move(s: State, slot: int, target: int, noted_as: int) -> None:
    """Takes a record out of its entity, if any, and puts it in `target`, unless that is -1."""
    records, record, entity = s.records, s.records[slot], entity_of(s, slot)
    note(s, noted_as, slot, id_of(s, entity))
    save_record(s, slot)
    if entity >= 0:
        row = s.entities[entity]
        records[record.previous].next, records[record.next].previous = record.next, record.previous
        save_record(s, record.previous)
        save_record(s, record.next)
        row.first = record.next if row.first == slot else row.first
        row.size -= 1
    record.entity = target + 1
    if target >= 0:
        row = s.entities[target]
        if row.size:
            record.next, record.previous = row.first, records[row.first].previous
        else:
            record.next = record.previous = row.center = slot
            record.similarity = WHOLE
        records[record.previous].next = records[record.next].previous = slot
        save_record(s, record.previous)
        save_record(s, record.next)
        row.first = slot if not row.size or s.sources[record.source].unique else row.first
        row.size += 1
        if row.size > s.work[0].largest:
            s.work[0].largest, s.work[0].largest_entity = row.size, target


@lean_loop
def members(s: State, entity: int, into: Ints, limit: int) -> int:
    slot, count = s.entities[entity].first, min(s.entities[entity].size, limit)
    for i in range(count):
        into[i], slot = slot, s.records[slot].next
    return count


@lean_loop
def want(s: State, slot: int) -> None:
    """Asks for a record to be brought into memory, if it is not there."""
    work = s.work[0]
    if not s.profiles[slot].start and work.wanted < len(s.wanted):
        s.wanted[work.wanted] = slot
        work.wanted += 1


@lean_loop
def want_members(s: State, entity: int, limit: int) -> None:
    slot = s.entities[entity].first
    for _ in range(min(s.entities[entity].size, limit)):
        want(s, slot)
        slot = s.records[slot].next


@lean_kernel
def ruling_key(slot: int) -> int:
    return mix(slot + 1)


@lean_loop
def disagree(s: State, a: int, b: int) -> bool:
    """Whether two records differ in scope or in a field that must agree."""
    for i in range(s.agreed.shape[1]):
        if s.agreed[a, i] and s.agreed[b, i] and s.agreed[a, i] != s.agreed[b, i]:
            return True
    return False


@lean_loop
def rival_in(s: State, slot: int, entity: int) -> int:
    """The one member that a rule keeps apart from a record, else `NO_RIVAL` or `BARRED`."""
    key, rival = ruling_key(slot), NO_RIVAL
    at = multimap.seek(s.apart, key)
    while multimap.slot_at(s.apart, at, key) >= 0:
        if entity_of(s, multimap.slot_at(s.apart, at, key)) == entity:
            return BARRED
        at += 1
    # Members agree among themselves, so the walk ends once each of the record's values is met.
    unmet, source = 0, s.records[slot].source
    for i in range(s.agreed.shape[1]):
        unmet |= int(s.agreed[slot, i] != 0) << i
    other = s.entities[entity].first
    for step in range(s.entities[entity].size):
        record = s.records[other]
        if not unmet and not (
            s.sources[source].unique and (step < _LONGEST_WALK or s.sources[record.source].unique)
        ):
            break
        if other != slot:
            if (record.source == source and s.sources[source].unique) or disagree(s, slot, other):
                if rival != NO_RIVAL or record.pinned:
                    return BARRED
                rival = other
            else:
                for i in range(s.agreed.shape[1]):
                    unmet &= ~(int(s.agreed[other, i] != 0) << i)
        other = record.next
    return rival


@lean_loop
def compatible(s: State, a: int, b: int) -> bool:
    """Whether the rules let two entities be one."""
    small, large = (a, b) if s.entities[a].size < s.entities[b].size else (b, a)
    slot = s.entities[small].first
    for _ in range(s.entities[small].size):
        if rival_in(s, slot, large) != NO_RIVAL:
            return False
        slot = s.records[slot].next
    return True


@lean_loop
def merge(s: State, a: int, b: int) -> int:
    """Returns the survivor: the larger entity, or else the one with the lower index."""
    first = (s.entities[a].size, b) > (s.entities[b].size, a)
    survivor, other = (a, b) if first else (b, a)
    absorb(s, survivor, other)
    return survivor


@lean_loop
def absorb(s: State, survivor: int, other: int) -> None:
    touch(s, survivor)
    touch(s, other)
    s.totals[0].merges += 1
    _note_with_cause(s, MERGED, id_of(s, survivor), id_of(s, other))
    for _ in range(s.entities[other].size):
        move(s, s.entities[other].first, survivor, CARRIED)
    end(s, other)


@lean_loop
def split_off(s: State, slot: int, origin: int) -> int:
    """Gives a record an entity of its own. It comes from the entity with id `origin`, or -1."""
    entity = create(s)
    touch(s, entity)
    if origin >= 0:
        s.totals[0].splits += 1
        _note_with_cause(s, SPLIT, origin, id_of(s, entity))
    else:
        note(s, BORN, id_of(s, entity), -1)
    move(s, slot, entity, CARRIED if origin >= 0 else MOVED)
    return entity


@lean_kernel
def solidify(s: State, entities: Ints) -> None:
    for entity in entities:
        s.entities[entity].solid = 1
        s.totals[0].solid_records += s.entities[entity].size
        _save_entity(s, entity)
        note(s, SOLIDIFIED, id_of(s, entity), -1)
