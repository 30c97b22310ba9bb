"""The rows of a delimited file. Each is a document or a refusal, blank rows and headers aside."""

import csv
import io
import logging
import re
from collections.abc import Iterator
from itertools import chain, islice

from shoal.schemas.errors import UsageError
from shoal.schemas.formats import Refused
from shoal.schemas.formats.delimited import holds_rows
from shoal.schemas.limits import MAX_MESSAGE_BYTES
from shoal.schemas.settings.source import Source
from shoal.schemas.values.numbers import is_number
from shoal.workers.files.layout import find_layout, split_rows
from shoal.workers.files.opening import Input, whole_lines
from shoal.workers.files.respeller import ROWS_LOOKED_AT, Respeller

log = logging.getLogger("shoal")
_TOTAL = re.compile(
    r"((grand )?totals?|sum(me)?|gesamt|totaal|totale|итого|[合总總][计計])( \(.*\))?:?", re.I
)


class TableFile:
    """`decimal` is the mark that the file's first rows show, if they do."""

    def __init__(self, file: Input, source: Source) -> None:
        self.layout = layout = find_layout(file.head_text, source.delimiter, source.columns)
        if layout.extra_rows:
            log.info("%s: skipped %d row(s) of titles or units", file.path, layout.extra_rows)
        rows = self._rows(file)
        first = list(islice(rows, ROWS_LOOKED_AT))
        self._all_rows = chain(first, rows)
        columns = {
            name: [row[index] for row in first if index < len(row)]
            for index, name in enumerate(layout.columns)
        }
        self._respeller = Respeller(columns, source, file)
        self.decimal = self._respeller.decimal

    def __iter__(self) -> Iterator[tuple[object, list[str]]]:
        """Each row as a document or a `Refused`, with its cells."""
        columns, respell = self.layout.columns, self._respeller.apply if self._respeller else None
        width, least = len(columns), self.layout.least_cells
        row = next(self._all_rows, None)
        while row is not None:
            following = next(self._all_rows, None)
            if len(row) != width and (len(row) < least or any(row[width:])):
                if following is None and row == ["```"]:  # the end of a pasted block
                    return
                yield Refused(f"the row has {len(row)} cell(s) for {width} columns"), row
            elif (following is None or not any(following[1:])) and _is_total(row):
                yield Refused("the last row holds totals"), row
            else:
                document = dict(zip(columns, row))  # noqa: B905  # the lengths are checked above
                if respell:
                    respell(document)
                yield document, row
            row = following

    def written(self, cells: list[str]) -> bytes:
        line = io.StringIO()
        csv.writer(line, delimiter=self.layout.delimiter, lineterminator="").writerow(cells)
        return line.getvalue().encode()

    def _rows(self, file: Input) -> Iterator[list[str]]:
        skipped, delimiter = self.layout.lines_before_data, self.layout.delimiter
        encoded = chain.from_iterable(map(_lines, whole_lines(file.utf8_blocks())))
        line = ""  # the last that was read
        lines = (line := one.decode() for one in islice(encoded, skipped, None))
        reader, end, strip = split_rows(lines, delimiter, strict=True), 0, str.strip
        header = self.layout.header
        last_name = header[-1] if len(header) > 1 else None
        while True:
            try:
                for cells in reader:
                    if delimiter == "\t" and reader.line_num > end + 1 and holds_rows(cells):
                        raise UsageError(f"line {skipped + end + 1}: a stray quote joins rows")
                    end = reader.line_num
                    row = list(map(strip, cells))
                    if any(row) and not (row[-1] == last_name and _repeats(header, row)):
                        yield row
                return
            except csv.Error as error:
                if reader.line_num > end + 1 or "expected after" not in str(error):
                    raise UsageError(
                        f"line {skipped + end + 1}: a quote is never closed, "
                        f"or a cell is over {csv.field_size_limit()} characters"
                    ) from None
            # A cell such as `"Heroes" (live)`, which spreadsheets read without complaint.
            end = reader.line_num
            if any(row := list(map(strip, next(split_rows([line], delimiter))))):
                yield row


def _lines(block: bytes) -> list[bytes]:
    lines = block.splitlines(keepends=True)
    if max(map(len, lines), default=0) > MAX_MESSAGE_BYTES:
        raise UsageError(f"a line is over {MAX_MESSAGE_BYTES} bytes")
    return lines


def _repeats(header: list[str], row: list[str]) -> bool:
    """Files that were joined have the header again, each with its own byte-order mark."""
    return [row[0].lstrip("\ufeff").strip('"'), *row[1:]] == header


def _is_total(row: list[str]) -> bool:
    """Asked only of a row that nothing follows, or a note."""
    label, *rest = filter(None, row)
    amounts = (cell.strip("% ") for cell in rest)
    return bool(_TOTAL.fullmatch(label) and rest) and all(map(is_number, amounts))
