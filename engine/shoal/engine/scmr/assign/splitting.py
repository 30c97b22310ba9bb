"""Steps on a whole entity: splitting it, and finding its centre. See `placing` for the rules."""

from shoal.engine.jit import lean_loop
from shoal.engine.scmr.assign.linking import NEVER, add_tie, linkage, untie, verdict_on
from shoal.engine.scmr.assign.member_rings import (
    CARRIED,
    SURE,
    id_of,
    members,
    move,
    rate,
    save_record,
    set_density,
    split_off,
    touch,
    want_members,
)
from shoal.engine.scmr.assign.neighbours import look_at
from shoal.engine.scmr.assign.placing import DESCRIBE, plan
from shoal.engine.scmr.compare.similarity import similarity
from shoal.engine.scmr.constants import LOYALTY, REGROUPED, REPRESENTATIVES
from shoal.engine.scmr.state import WHOLE, State


@lean_loop
def regroup(s: State, entity: int) -> None:
    """Joins an entity's members afresh, best pair first, and splits off the lesser parts."""
    w = s.work[0]
    slots, part, size, ties = w.members[0], w.part_of, w.part_sizes, w.ties
    want_members(s, entity, REGROUPED)
    if w.wanted or s.entities[entity].size < 2:
        return
    count = members(s, entity, slots, REGROUPED)
    for i in range(count):
        part[i], size[i] = i, 1
        look_at(s, slots[i])
        for j in range(i):
            untie(ties[i, j])
            add_tie(ties[i, j], verdict_on(s, slots[j]))
            pins = s.records[slots[i]].pinned + s.records[slots[j]].pinned
            if pins == 2 or (pins and ties[i, j].best > 0):
                ties[i, j].best = -NEVER
            ties[j, i] = ties[i, j]
    while True:
        top, a, b = -LOYALTY, -1, -1
        for i in range(count):
            for j in range(i):
                odds = linkage(ties[i, j], size[i] * size[j], min(size[i], size[j]) > 1)
                if odds > top and size[i] and size[j]:
                    top, a, b = odds, j, i
        if a < 0:
            break
        size[a], size[b] = size[a] + size[b], 0
        for i in range(count):
            part[i] = a if part[i] == b else part[i]
            add_tie(ties[a, i], ties[b, i])
            ties[i, a] = ties[a, i]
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
            s.records[slots[i]].doubt *= size[i] > 1
            new = split_off(s, slots[i], id_of(s, entity))
            for j in range(i + 1, count):
                if part[j] == i:
                    move(s, slots[j], new, CARRIED)
            plan(s, DESCRIBE, new, -1)


@lean_loop
def describe(s: State, entity: int) -> None:
    """Finds an entity's centre (Equation 7) and its density (Equation 4)."""
    want_members(s, entity, REPRESENTATIVES)
    if s.work[0].wanted or not s.entities[entity].size:
        return
    slots, alike = s.work[0].members[0], s.work[0].similarities
    count = members(s, entity, slots, REPRESENTATIVES)
    for i in range(count):
        alike[i, i] = 1
        if i:
            look_at(s, slots[i])
        for j in range(i):
            alike[i, j] = alike[j, i] = similarity(s, s.profiles[slots[j]].start)
    if count == 1:
        rate(s, slots[0], SURE)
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
