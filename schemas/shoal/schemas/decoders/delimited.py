"""CSV and TSV. A message holds its own header, or the source lists `columns`.

A header is never remembered for later messages: a restart would lose it.
"""

import csv
import io

from shoal.schemas import limits
from shoal.schemas.decoders.decoder import Decoder, Refused, too_many_records
from shoal.schemas.names import fold
from shoal.schemas.rows import Message
from shoal.schemas.settings.pipeline import SchemaRegistry
from shoal.schemas.settings.source import Source


class DelimitedDecoder(Decoder):
    def __init__(self, source: Source, registry: SchemaRegistry | None) -> None:
        super().__init__(source, registry)
        delimiter = source.delimiter or ("\t" if source.format == "tsv" else ",")
        # Quotes are ordinary characters in TSV unless they enclose a cell.
        self._dialect = csv.reader(
            (), delimiter=delimiter, strict=source.format == "csv", skipinitialspace=True
        ).dialect
        self._columns = source.columns or []
        self._folded = sorted(map(fold, self._columns))
        self._initials = {name[:1] for name in self._folded} | {" ", "_", "@", "(", "["}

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
            reason = "limit" if "field limit" in str(error) else "decode"
            raise Refused(f"the message is not {self.source.format}: {error}", reason) from None  # type: ignore[arg-type]
        if not rows:
            raise Refused("the message is empty")
        columns = self._columns
        if not columns or self._is_header(rows[0]):
            columns = self._read_header(rows.pop(0), rows)
        for row in rows:
            if len(row) != len(columns) and (len(row) < len(columns) or any(row[len(columns) :])):
                raise Refused(
                    f"a row has {len(row)} cells for {len(columns)} columns; "
                    "check `columns` and `delimiter`"
                )
        if len(rows) == 1:
            return dict(zip(columns, rows[0]))  # noqa: B905  # lengths are checked above
        return [dict(zip(columns, row, strict=False)) for row in rows]

    def _is_header(self, row: list[str]) -> bool:
        if row[0][:1].casefold() not in self._initials:
            return False
        return fold(row[0]) in self._folded and sorted(map(fold, row)) == self._folded

    def _read_header(self, header: list[str], rows: list[list[str]]) -> list[str]:
        if self._columns:
            spelling = {fold(name): name for name in self._columns}
            header = [spelling[fold(name)] for name in header]
            if not rows and header != self._columns:
                raise Refused("a header has the columns in another order than `columns`")
        elif not rows:
            raise Refused("the message is one line, with no header above it; list its `columns`")
        elif len(header) > limits.MAX_FIELDS:
            raise Refused(f"the message has more than {limits.MAX_FIELDS} fields", "limit")
        header = [name.strip() or f"column_{i}" for i, name in enumerate(header, 1)]
        if len(set(header)) < len(header):
            raise Refused("the header names a column twice; without a header, list `columns`")
        return header
