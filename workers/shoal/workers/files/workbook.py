"""A sheet of a workbook as CSV, so that it is read as any other table is.

A small workbook can unpack to any size, and the library holds a whole sheet in memory. So the sheet
is converted in a process of its own, which the system keeps within the limits.
"""

import csv
import io
import logging
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, BinaryIO

from shoal.schemas.errors import UsageError
from shoal.schemas.values.names import suggest
from shoal.schemas.values.text import as_text

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

_MAX_BYTES = 2**30  # unpacked, and in memory; a million rows of ten columns take about half


def sheet_as_csv(book: BinaryIO, path: str, sheet: str, decimal: str | None) -> BinaryIO:
    table = tempfile.TemporaryFile()  # noqa: SIM115  (the caller closes it)
    command = [sys.executable, "-P", "-m", __name__, sheet, decimal or "."]
    content = book.read(_MAX_BYTES + 1)
    done = subprocess.run(command, input=content, stdout=table, stderr=subprocess.PIPE, check=False)
    said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    if done.returncode:
        table.close()
        too_large = f"it takes over {_MAX_BYTES} bytes to unpack; save the sheet as CSV"
        raise UsageError(too_large if done.returncode < 0 or not said else said)
    if said:
        logging.getLogger("shoal").warning("%s: %s", path, said)
    table.seek(0)
    return table


def _convert(wanted: str, decimal: str) -> None:
    """From standard input to standard output. Past a limit it fails without a word."""
    import resource

    from python_calamine import load_workbook

    content = io.BytesIO(sys.stdin.buffer.read())
    with suppress(zipfile.BadZipFile):
        if sum(part.file_size for part in zipfile.ZipFile(content).infolist()) > _MAX_BYTES:
            sys.exit(1)
    with suppress(ValueError):  # the system has a lower limit, or sets none
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (_MAX_BYTES, _MAX_BYTES))
    content.seek(0)
    rows = _chosen_rows(load_workbook(content), wanted)
    with io.TextIOWrapper(sys.stdout.buffer, "utf-8", newline="") as out:
        out.write("sep=,\r\n")
        # One stray cell can have a million blank rows above it.
        filled = (row if row.count("") < len(row) else [] for row in rows)
        csv.writer(out).writerows([_text(cell, decimal) for cell in row] for row in filled)


def _chosen_rows(book: CalamineWorkbook, wanted: str) -> Iterator[list[Any]]:
    from python_calamine import SheetVisibleEnum

    if wanted and wanted not in book.sheet_names:
        sys.exit(f"it has no sheet {wanted!r}; {suggest(wanted, book.sheet_names)}")
    shown = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
    names = [wanted] if wanted else shown
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    filled = [sheet for sheet in sheets if sheet.start]
    tables = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled
    listed = ", ".join(sheet.name for sheet in filled)
    if len(tables) > 1:
        sys.exit(f"it has several sheets ({listed}); choose one as FILE#SHEET")
    if len(filled) > 1:
        print(f"of its sheets ({listed}) only {tables[0].name} is read", file=sys.stderr)
    return tables[0].iter_rows() if tables else iter(())


def _text(cell: object, decimal: str) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell.total_seconds()), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return "-" * (cell.days < 0) + clock
    if isinstance(cell, datetime):
        return cell.isoformat()
    return as_text(cell).replace(".", decimal) if isinstance(cell, float) else as_text(cell)


if __name__ == "__main__":
    try:
        _convert(*sys.argv[1:])
    except MemoryError:
        sys.exit(1)
    except Exception as error:  # the library has no one class for bad bytes
        sys.exit(f"it cannot be read as a workbook ({error}); unpack it, or save it as CSV")
