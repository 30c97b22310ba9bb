"""The bytes of a file or of standard input, with a look at the first of them."""

import codecs
import gzip
import io
import os
import re
import stat
import sys
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TextIO, cast

from shoal.schemas.errors import UsageError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

STANDARD_INPUT = "-"
HEAD_BYTES = 2**18
_OTHER_CONTAINERS = {
    b"PK\x03\x04": "a spreadsheet or a zip archive; save it as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "a spreadsheet; save it as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it first",
    b"\xfd7zXZ\x00": "compressed with xz; unpack it first",
    b"BZh91AY": "compressed with bzip2; unpack it first",
    b"%PDF-": "a PDF; export its table as CSV",
}


class _Rewound(io.RawIOBase):
    """A stream whose first bytes have been read already. A pipe cannot seek back to them."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = io.BytesIO(head), rest
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        rest = cast(io.BufferedIOBase, self._rest)
        count = self._head.readinto(buffer) or rest.readinto1(buffer)
        self._position += count
        return count

    def tell(self) -> int:
        return self._position


class Input:
    """An open file, unzipped. `stream` starts at its first byte, and so does `head`."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._raw = sys.stdin.buffer if path == STANDARD_INPUT else Path(path).open("rb")  # noqa: SIM115
        status = os.fstat(self._raw.fileno())
        self.size = status.st_size if stat.S_ISREG(status.st_mode) else None
        self.is_seekable = self.size is not None and path != STANDARD_INPUT
        self.head, self.stream = _with_head(self._raw)
        if self.head.startswith(b"\x1f\x8b"):
            self.is_seekable = False
            self.head, self.stream = _with_head(cast(BinaryIO, gzip.GzipFile(fileobj=self.stream)))
        for magic, what in _OTHER_CONTAINERS.items():
            if self.head.startswith(magic):
                self.close()
                raise UsageError(f"it is {what}")

    @property
    def suffix(self) -> str:
        return Path(self.path.lower().removesuffix(".gz")).suffix

    def head_text(self, encoding: str | None = None) -> str:
        """For judging the layout only: the head may end inside a character."""
        return self.head.decode(encoding or "utf-8", "replace").removeprefix("\ufeff")

    def text(self, encoding: str | None = None) -> TextIO:
        is_utf8 = codecs.lookup(encoding or "utf-8").name == "utf-8"
        return io.TextIOWrapper(self.stream, "utf-8-sig" if is_utf8 else encoding, newline="")

    @property
    def bytes_read(self) -> int:
        return 0 if self.size is None else self.size if self._raw.closed else self._raw.tell()

    def close(self) -> None:
        if self.path != STANDARD_INPUT:
            self._raw.close()


def stem(path: str) -> str:
    """The name of the source that a file stands for."""
    name = re.sub(r"(?i)\.gz$", "", Path(path).name)
    return "stdin" if path == STANDARD_INPUT else Path(name).stem


def _with_head(stream: BinaryIO) -> tuple[bytes, BinaryIO]:
    head = stream.read(HEAD_BYTES)
    return head, io.BufferedReader(_Rewound(head, stream), HEAD_BYTES)
