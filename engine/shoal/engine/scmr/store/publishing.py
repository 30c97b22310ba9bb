"""Entities as users see them, and the outputs that follow from the journal."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_kernel
from shoal.engine.scmr.assign.member_rings import BORN, CHANGED, MOVED, SOLIDIFIED, entity_of, id_of
from shoal.engine.scmr.state import WHOLE, State
from shoal.engine.scmr.store.memory import Memory
from shoal.engine.scmr.store.merging import Merger
from shoal.schemas.outputs.entities import Entity, EntityEvent, Link
from shoal.schemas.outputs.output import Output
from shoal.schemas.rows import Member

# With the limit on a record, these keep an entity's message small enough to publish.
_LISTED_MEMBERS = 1000
_LISTED_CHARACTERS = 30_000
_MERGED_MEMBERS = 32
_EVENTS: Any = ("born", "merged", "split", "ended", "solidified")
_INDEX = 2**32 - 1


def id_text(id: int) -> str:
    return f"e{id}" if id <= _INDEX else f"e{id & _INDEX}.{id >> 32}"


def parse_id(text: str) -> int | None:
    index, _, generation = text[1:].partition(".")
    if not (index + generation).isdecimal() or not 0 < len(index) < 10 or len(generation) > 9:
        return None
    id = int(generation or 0) << 32 | int(index)
    return id if id_text(id) == text else None


@lean_kernel
def _gather(s: State, ids: NDArray[np.int64], out: NDArray[np.int64]) -> int:
    """For each id: its version, size, density and centre, then `similarity << 32 | slot` of each
    listed member. An ended entity has size 0. Returns the length, writing only what fits."""
    end = 0
    for id in ids:
        row = s.entities[id & _INDEX]
        size = row.size if row.generation == id >> 32 else 0
        start, end, slot = end, end + 4 + min(size, _LISTED_MEMBERS), row.first
        if end <= len(out):
            out[start], out[start + 1] = row.version, size
            out[start + 2], out[start + 3] = row.density, row.center
            for at in range(start + 4, end):
                out[at], slot = (
                    s.records[slot].similarity << 32 | slot,
                    s.records[slot].next,
                )
    return end


@lean_kernel
def ids_of(s: State, slots: NDArray[np.int64]) -> None:
    """Replaces each slot by the id of its entity, or -1."""
    for i in range(len(slots)):
        slots[i] = id_of(s, entity_of(s, slots[i]))


class Publisher:
    def __init__(self, memory: Memory, priority: Sequence[str]) -> None:
        self._memory = memory
        self._merger = Merger(memory, priority)
        self._gathered = np.zeros(4096, np.int64)
        self.outputs: list[Output] = []

    def entities(self, ids: Sequence[int]) -> list[Entity | None]:
        s, get, table = self._memory.s, self._memory.catalog.get, np.array(ids, np.int64)
        while (length := _gather(s, table, self._gathered)) > len(self._gathered):
            self._gathered = np.zeros(2 * length, np.int64)
        rows, renamed = self._gathered[:length].tolist(), self._memory.ontology.renamed
        found: list[Entity | None] = []
        end = 0
        for id in ids:
            version, size, density, center = rows[end : end + 4]
            start, end = end + 4, end + 4 + min(size, _LISTED_MEMBERS)
            if not size:
                found.append(None)
                continue
            first = get(center)
            middle = Member(first.source, first.id or "")
            if size == 1 and first.source not in renamed:
                members, record = [middle], dict(first.fields or {})
                sources = dict.fromkeys(record, first.source)
            else:
                entries = [get(row & _INDEX) for row in rows[start:end]]
                members = [Member(entry.source, entry.id or "") for entry in entries]
                nearest = sorted(rows[start : min(end, start + _MERGED_MEMBERS)], reverse=True)
                record, sources = self._merger.merge([get(row & _INDEX) for row in nearest], size)
                if size > 16:
                    lengths = np.cumsum([len(m.source) + len(m.id) for m in members])
                    del members[int(np.searchsorted(lengths, _LISTED_CHARACTERS)) + 1 :]
            found.append(
                Entity(
                    id_text(id), version, size, members, record, sources, density / WHOLE, middle
                )
            )
        return found

    def collect(self) -> None:
        """Turns the journal into outputs, with one for each entity and link that changed."""
        memory, outputs = self._memory, self.outputs
        if not memory.journal:
            return
        changed: dict[int, None] = {}
        moved: dict[int, int] = {}  # by slot, the entity that was last published
        cells = iter(memory.journal)
        for type, first, second in zip(cells, cells, cells, strict=True):
            if type == CHANGED:
                changed[first] = None
            elif type == MOVED:
                moved.setdefault(first, second)
            elif BORN <= type <= SOLIDIFIED:
                id = id_text(first)
                others = (id_text(second),) if second >= 0 else ()
                outputs.append(Output("events", id, EntityEvent(_EVENTS[type], id, others)))
        memory.journal = []
        for number, entity in zip(changed, self.entities(list(changed)), strict=True):
            outputs.append(Output("entities", entity.id if entity else id_text(number), entity))
        ids = np.array(list(moved), np.int64)
        ids_of(memory.s, ids)
        for (slot, before), now in zip(moved.items(), ids.tolist(), strict=True):
            if now != before:
                record = memory.catalog.get(slot)
                link = Link(record.source, record.id or "", id_text(now)) if now >= 0 else None
                outputs.append(Output("links", f"{record.source}/{record.id}", link))
