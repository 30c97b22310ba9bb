"""Turns records into profiles. It needs only the settings, so any worker can do it."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr.compare import folding
from shoal.engine.scmr.compare.embeddings import Embedder, read_embedding
from shoal.engine.scmr.compare.folding import Reading, to_ascii
from shoal.engine.scmr.compare.lexicon import shared_lexicon
from shoal.engine.scmr.compare.profiles import arena_cells, holders_of, write_profiles
from shoal.engine.scmr.state import MAX_FIELD_CHARACTERS, Ints, grow
from shoal.engine.scmr.store.entries import NOT_EMBEDDED, Entry, size_of
from shoal.engine.scmr.store.multimap import KEY_MASK
from shoal.schemas.rows import Decisions, Prepared, Records
from shoal.schemas.settings.entities import EntitySettings
from shoal.schemas.values.dates import parse_time_ms
from shoal.schemas.values.text import flat_text, is_made_up, is_placeholder

_SHORT = 40
_READ_CHARACTERS = 2 * MAX_FIELD_CHARACTERS
_REMEMBERED = 50_000
_DIGITS = frozenset("0123456789")
# Text that reading would leave as it is: no placeholder, number, e-mail, link or entity of HTML,
# and no comma after its first word
_PLAIN = re.compile(
    rf"(?=[A-Za-z]++(?: |$))[ -%'-?A-~]{{8,{_READ_CHARACTERS}}}+(?<=[A-Za-z.)])"
).fullmatch
_NOTHING = re.compile("(?!)").fullmatch
_WHOLE_NUMBER = re.compile(r"-?\d+\.0").fullmatch  # as a CSV file holds what JSON gives as 17


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest()) + 1


def _exactly(value: object) -> str:
    """Empty if it is missing."""
    text = "" if is_placeholder(value) else flat_text(value).strip().casefold()
    return text[:-2] if _WHOLE_NUMBER(text) else unicodedata.normalize("NFC", text)


def scope_of(settings: EntitySettings, fields: dict[str, Any]) -> int:
    """Records with no value for the scope share one of their own."""
    return 0 if settings.scope is None else _digest(_exactly(fields.get(settings.scope)))


class Speller:
    def __init__(self, settings: EntitySettings, spelling: int) -> None:
        """`spelling` is that of the settings' edition."""
        self._settings, self.lexicon = settings, shared_lexicon()
        agreed = "\0".join(settings.must_agree).encode()
        self.digest = crc32(agreed, crc32(self.lexicon.tobytes(), spelling))  # of all it depends on
        self.synonyms = folding.Synonyms(settings.synonyms) if settings.synonyms else None
        self._buffer = np.zeros(8192, np.int32)
        self._readings: dict[str, Reading] = {}
        self._embedded = {n for n, kind in settings.fields.items() if kind == "embedding"}
        self._special = {
            name
            for name, kind in settings.fields.items()
            if kind in ("date", "duration", "location", "embedding")
        } | ({settings.scope} if settings.scope else set())
        if self._embedded:
            self.embedder  # noqa: B018  (a missing extra shows at the start)

    @cached_property
    def embedder(self) -> Embedder:
        return Embedder(self._settings.embedding_model)

    def agreed(self, fields: dict[str, Any]) -> list[int]:
        """A row of `State.agreed`."""
        row = [scope_of(self._settings, fields)] if self._settings.scope else []
        for name in self._settings.must_agree:
            row.append(_digest(text) if (text := _exactly(fields.get(name))) else 0)
        return row

    def _read(self, text: str) -> Reading:
        if len(text) > _SHORT:
            return self._fold(text[:_READ_CHARACTERS]), ()
        reading: Reading | None = None
        if is_made_up(text):
            reading = "", ()
        elif text[0] in _DIGITS or text[-1] in _DIGITS:
            reading = folding.read_short(text)
        if len(self._readings) >= _REMEMBERED:
            self._readings.clear()
        reading = self._readings[text] = reading or (self._fold(text), ())
        return reading

    def _fold(self, text: str) -> str:
        if self.synonyms and self.synonyms.occur_in(plain := to_ascii(text)):
            return self.synonyms.apply(plain)
        return folding.fold(text)

    def _read_declared(self, entry: Entry, name: str, text: str) -> Reading:
        if name == self._settings.scope or is_placeholder(text):
            return "", ()
        kind, reading = self._settings.fields[name], None
        if kind == "embedding":
            entry.embeddings = entry.embeddings or {}
            if name not in entry.embeddings:
                entry.embeddings[name] = self.embedder.embed(text)
            if (vector := entry.embeddings[name]) != NOT_EMBEDDED:
                reading = read_embedding(text[:_READ_CHARACTERS], vector)
        elif kind == "location":
            reading = folding.read_place(text)
        elif kind == "duration":
            reading = folding.read_duration(text)
        elif text.isdigit() and len(text) == 8:
            return self._read(f"{text[:4]}-{text[4:6]}-{text[6:]}")
        elif text.isdigit() and len(text) > 8 and (time_ms := parse_time_ms(text)) is not None:
            reading = folding.read_time(time_ms)
        return reading or self._read(text)

    def folded(self, value: object) -> str:
        text = flat_text(value)
        return (self._readings.get(text) or self._read(text))[0] if text else ""

    def holders(self, counts: Ints, value: object) -> int:
        """How many records hold a value, in any field."""
        read = np.frombuffer(f"{self.folded(value)}\0\0\0".encode(), np.uint8)
        return holders_of(self.lexicon, counts, read, self._buffer)

    def prepare(self, records: Records | Decisions) -> None:
        """Gives each record what its model would otherwise have to work out."""
        if isinstance(records, Decisions):
            return
        rows = [row for row in records.rows if row.fields and not row.unchanged]
        entries = [Entry(records.source, None, None, 0, 0, 0, row.fields) for row in rows]
        starts, end = self.write(entries, cells := np.zeros(0, np.int32), 0)
        packed, places = cells[:end].tobytes(), (np.append(starts, end) * cells.itemsize).tolist()
        for row, entry, (first, last) in zip(rows, entries, pairwise(places), strict=True):
            size, agreed = size_of(entry.source, row.fields or {}), self.agreed(row.fields or {})
            row.prepared = Prepared(packed[first:last], size, agreed, entry.embeddings)
        records.prepared_by = self.digest

    def write(
        self, entries: Sequence[Entry], arena: Ints, end: int
    ) -> tuple[NDArray[np.int64], int]:
        """Writes their profiles from `end` on. Returns where each starts, and where they end."""
        texts: list[str] = []
        numbers: list[int] = []
        heads: list[int] = []
        known, special, read = self._readings.get, self._special, self._read
        is_plain = _NOTHING if self.synonyms else _PLAIN
        for entry in entries:
            fields = entry.fields or {}
            heads += len(fields), scope_of(self._settings, fields) & KEY_MASK, 0
            for name, value in fields.items():
                text = value if type(value) is str else flat_text(value)
                if name in special:
                    text, values = self._read_declared(entry, name, text)
                elif reading := known(text):
                    text, values = reading
                else:
                    text, values = (text, ()) if is_plain(text) else read(text)
                if values:
                    numbers += len(texts), len(values), *values
                texts.append(text)
        folded = np.frombuffer(("\0".join(texts) + "\0\0\0").encode(), np.uint8)
        grow(arena, end + arena_cells(len(folded), len(texts) + len(entries), len(numbers)))
        table, listed = np.array(heads, np.int64).reshape(-1, 3), np.array([*numbers, -1], np.int32)
        end = write_profiles(self.lexicon, arena, end, folded, table, listed, self._buffer)
        return table[:, 2], end
