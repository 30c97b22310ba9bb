"""One partition's share of a spread model. That of the home partition also has the directory."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from shoal.engine.model import Place
from shoal.engine.scmr.assign.change_loop import PART, REVIEW
from shoal.engine.scmr.assign.rulings import Examples
from shoal.engine.scmr.model import EntityModel
from shoal.engine.scmr.rebuilding import dissenters
from shoal.engine.scmr.spreading import memos
from shoal.engine.scmr.spreading.memos import Moving, Post, Scopes, Sent, Way
from shoal.engine.scmr.spreading.moving import Removals
from shoal.engine.scmr.store.ontology import Column
from shoal.engine.stores import Store
from shoal.schemas.outputs.output import Output
from shoal.schemas.rows import Member, Memo, Record, Refusal
from shoal.schemas.settings.entities import EntitySettings

_SORTING = b"sorting"
_LOOKED_AT, _SORTED_BYTES = 50_000, 2_000_000  # slots, and what may leave, in one round


class _Sorting(msgspec.Struct):
    edition: int = -1  # of the scopes
    cursor: int = 0
    has_changed: bool = False  # whether entities have come or gone


class Part(EntityModel):
    is_whole = False

    def __init__(
        self, settings: EntitySettings, unique: set[str], store: Store, place: Place, **rest: Any
    ) -> None:
        super().__init__(settings, unique, store, **rest)
        self._post, self._home = Post(place), place.home
        self._removals = Removals(self._memory, self._publisher, bool(settings.scope))
        self._saved_sorting = store.get(_SORTING) or msgspec.msgpack.encode(_Sorting())
        self._sorting = msgspec.msgpack.decode(self._saved_sorting, type=_Sorting)
        self._learner.propose_elsewhere = self._propose
        self._learner.share_examples = self._share

    def process(self, rows: Any, now_ms: int) -> list[Refusal]:
        """Takes a `Memo`."""
        self._pass_time(now_ms)
        self._receive(memos.opened(rows.body))
        return []

    def _receive(self, envelope: memos.Envelope) -> None:
        self._changed, content = True, envelope.content
        match content:
            case memos.Writes(items):
                self._take_writes(items)
            case memos.Arrivals(items):
                self._take_in(items)
            case memos.Recalls(items):
                self._give_up(items)
            case memos.Ruled(items):
                for decision in items:
                    self.decide(decision)
            case memos.Aligned(items):
                self._align(items, as_given=True)
            case memos.Unbound(records, scopes) if scopes.field == self._settings.scope:
                slots = (self._living(one.source, one.id) for one in records)
                self._send_strays(self._unmix(slot for slot in slots if slot >= 0), scopes)
            case memos.Tick(clock):
                self._set_clock(clock)
            case memos.Round(scopes, ends_sorting):
                if ends_sorting and self._sorting.has_changed:
                    self._sorting.has_changed = False
                    self._learn(finishing=False)
                    self._rebuild.place_again()
                self._post.send(self._home, memos.Answer(bool(scopes and self._sort_on(scopes))))
            case Examples():
                self._rulings.keep_examples(envelope.sender, content)
                self._learner.count_decision()
                self._learn(finishing=False)

    def _set_clock(self, writes: int) -> None:
        clock = self._memory.totals["clock"]
        if self._settings.window.records and not clock <= writes < clock + self._step:
            self.apply()
            self._memory.set_clock(min(clock, writes))
            self._move_window(writes)

    def _living(self, source: str, id: str) -> int:
        """The slot of a record that is here, or -1."""
        slot, entry = self._catalog.find(source, id)
        return slot if entry and entry.fields is not None else -1

    def _take_writes(self, writes: list[Sent]) -> None:
        digest, left, arrived = self._memory.speller.digest, list[Member](), list[Member]()
        self._busy_ms = self._intake.now_ms if writes else self._busy_ms
        for sent in writes:
            source, id, way = sent.source, sent.id, sent.way
            self._set_clock(sent.number)
            is_here = way in (Way.IS_NEW, Way.ARRIVES) or self._living(source, id) >= 0
            if is_here and way is not Way.LEAVES:
                prepared = sent.prepared if sent.prepared_by == digest else None
                self.take(
                    source, Record(id, sent.fields, None, 0, sent.timestamp_ms, (), None, prepared)
                )
            else:
                self._post.add(self._home, memos.Returned, sent, memos.size_in_memo(sent))
            if is_here and way is Way.LEAVES:
                self.take(source, Record(id, None))
                left.append(Member(source, id))
            elif way is Way.ARRIVES:
                arrived.append(Member(source, id))
        self._mend_links(left, arrived)

    def _mend_links(self, left: list[Member], arrived: list[Member]) -> None:
        """The link of a record that has left stands, until its next part replaces or ends it."""
        self.apply()
        if left or arrived:
            outputs, first = self._publisher.outputs, len(self._publisher.outputs)
            self._publisher.collect()
            gone = (one for one in arrived if self._living(one.source, one.id) < 0)
            outputs += (Output("links", f"{one.source}/{one.id}", None) for one in gone)
            keys = {f"{one.source}/{one.id}" for one in left}
            outputs[first:] = [
                o for o in outputs[first:] if o.topic != "links" or o.key not in keys
            ]

    def _give_up(self, records: list[Member]) -> None:
        left = []
        for record in records:
            if (slot := self._living(record.source, record.id)) >= 0:
                moving = self._removals.of_record(slot)
                self._post.add(self._home, memos.Departures, moving, memos.size_in_memo(moving))
                self.take(record.source, Record(record.id, None))
                left.append(record)
        self._mend_links(left, [])

    def _take_in(self, arrivals: list[Moving]) -> None:
        for source in dict.fromkeys(m.entry.source for one in arrivals for m in one.members):
            self._meet(source)
        if entities := [one for one in arrivals if one.id]:
            slots = self._removals.take_in(entities, self._solid_through)
            for slot in filter(self._rulings.of.__contains__, slots):
                self._rulings.enforce(slot)
            self._count_changes()
            self._settle_in(entities)
        for entry in (one.members[0].entry for one in arrivals if not one.id):
            self.take(entry.source, Record(entry.id, entry.fields, None, 0, entry.timestamp_ms))
        self.apply()
        self._publisher.collect()

    def _settle_in(self, entities: list[Moving]) -> None:
        """A must-link may have been forgotten while they were on their way."""
        self._sorting.has_changed |= any(one.is_sorted for one in entities)
        for moving in (one for one in entities if one.is_bound or not one.is_sorted):
            slots = [self._living(one.entry.source, one.entry.id or "") for one in moving.members]
            members = self._unmix(slot for slot in slots if slot >= 0)
            known = Scopes(self._settings.scope, 0, {moving.bucket: self._post.place.partition})
            self._send_strays(members[self._memory.s.records["pinned"][members] == 0], known)

    def _unmix(self, slots: Iterable[int]) -> np.ndarray:
        """Parts from their entities what no must-link holds in another scope, and lets the members
        choose again. Returns them all."""
        memory = self._memory
        entities = sorted({int(memory.s.records["entity"][slot]) - 1 for slot in slots})
        groups = [np.array(memory.members(entity)) for entity in entities]
        memory.bring_in(entities)
        for members in groups if self._settings.scope else ():
            memory.command(*((PART, slot, slot) for slot in dissenters(memory.s, members, 0)))
        everyone = np.concatenate([np.zeros(0, np.int64), *groups])
        memory.command(*((REVIEW, slot, 0) for slot in everyone.tolist()))
        return everyone

    def _sort_on(self, scopes: Scopes) -> bool:
        """Sends off some of the entities that belong elsewhere. Returns whether more may."""
        if scopes.field != self._settings.scope or self._rebuild.is_dividing:
            return True
        sorting, end = self._sorting, int(self._memory.totals["slots"])
        if sorting.edition != scopes.edition:
            sorting.edition, sorting.cursor = scopes.edition, 0
        last = min(sorting.cursor + _LOOKED_AT, end)
        live = np.flatnonzero(self._memory.s.records["entity"][sorting.cursor : last])
        stopped_at = self._send_strays(sorting.cursor + live, scopes, is_sorting=True)
        sorting.cursor = last if stopped_at is None else stopped_at
        return sorting.cursor < end

    def _send_strays(
        self, slots: np.ndarray, scopes: Scopes, is_sorting: bool = False
    ) -> int | None:
        """The entities of those whose scope is elsewhere. Returns the slot that it stopped at."""
        removals, here = self._removals, self._post.place.partition
        own = [bucket for bucket, partition in scopes.partitions.items() if partition == here]
        strays = slots[~np.isin(removals.buckets(slots), own)]
        entities = (self._memory.s.records["entity"][strays] - 1).tolist()
        seen, leaving, sent_bytes, stopped_at = set[int](), list[int](), 0, None
        for slot, entity in zip(strays.tolist(), entities, strict=True):
            if is_sorting and sent_bytes > _SORTED_BYTES:
                stopped_at = slot
                break
            if entity in seen:
                continue
            seen.add(entity)
            leader = removals.leader(entity)
            if scopes.partitions.get(int(removals.buckets(np.array(leader)))) != here:
                for piece, size in removals.of_entity(entity, leader):
                    piece.is_sorted = is_sorting
                    self._post.add(self._home, memos.Departures, piece, size)
                    sent_bytes += size
                leaving += self._memory.members(entity)
        removals.take_out(leaving)
        self._sorting.has_changed |= is_sorting and bool(leaving)
        for slot in filter(self._rulings.of.__contains__, leaving):
            self._rulings.enforce(slot)
        return stopped_at

    def _propose(self, a: Column, b: Column) -> None:
        """The home aligns fields for all, so that merged records have the same names everywhere."""
        self._post.add(self._home, memos.Alike, (a, b), memos.size_in_memo((a, b)))

    def _align(
        self, pairs: Iterable[tuple[Column, Column]], as_given: bool
    ) -> list[tuple[Column, Column]]:
        """Returns those that were news, each with the one that names the field first."""
        ontology, done, moved = self._memory.ontology, [], []
        for pair in pairs:
            for source, _ in pair:
                self._meet(source)
            fields = ontology.field_of(pair[0]), ontology.field_of(pair[1])
            if all(fields) and fields[0] != fields[1] and (as_given or ontology.may_align(*fields)):
                kept, lost = fields if as_given else ontology.by_precedence(*fields)
                done.append((ontology.first_column(kept), ontology.first_column(lost)))
                moved += ontology.align(kept, lost)
        if moved:
            self._learner.follow_alignment(moved)
            self._learner.study_again()
            self._publish_mappings([] if as_given else moved)
            self._learn(finishing=False)
        return done

    def _share(self, examples: Examples) -> None:
        for partition in self._post.others():
            self._post.send(partition, examples)

    def flush(self) -> list[Any]:
        outputs: list[Output | Memo] = [*super().flush()]
        saved, self._saved_sorting = self._saved_sorting, msgspec.msgpack.encode(self._sorting)
        if saved != self._saved_sorting:
            self._store.write({_SORTING: self._saved_sorting})
        return outputs + self._post.memos()
