"""Turns records into profiles in the arena."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal.engine.scmr.compare import folding
from shoal.engine.scmr.compare.embeddings import Embedder, read_embedding
from shoal.engine.scmr.compare.folding import Reading, to_ascii
from shoal.engine.scmr.compare.profiles import arena_cells, holders_of, write_profiles
from shoal.engine.scmr.state import MAX_FIELD_CHARACTERS, State, grow
from shoal.engine.scmr.store.catalog import NOT_EMBEDDED, Entry
from shoal.engine.scmr.store.multimap import KEY_MASK
from shoal.engine.scmr.store.ontology import MAX_SOURCES, Ontology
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
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0$")  # as a CSV file holds what JSON gives as 17


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest()) + 1


def _exactly(value: object) -> str:
    """Empty if it is missing."""
    return "" if is_placeholder(value) else flat_text(value).strip().casefold()


class Reader:
    def __init__(self, s: State, settings: EntitySettings, ontology: Ontology) -> None:
        self._s, self._settings, self._ontology = s, settings, ontology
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

    def scope(self, fields: dict[str, Any]) -> int:
        """Records with no value for the scope share one of their own."""
        name = self._settings.scope
        return 0 if name is None else _digest(_exactly(fields.get(name)))

    def agreed(self, fields: dict[str, Any]) -> list[int]:
        """A row of `State.agreed`."""
        row = [self.scope(fields)] if self._settings.scope else []
        for name in self._settings.must_agree:
            text = unicodedata.normalize("NFC", _exactly(fields.get(name)))
            row.append(_digest(_WHOLE_NUMBER.sub(r"\1", text)) if text else 0)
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

    def holders(self, value: object) -> int:
        """How many records hold a value, in any field."""
        read = np.frombuffer(f"{self.folded(value)}\0\0\0".encode(), np.uint8)
        return holders_of(self._s.lexicon, self._s.counts, read, self._buffer)

    def profile(self, entries: Sequence[Entry]) -> NDArray[np.int64]:
        """Returns where each record's profile starts."""
        texts: list[str] = []
        columns: list[int] = []
        numbers: list[int] = []
        heads: list[int] = []
        known, special, read = self._readings.get, self._special, self._read
        is_plain = _NOTHING if self.synonyms else _PLAIN
        layout, sources = self._ontology.layout, self._ontology.sources
        for entry in entries:
            fields = entry.fields or {}
            columns += layout(entry.source, fields)
            source = sources.get(entry.source, MAX_SOURCES - 1)
            heads += len(fields), source, self.scope(fields) & KEY_MASK, 0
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
        table, s = np.array(heads, np.int64).reshape(-1, 4), self._s
        room = arena_cells(len(folded), len(texts) + len(entries), len(numbers))
        grow(s.arena, int(s.work["arena"][0]) + room)
        numbers.append(-1)
        listed = np.array(columns, np.int32), np.array(numbers, np.int32)
        write_profiles(s, folded, table, *listed, self._buffer)
        return table[:, 3].copy()
