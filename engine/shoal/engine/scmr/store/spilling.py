"""Arrays with a row for every record ever stored. In a file, they take memory only while in use."""

import mmap
import tempfile
from pathlib import Path
from typing import IO

import numpy as np

from shoal.engine.scmr.state import PAGE_ROWS, Structs, grow
from shoal.engine.stores import naming_disk_faults

_GROWTH = 1.25
_ZEROS = memoryview(bytes(2**20))


class Spill:
    def __init__(self, folder: Path | None) -> None:
        """With no folder, arrays stay in memory."""
        self._folder, self._files = folder, dict[str, IO[bytes]]()

    def grown(self, name: str, array: Structs, rows: int) -> Structs:
        """An array of at least so many rows. From the second time on, it shares the old one's."""
        if rows <= len(array) or not self._folder or not array.nbytes:
            grow(array, rows)
            return array
        rows = int(rows * _GROWTH) // PAGE_ROWS * PAGE_ROWS + PAGE_ROWS
        size = rows * array.strides[0]
        with naming_disk_faults():
            if name not in self._files:
                self._folder.mkdir(parents=True, exist_ok=True)
                self._files[name] = tempfile.TemporaryFile(dir=self._folder, buffering=0)  # noqa: SIM115
                self._files[name].write(array.tobytes())
            file = self._files[name]
            while left := size - file.tell():  # a hole could meet a full disk, and end the process
                file.write(_ZEROS[:left])
        pages = mmap.mmap(file.fileno(), size, trackfd=False)
        return np.frombuffer(pages, array.dtype).reshape(rows, *array.shape[1:])

    def __del__(self) -> None:
        for file in self._files.values():
            file.close()
