"""Knows where each record is, and sends its writes there.

It keeps no values, except a table's, of which a change event may leave some out.
"""

from collections import deque
from collections.abc import Callable, Iterable

import msgspec

from shoal.engine.scmr.compare.speller import scope_of
from shoal.engine.scmr.intake import Intake
from shoal.engine.scmr.spreading import memos
from shoal.engine.scmr.spreading.memos import BUCKETS, Moving, Post, Sent, Way
from shoal.engine.scmr.spreading.scope_map import ScopeMap
from shoal.engine.scmr.store.catalog import Catalog
from shoal.engine.scmr.store.entries import Entry, Whereabouts
from shoal.engine.stores import Section, Store
from shoal.schemas.rows import Member, Prepared
from shoal.schemas.settings.entities import EntitySettings

SECTION = b"n"  # of the model's store
_PROGRESS = b"directory"
_LISTED = 5000  # records in a step
_ROUNDS_TO_SETTLE = 2  # one for records to leave, and one for them to arrive


class _Progress(msgspec.Struct):
    sent: int  # writes
    listed: int | None  # how far it has come in the records that the home had before it began
    is_sorting: bool = False  # whether parts may hold entities that belong elsewhere
    must_end_sorting: bool = False
    rounds: int = 0  # that have ended
    awaited: int = 0  # answers to the present one
    is_sorted: bool = False  # by the answers so far


def has_directory(store: Store) -> bool:
    return store.get(SECTION + _PROGRESS) is not None


class Directory:
    def __init__(
        self,
        settings: EntitySettings,
        store: Store,
        catalog: Catalog,
        post: Post,
        bound_to: Callable[[Member], list[Member]],
        unlink: Callable[[str, str], None],
        *,
        changes: int,
        prepared_by: int,
    ) -> None:
        """`bound_to` gives, in order, all that must-links join, and `unlink` ends a record's link.

        `changes` are the home's so far.
        """
        self._settings, self._catalog, self._post = settings, catalog, post
        self._own, self._bound_to, self._prepared_by = (
            Section(store, SECTION),
            bound_to,
            prepared_by,
        )
        self.intake = Intake(catalog, store, self._write)
        self._map = ScopeMap(self._own, post.place, settings.scope)
        self._progress = _Progress(changes, 0)
        if stored := self._own.get(_PROGRESS):
            self._progress = msgspec.msgpack.decode(stored, type=_Progress)
        if self._map.is_new:
            self._progress.is_sorting, self._progress.is_sorted = True, False
        self._saved = stored
        self.linked: set[tuple[str, str]] = set()  # has every record of a must-link
        self._unlink = unlink
        self._settling = deque[tuple[int, int]]()  # a decision's offset, and its last round
        self.decided_through = -1

    @property
    def clock(self) -> int:
        return self._progress.sent

    @property
    def is_listing(self) -> bool:
        return self._progress.listed is not None

    @property
    def is_moving(self) -> bool:
        """Whether entities are on their way to their scopes."""
        return self.is_listing or self._progress.is_sorting or self._progress.must_end_sorting

    def knows(self, source: str, id: str) -> bool:
        entry = self._catalog.find(source, id)[1]
        return bool(entry and entry.fields is not None)

    def list_on(self, home: Catalog, tables: set[str]) -> None:
        """Enters some more of the records that the model had before it spread."""
        progress, first = self._progress, self._progress.listed or 0
        for old in home.entries(first, _LISTED):
            place = old.partition, old.offset, old.timestamp_ms
            entry = Entry(old.source, old.id, old.key, *place, old.fields, row=old.row)
            entry.deleted_ms = old.deleted_ms
            if entry.fields is not None:
                self._map.count_in(scope_of(self._settings, entry.fields) % BUCKETS)
                entry.whereabouts = Whereabouts(self._post.place.home, 0, 0)
                progress.is_sorting = True
            named = None if old.id is None else self._catalog.find(old.source, old.id, create=True)
            slot = named[0] if named else self._catalog.new_slot()
            self._put(slot, entry, None, keeps_values=old.source in tables)
        progress.listed = first + _LISTED if first + _LISTED < home.slots else None

    def _put(self, slot: int, entry: Entry, old: Entry | None, keeps_values: bool) -> None:
        entry.spelling, entry.embeddings = self._catalog.edition.spelling, None
        if entry.fields and not keeps_values:
            entry.fields = {}
        self._catalog.put(slot, entry, old)

    def _write(self, slot: int, entry: Entry, old: Entry | None, prepared: Prepared | None) -> None:
        source, id, fields = entry.source, entry.id or "", entry.fields
        entry.whereabouts = old.whereabouts if old else None
        self._put(slot, entry, old, keeps_values=bool(entry.row))
        if fields is not None or (old and old.fields is not None):
            by = self._prepared_by
            self._send(
                entry, Sent(source, id, fields, entry.timestamp_ms, entry.size, prepared, by)
            )

    def _send(self, entry: Entry, sent: Sent) -> None:
        self._progress.sent = sent.number = self._progress.sent + 1
        where = entry.whereabouts
        holder = target = where.partition if where else None
        if sent.fields is not None:
            is_ours = sent.prepared_by == self._prepared_by and self._settings.scope
            prepared = sent.prepared if is_ours else None
            scope = prepared.agreed[0] if prepared else scope_of(self._settings, sent.fields)
            target = self._target(sent.source, sent.id, scope % BUCKETS)
        if where and holder is not None:
            sent.way, where.latest = Way.STAYS if holder == target else Way.LEAVES, sent.number
        else:
            sent.way, holder = Way.ARRIVES if where else Way.IS_NEW, target
            entry.whereabouts = Whereabouts(target, sent.number, sent.number)
        if holder is None:  # deleted between two parts
            self._unlink(sent.source, sent.id)
        else:
            self._post.add(holder, memos.Writes, sent, _size_of(sent))
        if (sent.source, sent.id) in self.linked:
            self._reunite(Member(sent.source, sent.id))

    def _holders(self, record: Member) -> list[tuple[Member, int | None]]:
        """Of the living records that must-links join to this one. The first is where all belong."""
        entries = (
            (one, self._catalog.find(one.source, one.id)[1]) for one in self._bound_to(record)
        )
        return [
            (one, entry.whereabouts.partition if entry.whereabouts else None)
            for one, entry in entries
            if entry and entry.fields is not None
        ]

    def _target(self, source: str, id: str, bucket: int) -> int:
        own = self._map.count_in(bucket)
        if (source, id) in self.linked:
            for first, holder in self._holders(record := Member(source, id))[:1]:
                return own if first == record or holder is None else holder
        return own

    def _reunite(self, record: Member) -> None:
        holders = self._holders(record)
        for other, holder in holders[1:]:
            if holder is not None and holders[0][1] not in (None, holder):
                self._post.add(holder, memos.Recalls, other, memos.size_in_memo(other))
        if not self.knows(record.source, record.id):
            self._unbind([other for other, _ in holders[:1]])

    def _unbind(self, records: Iterable[Member]) -> None:
        for record in records:
            for first, holder in self._holders(record)[:1]:
                if holder is not None:
                    self._post.send(holder, memos.Unbound([first], self._map.scopes))

    def follow_ruling(self, left: Member, right: Member, must: bool, was_must: bool) -> None:
        """After every part has been sent it."""
        if must:
            self.linked |= {(left.source, left.id), (right.source, right.id)}
            self._reunite(left)
        elif was_must:
            self._unbind((left, right))

    def settle(self, offset: int) -> None:
        """Raises `decided_through` to this, once all that follows from the rulings is done."""
        present = self._progress.rounds + bool(self._progress.awaited)
        self._settling.append((offset, present + _ROUNDS_TO_SETTLE))

    def take_back(self, sender: int, writes: list[Sent]) -> None:
        for sent in writes:
            slot, entry = self._catalog.find(sent.source, sent.id)
            if not entry or not (where := entry.whereabouts):  # deleted, and since forgotten
                self._unlink(sent.source, sent.id)
                continue
            self._catalog.unsaved[slot] = entry
            if where.partition == sender and sent.number >= where.since:
                where.partition = None
            if sent.number == where.latest:
                self._send(entry, sent)

    def pass_on(self, entities: list[Moving]) -> None:
        """Their values may be old. If so, the newer ones are on their way back."""
        linked = []
        for moving in entities:
            target = self._target(moving.leader.source, moving.leader.id, moving.bucket)
            self._post.add(target, memos.Arrivals, moving, memos.size_in_memo(moving))
            for source, id in ((one.entry.source, one.entry.id or "") for one in moving.members):
                slot, entry = self._catalog.find(source, id)
                if entry and (where := entry.whereabouts):
                    where.partition, where.since = target, self._progress.sent + 1
                    self._catalog.unsaved[slot] = entry
                if (source, id) in self.linked:
                    linked.append(Member(source, id))
        for record in linked:
            self._reunite(record)

    def begin_round(self) -> None:
        """If one is wanted, and none is under way."""
        progress = self._progress
        if not progress.awaited and not self.is_listing and (self.is_moving or self._settling):
            scopes = self._map.scopes if progress.is_sorting else None
            for partition in range(self._post.place.partitions):
                self._post.send(partition, memos.Round(scopes, progress.must_end_sorting))
            progress.awaited, progress.is_sorted = self._post.place.partitions, bool(scopes)

    def count_answer(self, answer: memos.Answer) -> None:
        progress = self._progress
        progress.awaited -= 1
        progress.is_sorted &= not answer.has_more_to_sort
        if not progress.awaited:
            progress.rounds += 1
            progress.must_end_sorting = progress.is_sorted
            progress.is_sorting &= not progress.is_sorted
            while self._settling and self._settling[0][1] <= progress.rounds:
                self.decided_through = max(self._settling.popleft()[0], self.decided_through)

    def pass_time(self, now_ms: int, remember_ms: int) -> None:
        self.intake.pass_time(now_ms, remember_ms)
        self._catalog.expire(now_ms - remember_ms, ())

    def save(self) -> dict[bytes, bytes | None]:
        own = self._catalog.save()
        saved, self._saved = self._saved, msgspec.msgpack.encode(self._progress)
        if own or saved != self._saved or self._map.is_new:
            own |= self._map.save() | {_PROGRESS: self._saved}
            self._map.is_new = False
        return {SECTION + key: value for key, value in own.items()} | self.intake.mirror.save()


def _size_of(sent: Sent) -> int:
    """At most."""
    prepared = sent.prepared
    worked_out = len(prepared.profile) * (2 if prepared.embeddings else 1) if prepared else 0
    return 2 * sent.size + worked_out + 4 * (len(sent.source) + len(sent.id))
