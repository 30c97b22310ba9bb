"""Rows of a table that are no records just now. There are few, so they are also in memory."""

from collections import defaultdict
from collections.abc import Callable
from typing import Literal

import msgspec

from shoal.engine.scmr.store.entries import Entry
from shoal.engine.stores import Store

_PREFIX = b"w"
# aside, by key: another row has its id, or it is not known to be selected.
# departed, by change of key: its old row, which waits for the new one.
# heir, by change of key: names the new row, which waits for the old one.
Place = tuple[Literal["aside", "departed", "heir"], str, str]  # and the source, and that name
_encode = msgspec.json.Encoder().encode


class Shelf:
    def __init__(self, store: Store) -> None:
        self._entries: dict[Place, Entry] = {}
        self._claims: dict[tuple[str, str | None], dict[Place, None]] = defaultdict(dict)  # by id
        self._passing: dict[Place, int] = {}  # since when, oldest first
        self._unsaved: dict[Place, Entry | None] = {}
        stored = [
            (msgspec.json.decode(key[1:], type=Place), msgspec.json.decode(value, type=Entry))
            for key, value in store.scan(_PREFIX)
        ]
        for place, entry in sorted(stored, key=lambda item: item[1].deleted_ms):
            self.put(place, entry)
        self._unsaved.clear()

    def get(self, place: Place) -> Entry | None:
        return self._entries.get(place)

    def put(self, place: Place, entry: Entry) -> None:
        self.pop(place)
        self._entries[place] = self._unsaved[place] = entry
        if place[0] != "aside":
            self._passing[place] = entry.deleted_ms
        elif entry.row and entry.row.is_selected:
            self._claims[entry.source, entry.id][place] = None

    def pop(self, place: Place) -> Entry | None:
        if entry := self._entries.pop(place, None):
            self._unsaved[place] = None
            self._passing.pop(place, None)
            claims = self._claims[entry.source, entry.id]
            claims.pop(place, None)
            if not claims:
                del self._claims[entry.source, entry.id]
        return entry

    def pop_claimant(self, source: str, id: str | None) -> Entry | None:
        """A row that would have this id, if no other had."""
        claims = self._claims.get((source, id))
        return self.pop(next(reversed(claims))) if claims else None

    def drop(self, is_gone: Callable[[Entry], bool]) -> None:
        for place in [place for place, entry in self._entries.items() if is_gone(entry)]:
            self.pop(place)

    def expire(self, through_ms: int) -> None:
        """Gives up on changes of key whose other half has not come."""
        while self._passing and self._passing[place := next(iter(self._passing))] <= through_ms:
            self.pop(place)

    @property
    def has_changed(self) -> bool:
        return bool(self._unsaved)

    def save(self) -> dict[bytes, bytes | None]:
        unsaved, self._unsaved = self._unsaved, {}
        return {
            _PREFIX + _encode(place): _encode(entry) if entry else None
            for place, entry in unsaved.items()
        }
