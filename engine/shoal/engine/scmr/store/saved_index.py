"""Indexes as files, and what it takes to bring them up to date with the store.

The files are of one committed state. Before a slot that they cover is first written again, its old
entry is noted in the local store. Opening then counts the old entry out and the present one in,
which does no harm if the write never happened. Files that are lost or damaged are done without.
"""

import logging
import mmap
from collections.abc import Iterable, Mapping
from pathlib import Path
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.engine.stores import Local, naming_disk_faults

log = logging.getLogger("shoal")
Files = dict[str, NDArray[np.uint8]]
_FORMAT = 1
_FEWEST_CHANGES = 25_000  # between savings; so many are caught up with in under a second
_SHARE = 20  # of the slots, that change between savings. Each writes all the indexes again
_CONTENTS, _END, _OLD = b"contents", b"end", b"old"


class _Contents(msgspec.Struct):
    tag: tuple[int, int] = 0, 0
    number: int = 0
    slots: int = 0
    checksums: dict[str, int] = {}


def _mapped(path: Path) -> NDArray[np.uint8]:
    """Writes stay in memory."""
    if not path.stat().st_size:
        return np.zeros(0, np.uint8)
    with path.open("rb") as file:
        pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY, trackfd=False)
    return np.frombuffer(pages, np.uint8)


class SavedIndex:
    def __init__(self, local: Local, tag: int) -> None:
        """Files are used only under the `tag` that they were saved with."""
        self._store, self._folder, self._tag = local.store, local.folder, (_FORMAT, tag)
        self._contents = msgspec.json.decode(self._store.get(_CONTENTS) or b"{}", type=_Contents)
        self._end = int(self._store.get(_END) or 0)  # past every slot that has been written
        self._noted = {int.from_bytes(key[len(_OLD) :]) for key, _ in self._store.scan(_OLD)}

    def load(self) -> Files:
        """Empty if there are none to trust."""
        checksums = self._contents.checksums
        if self._contents.tag == self._tag:
            try:
                files = self._files()
                if {name: crc32(file.data) for name, file in files.items()} == checksums:
                    return files
            except FileNotFoundError:
                pass
            log.warning("Rebuilding the damaged indexes in %s", self._folder)
        self._switch_to(_Contents(number=self._contents.number))
        return {}

    def changed(self) -> dict[int, bytes | None]:
        """Each slot that may have changed since the saving, with the entry that it had then."""
        old = {int.from_bytes(k[len(_OLD) :]): v or None for k, v in self._store.scan(_OLD)}
        return old | dict.fromkeys(range(self._contents.slots, self._end))

    def unnoted(self, slots: Iterable[int]) -> list[int]:
        """Of slots that are about to be written, those whose entries `note` needs."""
        return [slot for slot in slots if slot < self._contents.slots and slot not in self._noted]

    def note(self, old: Mapping[int, bytes | None], end: int) -> None:
        notes = {_OLD + slot.to_bytes(4): entry or b"" for slot, entry in old.items()}
        self._noted.update(old)
        if end > self._end:
            notes[_END], self._end = b"%d" % end, end
        if notes:
            self._store.write(notes)

    def is_due(self, slots: int, urgently: bool) -> bool:
        changes = len(self._noted) + max(slots, self._end) - self._contents.slots
        return changes > (0 if urgently else max(_FEWEST_CHANGES, slots // _SHARE))

    def save(self, arrays: Mapping[str, Iterable[np.ndarray]], slots: int) -> Files:
        """Takes each array in parts."""
        contents = _Contents(self._tag, self._contents.number + 1, slots, dict.fromkeys(arrays, 0))
        with naming_disk_faults():
            self._folder.mkdir(parents=True, exist_ok=True)
            for name, parts in arrays.items():
                with self._path(name, contents).open("wb") as file:
                    for part in parts:
                        file.write(data := part.tobytes())
                        contents.checksums[name] = crc32(data, contents.checksums[name])
        self._switch_to(contents)
        return self._files()

    def _switch_to(self, contents: _Contents) -> None:
        changes: dict[bytes, bytes | None] = {_OLD + slot.to_bytes(4): None for slot in self._noted}
        self._store.write(changes | {_CONTENTS: msgspec.json.encode(contents), _END: None})
        self._contents, self._end, self._noted = contents, 0, set()
        kept = {self._path(name, contents) for name in contents.checksums}
        for path in set(self._folder.glob("*.index")) - kept:
            path.unlink()

    def _files(self) -> Files:
        return {n: _mapped(self._path(n, self._contents)) for n in self._contents.checksums}

    def _path(self, name: str, contents: _Contents) -> Path:
        return self._folder / f"{name}-{contents.number}.index"
