"""Entities as users see them, and the outputs that follow from the journal."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_kernel
from shoal.engine.scmr.assign.member_rings import (
    CARRIED,
    CAUSE,
    CHANGED,
    MERGED,
    MOVED,
    RATED,
    entity_of,
    id_of,
)
from shoal.engine.scmr.state import WHOLE, State
from shoal.engine.scmr.store.ids import INDEX, Ids
from shoal.engine.scmr.store.memory import Memory
from shoal.engine.scmr.store.merging import Merger
from shoal.schemas.outputs.entities import Entity, EntityEvent, Link
from shoal.schemas.outputs.output import Output
from shoal.schemas.rows import Member

# With the limit on a record, these keep a message small enough to publish.
_LISTED_MEMBERS = 1000
_LISTED_CHARACTERS = 30_000
_MERGED_MEMBERS = 32
_MOVED_MEMBERS = 100
_ORIGIN_CHARACTERS = 200_000
_FEW_FIELDS = 100  # whose origins cannot pass that
_EVENTS: Any = ("born", "merged", "split", "ended", "solidified")
_REASONS: Any = ("upsert", "delete", "decision", "learning", "settings")


@lean_kernel
def _gather(s: State, ids: NDArray[np.int64], out: NDArray[np.int64]) -> int:
    """For each id: its version, size, density and centre, then `similarity << 32 | slot` of each
    listed member. An ended entity has size 0. Returns the length, writing only what fits."""
    end = 0
    for id in ids:
        row = s.entities[id & INDEX]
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
def _ids_of(s: State, slots: NDArray[np.int64]) -> None:
    """Replaces each slot by the id of its entity, or -1."""
    for i in range(len(slots)):
        slots[i] = id_of(s, entity_of(s, slots[i]))


class Publisher:
    def __init__(self, memory: Memory, ids: Ids) -> None:
        self._memory, self.ids = memory, ids
        self._merger = Merger(memory, memory.edition)
        self._gathered = np.zeros(4096, np.int64)
        self.outputs: list[Output] = []

    def entities(self, ids: Sequence[int], merger: Merger | None = None) -> list[Entity | None]:
        s, merger, table = self._memory.s, merger or self._merger, np.array(ids, np.int64)
        while (length := _gather(s, table, self._gathered)) > len(self._gathered):
            self._gathered = np.zeros(2 * length, np.int64)
        rows, renamed = self._gathered[:length].tolist(), self._memory.ontology.renamed
        found: list[Entity | None] = []
        get, text, end = merger.entry, self.ids.text, 0
        for id in ids:
            version, size, density, center = rows[end : end + 4]
            start, end = end + 4, end + 4 + min(size, _LISTED_MEMBERS)
            if not size:
                found.append(None)
                continue
            first = get(center)
            middle = Member(first.source, first.id or "")
            origins: dict[str, Any]
            if size == 1 and first.source not in renamed and not merger.rules:
                members, record = [middle], dict(first.fields or {})
                sources = dict.fromkeys(record, first.source)
                origins = dict.fromkeys(record, f"{first.source}/{first.id}")
            else:
                entries = {row: get(row & INDEX) for row in rows[start:end]}
                members = [Member(entry.source, entry.id or "") for entry in entries.values()]
                nearest = sorted(rows[start : min(end, start + _MERGED_MEMBERS)], reverse=True)
                others = list(entries.values())[_MERGED_MEMBERS:]
                record, sources, origins = merger.merge([entries[n] for n in nearest], others, size)
                if size > 16:
                    lengths = np.cumsum([len(m.source) + len(m.id) for m in members])
                    del members[int(np.searchsorted(lengths, _LISTED_CHARACTERS)) + 1 :]
            if len(origins) > _FEW_FIELDS and sum(map(len, origins.values())) > _ORIGIN_CHARACTERS:
                origins = {}
            density /= WHOLE
            found.append(
                Entity(text(id), version, size, members, record, sources, density, middle, origins)
            )
        return found

    def collect(self) -> None:
        """Turns the journal into outputs, with one for each entity and link that changed."""
        memory, outputs, text = self._memory, self.outputs, self.ids.text
        if not memory.journal:
            return
        changed: dict[int, None] = {}
        moved: dict[int, int] = {}  # by slot, the entity that was last published
        rated: dict[int, int] = {}
        cells, event = iter(memory.journal), EntityEvent("born")
        for type, first, second in zip(cells, cells, cells, strict=True):
            if type == CHANGED:
                changed[first] = None
            elif type in (MOVED, CARRIED):
                moved.setdefault(first, second)
                if type == CARRIED:
                    event.moved += 1
                    event.records += [memory.catalog.name(first)] * (event.moved <= _MOVED_MEMBERS)
            elif type == RATED:
                rated[first] = -1
            elif type == CAUSE:
                event.reason = _REASONS[first]
                event.cause = memory.catalog.name(second) if second >= 0 else None
            else:
                id = text(first)
                event = EntityEvent(_EVENTS[type], id, (text(second),) if second >= 0 else ())
                outputs.append(Output("events", id, event))
                if type == MERGED:
                    self.ids.note_merge(second, first)
        memory.journal = []
        for number, entity in zip(changed, self.entities(list(changed)), strict=True):
            outputs.append(Output("entities", entity.id if entity else text(number), entity))
        self._collect_links(rated | moved)

    def _collect_links(self, before: dict[int, int]) -> None:
        """A record that has come back to its entity may have another probability."""
        s, get, text = self._memory.s, self._memory.catalog.get, self.ids.text
        ids = np.array(list(before), np.int64)
        chances = ((100 - s.records["doubt"][ids]) / 100).tolist()
        _ids_of(s, ids)
        for (slot, old), now, chance in zip(before.items(), ids.tolist(), chances, strict=True):
            if now >= 0 or old >= 0:
                record = get(slot)
                link = Link(record.source, record.id or "", text(now), chance) if now >= 0 else None
                self.outputs.append(Output("links", f"{record.source}/{record.id}", link))
