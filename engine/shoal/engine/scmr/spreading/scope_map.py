"""Which partition each scope is on. A hash would seldom share a few scopes evenly."""

import msgspec

from shoal.engine.model import Place
from shoal.engine.scmr.spreading.memos import Scopes
from shoal.engine.stores import Store

_SCOPES, _LOADS = b"scopes", b"loads"
_EXPECTED = 1000  # writes that a scope counts for at first, so that new ones take turns


class ScopeMap:
    def __init__(self, store: Store, place: Place, field: str | None) -> None:
        stored, self._place = store.get(_SCOPES), place
        self.scopes = msgspec.msgpack.decode(stored, type=Scopes) if stored else Scopes(field)
        self.is_new, self._is_saved = self.scopes.field != field, bool(stored)
        loads = None if self.is_new else store.get(_LOADS)
        self._loads: list[int] = msgspec.msgpack.decode(loads) if loads else [0] * place.partitions
        if self.is_new:
            self.scopes, self._is_saved = Scopes(field, self.scopes.edition + 1), False

    def count_in(self, bucket: int) -> int:
        """Returns its partition. A new one goes to the least busy; in a tie, not to the home."""
        if (partition := self.scopes.partitions.get(bucket)) is None:
            home, loads = self._place.home, self._loads
            least = min(range(len(loads)), key=lambda at: (loads[at], at == home))
            partition = self.scopes.partitions[bucket] = least if self.scopes.field else home
            loads[partition] += _EXPECTED
            self._is_saved = False
        self._loads[partition] += 1
        return partition

    def save(self) -> dict[bytes, bytes]:
        saved = {} if self._is_saved else {_SCOPES: msgspec.msgpack.encode(self.scopes)}
        self._is_saved = True
        return saved | {_LOADS: msgspec.msgpack.encode(self._loads)}
