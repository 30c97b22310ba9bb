"""Opens a file that no pipeline describes."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from shoal.schemas.errors import UsageError
from shoal.schemas.formats import Deletion, Refused, make_decoder
from shoal.schemas.mapping.frame import Frame
from shoal.schemas.settings.pipeline import SchemaRegistry
from shoal.schemas.settings.source import FORMATS_BY_KEY, Source
from shoal.schemas.values.text import is_placeholder
from shoal.workers.files.binary import AVRO_MAGIC, PARQUET_MAGIC
from shoal.workers.files.formats import BY_SUFFIX, envelope_path, format_of, is_debezium
from shoal.workers.files.json_file import is_json_lines, parse_head
from shoal.workers.files.opening import Input

FlatRecord = dict[str, Any]


def guess_source(file: Input, given: dict[str, Any]) -> Source:
    """The settings that read this file. `given` holds those that the user chose."""
    source = Source(topic="file", to="model", **given)
    if file.head.startswith((PARQUET_MAGIC, AVRO_MAGIC)):
        return _without_other_formats_options(replace(source, format="json", records=None))
    head = file.head_text
    if "format" not in given:
        seen, named = format_of(head), BY_SUFFIX.get(file.suffix)
        found = seen if seen in ("json", "xml") else named or ("text" if source.pattern else seen)
        is_protobuf = (source.schema or "").endswith(".proto") and named in (None, "protobuf")
        source = replace(source, format="protobuf" if is_protobuf else found)
    source = _without_other_formats_options(source)
    if source.format == "protobuf" and not source.schema:
        raise UsageError("Protobuf needs its schema; give --schema FILE")
    if source.format == "json":
        return _guess_json(source, head, file.suffix)
    if source.format == "xml" and not source.records:
        from shoal.workers.files.xml_file import find_records, is_xml_lines

        return (
            source if is_xml_lines(file.head) else replace(source, records=find_records(file.head))
        )
    return source


def _without_other_formats_options(source: Source) -> Source:
    """A command's options go to all of its files, whatever their formats."""
    unused = [key for key, formats in FORMATS_BY_KEY.items() if source.format not in formats]
    if source.format != "protobuf":  # other files need none
        unused.append("schema")
    return replace(source, **dict.fromkeys(unused))


def _guess_json(source: Source, head: str, suffix: str) -> Source:
    if is_json_lines(head, suffix):
        first = [parse_head(line) for line in head.split("\n", 5)[:5] if line.strip()]
    else:
        parsed = parse_head(head)
        first = parsed[:5] if isinstance(parsed, list) else [parsed]
    first = [document for document in first if document is not None] or [None]
    if any(map(is_debezium, first)):
        return replace(source, format="debezium")
    return replace(source, records=source.records or envelope_path(first[0], len(first) == 1))


def flat_records(
    parsed: list[Any], source: Source, registry: SchemaRegistry | None = None
) -> list[FlatRecord]:
    """Parsed rows as records by path, without missing values. Bad rows are left out."""
    decoder, documents, first_cause = make_decoder(source, registry), [], None
    for row in parsed:
        try:
            documents += [d for d in decoder.unwrap(row) if not isinstance(d, Deletion)]
        except Refused as refused:
            first_cause = first_cause or refused.cause
    if first_cause and not documents:
        raise UsageError(f"no row can be read as {source.format}: {first_cause}")
    try:
        return _flatten(documents)
    except Refused:
        records = []
        for document in documents:
            with suppress(Refused):
                records += _flatten([document])
        return records


def _flatten(documents: list[dict[str, Any]]) -> list[FlatRecord]:
    columns = Frame(documents).columns
    written = {name: at for at, name in enumerate(dict.fromkeys(n for d in documents for n in d))}
    paths = sorted(columns, key=lambda path: written.get(path, written.get(path.split(".")[0], 0)))
    rows = zip(*(columns[path] for path in paths), strict=True)
    return [
        {path: cell for path, cell in zip(paths, row, strict=True) if not is_placeholder(cell)}
        for row in rows
    ]
