"""How to read and name the records of a file or a topic, judged from its first ones."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from shoal.schemas.errors import UsageError
from shoal.schemas.formats import Deletion, Refused, make_decoder
from shoal.schemas.formats.framing import header, prefix_length
from shoal.schemas.messages import headers_of
from shoal.schemas.rows import Message
from shoal.schemas.settings.pipeline import SchemaRegistry
from shoal.schemas.settings.source import Format, Source
from shoal.schemas.values import spelling
from shoal.schemas.values.numbers import is_number
from shoal.workers.cli.init.models import Sampled
from shoal.workers.cli.support.roles import columns_of, find_id, given_id
from shoal.workers.files.formats import envelope_path, format_of, is_debezium
from shoal.workers.files.guessing import FlatRecord, flat_records
from shoal.workers.files.layout import ONE_COLUMN, Layout, find_layout
from shoal.workers.files.source_file import SourceFile

_FOUND_ID = "a record replaces an earlier one with this id"
_NO_ID = "none was found, so no record replaces another"


def sample_file(name: str, file: SourceFile, rows: int, ids: list[str]) -> Sampled:
    source = file.source
    records = flat_records(file.peek(rows), source)[:rows]
    if not any(records):
        raise UsageError("it has no rows with values")
    if file.table:
        source = _with_layout(source, file.table.layout)
        is_needed = file.table.decimal == "," or _decimal_mark(records)
        source = replace(source, decimal=file.table.decimal if is_needed else None)
    elif not source.decimal:
        source = replace(source, decimal=_decimal_mark(records))
    is_log = source.format == "debezium"
    id = given_id(ids, records) or find_id(records, has_updates=is_log)
    if is_log and not id:
        raise UsageError("change events need --id, the table's key")
    topic = re.sub(r"[^A-Za-z0-9._-]+", "-", name).strip("-.") or "records"
    schema = source.schema and str(Path(source.schema).absolute())
    source = replace(source, topic=topic, id=id, schema=schema)
    note = _FOUND_ID if id else _NO_ID
    if id and not all(id in record for record in records):
        note += "; one without it is a dead letter"
    return Sampled(name, source, records, Path(file.path).name, note)


def sample_topic(
    topic: str,
    messages: Sequence[Message],
    given: dict[str, Any],
    registry: SchemaRegistry | None,
    ids: list[str],
) -> Sampled:
    if not any(message.value() for message in messages):
        raise UsageError("it has no messages to sample")
    source = _guess_reading(
        Source(topic=topic, to="model", **given), "format" in given, messages, registry
    )
    if source.format == "debezium":  # a truncate has no key
        messages = [message for message in messages if message.key()] or messages
    keys = [message.key() for message in messages]
    parsed = make_decoder(source, registry).parse_all(messages)
    is_table = source.format == "debezium" or any(isinstance(row, Deletion) for row in parsed)
    if is_table and all(keys):
        parsed = list(dict(zip(keys, parsed, strict=True)).values())  # each key's last state
    records = flat_records(parsed, source, registry)
    if not any(records):
        raise UsageError("its first messages have no values")
    if not source.decimal:
        source = replace(source, decimal=_decimal_mark(records))
    id = given_id(ids, records)
    paths: str | list[str] | None = id or find_id(records, has_updates=all(keys))
    note, key = _FOUND_ID, []
    if not id and is_table and all(keys):
        key = _key_columns(keys[0]) or ([paths] if isinstance(paths, str) else [])
        paths, note = None, "the message's key names each record, and a null value deletes it"
    elif not paths and (not any(keys) or len(records) > len(messages)):
        note = _NO_ID
    elif not paths and len(set(keys)) == len(keys):
        note = "the message's key names each record"
    elif not paths:
        paths, note = ["$partition", "$offset"], "keys repeat; remove this if they name records"
    schema = source.schema and str(Path(source.schema).absolute())
    return Sampled(topic, replace(source, id=paths, schema=schema), records, "the topic", note, key)


def _key_columns(key: bytes | None) -> list[str]:
    with suppress(msgspec.DecodeError):
        columns = msgspec.json.decode(key or b"", type=dict[str, Any])
        return list(columns["payload"] if isinstance(columns.get("payload"), dict) else columns)
    return []


def _guess_reading(
    source: Source, has_format: bool, messages: Sequence[Message], registry: SchemaRegistry | None
) -> Source:
    first = [message for message in messages if message.value()][:200]
    values = [message.value() or b"" for message in first]
    if not has_format:
        source = replace(source, format=_guess_format(source, first, registry))
    if source.format in ("csv", "tsv") and not source.columns:
        texts = [value.decode(source.encoding or "utf-8", "replace").strip() for value in values]
        head = texts[0] if "\n" in texts[0] else "\n".join(texts)
        layout = find_layout(head.removeprefix("\ufeff"), source.delimiter, None)
        if "\n" not in texts[0] and not _is_header(texts[0], texts[1:], layout):
            # Nothing tells a header from a record here, and taking one for it would lose it.
            columns = [f"column_{number}" for number in range(1, len(layout.columns) + 1)]
            layout = replace(layout, columns=columns)
        return _with_layout(source, layout)
    parsed = make_decoder(source, registry).parse_all(first)
    documents = [row for row in parsed if not isinstance(row, Refused)]
    is_signed = any(name.startswith("__debezium") for m in first for name, _ in headers_of(m))
    if not has_format and (is_signed or any(map(is_debezium, documents))):
        return replace(source, format="debezium")
    if source.format in ("json", "xml", "avro", "protobuf") and documents and not source.records:
        return replace(source, records=envelope_path(documents[0], alone=False))
    return source


def _guess_format(
    source: Source, messages: list[Message], registry: SchemaRegistry | None
) -> Format:
    if source.pattern:
        return "text"
    if source.schema:
        by_suffix: dict[str, Format] = {".proto": "protobuf", ".json": "json"}
        return by_suffix.get(Path(source.schema).suffix, "avro")
    values = [message.value() or b"" for message in messages]
    seen = [
        format_of(v[prefix_length(v) :][:2000].decode(errors="replace").removeprefix("\ufeff"))
        for v in values
    ]
    found = max(seen, key=seen.count)
    if found == "json" or not (prefix_length(values[0]) or header(messages[0], "value")):
        return found
    if not registry:
        raise UsageError("its messages name a schema; give --schema-registry URL, or --schema FILE")
    as_avro = make_decoder(replace(source, format="avro"), registry).parse_all(messages[:10])
    return "protobuf" if all(isinstance(row, Refused) for row in as_avro) else "avro"


def _decimal_mark(records: list[FlatRecord]) -> Literal[".", ","] | None:
    """Worth declaring only where some number holds a comma."""
    columns = ([c for c in cells if type(c) is str] for cells in columns_of(records).values())
    numbers = [cells for cells in columns if spelling.mostly(cells, is_number)]
    has_comma = any("," in cell for cells in numbers for cell in cells)
    return spelling.decimal_mark(numbers) if has_comma else None


def _with_layout(source: Source, layout: Layout) -> Source:
    delimiter = None if layout.delimiter in (",", "\t", ONE_COLUMN) else layout.delimiter
    format: Format = "tsv" if layout.delimiter == "\t" else "csv"
    return replace(source, format=format, delimiter=delimiter, columns=layout.columns)


def _is_header(first: str, others: list[str], layout: Layout) -> bool:
    """Whether a topic's first message names the columns of those after it."""
    has_digits = re.compile(r"\d").search
    return bool(layout.header) and not has_digits(first) and all(map(has_digits, others[:20]))
