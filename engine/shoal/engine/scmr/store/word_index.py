"""Finds every entity whose records hold some words.

The index holds a hash of each word of each record, solidified or not. It is never saved, and is
brought up to date only for a search, so a model that nobody searches pays nothing for it.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr.compare.folding import to_ascii, words_in
from shoal.engine.scmr.state import grow
from shoal.engine.scmr.store.memory import Memory
from shoal.schemas.values.text import flat_text

Slots = NDArray[np.intp]

_STEP_BYTES = 2_000_000  # of records: a few tenths of a second, for which a worker commits nothing
_STEP_RECORDS = 20_000
_SMALL_BYTES = 100_000  # a smaller segment is read again with the next, so that segments stay few


class _Segment(NamedTuple):
    slots: Slots
    ends: Slots  # of each record's hashes
    hashes: NDArray[np.uint32]
    record_bytes: int


class WordIndex:
    def __init__(self, memory: Memory) -> None:
        self._memory, self._synonyms = memory, memory.speller.synonyms
        # A record's hashes count only in the segment that `memory.indexed_in` names.
        self._segments: dict[int, _Segment] = {}
        self._made = 0

    def catch_up(self) -> bool:
        """Indexes some of the records that have changed. Returns whether none is left."""
        if not len(self._unindexed()):
            return True
        indexed_in = self._memory.indexed_in
        for number, segment in list(self._segments.items()):
            current = segment.slots[indexed_in[segment.slots] == number]
            if segment.record_bytes < _SMALL_BYTES or 2 * len(current) < len(segment.slots):
                indexed_in[current] = 0
                del self._segments[number]
        slots, words, size = self._unindexed(), [], 0
        for slot in slots[:_STEP_RECORDS].tolist():
            words.append(self._words_of(slot))
            if (size := size + self._memory.catalog.get(slot).size) > _STEP_BYTES:
                break
        self._made += 1
        done, hashes = slots[: len(words)].copy(), map(crc32, chain.from_iterable(words))
        self._segments[self._made] = _Segment(
            done, np.cumsum(list(map(len, words))), np.fromiter(hashes, np.uint32), size
        )
        indexed_in[done] = self._made
        return len(done) == len(slots)

    def entities_with(self, text: str, without: list[int], skip: int) -> Iterator[int]:
        """The indexes of the entities that hold every word, those of shorter records first."""
        words = self._read(text)
        entities, _, holders = self._ranked(words, without)
        for at in range(skip, len(entities)):
            pairs = zip(words, holders, strict=True)
            if all(word in self._words_of(int(held[at])) for word, held in pairs):  # hashes collide
                yield int(entities[at])

    def lengths_with(self, text: str, without: list[int]) -> list[int]:
        """By which those are in order."""
        lengths: list[int] = self._ranked(self._read(text), without)[1].tolist()
        return lengths

    def _read(self, text: str) -> list[bytes]:
        folded = to_ascii(text)
        return sorted(words_in(self._synonyms.apply(folded) if self._synonyms else folded))

    def _ranked(self, words: list[bytes], without: list[int]) -> tuple[Slots, Slots, list[Slots]]:
        """Entities, their lengths, and for each word their records with it."""
        if not words:
            return np.zeros(0, np.intp), np.zeros(0, np.intp), []
        while not self.catch_up():
            pass
        entities, slots, lengths = self._holders(words[0])
        holders = [slots]
        for word in words[1:]:
            if not len(entities):
                break
            others, slots, sizes = self._holders(word)
            entities, ours, theirs = np.intersect1d(entities, others, True, return_indices=True)
            holders = [*(held[ours] for held in holders), slots[theirs]]
            lengths = lengths[ours] + sizes[theirs]
        order = np.argsort(lengths, kind="stable")
        order = order[~np.isin(entities[order], without)]
        return entities[order], lengths[order], [held[order] for held in holders]

    def _holders(self, word: bytes) -> tuple[Slots, Slots, Slots]:
        """The entities with a word; and of each, its shortest such record and that one's length."""
        found = [np.zeros((2, 0), np.intp)]
        for number, (slots, ends, hashes, _) in self._segments.items():
            rows = np.searchsorted(ends, np.flatnonzero(hashes == crc32(word)), "right")
            rows = rows[self._memory.indexed_in[slots[rows]] == number]
            found.append(np.stack((slots[rows], ends[rows] - np.where(rows, ends[rows - 1], 0))))
        slots, lengths = np.concatenate(found, axis=1)
        order = np.argsort(lengths, kind="stable")
        entities = self._memory.s.records["entity"][slots[order]].astype(np.intp) - 1
        entities, first = np.unique(entities, return_index=True)
        return entities, slots[order[first]], lengths[order[first]]

    def _unindexed(self) -> Slots:
        count = int(self._memory.totals["slots"])
        grow(self._memory.indexed_in, count)
        is_live = self._memory.s.records["entity"][:count] > 0
        return np.flatnonzero(is_live & (self._memory.indexed_in[:count] == 0))

    def _words_of(self, slot: int) -> set[bytes]:
        values = (self._memory.catalog.get(slot).fields or {}).values()
        text = to_ascii(" ".join([v if type(v) is str else flat_text(v) for v in values]))
        return words_in(f"{text} {self._synonyms.apply(text)}" if self._synonyms else text)
