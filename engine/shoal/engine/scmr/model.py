"""An entity model on a store: what the worker runs, and what `EntityResolver` wraps.

Weights are learned, and the window moves, at fixed counts of changes. So the same changes give the
same entities, however they are batched and whenever the model is saved and opened again. Only a
pause in the changes adds to that: the model then does, in steps, what `finish` does at once.
"""

from collections import deque

import msgspec

from shoal.engine.scmr.assign.member_rings import BY_LEARNING
from shoal.engine.scmr.assign.rulings import RULINGS, Rulings
from shoal.engine.scmr.intake import Intake
from shoal.engine.scmr.learn.learner import Learner
from shoal.engine.scmr.queries import Queries
from shoal.engine.scmr.rebuilding import Rebuild, stored_progress
from shoal.engine.scmr.store.catalog import CHUNK
from shoal.engine.scmr.store.edition import edition_of
from shoal.engine.scmr.store.entries import Entry
from shoal.engine.scmr.store.ids import Ids
from shoal.engine.scmr.store.indexes import Indexes
from shoal.engine.scmr.store.memory import Memory, Write
from shoal.engine.scmr.store.publishing import Publisher
from shoal.engine.stores import MemoryStore, Store
from shoal.schemas.limits import MAX_ID_CHARS
from shoal.schemas.outputs.entities import EntityEvent
from shoal.schemas.outputs.output import Output
from shoal.schemas.rows import Decision, Decisions, Member, Prepared, Record, Records, Refusal
from shoal.schemas.settings.entities import EntitySettings

_WINDOW_STEPS = 16  # the window moves in steps of this share of its length
_IDLE_MS = 2000  # longer than the gaps in a backlog, so that none is learned from twice
_RECENT = 100  # merges and splits that are kept to be shown
_encode = msgspec.json.Encoder().encode


class EntityModel(Queries):
    takes_rows = True
    # Else it is a part, and the directory counts changes, follows tables and remembers deletes.
    is_whole = True

    def __init__(
        self,
        settings: EntitySettings,
        unique_sources: set[str],
        store: Store,
        *,
        indexes: Indexes | None = None,
        remember_deletes_ms: int = 7 * 86_400_000,
        lasts: bool = False,
    ) -> None:
        """A store that `lasts` beyond this run has ids of its own."""
        self._remember_ms, progress = remember_deletes_ms, stored_progress(store)
        indexes = indexes or Indexes(
            settings, store, edition_of(settings, unique_sources, None, "", progress.edition)
        )
        memory = Memory(settings, unique_sources, store, indexes, self.is_whole)
        publisher = Publisher(memory, Ids(store, lasts and memory.is_new))
        rebuild = Rebuild(memory, publisher, progress)
        super().__init__(settings, memory, publisher, Rulings(memory, store), rebuild)
        self._store, self._catalog = store, memory.catalog
        self._learner = Learner(memory, self._rulings, store, rebuild.places_otherwise)
        self._intake = Intake(self._catalog, store if self.is_whole else MemoryStore(), self._write)
        self._mirror = self._intake.mirror
        self._keeps_stamps = "latest" in settings.merge.values()
        self._window = settings.window.records or settings.window.duration or 1
        self._step = max(1, self._window // _WINDOW_STEPS)
        self._writes: dict[int, Write] = {}
        self._changes = int(memory.totals["changes"])
        self._room = self._changes_until_due()
        self._busy_ms: int | None = None  # when rows last came, or else time first passed
        self._opened_ms: int | None = None
        self._changed = False
        self.moved_by_learning: deque[tuple[int, EntityEvent]] = deque(maxlen=_RECENT)  # and when
        self.decided_through = -1  # the offset of the last decision since the model was opened

    @property
    def has_deleted(self) -> bool:
        """Since the model was opened."""
        return self._intake.has_deleted

    def process(self, rows: Records | Decisions, now_ms: int) -> list[Refusal]:
        self._busy_ms = now_ms
        self._pass_time(now_ms)
        if isinstance(rows, Decisions):
            refusals = list(
                map(self.decide, rows.rows, rows.offsets or [-1] * len(rows.rows), strict=True)
            )
        else:
            self._check_preparation(rows)
            refusals = [self.take(rows.source, r, rows.partition, rows.redriven) for r in rows.rows]
            self.apply()
        return [refusal for refusal in refusals if refusal]

    def _check_preparation(self, records: Records) -> None:
        for row in records.rows if records.prepared_by != self._memory.speller.digest else ():
            row.prepared = None

    def take(
        self, source: str, row: Record, partition: int = 0, redriven: bool = False
    ) -> Refusal | None:
        """Takes an upsert or a delete, which may wait for `apply`."""
        self._changed = True
        return self._intake.take(source, row, partition, redriven)

    def _meet(self, source: str) -> None:
        if source not in self._memory.ontology.sources:
            self.apply()
            self._memory.ontology.source(source)
            self._learner.start_over()
            self._room = self._changes_until_due()

    def _write(self, slot: int, entry: Entry, old: Entry | None, prepared: Prepared | None) -> None:
        if entry.fields is not None:
            self._meet(entry.source)
        ruled = slot in self._rulings.of
        if ruled or slot in self._writes:
            self.apply()
        self._catalog.put(slot, entry, old)
        if entry.fields == (old.fields if old else None):  # only its position is new
            if old and old.fields is not None:
                entry.blocks, entry.embeddings = old.blocks, old.embeddings
                entry.fields, entry.spelling = old.fields, old.spelling
                entry.stamp, entry.stamps = old.stamp_of(""), old.stamps
                entry.embedder = old.embedder
            return
        entry.stamp = entry.timestamp_ms, self._changes + len(self._writes)
        if self._keeps_stamps and entry.fields and old and old.fields:
            kept = (name for name, value in entry.fields.items() if old.fields.get(name) == value)
            entry.stamps = {name: old.stamp_of(name) for name in kept}
        self._writes[slot] = slot, entry, old, prepared
        if ruled or len(self._writes) >= self._room:
            self.apply()

    def apply(self) -> None:
        """Applies what `take` has taken."""
        if not self._writes:
            return
        memory, writes = self._memory, list(self._writes.values())
        self._writes.clear()
        memory.write(writes)
        if writes[-1][0] in self._rulings.of:
            self._rulings.enforce(writes[-1][0])
        self._count_changes()

    def _count_changes(self) -> None:
        memory = self._memory
        changes = self._changes = int(memory.totals["changes"])
        if changes >= self._learner.due:
            self._learn(finishing=False)
        if memory.by_count and changes % self._step == 0 and changes > self._window:
            memory.solidify(self._solid_through)
        self._room = self._changes_until_due()

    @property
    def _solid_through(self) -> int:
        """The time on the window's clock up to which entities are solid."""
        clock = int(self._memory.totals["clock"])
        return clock - clock % self._step - self._window - self._step * (not self._memory.by_count)

    def _changes_until_due(self) -> int:
        window = self._step - self._changes % self._step if self._memory.by_count else CHUNK
        return min(CHUNK, self._learner.due - self._changes, window)

    def _learn(self, finishing: bool) -> None:
        fit = self._learner.learn(finishing)
        self._publish_mappings(fit.events)
        if fit.was_overruled and self._memory.totals["solid_records"]:
            self._rebuild.place_again(BY_LEARNING)
        self._room, self._changed = self._changes_until_due(), True

    def _publish_mappings(self, events: list[EntityEvent]) -> None:
        self._publisher.outputs += (Output("events", f"{e.source}/{e.field}", e) for e in events)

    def decide(self, decision: Decision, offset: int = -1) -> Refusal | None:
        """Takes an operator's ruling. It holds from now on, also for records yet to arrive."""
        self.apply()
        self._changed, self.decided_through = True, max(offset, self.decided_through)
        sides = decision.left, decision.right
        if decision.left == decision.right:
            cause = "the decision names one record twice"
        elif any(max(len(side.source), len(side.id)) > MAX_ID_CHARS for side in sides):
            cause = f"a source or id is over {MAX_ID_CHARS} characters"
        elif self._rulings.rule(
            self._reserve(sides[0]), self._reserve(sides[1]), RULINGS[decision.type]
        ):
            if self._learner.count_decision():
                self._learn(finishing=False)
            return None
        else:
            cause = "the decision contradicts earlier ones; forget one of those first"
        row = _encode(decision)
        return Refusal(offset, "field", cause, row=row if len(row) < 10_000 else None)

    def _reserve(self, member: Member) -> int:
        slot, entry = self._catalog.find(member.source, member.id, create=True)
        if not entry:
            grave = Entry(member.source, member.id, None, -1, -1, -1, None)
            grave.deleted_ms = self._intake.now_ms
            self._catalog.put(slot, grave, None)
        return slot

    def advance(self, now_ms: int, watermark_ms: int | None) -> bool:
        self._pass_time(now_ms)
        self._opened_ms = now_ms if self._opened_ms is None else self._opened_ms
        self._busy_ms = now_ms if self._busy_ms is None else self._busy_ms
        if now_ms >= self._busy_ms + _IDLE_MS:
            self._settle()
        # In a rolling restart, a worker may hold the state for only a moment.
        if now_ms >= self._opened_ms + _IDLE_MS:
            self.rebuild_on()
        self._truncate_on()
        return self._mirror.is_busy  # the rest is not urgent, so it gets one step a cycle

    def _truncate_on(self) -> None:
        if self._mirror.is_busy:
            self._mirror.sweep()
            self.apply()
            self._changed = True

    @property
    def has_changed(self) -> bool:
        """Whether there is anything to publish."""
        return bool(self._memory.journal)

    def rebuild_on(self) -> None:
        """Takes one step of a rebuild, if there is one."""
        if self._rebuild.left:
            self.apply()
            self._rebuild.step(self._solid_through, lambda: self._learn(finishing=False))
            self._changed = True

    def _pass_time(self, now_ms: int) -> None:
        if self._settings.window.duration:
            self._move_window(now_ms)
        if self._catalog.has_graves(through_ms := now_ms - self._remember_ms * self.is_whole):
            self._changed = True
            self._publisher.collect()  # a link's tombstone needs the grave
            self._catalog.expire(through_ms, self._rulings.of)
        self._changed |= self._intake.pass_time(now_ms, self._remember_ms)
        self._changed |= self._memory.is_migrating

    def _move_window(self, time: int) -> None:
        totals = self._memory.totals
        if (clock := time - time % self._step) > totals["clock"]:
            totals["clock"] = clock
            if totals["records"] > totals["solid_records"]:
                self._changed = True
                self._memory.solidify(self._solid_through)

    def _settle(self) -> None:
        if self._learner.has_news:
            self._learn(finishing=False)
        elif self._memory.totals["unswept"]:
            self._learner.sweep_on()
            self._changed = True

    def finish(self) -> None:
        """Learns from all that has arrived, and places every doubtful record again."""
        self.apply()
        while self._mirror.is_busy:
            self._truncate_on()
        self._learn(finishing=True)
        while self._rebuild.left:
            self.rebuild_on()

    def flush(self) -> list[Output]:
        if not self._changed:
            return []
        self.apply()
        self._publisher.collect()
        saved = self._memory.save() | self._rulings.unsaved | self._learner.save()
        saved |= self._ids.unsaved | self._rebuild.save() | self._mirror.save()
        self._rulings.unsaved.clear()
        self._ids.unsaved.clear()
        self._store.write(saved)
        outputs, self._publisher.outputs, self._changed = self._publisher.outputs, [], False
        self._note_learned(outputs)
        return outputs

    def _note_learned(self, outputs: list[Output]) -> None:
        """Without the records' ids, which would outlast their erasure."""
        for output in outputs:
            if isinstance(event := output.value, EntityEvent) and event.reason == "learning":
                nameless = msgspec.structs.replace(event, records=[], cause=None)
                self.moved_by_learning.append((self._intake.now_ms, nameless))
