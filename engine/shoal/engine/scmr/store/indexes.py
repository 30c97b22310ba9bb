"""The state's arrays, and how they come to agree with a store: from saved indexes, in steps."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr.assign import change_loop
from shoal.engine.scmr.compare.profiles import note_holders
from shoal.engine.scmr.compare.reader import read_profiles
from shoal.engine.scmr.compare.speller import Speller
from shoal.engine.scmr.constants import MAX_KEYS
from shoal.engine.scmr.state import PAGE_ROWS, PROFILE, Ints, Structs, grow, new_state
from shoal.engine.scmr.store import multimap, runs
from shoal.engine.scmr.store.catalog import Catalog
from shoal.engine.scmr.store.edition import Edition
from shoal.engine.scmr.store.entries import Entry
from shoal.engine.scmr.store.ontology import Ontology
from shoal.engine.scmr.store.saved_index import SavedIndex
from shoal.engine.scmr.store.spilling import Spill
from shoal.engine.stores import Changes, Local, Store
from shoal.schemas.settings.entities import EntitySettings

PAGES, ONTOLOGY, TOTALS = b"p", b"ontology", b"totals"
NO_BLOCKS = np.full(MAX_KEYS, -1, np.int32).tobytes()
_PAGES_A_STEP = 2048
_ROWS_A_PART = 2**16
_NEW_BLOCKS = np.dtype([("slot", "<i4"), ("blocks", f"V{len(NO_BLOCKS)}")])


class Indexes:
    """No profile stays in the arena: a model reads those that it wants."""

    def __init__(
        self, settings: EntitySettings, store: Store, edition: Edition, local: Local | None = None
    ) -> None:
        self.speller = speller = Speller(settings, edition.spelling)
        self.s = new_state(bool(settings.scope) + len(settings.must_agree), speller.lexicon)
        self.catalog = Catalog(store, edition, local and SavedIndex(local, speller.digest))
        self.new_blocks: dict[int, bytes] = {}  # of stored records of an older spelling
        self._spill = Spill(local and local.folder)
        self.ontology = Ontology(self.s, settings, (), store.get(ONTOLOGY))
        if totals := store.get(TOTALS):  # new blocks go by how rare words are
            self.s.totals[:] = np.frombuffer(totals, self.s.totals.dtype)
        self._unread_pages = store.scan(PAGES) if self._load_index() else None
        self._store, self._stale_pages = store, dict[bytes, bytes | None]()

    def _load_index(self) -> bool:
        if files := self.catalog.load_index():
            profiles = files["profiles"].view(PROFILE)
            self.make_room(len(profiles), 0)
            s = self.s = self.s._replace(saved_blocks=files["blocks"].view(np.uint32))
            s.profiles[: len(profiles)], s.counts[:] = profiles, files["counts"].view(np.int32)
            s.agreed[: len(profiles)].flat = files["agreed"].view(np.int64)
            note_holders(s)
            self.new_blocks = dict(files["new-blocks"].view(_NEW_BLOCKS).tolist())
        return bool(files)

    def save(self, urgently: bool) -> None:
        """Only while the store is as committed, and this has caught up with it."""
        if not self.catalog.is_index_due(urgently):
            return
        self.make_room(slots := self.catalog.slots, 0)
        s = self.s
        files = self.catalog.save_index(
            {
                "blocks": runs.merged(s.saved_blocks, s.blocks, slots),
                "counts": [s.counts],
                "profiles": map(_without_starts, _in_parts(s.profiles[:slots])),
                "agreed": _in_parts(s.agreed[:slots]),
                "new-blocks": [np.array(list(self.new_blocks.items()), _NEW_BLOCKS)],
            }
        )
        s.blocks.resize(len(multimap.new_table()), refcheck=False)
        s.blocks[:], s.work["blocks"] = 0, 0
        self.s = s._replace(saved_blocks=files["blocks"].view(np.uint32))

    def make_room(self, slots: int, entities: int) -> None:
        s = self.s
        if slots > len(s.agreed) or slots > len(s.records) or entities > len(s.entities):
            rows = {"records": slots, "profiles": slots, "agreed": slots, "entities": entities}
            grown = {n: self._spill.grown(n, getattr(s, n), count) for n, count in rows.items()}
            s = self.s = s._replace(**grown)
        grow(s.unsaved, 2 * max(len(s.records), len(s.entities)) // PAGE_ROWS)

    def page(self, number: int) -> Structs:
        first = number // 2 * PAGE_ROWS
        return (self.s.entities if number % 2 else self.s.records)[first : first + PAGE_ROWS]

    def follow(self, changes: Changes) -> None:
        """Call before changes that were made elsewhere are written to the store."""
        self.catalog.follow(changes)
        if self._unread_pages:
            self._stale_pages |= {k: page for k, page in changes.items() if k.startswith(PAGES)}

    def catch_up(self) -> bool:
        """Takes some milliseconds. Returns whether anything was left."""
        self._unread_pages = self._unread_pages or self._store.scan(PAGES)
        if restated := self.catalog.catch_up():
            self.make_room(self.catalog.slots, 0)
            self._count_out([(at, e) for at, e, _ in restated if e and e.fields is not None])
            self._count_in([(at, e) for at, _, e in restated if e and e.fields is not None])
            return True
        pages: list[tuple[bytes, bytes | None]] = list(islice(self._unread_pages, _PAGES_A_STEP))
        if not pages:
            pages, self._stale_pages = list(self._stale_pages.items()), {}
        self._load_pages({int.from_bytes(key[1:]): page for key, page in pages})
        return bool(pages)

    def _load_pages(self, pages: dict[int, bytes | None]) -> None:
        ends = (max((n for n in pages if n % 2 == odd), default=0) // 2 + 1 for odd in (0, 1))
        self.make_room(*(PAGE_ROWS * end for end in ends))
        tables = [table.view(np.uint8).data for table in (self.s.records, self.s.entities)]
        sizes = [PAGE_ROWS * table.itemsize for table in (self.s.records, self.s.entities)]
        for number, page in pages.items():
            size = sizes[number % 2]
            if len(page := page or b"") < size:  # a record of format 1 lacks its last fields
                rows = np.zeros((PAGE_ROWS, size // PAGE_ROWS), np.uint8)
                rows[:, : len(page) // PAGE_ROWS].flat = np.frombuffer(page, np.uint8)
                page = rows.tobytes()
            tables[number % 2][number // 2 * size : (number // 2 + 1) * size] = page

    def blocks_of(self, entries: Iterable[tuple[int, Entry | None]]) -> Ints:
        """Those that records are in, as they are about to leave them."""
        new = self.new_blocks.pop
        joined = b"".join([new(slot, b"") or (e and e.blocks) or NO_BLOCKS for slot, e in entries])
        return np.frombuffer(bytearray(joined), np.int32).reshape(-1, MAX_KEYS)

    def _read(self, entries: Sequence[tuple[int, Entry]]) -> tuple[Ints, NDArray[np.int64], Ints]:
        self.s.work["arena"], slots = 0, np.array([slot for slot, _ in entries], np.int32)
        starts = read_profiles(self.s, self.speller, self.ontology, [e for _, e in entries])
        return slots, starts, self.blocks_of(entries)

    def _count_out(self, entries: Sequence[tuple[int, Entry]]) -> None:
        slots, starts, joined = self._read(entries)
        change_loop.withdraw(self.s, slots, starts, joined)
        self.s.profiles["start"][slots] = 0

    def _count_in(self, entries: Sequence[tuple[int, Entry]]) -> None:
        s, (slots, starts, joined) = self.s, self._read(entries)
        anew = np.array([e.spelling != self.catalog.edition.spelling for _, e in entries], np.bool_)
        multimap.reserve(s.blocks, int(s.work["blocks"][0]), joined.size)
        change_loop.restore(s, slots, starts, joined, anew)
        self.new_blocks.update(zip(slots[anew].tolist(), map(bytes, joined[anew]), strict=True))
        if s.agreed.shape[1] and entries:
            s.agreed[slots] = [self.speller.agreed(entry.fields or {}) for _, entry in entries]
        s.profiles["start"][slots] = s.work["arena"] = 0


def _in_parts(array: Structs) -> Iterator[Structs]:
    return (array[first : first + _ROWS_A_PART] for first in range(0, len(array), _ROWS_A_PART))


def _without_starts(profiles: Structs) -> Structs:
    profiles = profiles.copy()
    profiles["start"] = 0
    return profiles
