"""The home partition of a spread model: a part like the others, behind the directory."""

from typing import Any

from shoal.engine.model import Place
from shoal.engine.scmr.assign.rulings import RULINGS
from shoal.engine.scmr.spreading import memos
from shoal.engine.scmr.spreading.directory import Directory
from shoal.engine.scmr.spreading.part import Part
from shoal.engine.scmr.store.catalog import Catalog
from shoal.engine.stores import Store
from shoal.schemas.outputs.output import Output
from shoal.schemas.rows import Decision, Decisions, Member, Memo, Records, Refusal
from shoal.schemas.settings.entities import EntitySettings


class HomePart(Part):
    def __init__(
        self,
        settings: EntitySettings,
        unique: set[str],
        store: Store,
        place: Place,
        *,
        names: Catalog,
        tables: set[str],
        **rest: Any,
    ) -> None:
        """`names` is the directory's catalog, and `tables` are the sources of change events."""
        super().__init__(settings, unique, store, place, **rest)
        self._tables, digest = tables, self._memory.speller.digest
        self._directory = Directory(
            settings,
            store,
            names,
            self._post,
            self._bound_to,
            self._unlink,
            changes=self._changes,
            prepared_by=digest,
        )
        linked = (slot for slot, others in self._rulings.of.items() if any(others.values()))
        self._directory.linked = {(n.source, n.id) for n in map(self._catalog.name, linked)}
        self.takes_rows = not self._directory.is_listing

    def _bound_to(self, record: Member) -> list[Member]:
        slot = self._catalog.find(record.source, record.id)[0]
        return sorted(map(self._catalog.name, self._rulings.bound(slot))) if slot >= 0 else [record]

    def _unlink(self, source: str, id: str) -> None:
        self._publisher.outputs.append(Output("links", f"{source}/{id}", None))
        self._changed = True

    def expects(self, source: str, id: str) -> bool:
        return self._directory.knows(source, id)

    @property
    def is_moving(self) -> bool:
        return self._directory.is_moving

    def process(self, rows: Records | Decisions | Memo, now_ms: int) -> list[Refusal]:
        self._pass_time(now_ms)
        refusals: list[Refusal | None] = []
        if isinstance(rows, Memo):
            self._receive(memos.opened(rows.body))
        elif isinstance(rows, Decisions):
            offsets = rows.offsets or [-1] * len(rows.rows)
            refusals += map(self._rule, rows.rows, offsets, strict=True)
            self._directory.settle(max(offsets))
        else:
            take, clock = self._directory.intake.take, self._directory.clock
            self._check_preparation(rows)
            refusals += (take(rows.source, row, rows.partition, rows.redriven) for row in rows.rows)
            if clock // self._step < self._directory.clock // self._step:
                self._tick()
        self._take_own_memos()
        return [refusal for refusal in refusals if refusal]

    def _tick(self) -> None:
        """For the parts that have had no writes."""
        if self._settings.window.records:
            for partition in range(self._post.place.partitions):
                self._post.send(partition, memos.Tick(self._directory.clock))

    def _rule(self, decision: Decision, offset: int) -> Refusal | None:
        """Every part keeps every ruling, as its records may come to any."""
        self._take_own_memos()
        was_must = self.holds(Decision("must-link", decision.left, decision.right))
        if refusal := self.decide(decision):
            refusal.offset = offset
        else:
            self._tell_others(memos.Ruled, decision)
            must = bool(RULINGS[decision.type])
            self._directory.follow_ruling(decision.left, decision.right, must, was_must)
        return refusal

    def _tell_others(self, kind: type, item: object) -> None:
        for partition in self._post.others():
            self._post.add(partition, kind, item, memos.size_in_memo(item))

    def _receive(self, envelope: memos.Envelope) -> None:
        match content := envelope.content:
            case memos.Returned(items):
                self._directory.take_back(envelope.sender, items)
            case memos.Departures(items):
                self._directory.pass_on(items)
            case memos.Alike(items):
                self._changed = True
                for pair in self._align(items, as_given=False):
                    self._tell_others(memos.Aligned, pair)
            case memos.Answer():
                self._directory.count_answer(content)
                self.decided_through = self._directory.decided_through
            case _:
                super()._receive(envelope)

    def _take_own_memos(self) -> None:
        queue = self._post.queues[self._home]
        while queue:
            self._receive(memos.Envelope(self._home, queue.popleft()))

    def _pass_time(self, now_ms: int) -> None:
        super()._pass_time(now_ms)
        self._directory.pass_time(now_ms, self._remember_ms)

    def advance(self, now_ms: int, watermark_ms: int | None) -> bool:
        directory, mirror = self._directory, self._directory.intake.mirror
        if directory.is_listing:  # nothing else may change the records meanwhile
            self._list_on()
            return True
        super().advance(now_ms, watermark_ms)
        if mirror.is_busy:
            mirror.sweep()
        directory.begin_round()
        self._take_own_memos()
        return mirror.is_busy

    def _list_on(self) -> None:
        self._directory.list_on(self._catalog, self._tables)
        self.takes_rows = not self._directory.is_listing
        if self.takes_rows:
            self._tick()
            name = self._catalog.name
            for a, others in self._rulings.of.items():
                for b in (b for b in others if a < b):
                    type: Any = "must-link" if others[b] else "cannot-link"
                    self._tell_others(memos.Ruled, Decision(type, name(a), name(b)))
            for pair in self._memory.ontology.alignments():
                self._tell_others(memos.Aligned, pair)

    def flush(self) -> list[Any]:
        self._store.write(self._directory.save())
        return super().flush()
