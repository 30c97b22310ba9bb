"""The bytes of a file or of standard input, with a look at the first of them."""

import gzip
import io
import os
import re
import stat
import sys
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO

from shoal.schemas.errors import UsageError
from shoal.schemas.limits import MAX_MESSAGE_BYTES
from shoal.workers.files.encodings import as_utf8, encoding_of

STANDARD_INPUT = "-"
HEAD_BYTES = 2**18
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_CONTAINERS = {
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it first",
    b"\xfd7zXZ\x00": "compressed with xz; unpack it first",
    b"BZh91AY": "compressed with bzip2; unpack it first",
    b"%PDF-": "a PDF; export its table as CSV",
}


class _Stream(io.BufferedReader):
    def tell(self) -> int:
        """fastavro asks, though it needs no answer, and a pipe has none."""
        return 0


class Input:
    """An open file, unzipped. `stream` starts at its first byte, and so does `head`."""

    def __init__(self, path: str, encoding: str | None = None, decimal: str | None = None) -> None:
        """A workbook becomes CSV, with the `decimal` mark."""
        self.path, self._encoding = path, encoding
        path, sheet = _split_sheet(path)
        self.suffix = Path(path.lower().removesuffix(".gz")).suffix
        self._raw = sys.stdin.buffer if path == STANDARD_INPUT else Path(path).open("rb")  # noqa: SIM115
        status = os.fstat(self._raw.fileno())
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
        self.is_seekable = self.size is not None and path != STANDARD_INPUT
        self.head, self.stream = _with_head(self._raw)
        if self.head.startswith(b"\x1f\x8b"):
            self.is_seekable = False
            self.head, self.stream = _with_head(gzip.GzipFile(fileobj=self.stream))
        self.is_workbook = self.head.startswith(_WORKBOOKS)
        if self.is_workbook:
            from shoal.workers.files.workbook import sheet_as_csv

            with self._raw:
                self._raw = sheet_as_csv(self.stream, path, sheet, decimal)
            self.size, self.suffix = os.fstat(self._raw.fileno()).st_size, ".csv"
            self._encoding = None
            self.head, self.stream = _with_head(self._raw)
        if self.suffix == ".xls" and re.search(rb"(?i)<table", self.head):
            self.close()
            raise UsageError(
                "it is a web page; open it in a spreadsheet, and save it as a workbook"
            )
        for magic, what in _OTHER_CONTAINERS.items():
            if self.head.startswith(magic):
                self.close()
                raise UsageError(f"it is {what}")

    @cached_property
    def head_text(self) -> str:
        """For judging the layout only: the head may end inside a character."""
        encoding = encoding_of(self.head, self._encoding)
        return self.head.decode(encoding, "replace").removeprefix("\ufeff")

    def blocks(self) -> Iterator[bytes]:
        return iter(partial(self.stream.read, HEAD_BYTES), b"")

    def utf8_blocks(self) -> Iterator[bytes]:
        return as_utf8(self.blocks(), self._encoding, self.path)

    @property
    def bytes_read(self) -> int:
        return 0 if self.size is None else self.size if self._raw.closed else self._raw.tell()

    def close(self) -> None:
        self._raw.close()


def whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Blocks that end where a line does. Of a line past the limit, enough is kept to refuse it."""
    rest = b""
    for block in blocks:
        if end := block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1:
            yield rest + block[:end]
            rest = block[end:]
        elif len(rest) <= MAX_MESSAGE_BYTES:
            rest += block
    yield rest


def stem(path: str) -> str:
    """The name of the source that a file stands for."""
    path, sheet = _split_sheet(path)
    name = re.sub(r"(?i)\.gz$", "", Path(path).name)
    return sheet or ("stdin" if path == STANDARD_INPUT else Path(name).stem)


def _split_sheet(path: str) -> tuple[str, str]:
    """`FILE#SHEET`, unless a file has that very name."""
    found = re.fullmatch(r"(.+\.(?:xls[xmb]?|ods))#([^/]+)", path, re.IGNORECASE)
    return (found[1], found[2]) if found and not Path(path).exists() else (path, "")


def _with_head(buffered: Any) -> tuple[bytes, BinaryIO]:
    """A pipe cannot seek back. `peek` reads only once, and a buffered file fills that read."""
    stream = _Stream(buffered, HEAD_BYTES)
    return stream.peek(), stream
