"""What a table's change events say besides their rows, for a model to mirror the table by."""

from contextlib import suppress
from functools import lru_cache
from typing import Any
from zlib import crc32

import msgspec

from shoal.schemas.formats.decoder import Document, Refused
from shoal.schemas.formats.mongodb import unwrapped
from shoal.schemas.mapping.batch import Batch, Faults, join_id
from shoal.schemas.mapping.filters import rows_in_doubt
from shoal.schemas.mapping.frame import Frame
from shoal.schemas.messages import headers_of
from shoal.schemas.rows import Change, Logged, Record
from shoal.schemas.settings.source import Source

_OLD_KEY, _NEW_KEY = "__debezium.oldkey", "__debezium.newkey"  # headers, on a change of key
_LARGEST = 2**63 // 1000  # so that it can be stored, even as microseconds
_NO_NAME = "the table has no primary key, so an update needs the source's `id`"


def rows_that_leave(
    batch: Batch,
    fields: list[Any],
    unchanged: list[tuple[str, ...]],
    left_out: set[int],
    unnamed: set[int],
) -> tuple[set[int], set[int]]:
    """The rows that delete their records, and those that have no record to delete.

    A row leaves if it no longer passes the filter, or an update has emptied all of its fields.
    """
    keys, events = batch.written_keys, batch.envelopes
    emptied = {
        row
        for row, own in enumerate(fields)
        if not own and not unchanged[row] and events[row].get("op") == "u"
    }
    nameless = {row for row in left_out & unnamed if not keys[row]}
    nameless |= {row for row in batch.deletions if not keys[row] and not events[row]}  # tombstones
    return (batch.deletions | left_out | emptied) - nameless, nameless


def as_changes(source: Source, batch: Batch, records: list[Record], faults: Faults) -> None:
    """Gives each record its `change`, and names it by its primary key."""
    doubts, keys = rows_in_doubt(source, batch), batch.written_keys
    for row, (record, event) in enumerate(zip(records, batch.envelopes, strict=True)):
        change = record.change = Change(_logged(event), truncates=row in batch.truncates)
        if row in doubts:
            change.selected = "as before" if doubts[row] == len(source.where) else "perhaps"
        if change.truncates:
            record.id = record.key = None
            faults.pop(row, None)
        elif key := keys[row]:
            if source.id_paths and record.fields is None:
                record.id = None  # its other columns are dummies
            elif not source.id_paths and type(event.get("after")) is str:
                record.id = _document_id(key)
            record.key = None if key == record.id else key
            change.move = _move(batch, row, record, change)
        elif not source.id_paths and event.get("op") == "u":
            faults.setdefault(row, Refused(_NO_NAME, "field"))


def former_ids(source: Source, batch: Batch) -> dict[int, str]:
    """By row, of updates that have no key: only their `before` tells which record they were."""
    rows = [
        row
        for row, (key, event) in enumerate(zip(batch.written_keys, batch.envelopes, strict=True))
        if not key and event.get("op") == "u" and type(event.get("before")) is dict
    ]
    ids = {}
    for row in rows if source.id_paths else ():
        with suppress(Refused):
            before = Frame([batch.envelopes[row]["before"]])
            parts = [before.first_of(before.find(path))[0] for path in source.id_paths]
            if all(part not in (None, "") for part in parts):
                ids[row] = join_id(parts)
    return ids


def _logged(event: Document) -> Logged:
    source = event.get("source")
    if type(source) is not dict:
        return 0, 0, 0
    time_us = _count(source.get("ts_us")) or _count(source.get("ts_ms")) * 1000
    is_named = "db" in source and "table" in source
    table = _digest(f"{source['db']}.{source.get('schema')}.{source['table']}") if is_named else 0
    # A snapshot's number may be past those of changes that it has not seen.
    return time_us, 0 if event.get("op") == "r" else _count(source.get("lsn")), table


def _count(value: object) -> int:
    return value if type(value) is int and 0 < value < _LARGEST else 0


@lru_cache(maxsize=256)
def _digest(table: str) -> int:
    return crc32(table.encode())


def _move(batch: Batch, row: int, record: Record, change: Change) -> str | None:
    event, leaves = batch.envelopes[row], row in batch.deletions
    if record.fields is None and not leaves:
        return None
    other = dict(headers_of(batch.messages[row])).get(_NEW_KEY if leaves else _OLD_KEY)
    is_logged = change.logged[1] and "before" in event  # or its delete may be a bare tombstone
    if other and not is_logged:
        keys = batch.cells("$key")[row], batch.key_text(batch.typed_key(_from_json(other)))
        return join_id(keys if leaves else keys[::-1])
    is_partial = is_logged and event.get("op") == "c" and record.unchanged
    return "" if other or is_partial else None


def _document_id(key: str) -> str:
    """MongoDB's key holds the `_id` as JSON. A text that is JSON itself keeps its quotes."""
    id: Any = _from_json(key)
    if type(id) is str:
        return id if id and _from_json(id) is None else key
    return str(plain) if type(plain := unwrapped(id)) in (str, int) else key


def _from_json(text: str | bytes) -> object:
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        return msgspec.json.decode(text)
    return None
