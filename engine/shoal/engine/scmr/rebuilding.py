"""Brings stored entities in line with new settings, in place and in bounded steps.

Opening has already given every record its new blocks, so input goes on. As entities are only merged
and split, ids pass on by overlap, rulings hold, and only differences are published. The progress is
saved with each step, and a further change of settings begins the stages again.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import compress
from statistics import multimode
from typing import Literal

import msgspec
import numpy as np

from shoal.engine.scmr.assign import member_rings
from shoal.engine.scmr.assign.change_loop import PART, RECONSIDER, REREAD
from shoal.engine.scmr.state import State
from shoal.engine.scmr.store.edition import Edition
from shoal.engine.scmr.store.entries import NOT_EMBEDDED
from shoal.engine.scmr.store.memory import Memory, Write
from shoal.engine.scmr.store.merging import Merger
from shoal.engine.scmr.store.publishing import Publisher
from shoal.engine.stores import Store

Stage = Literal["embed", "publish", "place"]
_STAGES: tuple[Stage, ...] = ("embed", "publish", "place")
_KEY = b"edition"
_STEP = 1000  # records or entities: about as long as a worker's cycle
_EMBEDDED = 16  # records in a step, for the same reason


class Progress(msgspec.Struct):
    edition: Edition = msgspec.field(default_factory=Edition)
    stages: list[Stage] = []
    cursor: int = 0  # in the first stage
    published: Edition | None = None  # by which the entities past it were; None if none were
    cause: int = member_rings.BY_SETTINGS


def stored_progress(store: Store) -> Progress:
    stored = store.get(_KEY)
    return msgspec.msgpack.decode(stored, type=Progress) if stored else Progress()


def dissenters(s: State, members: np.ndarray, column: int) -> list[int]:
    """Those that differ in a field that must agree: from every member that a must-link holds or,
    if there is none, from the commonest value."""
    values = s.agreed[members, column]
    kept = {*values[s.records["pinned"][members] > 0].tolist()} or multimode(values.tolist())[:1]
    return [
        slot for slot, v in zip(members.tolist(), values.tolist(), strict=True) if v not in kept
    ]


class Rebuild:
    def __init__(self, memory: Memory, publisher: Publisher, progress: Progress) -> None:
        self._memory, self._publisher, self._progress = memory, publisher, progress
        self._saved = msgspec.msgpack.encode(progress)
        old, new = progress.edition, memory.edition
        progress.edition = new
        self.places_otherwise = (old.spelling, old.rules) != (new.spelling, new.rules) or any(
            (source in old.unique) != (source in new.unique) for source in memory.ontology.sources
        )
        shows_otherwise = (old.priority, old.merge) != (new.priority, new.merge)
        is_unpublished = old.audience != new.audience or memory.ontology.was_parted
        if memory.is_new or not (self.places_otherwise or shows_otherwise or is_unpublished):
            return
        progress.published = None if is_unpublished or "publish" in progress.stages else old
        places = self.places_otherwise or "place" in progress.stages
        wanted = places and bool(new.embedded), True, places
        progress.stages = list(compress(_STAGES, wanted))
        progress.cursor, progress.cause = 0, member_rings.BY_SETTINGS

    @property
    def left(self) -> int:
        """How many records it has yet to come to, counting each stage."""
        progress = self._progress
        return max(sum(map(self._end_of, progress.stages)) - progress.cursor, len(progress.stages))

    @property
    def is_dividing(self) -> bool:
        """Whether entities may still hold records that the rules now part."""
        return "publish" in self._progress.stages

    def place_again(self, cause: int = member_rings.BY_SETTINGS) -> None:
        """Every record, where a sweep reaches only the window."""
        progress = self._progress
        if not progress.stages:
            progress.cause = cause
        if progress.stages.count("place") < 1 + (progress.stages[:1] == ["place"]):
            progress.stages.append("place")

    def save(self) -> dict[bytes, bytes]:
        saved, self._saved = self._saved, msgspec.msgpack.encode(self._progress)
        return {} if saved == self._saved else {_KEY: self._saved}

    def step(self, solid_through: int, fit: Callable[[], None]) -> None:
        """`solid_through` is the window's start, and `fit` learns from the records as they are."""
        progress, stage = self._progress, self._progress.stages[0]
        span = range(progress.cursor, min(progress.cursor + _STEP, self._end_of(stage)))
        with self._rebuilding(solid_through):
            do = {"embed": self._embed, "publish": self._publish, "place": self._place}[stage]
            progress.cursor = do(span)
        if progress.cursor >= self._end_of(stage):
            progress.stages, progress.cursor = progress.stages[1:], 0
            if stage == "embed":
                fit()

    def _end_of(self, stage: Stage) -> int:
        return int(self._memory.totals["indexes" if stage == "publish" else "slots"])

    @contextmanager
    def _rebuilding(self, solid_through: int) -> Iterator[None]:
        """What was solid is so again afterwards, which is no news."""
        memory, work = self._memory, self._memory.work
        had_solids = memory.totals["solid_records"] > 0
        work["is_rebuilding"], work["cause"], work["trigger"] = True, self._progress.cause, -1
        yield
        work["is_rebuilding"] = False
        if had_solids:
            rows = len(memory.journal)
            memory.solidify(solid_through)
            del memory.journal[rows:]

    def _live(self, span: range) -> list[int]:
        entities = self._memory.s.records["entity"][span.start : span.stop]
        return [span.start + int(at) for at in np.flatnonzero(entities)]

    def _embed(self, span: range) -> int:
        catalog, writes = self._memory.catalog, list[Write]()
        for slot in self._live(span):
            vectors = (old := catalog.get(slot)).embeddings or {}
            if NOT_EMBEDDED in vectors.values() and len(writes) < _EMBEDDED:
                kept = {name: vector for name, vector in vectors.items() if vector != NOT_EMBEDDED}
                catalog.put(slot, entry := msgspec.structs.replace(old, embeddings=kept), old)
                writes.append((slot, entry, old, None))
        if writes:
            self._memory.write(writes, REREAD)
        return writes[-1][0] + 1 if len(writes) == _EMBEDDED else span.stop

    def _publish(self, span: range) -> int:
        """Publishes the entities that now look otherwise, and parts what the rules now forbid."""
        memory, s, former = self._memory, self._memory.s, self._progress.published
        sizes = s.entities["size"][span.start : span.stop]
        span = span[: int(np.searchsorted(sizes.cumsum(), _STEP)) + 1]
        indexes = [index for index in span if s.entities["size"][index]]
        ids = [int(s.entities["generation"][index]) << 32 | index for index in indexes]
        entities = self._publisher.entities
        before = entities(ids, Merger(memory, former)) if former else [None] * len(ids)
        for index, old, new in zip(indexes, before, entities(ids), strict=True):
            s = memory.s
            if old != new:
                memory.bring_in([index])
                member_rings.touch(s, index)
                memory.read_journal()
            for slot in () if former else memory.members(index):
                memory.journal += member_rings.RATED, slot, -1
            if s.agreed.shape[1]:
                self._part_dissenters(index)
        return span.stop

    def _part_dissenters(self, entity: int) -> None:
        """A record that lacks a field agrees with any value."""
        memory = self._memory
        for column in range(memory.s.agreed.shape[1]):
            slots = np.array(memory.members(entity))
            if parting := dissenters(memory.s, slots[memory.s.agreed[slots, column] != 0], column):
                memory.bring_in([entity])
                memory.command(*((PART, slot, slot) for slot in parting))

    def _place(self, span: range) -> int:
        memory = self._memory
        slots = [slot for slot in self._live(span) if memory.catalog.get(slot).fields]
        memory.bring_in(np.unique(memory.s.records["entity"][slots] - 1).tolist())
        memory.command(*((RECONSIDER, slot, 0) for slot in slots))
        return span.stop
