"""Where models keep their state: bytes by key, in memory or on disk."""

import shutil
from collections.abc import Callable, Container, Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol, cast
from weakref import WeakSet

from rocksdict import BlockBasedOptions, DBCompressionType, Options, Rdict, WriteBatch

Changes = Mapping[bytes, bytes | None]  # None deletes
LOCAL = b"\0local/"  # starts the keys of a `Local`, in the store on disk that it belongs to


class Store(Protocol):
    def get(self, key: bytes) -> bytes | None: ...

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The entries whose keys start with `prefix`, in key order, as they are when the first is
        taken. For loading, not look-ups."""

    def write(self, changes: Changes) -> None: ...


class Section:
    """The part of a store whose keys have one prefix. `count` hears how many bytes it writes."""

    def __init__(
        self, store: Store, prefix: bytes, count: Callable[[int], None] | None = None
    ) -> None:
        self._store, self._prefix, self._count = store, prefix, count

    def get(self, key: bytes) -> bytes | None:
        return self._store.get(self._prefix + key)

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        cut = len(self._prefix)
        return ((key[cut:], value) for key, value in self._store.scan(self._prefix + prefix))

    def write(self, changes: Changes) -> None:
        self._store.write({self._prefix + key: value for key, value in changes.items()})
        if self._count:
            self._count(sum(map(len, changes)) + sum(map(len, filter(None, changes.values()))))


def within(changes: Changes, prefix: bytes) -> Changes:
    """Those of a `Section`."""
    return {key[len(prefix) :]: value for key, value in changes.items() if key.startswith(prefix)}


class Local(NamedTuple):
    """Where one copy of a store keeps what can be made again from it, such as indexes.

    A write to `store` lasts at least as surely as any later write to that copy.
    """

    store: Store
    folder: Path

    def within(self, name: str) -> Local:
        return Local(Section(self.store, f"{name}/".encode()), self.folder / name)

    def keep_only(self, names: Container[str]) -> None:
        """Of those that are `within` it."""
        keys = (key for key, _ in self.store.scan(b""))
        self.store.write({key: None for key in keys if key.split(b"/")[0].decode() not in names})
        for folder in self.folder.glob("*"):
            if folder.name not in names:
                shutil.rmtree(folder)


class MemoryStore:
    def __init__(self) -> None:
        self.entries: dict[bytes, bytes] = {}

    def get(self, key: bytes) -> bytes | None:
        return self.entries.get(key)

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        return iter(sorted(item for item in self.entries.items() if item[0].startswith(prefix)))

    def write(self, changes: Changes) -> None:
        for key, value in changes.items():
            if value is None:
                self.entries.pop(key, None)
            else:
                self.entries[key] = value


class DiskFault(OSError):
    """The disk is full or refuses. What the store holds may well be sound."""


@contextmanager
def naming_disk_faults() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # rocksdict raises nothing narrower
        # RocksDB's words for it. A file that is gone is damage to the store instead.
        is_io = str(error).startswith("IO error") and "No such file" not in str(error)
        if is_io or isinstance(error, OSError):
            raise DiskFault(str(error)) from None
        raise


class DiskStore:
    """RocksDB. Each write is atomic."""

    def __init__(self, folder: Path) -> None:
        table = BlockBasedOptions()
        table.set_bloom_filter(10, False)  # most look-ups are for records not seen before
        options = Options(raw_mode=True)
        options.create_if_missing(True)
        options.set_block_based_table_factory(table)
        options.set_compression_type(DBCompressionType.lz4())
        options.set_write_buffer_size(32 * 2**20)
        options.set_max_background_jobs(2)
        options.set_keep_log_file_num(2)
        with naming_disk_faults():
            folder.mkdir(parents=True, exist_ok=True)
            self._db = Rdict(str(folder), options)
        self._scans = WeakSet[Generator[tuple[bytes, bytes]]]()

    def get(self, key: bytes) -> bytes | None:
        return cast("bytes | None", self._db.get(key))

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        self._scans.add(scan := self._scan(prefix))
        return scan

    def _scan(self, prefix: bytes) -> Generator[tuple[bytes, bytes]]:
        for key, value in cast("Iterator[tuple[bytes, bytes]]", self._db.items(from_key=prefix)):
            if not key.startswith(prefix):
                return
            yield key, value

    def write(self, changes: Changes) -> None:
        batch = WriteBatch(raw_mode=True)
        for key, value in changes.items():
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        with naming_disk_faults():
            self._db.write(batch)

    def erase_deleted(self) -> None:
        """Rewrites the files, so that they no longer hold deleted or replaced values."""
        self._db.compact_range(None, None)

    def close(self) -> None:
        for scan in list(self._scans):  # or it would keep the folder locked
            scan.close()
        with naming_disk_faults():
            self._db.close()
