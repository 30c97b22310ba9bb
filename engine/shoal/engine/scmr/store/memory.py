"""The state with its records: applies changes, moves records in and out of memory, and saves.

The window decides which entities are solid. The arena is only a cache of the store: it holds the
window's profiles, and whichever others were wanted since the window last moved.
"""

import math
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr.assign import change_loop, member_rings
from shoal.engine.scmr.compare.lexicon import shared_lexicon
from shoal.engine.scmr.compare.profiles import compact
from shoal.engine.scmr.compare.reader import Reader
from shoal.engine.scmr.constants import MAX_KEYS
from shoal.engine.scmr.state import PAGE_ROWS, Ints, Structs, grow, new_state
from shoal.engine.scmr.store import multimap
from shoal.engine.scmr.store.catalog import Catalog, Entry
from shoal.engine.scmr.store.edition import Edition
from shoal.engine.scmr.store.ontology import Ontology
from shoal.engine.stores import Store
from shoal.schemas.settings.entities import EntitySettings

CHUNK = 256  # changes that go to the loops together
_NO_BLOCKS = np.full(MAX_KEYS, -1, np.int32).tobytes()
_ARENA_SLACK = 1.1  # it is most of the memory, and moving it all takes a microsecond a record
_MIGRATED = 2000  # records that one save writes again with their new blocks
_PAGES, _TOTALS, _ONTOLOGY = b"p", b"totals", b"ontology"

Write = tuple[int, Entry, Entry | None]  # a slot, its new entry and its old one


class Memory:
    def __init__(
        self, settings: EntitySettings, unique: Iterable[str], store: Store, edition: Edition
    ) -> None:
        self.s = s = new_state(bool(settings.scope) + len(settings.must_agree), shared_lexicon())
        self.totals, self.work = s.totals[0], s.work[0]
        self.edition, self.catalog = edition, Catalog(store, edition)
        s.lesson["threshold"] = math.log(settings.threshold / (1 - settings.threshold))
        self.ontology = Ontology(s, settings, unique, store.get(_ONTOLOGY))
        self.reader = Reader(s, settings, self.ontology)
        self.journal: list[int] = []  # three numbers a row
        self.indexed_in = np.zeros(0, np.int32)  # by slot: see `word_index`. A change clears it
        self._before: dict[int, Entry] = {}  # what the loops know records by while changes apply
        self._held = array("q")  # slots that have had a profile since it was last tidied
        self._by_count = settings.window.records is not None
        self.is_new = store.get(_TOTALS) is None
        self._saved_totals = store.get(_TOTALS) or s.totals.tobytes()
        self._compact_at = len(s.arena)
        self._new_blocks: dict[int, bytes] = {}  # of stored records of an older spelling
        self._load(store)

    def _load(self, store: Store) -> None:
        s = self.s
        s.totals[:] = np.frombuffer(self._saved_totals, s.totals.dtype)
        self.make_room()
        for key, value in store.scan(_PAGES):
            table, first = self._page(int.from_bytes(key[1:]))
            grow(table, first + PAGE_ROWS)
            rows = table.view(np.uint8).reshape(len(table), -1)[first : first + PAGE_ROWS]
            # A record of format 1 ends before its neighbourhood.
            rows[:, : len(value) // PAGE_ROWS] = np.frombuffer(value, np.uint8).reshape(
                PAGE_ROWS, -1
            )
        self.work["largest"] = s.entities["size"].max()
        if self._by_count:  # the window may have been one of time
            self.totals["clock"] = self.totals["changes"]
            s.entities["touched"] = np.minimum(s.entities["touched"], self.totals["clock"])
        multimap.reserve(s.blocks, int(self.totals["postings"]), CHUNK * MAX_KEYS)
        stored, self.totals["postings"] = self.catalog.load(), 0
        while chunk := list(islice(stored, CHUNK)):
            self.make_room()
            slots, entries = np.array([slot for slot, _ in chunk], np.int32), [e for _, e in chunk]
            end = int(self.work["arena"])
            joined, anew = (
                self._blocks(entries),
                np.array([e.spelling != self.edition.spelling for e in entries]),
            )
            multimap.reserve(s.blocks, int(self.totals["postings"]), joined.size)
            change_loop.restore(s, slots, self.reader.profile(entries), joined, anew)
            self._new_blocks.update(
                zip(slots[anew].tolist(), map(bytes, joined[anew]), strict=True)
            )
            if s.agreed.shape[1]:
                s.agreed[slots] = [self.reader.agreed(entry.fields or {}) for entry in entries]
            solid = self._solid(slots)
            s.profiles["start"][slots[solid]] = 0
            self._held.extend(slots[~solid].tolist())
            compact(s, slots[~solid].astype(np.int64), end)
        self.make_room()

    def _page(self, page: int) -> tuple[Structs, int]:
        return self.s.entities if page % 2 else self.s.records, page // 2 * PAGE_ROWS

    def _solid(self, slots: Structs) -> NDArray[np.bool_]:
        solid: NDArray[np.bool_] = self.s.entities["solid"][self.s.records["entity"][slots] - 1] > 0
        return solid

    @staticmethod
    def _blocks(entries: Iterable[Entry | None]) -> Ints:
        joined = b"".join([(entry and entry.blocks) or _NO_BLOCKS for entry in entries])
        return np.frombuffer(bytearray(joined), np.int32).reshape(-1, MAX_KEYS)

    def make_room(self) -> None:
        s, slots = self.s, max(self.catalog.slots, int(self.totals["slots"]))
        grow(s.records, slots)
        grow(s.profiles, slots)
        grow(s.agreed, slots)
        grow(s.entities, int(self.totals["indexes"]) + 2 * change_loop.JOURNAL_ROWS)
        grow(s.unsaved, 2 * max(len(s.records), len(s.entities)) // PAGE_ROWS)
        grow(s.journal, int(self.work["largest"]) + 8 * change_loop.JOURNAL_ROWS)

    def write(self, writes: Sequence[Write], type: int = change_loop.UPSERT) -> None:
        """Applies up to `CHUNK` upserts and deletes, each of another slot."""
        s, reader = self.s, self.reader
        table = np.zeros((len(writes), 3 + s.agreed.shape[1]), np.int64)
        table[:, 0] = type
        table[:, 1] = slots = [slot for slot, _, _ in writes]
        self._held.extend(slots)
        table[:, 2] = reader.profile([entry for _, entry, _ in writes])
        self._before = {slot: old for slot, _, old in writes if old}
        for row, (_, entry, old) in enumerate(writes):
            if entry.fields is None:
                table[row, 0], table[row, 2] = change_loop.DELETE, 0
            elif s.agreed.shape[1]:
                table[row, 3:] = reader.agreed(entry.fields)
                if old and old.fields is not None:
                    moved = reader.scope(old.fields) != reader.scope(entry.fields)
                    table[row, 0] = change_loop.REPLACE if moved else type
        joined = self._blocks([old for _, _, old in writes])
        for row, slot in enumerate(slots if self._new_blocks else ()):
            if blocks := self._new_blocks.pop(slot, None):
                joined[row] = np.frombuffer(blocks, np.int32)
        multimap.reserve(s.blocks, int(self.totals["postings"]), joined.size)
        self.make_room()
        self.indexed_in[table[table[:, 1] < len(self.indexed_in), 1]] = 0
        if self.totals["solid_records"]:
            live = [slot for slot, old in self._before.items() if old.fields is not None]
            self._hold([slot for slot in live if not s.profiles["start"][slot]])
        self._apply(table, joined)
        self._before = {}
        blocks, width = joined.tobytes(), len(_NO_BLOCKS)
        for row, (_, entry, _) in enumerate(writes):
            if entry.fields is not None:
                entry.blocks = blocks[row * width : (row + 1) * width]
                entry.spelling, entry.embedder = self.edition.spelling, self.edition.embedder

    def command(self, *rows: tuple[int, int, int]) -> None:
        """Applies changes other than upserts and deletes."""
        if rows:
            self._apply(np.array(rows, np.int64), self._blocks([None]))

    def _apply(self, table: NDArray[np.int64], joined: Ints) -> None:
        done = 0
        while (done := change_loop.apply(self.s, table, joined, done, self._by_count)) <= len(
            table
        ):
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
        self.s.profiles["start"][slots] = self.reader.profile(entries)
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
        starts = self.reader.profile(entries).tolist()
        own_end = int(self.work["arena"])
        yield starts
        if self.work["arena"] == own_end:
            self.work["arena"] = end

    def _held_slots(self) -> NDArray[np.int64]:
        """The records with a profile in the arena, in order."""
        slots = np.sort(np.frombuffer(self._held, np.int64), kind="stable")
        slots = slots[(np.diff(slots, prepend=-1) > 0) & (self.s.profiles["start"][slots] > 0)]
        self._held = array("q", slots.tobytes())
        return slots

    def window_slots(self) -> NDArray[np.int64]:
        """The records of the entities that are not solid, in order."""
        entity = self.s.records["entity"][: self.totals["slots"]]
        if not self.totals["solid_records"]:
            return np.flatnonzero(entity)
        return np.flatnonzero(np.append(False, self.s.entities["solid"] == 0)[entity])

    def members(self, entity: int) -> list[int]:
        following, slot, slots = self.s.records["next"], int(self.s.entities["first"][entity]), []
        for _ in range(self.s.entities["size"][entity]):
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
        compact(self.s, slots[np.argsort(self.s.profiles["start"][slots])], 1)
        self._compact_at = max(2**20, int(self.work["arena"] * _ARENA_SLACK))

    @property
    def is_migrating(self) -> bool:
        return bool(self._new_blocks)

    def save(self) -> dict[bytes, bytes | None]:
        for _ in range(min(_MIGRATED, len(self._new_blocks))):
            slot, blocks = self._new_blocks.popitem()
            entry = self.catalog.unsaved[slot] = self.catalog.get(slot)
            entry.blocks, entry.spelling = blocks, self.edition.spelling
        saved = self.catalog.save()
        if (totals := self.s.totals.tobytes()) != self._saved_totals:
            saved[_TOTALS] = self._saved_totals = totals
        pages = np.flatnonzero(self.s.unsaved)
        self.s.unsaved[pages] = False
        for page in pages.tolist():
            table, first = self._page(page)
            saved[_PAGES + page.to_bytes(4)] = table[first : first + PAGE_ROWS].tobytes()
        if self.ontology.unsaved:
            saved[_ONTOLOGY] = self.ontology.save()
        return saved
