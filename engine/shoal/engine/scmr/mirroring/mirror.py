"""Turns a table's change events into upserts and deletes of records.

- A row is known by its primary key, and its record by an id, which may change or pass to another.
- One key's events come in order. Different keys' may not, so no outcome rests on their order.
- After a crash Debezium sends its last events again. Each delete is followed by a bare tombstone.
- A change of key is a delete and an insert. The insert lacks the large columns that stay the same.
"""

from collections.abc import Callable

from msgspec.structs import replace

from shoal.engine.scmr.mirroring.shelf import Place, Shelf
from shoal.engine.scmr.mirroring.truncating import Truncates, was_before
from shoal.engine.scmr.store.catalog import Catalog
from shoal.engine.scmr.store.entries import Entry, TableRow, is_too_large, size_of
from shoal.engine.stores import Store
from shoal.schemas.rows import Change, Reason
from shoal.schemas.values.text import as_text

# Without Debezium's headers, any delete may be half of a change of key. So many are kept in memory.
_LATELY_DELETED, _LATELY_MS = 10_000, 60_000
_SEND_ALL = "Give the table REPLICA IDENTITY FULL"
Fault = tuple[Reason, str]


class Mirror:
    def __init__(self, catalog: Catalog, store: Store, write: Callable[[Entry], None]) -> None:
        """`write` takes an upsert or a delete of one record."""
        self._catalog, self._write = catalog, write
        self._shelf, self._truncates = Shelf(store), Truncates(catalog, store)
        self._lately_deleted: dict[tuple[str, str], Entry] = {}  # by source and change of key
        self._now_ms = 0

    @property
    def is_busy(self) -> bool:
        return self._truncates.is_sweeping

    def take(
        self, entry: Entry, change: Change, unchanged: tuple[str, ...], redriven: bool
    ) -> Fault | None:
        entry.row = TableRow(change.logged, change.parts, unchanged)
        is_undone = self._truncates.undoes(entry, is_next=not redriven)
        if change.truncates:
            if not is_undone:
                self._truncates.add(entry)
                self._shelf.drop(self._truncates.undoes)
            return None
        known = self._known(entry.source, _key_of(entry))
        if redriven:
            holder = self._catalog.find(entry.source, entry.id or "")[1]
            if any(other.is_after(entry) for other in [*known, holder] if other):
                return None
        old = next((one for one in known if one.fields is not None), None)
        latest = max((_row_of(one).logged for one in known), default=change.logged)
        is_past = is_undone or was_before(change.logged, latest)
        if entry.fields is not None:
            return None if is_past else self._upsert(entry, old, change)
        if old and (is_past or _outlasts(_row_of(old), change)):
            row = replace(_row_of(old), outlasts="tombstone" if change.logged[0] else None)
            self._place(_completed(replace(old, row=row), None))
        elif not is_past:
            entry.row.logged = change.logged if old or change.logged[0] else latest
            self._remove(old, entry)
            self._depart(old, entry, change)
        return None

    def sweep(self) -> None:
        """Takes one step of a truncate."""
        for doomed in self._truncates.step():
            self._write(replace(doomed, fields=None))
            self._pass_on_id(doomed)

    def pass_time(self, now_ms: int, patience_ms: int) -> bool:
        """Half of a change of key waits so long for the other. Returns whether to save."""
        self._now_ms, lately = now_ms, self._lately_deleted
        self._shelf.expire(now_ms - patience_ms)
        while lately and lately[oldest := next(iter(lately))].deleted_ms <= now_ms - _LATELY_MS:
            del lately[oldest]
        return self._shelf.has_changed

    def save(self) -> dict[bytes, bytes | None]:
        return self._shelf.save() | self._truncates.save()

    def _known(self, source: str, key: str) -> list[Entry]:
        aside = self._shelf.get(("aside", source, key))
        return [*filter(None, [aside]), *(e for _, e in self._catalog.under_key(source, key))]

    def _upsert(self, entry: Entry, old: Entry | None, change: Change) -> Fault | None:
        row = _row_of(entry)
        row.is_selected, earlier = change.selected == "surely", old
        is_again = old and change.logged[1] and _row_of(old).logged == change.logged
        if not is_again and (change.move is not None or (row.lacks and not old)):
            earlier = self._departed(entry, change)
            if not earlier and change.move is not None:
                row.awaits = _name_of_move(change)
            if old and not row.lacks:  # a deferrable key is taken before it is left
                row.outlasts = "delete"
        entry = _completed(entry, earlier)
        if old and not change.logged[1]:  # it may be sent again, and nothing shows that
            entry = _completed(entry, earlier := old)
        row, fields = _row_of(entry), entry.fields or {}
        if is_too_large(fields, size_of(entry.source, fields)):
            return "limit", "with the values that it keeps, the record is too large"
        if old and (old.id != entry.id or not row.is_selected):
            self._remove(old, replace(entry, fields=None))
        if not row.is_selected and not row.awaits:
            cause = f"`where` asks about a column that Debezium left out. {_SEND_ALL}"
            return ("field", cause) if change.selected == "perhaps" else None
        self._place(entry)
        reported = _row_of(earlier).lacks if earlier else ()
        if not row.awaits and (names := [name for name in row.lacks if name not in reported]):
            cause = f"Debezium left out {', '.join(names)}, whose value Shoal has not seen"
            return "field", f"{cause}. The rest was taken. {_SEND_ALL}"
        return None

    def _place(self, entry: Entry) -> None:
        """Of the rows that claim one id, the latest has it."""
        aside: Place = "aside", entry.source, _key_of(entry)
        self._shelf.pop(aside)
        self._note_heir(entry, _key_of(entry))
        holder = self._catalog.find(entry.source, entry.id or "")[1]
        rival = holder if holder and holder.row and holder.fields is not None else None
        if rival and (_key_of(rival) == _key_of(entry) or self._truncates.undoes(rival)):
            rival = None
        if not _row_of(entry).is_selected or (rival and rival.is_after(entry)):
            self._shelf.put(aside, entry)
            return
        if rival:
            self._shelf.put(("aside", rival.source, _key_of(rival)), _completed(rival, None))
        self._write(entry)

    def _remove(self, old: Entry | None, grave: Entry) -> None:
        self._shelf.pop(("aside", grave.source, _key_of(grave)))
        self._write(
            replace(grave, id=None, key=_key_of(grave), row=TableRow(_row_of(grave).logged))
        )
        if old:
            self._pass_on_id(old)

    def _pass_on_id(self, former: Entry) -> None:
        holder = self._catalog.find(former.source, former.id or "")[1]
        is_free = not holder or holder.fields is None
        if is_free and (claimant := self._shelf.pop_claimant(former.source, former.id)):
            self._write(claimant)

    def _depart(self, old: Entry | None, delete: Entry, change: Change) -> None:
        """Hands a deleted row's values to the row that it may have become."""
        source, move = delete.source, _name_of_move(change)
        left = replace(_completed(old, None) if old else delete, deleted_ms=self._now_ms)
        if heir := self._shelf.pop(("heir", source, move)):
            self._bequeath(left, heir, move)
        elif change.move is not None or (move and _row_of(left).awaits):
            if old or not self._shelf.get(("departed", source, move)):  # a tombstone adds nothing
                self._shelf.put(("departed", source, move), left)
                self._note_heir(left, move, has_departed=True)
        elif old:
            self._lately_deleted.pop((source, move), None)
            self._lately_deleted[source, move] = left
            if len(self._lately_deleted) > _LATELY_DELETED:
                del self._lately_deleted[next(iter(self._lately_deleted))]

    def _departed(self, entry: Entry, change: Change) -> Entry | None:
        source, move = entry.source, _name_of_move(change)
        left = self._shelf.pop(("departed", source, move))
        left = left or self._lately_deleted.pop((source, move), None)
        # A bare flattened row does not even say that it is an insert.
        return left if move or (left and _differ_only_in_key(entry, left)) else None

    def _note_heir(self, entry: Entry, name: str, has_departed: bool = False) -> None:
        """A pointer's key is the heir's. If that has left too, its id names the change of key."""
        if move := _row_of(entry).awaits:
            id, key = (name, None) if has_departed else (None, name)
            pointer = replace(entry, id=id, key=key, fields=None, row=None, deleted_ms=self._now_ms)
            self._shelf.put(("heir", entry.source, move), pointer)

    def _bequeath(self, left: Entry, pointer: Entry, move: str) -> None:
        departed: Place = "departed", left.source, pointer.id or ""
        found = self._known(left.source, pointer.key) if pointer.key else []
        for heir in found or filter(None, [self._shelf.get(departed)]):
            if heir.fields is not None and _row_of(heir).awaits == move:
                whole = _completed(replace(heir, row=replace(_row_of(heir), awaits=None)), left)
                row = _row_of(whole)
                if not row.is_selected and not row.awaits:
                    whole.fields = None
                if pointer.id is not None:
                    self._shelf.put(departed, replace(whole, deleted_ms=self._now_ms))
                    self._note_heir(whole, pointer.id, has_departed=True)
                elif whole.fields is None:
                    self._remove(heir, whole)
                else:
                    self._place(whole)


def _key_of(entry: Entry) -> str:
    return entry.key or entry.id or ""


def _row_of(entry: Entry) -> TableRow:
    return entry.row or TableRow((0, 0, 0))


def _outlasts(row: TableRow, delete: Change) -> bool:
    if not delete.logged[0]:
        return row.outlasts == "tombstone"
    return row.outlasts == "delete" and row.logged[0] == delete.logged[0]  # in one transaction


def _name_of_move(change: Change) -> str:
    """What both halves of a change of key have in common, if anything."""
    return change.move or (f"@{change.logged}" if change.logged[1] else "")


def _differ_only_in_key(new: Entry, old: Entry) -> bool:
    earlier, key = old.fields or {}, _key_of(new).split("|")
    return all(earlier.get(n) == v or as_text(v) in key for n, v in (new.fields or {}).items())


def _completed(entry: Entry, earlier: Entry | None) -> Entry:
    """A copy that has the fields that it lacked, as far as the same row had them earlier."""
    row, fields = replace(_row_of(entry)), dict(entry.fields or {})
    if earlier and earlier.fields is not None and (row.lacks or not row.is_selected):
        before, parts, lacks = _row_of(earlier), dict(row.parts or {}), []
        for name in row.lacks:
            if name in parts and len(old := (before.parts or {}).get(name, ())) == len(parts[name]):
                parts[name] = [a if b is None else b for a, b in zip(old, parts[name], strict=True)]
                fields[name] = " ".join(filter(None, parts[name]))
            else:
                start = name[:-1] if name.endswith("*") else None
                fields |= {
                    own: value
                    for own, value in earlier.fields.items()
                    if own == name or (start and own.startswith(start) and own not in fields)
                }
            is_unseen = name in before.lacks or not (earlier.row or earlier.fields)
            lacks += [name] if is_unseen or None in parts.get(name, ()) else []
        row.is_selected |= before.is_selected
        row.parts, row.lacks = parts or None, tuple(lacks)
        row.awaits = before.awaits
    if row.is_selected and not row.lacks:
        row.awaits = None
    place = entry.partition, entry.offset, entry.timestamp_ms
    fields = {name: value for name, value in fields.items() if value != ""}
    return Entry(entry.source, entry.id, entry.key, *place, fields, row=row)
