"""Entities' ids as text, and what became of those that merged away.

An id is an index, the count of its earlier holders, and the series of its store. A store that
lasts draws its series by chance, so that none gives out the ids of one that was reset, or of
another partition. An entity that comes from another keeps the text of its id.
"""

import re
import secrets

from shoal.engine.scmr.assign.member_rings import ADOPTED
from shoal.engine.stores import Store

INDEX = 2**32 - 1
_SERIES, _SUCCESSOR, _TEXT, _NUMBER = b"series", b"m", b"a", b"b"
_ID = re.compile(r"e([0-9]{1,9})(?:\.([0-9]{1,9}))?")


class Ids:
    def __init__(self, store: Store, needs_series: bool) -> None:
        self._store, self.unsaved = store, dict[bytes, bytes]()
        self._series = (store.get(_SERIES) or b"").decode()
        if needs_series and not self._series:
            self._series = f"-{secrets.token_hex(4)}"
            self.unsaved[_SERIES] = self._series.encode()

    def _get(self, key: bytes) -> bytes:
        return self.unsaved.get(key) or self._store.get(key) or b""

    def adopt(self, id: int, text: str) -> None:
        self.unsaved[_TEXT + id.to_bytes(8)] = text.encode()
        self.unsaved[_NUMBER + text.encode()] = id.to_bytes(8)

    def text(self, id: int) -> str:
        if id >> 32 >= ADOPTED:
            return self._get(_TEXT + id.to_bytes(8)).decode()
        return f"e{id}{self._series}" if id <= INDEX else f"e{id & INDEX}.{id >> 32}{self._series}"

    def parse(self, text: str) -> int | None:
        if not (found := _ID.match(text)):
            return None
        if text.isascii() and (adopted := self._get(_NUMBER + text.encode())):
            return int.from_bytes(adopted)
        id = int(found[2] or 0) << 32 | int(found[1])
        return id if self.text(id) == text else None

    def note_merge(self, ended: int, survivor: int) -> None:
        self.unsaved[_SUCCESSOR + ended.to_bytes(8)] = survivor.to_bytes(8)

    def last_successor(self, id: int) -> int:
        while found := self._get(_SUCCESSOR + id.to_bytes(8)):
            id = int.from_bytes(found)
        return id
