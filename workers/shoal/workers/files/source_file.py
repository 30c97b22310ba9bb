"""One file as a source: numbered rows, in chunks that mapping takes.

- Rows count from 1, and leave out headers and blank lines, so a row has one number in every format.
- A chunk's size is the same in every format, so several files always interleave in one order.
- A bad row is a `Refused` in its place. A fault that hides the rest of the file is a `UsageError`.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count, islice
from typing import Any

import msgspec
from msgspec.structs import replace

from shoal.schemas.errors import Unavailable, UsageError
from shoal.schemas.formats import Document, Refused, make_decoder
from shoal.schemas.messages import PlainMessage
from shoal.schemas.settings.pipeline import SchemaRegistry
from shoal.schemas.settings.source import Source
from shoal.schemas.values.numbers import is_number
from shoal.schemas.values.spelling import mostly
from shoal.schemas.values.text import is_placeholder
from shoal.workers.files import binary
from shoal.workers.files.formats import BY_SUFFIX, envelope_path, format_of
from shoal.workers.files.json_file import JsonItems, is_json_lines, parse_head
from shoal.workers.files.opening import Input, whole_lines
from shoal.workers.files.respeller import ROWS_LOOKED_AT, Respeller, text_cells
from shoal.workers.files.table import TableFile

CHUNK_ROWS = 1000
Part = tuple[list[Any], list[Any]]  # rows as parsed, and as written


def _as_bytes(row: object) -> bytes:
    if isinstance(row, bytes | Refused):
        return row if isinstance(row, bytes) else b""
    return msgspec.json.encode(row, enc_hook=str)


class Chunk(msgspec.Struct):
    first_row: int
    parsed: list[Any]  # what `Mapper.map_documents` takes
    written: list[Any]
    as_bytes: Callable[[Any], bytes] = _as_bytes

    def message(self, row: int) -> PlainMessage:
        """The row as a dead letter shows it."""
        return PlainMessage(self.as_bytes(self.written[row - self.first_row]), offset=row)


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Turns what goes wrong with a file into one message that names it."""
    try:
        yield
    except UnicodeError as error:
        encoding = getattr(error, "encoding", "valid").replace("charmap", "one code page's")
        raise UsageError(
            f"{path}: not all of it is {encoding} text. Save it as UTF-8, or name its encoding "
            "with --encoding or a source's `encoding`."
        ) from None
    except (UsageError, Unavailable, OSError, EOFError, zlib.error) as error:
        raise UsageError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


class SourceFile:
    """`source` is the given one, with what the file itself shows about its numbers."""

    def __init__(
        self,
        file: Input,
        source: Source,
        registry: SchemaRegistry | None = None,
        *,
        is_exact: bool = False,
    ) -> None:
        """A source that `is_exact` describes this very file, and not a topic that it came from."""
        self._is_exact = is_exact
        self.path, self.source = file.path, source
        self.table: TableFile | None = None
        self._file, self._registry = file, registry
        self._share_read: float | None = None
        with naming(self.path):
            self._parts = self._open()

    @property
    def bytes_read(self) -> int:
        if self._share_read is None:
            return self._file.bytes_read
        return round(self._share_read * (self._file.size or 0))

    @property
    def size(self) -> int | None:
        return self._file.size

    def peek(self, rows: int) -> list[Any]:
        """The first rows, as parsed. They are still to come from `chunks`."""
        with naming(self.path):
            first = list(islice(self._parts, -(-rows // CHUNK_ROWS)))
        self._parts = chain(first, self._parts)
        return [row for parsed, _ in first for row in parsed][:rows]

    def take_as_records(self) -> None:
        """For a file that no pipeline describes: a row becomes one record, spelled as is usual."""
        decoder = make_decoder(self.source, self._registry)

        def records(parts: Iterator[Part]) -> Iterator[object]:
            for parsed, _ in parts:
                if decoder.are_records(parsed):
                    yield from parsed
                    continue
                for row in parsed:
                    try:
                        yield from decoder.unwrap(row)
                    except Refused as refused:
                        yield refused

        if self.source.format != "debezium" and not self.table:
            self._parts = _documents(records(self._parts))
            self.source = replace(self.source, records=None)
            self.respell()

    def respell(self) -> None:
        """Gives other formats the spellings that a table gets as it is read."""
        if self.table or self.source.format == "debezium":
            return
        decoder = make_decoder(self.source, self._registry)

        def records(parsed: list[Any]) -> Iterator[Document]:
            for row in parsed:
                with suppress(Refused):
                    yield from decoder.unwrap(row)

        columns: dict[str, list[str]] = {}
        for record in records(self.peek(ROWS_LOOKED_AT)):
            for path, holder, name in text_cells(record):
                columns.setdefault(path, []).append(holder[name])
        if not self._is_exact:  # under a pipeline, numbers are left to the mapping
            columns = {
                path: cells for path, cells in columns.items() if not mostly(cells, is_number)
            }
        respeller = Respeller(columns, self.source, self._file)

        def respelled(part: Part) -> Part:
            for record in records(part[0]):
                respeller.apply_nested(record)
            return part

        if respeller:
            self._parts = map(respelled, self._parts)

    def name_rows_without(self, id: str) -> None:
        """Calls a record `row 4` if it has no value for this field."""

        numbers = count(1)

        def named(part: Part) -> Part:
            for row, number in zip(part[0], numbers, strict=False):
                if type(row) is dict and is_placeholder(row.get(id)):
                    row[id] = f"row {number}"
            return part

        self._parts = map(named, self._parts)

    def chunks(self) -> Iterator[Chunk]:
        row, as_bytes = 1, self.table.written if self.table else _as_bytes
        while True:
            with naming(self.path):
                part = next(self._parts, None)
            if part is None:
                self._file.close()
                return
            yield Chunk(row, *part, as_bytes)
            row += len(part[0])

    def _open(self) -> Iterator[Part]:
        file, source = self._file, self.source
        if file.head.startswith(binary.PARQUET_MAGIC):
            return _documents(binary.parquet_rows(file, self._note_progress))
        if file.head.startswith(binary.AVRO_MAGIC):
            return _documents(binary.avro_rows(file))
        head = file.head_text
        source = source if self._is_exact else _as_exported(source, file.suffix, head)
        if source.format in ("avro", "protobuf"):
            if source.format == "avro" and file.head:
                raise UsageError("it is not an Avro container, which starts with `Obj`")
            return self._decoded(binary.protobuf_messages(file), source)
        if source.format == "xml":
            from shoal.workers.files.xml_file import is_xml_lines, xml_items

            if not is_xml_lines(file.head):
                return _documents(xml_items(file, source.records))
        elif source.format in ("csv", "tsv"):
            self.table = TableFile(file, source)
            self.source = replace(self.source, records=None)  # each row is one
            if self.table.decimal == ".":
                self.source = replace(self.source, decimal=".")
            return _pairs(iter(self.table))
        elif source.format in ("json", "debezium") and not is_json_lines(head, file.suffix):
            # An export often puts the topic's messages in an envelope of its own.
            path = source.records or envelope_path(
                parse_head(head), alone=False, is_export=not self._is_exact
            )
            return _documents(iter(JsonItems(file, path, wrapped=bool(source.records))))
        if source.format == "form" and source.encoding:  # its escapes are in that encoding too
            blocks = file.blocks()
        else:
            blocks, source = file.utf8_blocks(), replace(source, encoding=None)
        lines = filter(bytes.strip, chain.from_iterable(map(bytes.splitlines, whole_lines(blocks))))
        if source.format == "debezium":  # a tombstone only repeats the delete before it
            lines = filter(lambda line: line != b"null", lines)
        return self._decoded(lines, source)

    def _decoded(self, values: Iterator[bytes], source: Source) -> Iterator[Part]:
        decoder = make_decoder(source, self._registry)
        while part := list(islice(values, CHUNK_ROWS)):
            yield decoder.parse_all(list(map(PlainMessage, part))), part

    def _note_progress(self, share: float) -> None:
        self._share_read = share


def _as_exported(source: Source, suffix: str, head: str) -> Source:
    """Records that were exported in another format than their topic's are the same records."""
    named = BY_SUFFIX.get(suffix)
    if named in (None, source.format) or source.format in ("text", "form", "debezium"):
        return source
    is_clear = head.strip() and named == format_of(head)
    return replace(source, format=named, schema=None) if is_clear else source


def _documents(documents: Iterator[object]) -> Iterator[Part]:
    while part := list(islice(documents, CHUNK_ROWS)):
        yield part, part


def _pairs(rows: Iterator[tuple[object, object]]) -> Iterator[Part]:
    while part := list(islice(rows, CHUNK_ROWS)):
        yield [parsed for parsed, _ in part], [written for _, written in part]
