"""One shuffle partition's state: a local copy of its changelog, and changes not yet committed.

The local store takes committed changes only, atomically with their changelog offset. The head
entry, written with every commit, says which shuffle rows the state has counted.
"""

import heapq
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from threading import Thread

import msgspec
from confluent_kafka import OFFSET_BEGINNING

from shoal.engine.stores import LOCAL, DiskFault, DiskStore, Local, Section
from shoal.workers.steps.outgoing import Outgoing
from shoal.workers.steps.parcels import check_format

log = logging.getLogger("shoal")
_FORMAT = 2  # 1 has no `ahead`, and a worker that knows only 1 would count those rows twice
_HEAD = b"\0head"
_LOCAL = b"\0local"  # never in the changelog


class Head(msgspec.Struct):
    format: int = _FORMAT
    commit: int = 0
    position: int = 0
    ahead: dict[str, int] = {}  # see `Inbox`


class _Local(msgspec.Struct):
    changelog_id: str
    synced_ms: int
    next_offset: int = OFFSET_BEGINNING


class Replica:
    def __init__(self, folder: Path, changelog_id: str, now_ms: int, max_age_ms: int) -> None:
        """Keeps an earlier copy, unless it is of another topic or may have missed tombstones."""
        self._disk, self._max_age_ms = _open(folder), max_age_ms
        saved = self._disk.get(_LOCAL)
        local = msgspec.json.decode(saved, type=_Local) if saved else None
        if local and (local.changelog_id != changelog_id or now_ms - local.synced_ms > max_age_ms):
            log.info("Rebuilding the stale local store in %s", folder)
            self._disk.close()
            shutil.rmtree(folder)
            self._disk, local = _open(folder), None
        self._local = local or _Local(changelog_id, now_ms)
        self._pending: dict[bytes, bytes | None] = {}
        self._eraser: Thread | None = None
        self.head = Head()
        self.local = Local(Section(self._disk, LOCAL), folder / "indexes")

    @property
    def changelog_offset(self) -> int:
        return self._local.next_offset

    @property
    def changed(self) -> bool:
        return bool(self._pending)

    def get(self, key: bytes) -> bytes | None:
        return self._pending[key] if key in self._pending else self._disk.get(key)

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        newer = {key: value for key, value in self._pending.items() if key.startswith(prefix)}
        if not newer:
            return self._disk.scan(prefix)
        older = (entry for entry in self._disk.scan(prefix) if entry[0] not in newer)
        return heapq.merge(older, sorted((k, v) for k, v in newer.items() if v is not None))

    def put(self, key: bytes, value: bytes | None) -> None:
        self._pending[key] = value

    def is_stale(self, now_ms: int) -> bool:
        return now_ms - self._local.synced_ms > self._max_age_ms

    def in_step(self, now_ms: int) -> None:
        """It has all of its changelog. After a long gap, that may lack tombstones."""
        if not self.is_stale(now_ms):
            self._local.synced_ms = now_ms

    def restored(self, now_ms: int) -> None:
        saved = self._disk.get(_HEAD)
        self.head = msgspec.json.decode(saved, type=Head) if saved else Head()
        check_format(self.head.format, "The changelog", _FORMAT)
        self._local.synced_ms = now_ms
        self.apply({}, self._local.next_offset)

    def changelog(
        self, topic: str, index: int, position: int, ahead: dict[str, int]
    ) -> list[Outgoing]:
        """The pending changes as changelog messages, of which the last is the new head."""
        self.head = Head(_FORMAT, self.head.commit + 1, position, ahead)
        self._pending[_HEAD] = msgspec.json.encode(self.head)
        return [Outgoing(topic, key, value, index) for key, value in self._pending.items()]

    def committed(self, head_offset: int, now_ms: int) -> None:
        changes, self._pending = self._pending, {}
        self._local.synced_ms = now_ms
        self.apply(changes, head_offset + 1)

    def erase_deleted(self) -> None:
        """Runs in the background, since it rewrites the whole store."""
        if not (self._eraser and self._eraser.is_alive()):
            self._eraser = Thread(target=self._disk.erase_deleted, name="erase")
            self._eraser.start()

    def close(self) -> None:
        if self._eraser:
            self._eraser.join()
        self._disk.close()

    def apply(self, changes: dict[bytes, bytes | None], next_offset: int) -> None:
        self._local.next_offset = next_offset
        changes[_LOCAL] = msgspec.json.encode(self._local)
        self._disk.write(changes)


def _open(folder: Path) -> DiskStore:
    try:
        return DiskStore(folder)
    except DiskFault:
        raise
    except Exception as error:  # rocksdict raises nothing narrower
        log.warning("Rebuilding the unreadable local store in %s: %s", folder, error)
        shutil.rmtree(folder)
        return DiskStore(folder)
