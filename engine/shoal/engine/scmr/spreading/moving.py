"""Takes whole entities out of one part and into another, with their ids. Neither is an event."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import batched

import numpy as np
from msgspec.structs import replace

from shoal.engine.scmr.assign import change_loop, member_rings
from shoal.engine.scmr.assign.change_loop import SETTLE, SETTLED
from shoal.engine.scmr.assign.neighbours import MARKS
from shoal.engine.scmr.spreading.memos import (
    BUCKETS,
    MOST_BYTES,
    MOST_ITEMS,
    Mover,
    Moving,
    size_in_memo,
)
from shoal.engine.scmr.store.catalog import CHUNK
from shoal.engine.scmr.store.entries import Entry, viewed
from shoal.engine.scmr.store.ids import INDEX
from shoal.engine.scmr.store.memory import Memory, Write
from shoal.engine.scmr.store.publishing import Publisher

_WIDEST_MARGIN = 255


class Removals:
    def __init__(self, memory: Memory, publisher: Publisher, is_scoped: bool) -> None:
        self._memory, self._publisher, self._is_scoped = memory, publisher, is_scoped

    def buckets(self, slots: np.ndarray) -> np.ndarray:
        return np.asarray(
            self._memory.s.agreed[slots, 0] % BUCKETS if self._is_scoped else 0 * slots
        )

    def leader(self, entity: int) -> int:
        """The first by name of the members that must-links hold, or else any."""
        slots, memory = self._memory.members(entity), self._memory
        pinned = [slot for slot in slots if memory.s.records["pinned"][slot]]
        return min(pinned, key=memory.catalog.name) if pinned else slots[0]

    def of_record(self, slot: int) -> Moving:
        bucket = int(self.buckets(np.array(slot)))
        return Moving(self._memory.catalog.name(slot), bucket, [self._mover(slot)])

    def of_entity(self, entity: int, leader: int) -> Iterator[tuple[Moving, int]]:
        """In pieces that fit a memo, each with its size."""
        row = self._memory.s.entities[entity]
        id = self._publisher.ids.text(int(row["generation"]) << 32 | entity)
        header = self._memory.catalog.name(leader), int(self.buckets(np.array(leader)))
        piece, size = Moving(*header, [], id, int(row["version"]), int(row["touched"])), 0
        piece.is_bound = bool(self._memory.s.records["pinned"][leader])
        for mover in map(self._mover, self._memory.members(entity)):
            own_size = size_in_memo(mover)
            if size and (size + own_size > MOST_BYTES or len(piece.members) == MOST_ITEMS):
                yield piece, size
                piece, size = replace(piece, members=[], is_first=False), 0
            piece.members.append(mover)
            size += own_size
        yield piece, size

    def _mover(self, slot: int) -> Mover:
        memory, row = self._memory, self._memory.s.records[slot]
        similarities, mark = row["neighbourhood"].tolist()
        nearest = list(memory.ontology.sources)[mark - 1] if mark else None
        entry = replace(memory.catalog.get(slot), key=None, row=None, blocks=b"")
        return Mover(entry, int(row["doubt"]), similarities.tolist(), nearest)

    @contextmanager
    def _unseen(self) -> Iterator[None]:
        """Nothing is placed, renewed or published meanwhile."""
        self._publisher.collect()
        self._memory.work["is_rebuilding"] = True
        yield
        self._memory.work["is_rebuilding"] = False
        self._memory.journal.clear()

    def _write(self, writes: Sequence[Write], type: int) -> None:
        for slot, entry, old, _ in writes:
            self._memory.catalog.put(slot, entry, old)
        self._memory.write(writes, type)

    def take_out(self, slots: list[int]) -> None:
        """Those of whole entities."""
        with self._unseen():
            for chunk in batched(slots, CHUNK, strict=False):
                olds = zip(chunk, map(self._memory.catalog.get, chunk), strict=True)
                graves = [
                    (s, Entry(e.source, e.id, None, -1, -1, -1, None), e, None) for s, e in olds
                ]
                self._write(graves, change_loop.LEAVE)

    def take_in(self, entities: list[Moving], solid_through: int) -> list[int]:
        """Returns their slots."""
        memory = self._memory
        with self._unseen():
            firsts = [(one, self._enter(one.members)) for one in entities if one.is_first]
            self._settle([(slots, -1) for _, slots in firsts])
            indexes = [self._name(moving, slots[0]) for moving, slots in firsts]
        for index, (moving, _) in zip(indexes, firsts, strict=True):
            memory.make_room()
            member_rings.touch(memory.s, index)
            memory.read_journal()
            memory.s.entities["touched"][index] = min(moving.touched, memory.totals["clock"])
        arrived = [slot for _, slots in firsts for slot in slots]
        for moving in (one for one in entities if not one.is_first):
            mate = self._member_of(moving.id or "")
            with self._unseen():
                slots = self._enter(moving.members)
            self._settle([(slots, mate)])
            arrived += slots
        with self._unseen():
            memory.solidify(solid_through)
        memory.totals["changes"] += len(arrived)
        return arrived

    def _enter(self, movers: list[Mover]) -> list[int]:
        """Indexes records, which are then in no entity."""
        memory, writes = self._memory, list[Write]()
        for entry in (mover.entry for mover in movers):
            slot, old = memory.catalog.find(entry.source, entry.id or "", create=True)
            is_current = entry.spelling == memory.edition.spelling
            writes.append((slot, entry if is_current else viewed(entry, memory.edition), old, None))
            memory.catalog.unsaved[slot] = writes[-1][1]
        for chunk in batched(writes, CHUNK, strict=False):
            self._write(chunk, change_loop.REREAD)
        records, sources = memory.s.records, memory.ontology.sources
        for mover, (slot, *_) in zip(movers, writes, strict=True):
            row, nearest = records[slot], mover.nearest_source
            row["doubt"], row["margin"] = mover.doubt, _WIDEST_MARGIN
            row["drift"] = memory.totals["drift"]
            mark = 0 if nearest is None else sources.get(nearest, 0) % MARKS + 1
            row["neighbourhood"] = mover.similarities, mark
        return [slot for slot, *_ in writes]

    def _settle(self, groups: list[tuple[list[int], int]]) -> None:
        """Each group joins the entity of a slot, or for -1 makes one."""
        memory, commands = self._memory, list[tuple[int, int, int]]()
        for (first, *rest), mate in groups:
            commands += (SETTLE, first, mate), *((SETTLE, slot, first) for slot in rest)
            commands.append((SETTLED, first, 0))
        memory.work["is_rebuilding"] = True
        memory.command(*commands)
        memory.work["is_rebuilding"] = False

    def _name(self, moving: Moving, slot: int) -> int:
        s = self._memory.s
        row = s.entities[index := int(s.records["entity"][slot]) - 1]
        row["generation"], row["version"] = row["generation"] + member_rings.ADOPTED, moving.version
        self._publisher.ids.adopt(int(row["generation"]) << 32 | index, moving.id or "")
        return index

    def _member_of(self, id: str) -> int:
        """-1 if the entity has ended."""
        ids, rows = self._publisher.ids, self._memory.s.entities
        if (number := ids.parse(id)) is None:
            return -1
        row = rows[(number := ids.last_successor(number)) & INDEX]
        return int(row["first"]) if row["size"] and row["generation"] == number >> 32 else -1
