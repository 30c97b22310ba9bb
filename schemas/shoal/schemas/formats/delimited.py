"""CSV and TSV. A message holds its own header, or the source lists `columns`.

A header is never remembered for later messages: a restart would lose it.
"""

import csv
import io
from collections.abc import Sequence

from shoal.schemas import limits
from shoal.schemas.formats.decoder import (
    Columns,
    Decoder,
    Refused,
    bounded_values,
    text_columns,
    too_many_records,
)
from shoal.schemas.rows import Message, Reason
from shoal.schemas.settings.pipeline import SchemaRegistry
from shoal.schemas.settings.source import Source
from shoal.schemas.values.names import fold_name, fold_names
from shoal.schemas.values.numbers import parse_number


def holds_rows(cells: list[str]) -> bool:
    """Whether a stray quote has taken whole tab-separated rows into a cell."""
    tabs_a_row = len(cells) - 1
    return any(0 < cell.rstrip("\n").count("\n") * tabs_a_row == cell.count("\t") for cell in cells)


class DelimitedDecoder(Decoder):
    def __init__(self, source: Source, registry: SchemaRegistry | None) -> None:
        super().__init__(source, registry)
        delimiter = source.delimiter or ("\t" if source.format == "tsv" else ",")
        self._is_tsv = source.format == "tsv"  # which is often written without quoting
        self._dialect = csv.reader(
            (), delimiter=delimiter, strict=not self._is_tsv, skipinitialspace=True
        ).dialect
        self._columns = source.columns or []
        self._folded = sorted(map(fold_name, self._columns))

    def columns(self, messages: Sequence[Message]) -> Columns | None:
        values = bounded_values(messages) if self._columns else None
        if not values:
            return None
        try:
            rows = list(csv.reader(map(self.text, values), self._dialect))
        except csv.Error, Refused:
            return None
        # An open quote swallows the next message, which leaves fewer rows than messages.
        if len(rows) < len(values) or set(map(len, rows)) != {len(self._columns)}:
            return None
        if self._is_tsv and b'"' in b"".join(values) and any(map(holds_rows, rows)):
            return None
        if not all(map(any, rows)) or self._has_header(rows):
            return None
        return text_columns({name: index for index, name in enumerate(self._columns)}, rows)

    def parse(self, value: bytes, message: Message) -> object:
        text = self.text(value)
        lines = io.StringIO(text, newline="") if "\n" in text or "\r" in text else (text,)
        rows = []
        try:
            for row in csv.reader(lines, self._dialect):
                if any(row):
                    rows.append(row)
                    if len(rows) > limits.MAX_RECORDS_PER_MESSAGE + 1:
                        raise too_many_records()
        except csv.Error as error:
            reason: Reason = "limit" if "field limit" in str(error) else "decode"
            raise Refused(f"the message is not {self.source.format}: {error}", reason) from None
        if not rows:
            raise Refused("the message is empty")
        if self._is_tsv and '"' in text and any(map(holds_rows, rows)):
            raise Refused("a stray quote joins rows")
        columns = self._columns
        if not columns or self._has_header(rows[:1]):
            columns = self._read_header(rows.pop(0), rows)
        for row in rows:
            if len(row) != len(columns) and (len(row) < len(columns) or any(row[len(columns) :])):
                raise Refused(
                    f"a row has {len(row)} cells for {len(columns)} columns; "
                    "check `columns` and `delimiter`"
                )
        documents = [dict(zip(columns, row, strict=False)) for row in rows]
        return documents[0] if len(documents) == 1 else documents

    def _has_header(self, rows: list[list[str]]) -> bool:
        starts = set(fold_names([row[0] for row in rows])).intersection(self._folded)
        return bool(starts) and any(sorted(map(fold_name, row)) == self._folded for row in rows)

    def _read_header(self, header: list[str], rows: list[list[str]]) -> list[str]:
        if self._columns:
            spelling = {fold_name(name): name for name in self._columns}
            header = [spelling[fold_name(name)] for name in header]
            if not rows and header != self._columns:
                raise Refused("a header has the columns in another order than `columns`")
        elif not rows:
            raise Refused("the message is one line, with no header above it; list its `columns`")
        elif len(header) > limits.MAX_FIELDS:
            raise Refused(f"the message has more than {limits.MAX_FIELDS} fields", "limit")
        elif len(header) == 1 and set(header[0]) & set(",;|\t"):
            raise Refused("the header has another separator; set `delimiter`")
        elif any(parse_number(name) is not None for name in header):
            raise Refused("the first line holds a number, so it is no header; list the `columns`")
        header = [name.strip() or f"column_{i}" for i, name in enumerate(header, 1)]
        if len(set(header)) < len(header):
            raise Refused("the header names a column twice; without a header, list `columns`")
        return header
