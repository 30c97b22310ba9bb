"""Steps on a whole entity: splitting it, and finding its centre. See `placing` for the rules."""

from shoal.engine.jit import lean_loop
from shoal.engine.scmr.member_rings import (
    REPRESENTATIVES,
    id_of,
    members,
    move,
    save_record,
    set_density,
    split_off,
    touch,
    want_members,
)
from shoal.engine.scmr.placing import (
    DESCRIBE,
    LOYALTY,
    NEVER,
    bounded,
    linkage,
    look_at,
    plan,
    score,
)
from shoal.engine.scmr.similarity import similarity
from shoal.engine.scmr.state import WHOLE, State

_REGROUPED = 16


@lean_loop
def regroup(s: State, entity: int) -> None:
    """Joins an entity's members afresh, best pair first, and splits off the lesser parts."""
    slots, part, size = s.lists[1], s.lists[2], s.lists[5]
    want_members(s, entity, _REGROUPED)
    if s.registers[0].wanted or s.entities[entity].size < 2:
        return
    count, best, total = members(s, entity, slots, _REGROUPED), s.matrix[0], s.matrix[1]
    for i in range(count):
        part[i], size[i], a = i, 1, slots[i]
        look_at(s, a)
        for j in range(i):
            b = slots[j]
            odds = -NEVER if s.records[a].pinned and s.records[b].pinned else score(s, b)
            best[i, j] = best[j, i] = odds
            total[i, j] = total[j, i] = bounded(odds)
    while True:
        top, a, b = -LOYALTY, -1, -1
        for i in range(count):
            for j in range(i):
                pairs = size[i] * size[j]
                groups = min(size[i], size[j]) > 1
                odds = linkage(best[i, j], total[i, j], pairs, groups)
                if odds > top:
                    top, a, b = odds, j, i
        if a < 0:
            break
        size[a], size[b] = size[a] + size[b], 0
        for i in range(count):
            part[i] = a if part[i] == b else part[i]
            best[a, i] = best[i, a] = max(best[a, i], best[b, i])
            total[a, i] = total[i, a] = total[a, i] + total[b, i]
    kept = 0
    for i in range(count):
        kept = i if size[i] > size[kept] else kept
    for i in range(count):
        kept = part[i] if s.records[slots[i]].pinned else kept
    if size[kept] == count:
        return
    touch(s, entity)
    plan(s, DESCRIBE, entity, -1)
    for i in range(count):
        if size[i] and i != kept:
            new = split_off(s, slots[i], id_of(s, entity))
            for j in range(i + 1, count):
                if part[j] == i:
                    move(s, slots[j], new)
            plan(s, DESCRIBE, new, -1)


@lean_loop
def describe(s: State, entity: int) -> None:
    """Finds an entity's centre (Equation 7) and its density (Equation 4)."""
    want_members(s, entity, REPRESENTATIVES)
    if s.registers[0].wanted or not s.entities[entity].size:
        return
    slots, alike = s.lists[1], s.matrix[0]
    count = members(s, entity, slots, REPRESENTATIVES)
    for i in range(count):
        alike[i, i] = 1
        if i:
            look_at(s, slots[i])
        for j in range(i):
            alike[i, j] = alike[j, i] = similarity(s, s.profiles[slots[j]].start)
    center, radius = 0, -1.0
    for i in range(count):  # the member that has all the others within the smallest radius
        least = 1.0
        for j in range(count):
            least = min(least, alike[i, j])
        if least > radius or (least == radius and slots[i] < slots[center]):
            center, radius = i, least
    total = 0
    for i in range(count):
        s.records[slots[i]].similarity = round(WHOLE * min(alike[center, i], 1.0))
        total += s.records[slots[i]].similarity
        save_record(s, slots[i])
    s.entities[entity].center = slots[center]
    set_density(s, entity, total // count)
