"""The state with its records: applies changes, moves records in and out of memory, and saves.

The window decides which entities are solid. The arena is only a cache of the store: it holds the
profiles that were written or wanted since the model opened, until their entities solidify.
"""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from shoal.engine.jit import lean_kernel
from shoal.engine.scmr.assign import change_loop, member_rings
from shoal.engine.scmr.compare.profiles import compact
from shoal.engine.scmr.compare.reader import read_profiles
from shoal.engine.scmr.state import PAGE_ROWS, Ints, State, Structs, grow
from shoal.engine.scmr.store import multimap
from shoal.engine.scmr.store.entries import Entry
from shoal.engine.scmr.store.indexes import NO_BLOCKS, ONTOLOGY, PAGES, TOTALS, Indexes
from shoal.engine.scmr.store.ontology import Ontology
from shoal.engine.stores import Store
from shoal.schemas.rows import Prepared
from shoal.schemas.settings.entities import EntitySettings

_ARENA_SLACK = 1.1  # it is most of the memory, and moving it all takes a microsecond a record
_MIGRATED = 2000  # records that one save writes again with their new blocks

Write = tuple[int, Entry, Entry | None, Prepared | None]  # a slot, its new entry and its old one


@lean_kernel
def _list_window(s: State, out: NDArray[np.int64]) -> int:
    count = 0
    for slot in range(s.totals[0].slots):
        entity = s.records[slot].entity
        if entity and not s.entities[entity - 1].solid and count < len(out):
            out[count] = slot
            count += 1
    return count


class Memory:
    def __init__(
        self,
        settings: EntitySettings,
        unique: Iterable[str],
        store: Store,
        indexes: Indexes,
        has_own_clock: bool = True,
    ) -> None:
        while indexes.catch_up():
            pass
        self._indexes, self.catalog, self.speller = indexes, indexes.catalog, indexes.speller
        s, self.edition, self._is_scoped = indexes.s, self.catalog.edition, bool(settings.scope)
        self.totals, self.work = s.totals[0], s.work[0]
        s.lesson["threshold"] = math.log(settings.threshold / (1 - settings.threshold))
        self.ontology = Ontology(s, settings, unique, store.get(ONTOLOGY))
        for column in range(1, len(indexes.ontology.columns)):  # new settings may have renamed some
            self.ontology.field_of(indexes.ontology.first_column(column))
        self.journal: list[int] = []  # three numbers a row
        self.indexed_in = np.zeros(0, np.int32)  # by slot: see `word_index`. A change clears it
        self._before: dict[int, Entry] = {}  # what the loops know records by while changes apply
        self.by_count = has_own_clock and settings.window.records is not None
        self.is_new = store.get(TOTALS) is None
        self._saved_totals = store.get(TOTALS) or bytes(s.totals.nbytes)
        self._compact_at = len(s.arena)
        s.totals[:] = np.frombuffer(self._saved_totals, s.totals.dtype)
        self.work["largest"] = s.entities["size"].max()
        self.make_room()
        # The window's slots, and those that have had a profile since it was last tidied
        self._held = array("q", self.window_slots().tobytes())
        if self.by_count:
            self.set_clock(int(self.totals["changes"]))

    @property
    def s(self) -> State:
        return self._indexes.s

    def set_clock(self, clock: int) -> None:
        if clock < self.totals["clock"]:  # the window was one of time, or on another clock
            touched = self.s.entities["touched"]
            self.s.unsaved[np.flatnonzero(touched > clock) // PAGE_ROWS * 2 + 1] = True
            np.minimum(touched, clock, out=touched)
        self.totals["clock"] = clock

    def _solid(self, slots: Structs) -> NDArray[np.bool_]:
        solid: NDArray[np.bool_] = self.s.entities["solid"][self.s.records["entity"][slots] - 1] > 0
        return solid

    def holders(self, value: object) -> int:
        return self.speller.holders(self.s.counts, value)

    def _profile(
        self, entries: Sequence[Entry], spelled: Sequence[bytes | None] = ()
    ) -> NDArray[np.int64]:
        return read_profiles(self.s, self.speller, self.ontology, entries, spelled)

    def make_room(self) -> None:
        self._indexes.make_room(
            max(self.catalog.slots, int(self.totals["slots"])),
            int(self.totals["indexes"]) + 2 * change_loop.JOURNAL_ROWS,
        )
        grow(self.s.journal, int(self.work["largest"]) + 8 * change_loop.JOURNAL_ROWS)

    def write(self, writes: Sequence[Write], type: int = change_loop.UPSERT) -> None:
        """Applies up to `CHUNK` upserts and deletes, each of another slot."""
        self.make_room()
        s, (slots, entries, olds, prepared) = self.s, zip(*writes, strict=True)
        table = np.zeros((len(writes), 3 + s.agreed.shape[1]), np.int64)
        table[:, 0], table[:, 1] = type, slots
        table[:, 2] = self._profile(entries, [one and one.profile for one in prepared])
        self._held.extend(slots)
        self._before = {slot: old for slot, old in zip(slots, olds, strict=True) if old}
        if gone := [row for row, entry in enumerate(entries) if entry.fields is None]:
            table[gone, 0], table[gone, 2] = max(type, change_loop.DELETE), 0
        if s.agreed.shape[1]:
            table[:, 3:] = [
                one.agreed if one else self.speller.agreed(entry.fields or {})
                for entry, one in zip(entries, prepared, strict=True)
            ]
        if self._is_scoped:
            scopes = s.agreed[table[:, 1], 0]
            has_moved = (table[:, 0] == change_loop.UPSERT) & (scopes > 0) & (scopes != table[:, 3])
            table[has_moved, 0] = change_loop.REPLACE
        joined = self._indexes.blocks_of(zip(slots, olds, strict=True))
        multimap.reserve(s.blocks, int(self.work["blocks"]), joined.size)
        self.indexed_in[table[table[:, 1] < len(self.indexed_in), 1]] = 0
        live = [slot for slot, old in self._before.items() if old.fields is not None]
        self._hold([slot for slot in live if not s.profiles["start"][slot]])
        self._apply(table, joined)
        self._before = {}
        blocks, width = joined.tobytes(), len(NO_BLOCKS)
        for row, entry in enumerate(entries):
            if entry.fields is not None:
                entry.blocks = blocks[row * width : (row + 1) * width]
                entry.spelling, entry.embedder = self.edition.spelling, self.edition.embedder

    def command(self, *rows: tuple[int, int, int]) -> None:
        """Applies changes other than upserts and deletes."""
        if rows:
            self._apply(np.array(rows, np.int64), self._indexes.blocks_of([(-1, None)]))

    def _apply(self, table: NDArray[np.int64], joined: Ints) -> None:
        done = 0
        while (done := change_loop.apply(self.s, table, joined, done, self.by_count)) <= len(table):
            if not self._fetch():
                self.read_journal()
                self.make_room()
        self.read_journal()
        self._compact_if_due()

    def read_journal(self) -> None:
        self.journal += self.s.journal[: self.work["journal"]].ravel().tolist()
        self.work["journal"] = 0

    def _fetch(self) -> bool:
        """Brings the wanted records into memory, and returns whether there were any."""
        if not self.work["wanted"]:
            return False
        slots = sorted(set(self.s.wanted[: self.work["wanted"]].tolist()))
        self.work["wanted"] = 0
        self._hold(slots)
        return True

    def _hold(self, slots: list[int]) -> None:
        if not slots:
            return
        entries = [self._before.get(slot) or self.catalog.get(slot) for slot in slots]
        self.s.profiles["start"][slots] = self._profile(entries)
        self._held.extend(slots)

    def fetching[T](self, read: Callable[[], T]) -> T:
        """Runs a loop that only reads, again and again until it has the records that it wants."""
        result = read()
        while self._fetch():
            result = read()
        return result

    @contextmanager
    def borrowing(self, entries: Sequence[Entry]) -> Iterator[list[int]]:
        """Where the profiles of records start that are only asked about."""
        end = int(self.work["arena"])
        starts = self._profile(entries).tolist()
        own_end = int(self.work["arena"])
        yield starts
        if self.work["arena"] == own_end:
            self.work["arena"] = end

    def _held_slots(self) -> NDArray[np.int64]:
        """The records in the window or in the arena, in order."""
        slots = np.sort(np.frombuffer(self._held, np.int64), kind="stable")
        slots = slots[np.diff(slots, prepend=-1) > 0]
        is_in_window = (self.s.records["entity"][slots] > 0) & ~self._solid(slots)
        slots = slots[is_in_window | (self.s.profiles["start"][slots] > 0)]
        self._held = array("q", slots.tobytes())
        return slots

    def window_slots(self) -> NDArray[np.int64]:
        """The records of the entities that are not solid, in order."""
        slots = np.empty(self.totals["records"] - self.totals["solid_records"], np.int64)
        return slots[: _list_window(self.s, slots)]

    def members(self, entity: int, most: int | None = None) -> list[int]:
        following, slot, slots = self.s.records["next"], int(self.s.entities["first"][entity]), []
        for _ in range(self.s.entities["size"][entity])[:most]:
            slots.append(slot)
            slot = int(following[slot])
        return slots

    def bring_in(self, entities: list[int]) -> None:
        """Takes solid entities into the window, until it next moves."""
        rows = self.s.entities
        solid = [entity for entity in entities if rows["solid"][entity]]
        rows["solid"][solid] = 0
        self.s.unsaved[[entity // PAGE_ROWS * 2 + 1 for entity in solid]] = True
        self.totals["solid_records"] -= rows["size"][solid].sum()
        self._hold(
            [slot for slot in rows["first"][solid].tolist() if not self.s.profiles["start"][slot]]
        )

    def solidify(self, through: int) -> None:
        """Solidifies the entities untouched since a time on the window's clock."""
        s, slots = self.s, self._held_slots()
        entities = s.records["entity"][slots] - 1
        idle = (s.entities["touched"][entities] <= through) & (s.entities["solid"][entities] == 0)
        idle_entities = np.unique(entities[idle])
        grow(s.journal, len(idle_entities))
        member_rings.solidify(s, idle_entities)
        self.read_journal()
        s.profiles["start"][slots[self._solid(slots)]] = 0

    def _compact_if_due(self) -> None:
        if self.work["arena"] <= self._compact_at:
            return
        slots = self._held_slots()
        slots = slots[self.s.profiles["start"][slots] > 0]
        compact(self.s, slots[np.argsort(self.s.profiles["start"][slots])], 1)
        self._compact_at = max(2**20, int(self.work["arena"] * _ARENA_SLACK))

    @property
    def is_migrating(self) -> bool:
        return bool(self._indexes.new_blocks)

    def save(self) -> dict[bytes, bytes | None]:
        for _ in range(min(_MIGRATED, len(self._indexes.new_blocks))):
            slot, blocks = self._indexes.new_blocks.popitem()
            entry = self.catalog.unsaved[slot] = self.catalog.get(slot)
            entry.blocks, entry.spelling = blocks, self.edition.spelling
        saved = self.catalog.save()
        if (totals := self.s.totals.tobytes()) != self._saved_totals:
            saved[TOTALS] = self._saved_totals = totals
        pages = np.flatnonzero(self.s.unsaved)
        self.s.unsaved[pages] = False
        for page in pages.tolist():
            saved[PAGES + page.to_bytes(4)] = self._indexes.page(page).tobytes()
        if self.ontology.unsaved:
            saved[ONTOLOGY] = self.ontology.save()
        return saved
