"""Entities' ids as text, and what became of those that merged away.

An id is an index, the count of its earlier holders, and the series of its store. A store that
lasts draws its series by chance, so that none gives out the ids of one that was reset.
"""

import re
import secrets

from shoal.engine.stores import Store

INDEX = 2**32 - 1
_SERIES, _SUCCESSOR = b"series", b"m"
_ID = re.compile(r"e([0-9]{1,9})(?:\.([0-9]{1,9}))?")


class Ids:
    def __init__(self, store: Store, needs_series: bool) -> None:
        self._store, self.unsaved = store, dict[bytes, bytes]()
        self._series = (store.get(_SERIES) or b"").decode()
        if needs_series and not self._series:
            self._series = f"-{secrets.token_hex(4)}"
            self.unsaved[_SERIES] = self._series.encode()

    def text(self, id: int) -> str:
        return f"e{id}{self._series}" if id <= INDEX else f"e{id & INDEX}.{id >> 32}{self._series}"

    def parse(self, text: str) -> int | None:
        if not (found := _ID.match(text)):
            return None
        id = int(found[2] or 0) << 32 | int(found[1])
        return id if self.text(id) == text else None

    def note_merge(self, ended: int, survivor: int) -> None:
        self.unsaved[_SUCCESSOR + ended.to_bytes(8)] = survivor.to_bytes(8)

    def last_successor(self, id: int) -> int:
        while found := self.unsaved.get(key := _SUCCESSOR + id.to_bytes(8)) or self._store.get(key):
            id = int.from_bytes(found)
        return id
