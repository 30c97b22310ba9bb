"""The bytes of a file or of standard input, with a look at the first of them."""

import gzip
import io
import os
import re
import stat
import sys
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TextIO, cast

from shoal.schemas.errors import UsageError
from shoal.workers.files.encodings import as_utf8, encoding_of

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

STANDARD_INPUT = "-"
HEAD_BYTES = 2**18
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_OTHER_CONTAINERS = {
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it first",
    b"\xfd7zXZ\x00": "compressed with xz; unpack it first",
    b"BZh91AY": "compressed with bzip2; unpack it first",
    b"%PDF-": "a PDF; export its table as CSV",
}


class _Joined(io.RawIOBase):
    """Blocks of bytes as one stream."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._block = filter(None, blocks), io.BytesIO()
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        if not (count := self._block.readinto(buffer)):
            self._block = io.BytesIO(next(self._blocks, b""))
            count = self._block.readinto(buffer)
        self._position += count
        return count

    def tell(self) -> int:
        return self._position


class Input:
    """An open file, unzipped. `stream` starts at its first byte, and so does `head`."""

    def __init__(self, path: str, encoding: str | None = None, decimal: str | None = None) -> None:
        """The `encoding` is for text that is not Unicode. A workbook becomes CSV in `decimal`."""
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
            self.head, self.stream = _with_head(cast(BinaryIO, gzip.GzipFile(fileobj=self.stream)))
        self.is_workbook = self.head.startswith(_WORKBOOKS)
        if self.is_workbook:
            from shoal.workers.files.workbook import sheet_as_csv

            with self._raw:
                self._raw = cast(BinaryIO, sheet_as_csv(self.stream, path, sheet, decimal))
            self.size, self.suffix = os.fstat(self._raw.fileno()).st_size, ".csv"
            self.head, self.stream = _with_head(self._raw)
        for magic, what in _OTHER_CONTAINERS.items():
            if self.head.startswith(magic):
                self.close()
                raise UsageError(f"it is {what}")

    @cached_property
    def head_text(self) -> str:
        """For judging the layout only: the head may end inside a character."""
        encoding = encoding_of(self.head, self._encoding)
        return self.head.decode(encoding, "replace").removeprefix("\ufeff")

    def utf8(self) -> BinaryIO:
        return io.BufferedReader(_Joined(as_utf8(_blocks(self.stream), self._encoding, self.path)))

    def text(self) -> TextIO:
        return io.TextIOWrapper(self.utf8(), "utf-8", newline="")

    @property
    def bytes_read(self) -> int:
        return 0 if self.size is None else self.size if self._raw.closed else self._raw.tell()

    def close(self) -> None:
        if self.path != STANDARD_INPUT or self.is_workbook:
            self._raw.close()


def stem(path: str) -> str:
    """The name of the source that a file stands for."""
    path, sheet = _split_sheet(path)
    name = re.sub(r"(?i)\.gz$", "", Path(path).name)
    return sheet or ("stdin" if path == STANDARD_INPUT else Path(name).stem)


def _split_sheet(path: str) -> tuple[str, str]:
    """`FILE#SHEET`, unless a file has that very name."""
    found = re.fullmatch(r"(.+\.(?:xls[xmb]?|ods))#([^/]+)", path, re.IGNORECASE)
    return (found[1], found[2]) if found and not Path(path).exists() else (path, "")


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    return iter(partial(stream.read, HEAD_BYTES), b"")


def _with_head(stream: BinaryIO) -> tuple[bytes, BinaryIO]:
    """A pipe cannot seek back to its first bytes."""
    head = stream.read(HEAD_BYTES)
    return head, io.BufferedReader(_Joined(chain([head], _blocks(stream))), HEAD_BYTES)
