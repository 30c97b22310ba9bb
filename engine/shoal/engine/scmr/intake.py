"""What a row means for the records that are known: which one it writes or deletes, if any."""

from collections.abc import Callable

import msgspec

from shoal.engine.scmr.mirroring.mirror import Mirror
from shoal.engine.scmr.store.catalog import Catalog
from shoal.engine.scmr.store.entries import Entry, TableRow, is_too_large, size_of, viewed
from shoal.engine.stores import Store
from shoal.schemas.limits import MAX_FIELDS, MAX_ID_CHARS, MAX_RECORD_BYTES
from shoal.schemas.rows import Change, Prepared, Reason, Record, Refusal

_WAITING_SHARE = 8  # of the time to erase in: how long a change of key waits for its other half
Writer = Callable[[int, Entry, Entry | None, Prepared | None], None]  # see `memory.Write`


class Intake:
    def __init__(self, catalog: Catalog, store: Store, write: Writer) -> None:
        """`write` puts the entry in the catalog."""
        self._catalog, self._write = catalog, write
        self.mirror = Mirror(catalog, store, self._write_mirrored)
        self._row: Record | None = None  # the change event that is being taken
        self.now_ms = 0
        self.has_deleted = False

    def pass_time(self, now_ms: int, remember_ms: int) -> bool:
        """Returns whether there is anything to save."""
        self.now_ms = now_ms
        return self.mirror.pass_time(now_ms, remember_ms // _WAITING_SHARE)

    def take(self, source: str, row: Record, partition: int, redriven: bool) -> Refusal | None:
        id, key, fields = row.id, row.key if row.key != row.id else None, row.fields
        if max(len(source), len(id or ""), len(key or "")) > MAX_ID_CHARS:
            return _refuse(row, "limit", f"the source, id or key is over {MAX_ID_CHARS} characters")
        if fields and not row.prepared:
            fields = {name: v for name, v in fields.items() if v is not None and v != ""}
        entry = Entry(source, id, key, partition, row.offset, row.timestamp_ms, fields)
        if fields is not None:
            if id is None:
                if key is None:
                    return Refusal(row.offset, "field", "the record has no id and no key", "id")
                entry.id, entry.key = key, None
            entry.size = row.prepared.size if row.prepared else size_of(source, fields)
            if is_too_large(fields, entry.size):
                limits = f"{MAX_RECORD_BYTES} bytes or {MAX_FIELDS} fields"
                return _refuse(row, "limit", f"the record has more than {limits}")
        if row.change or row.unchanged:
            self._row = row
            fault = self.mirror.take(entry, row.change or Change(), row.unchanged, redriven)
            self._row = None
            return fault and _refuse(row, *fault)
        if fields is None:
            self._delete(entry, redriven)
        elif not (redriven and self._is_outdated(entry)):
            self._upsert(entry, row.prepared)
        return None

    def _write_mirrored(self, entry: Entry) -> None:
        if entry.fields is None:
            place = entry.partition, entry.offset, entry.timestamp_ms
            row = entry.row and TableRow(entry.row.logged)  # a grave holds no values
            self._delete(Entry(entry.source, entry.id, entry.key, *place, None, row=row), False)
            return
        taken, entry.size = self._row, size_of(entry.source, entry.fields)
        is_as_mapped = taken and [*entry.fields.items()] == [*(taken.fields or {}).items()]
        self._upsert(entry, taken.prepared if taken and is_as_mapped else None)

    def _upsert(self, entry: Entry, prepared: Prepared | None) -> None:
        edition = self._catalog.edition
        if edition.read and not (entry.fields or {}).keys() <= edition.read.keys():
            entry, prepared = viewed(entry, edition), None  # it was mapped by earlier settings
        entry.embeddings = prepared.embeddings if prepared else None
        slot, old = self._catalog.find(entry.source, entry.id or "", create=True)
        self._write(slot, entry, old, prepared)

    def _is_outdated(self, entry: Entry) -> bool:
        """Whether the record, or its message key, was written or deleted at a later position."""
        known = self._catalog.under_key(entry.source, entry.key or entry.id or "")
        later = [e for _, e in known if e.id is None] + [
            self._catalog.find(entry.source, entry.id or "")[1]
        ]
        return any(other.is_after(entry) for other in later if other)

    def _delete(self, grave: Entry, redriven: bool) -> None:
        catalog, grave.deleted_ms, self.has_deleted = self._catalog, self.now_ms, True
        found: list[tuple[int, Entry | None]] = []
        if grave.id is not None:
            found.append(catalog.find(grave.source, grave.id, create=True))
        elif grave.key is not None:
            found += catalog.under_key(grave.source, grave.key) or [(catalog.new_slot(), None)]
        for slot, old in found:
            if not old:
                self._write(slot, grave, None, None)
            elif not (redriven and old.is_after(grave)):
                self._write(slot, msgspec.structs.replace(grave, id=old.id, key=old.key), old, None)


def _refuse(row: Record, reason: Reason, cause: str) -> Refusal:
    encoded = msgspec.json.encode(row.fields)
    kept = encoded if len(encoded) < 10_000 else None
    return Refusal(row.offset, reason, cause, row=kept, key=row.key, id=row.id)
