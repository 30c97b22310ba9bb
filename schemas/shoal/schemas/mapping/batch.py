"""The rows of some messages: their documents' columns, and what the messages themselves carry."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from shoal.schemas.formats import connect
from shoal.schemas.formats.decoder import (
    Columns,
    Decoder,
    Deletion,
    Document,
    Forbidden,
    Refused,
    Truncate,
    text_or_hex,
)
from shoal.schemas.formats.placeholders import UNAVAILABLE
from shoal.schemas.mapping.frame import Cells, Frame
from shoal.schemas.messages import headers_of
from shoal.schemas.rows import Message, Rows
from shoal.schemas.values.text import as_text

Faults = dict[int, Refused]  # by row
_INSIDE = re.compile(r"[.\[].*")


class Batch:
    def __init__(
        self,
        decoder: Decoder,
        messages: Sequence[Message],
        documents: Sequence[Document] | Columns,
        origins: list[int] | None,
        partition: int | None,
        now_ms: int,
    ) -> None:
        """`origins` gives each document's message; None if they pair off."""
        self.frame = Frame(documents)
        self.size = self.frame.size
        self.messages = messages if origins is None else [messages[index] for index in origins]
        self.origins = range(self.size) if origins is None else origins
        self.partition = partition  # None for a file
        self.now_ms = now_ms
        self.faults: Faults = {}  # that hold for every model
        self.deletions: set[int] = set()
        self.truncates: set[int] = set()  # which count as deletions too
        if origins is not None and {Deletion, Truncate} & set(map(type, documents)):
            self.deletions = {row for row, one in enumerate(documents) if isinstance(one, Deletion)}
            self.truncates = {row for row in self.deletions if type(documents[row]) is Truncate}
        self._decoder, self._documents = decoder, documents
        self.is_table = decoder.source.format == "debezium"

    @cached_property
    def envelopes(self) -> list[Document]:
        """Each row's change event, or an empty one."""
        if isinstance(self._documents, Columns):
            return self._documents.envelopes or [{}] * self.size
        return [getattr(document, "envelope", {}) for document in self._documents]

    def find(self, path: str) -> list[str]:
        """The columns that a path may mean, best first."""
        if not path.startswith("$"):
            return self.frame.find(path)
        self.frame.attach(path, lambda: self._carried(path))
        return [path]

    def cells(self, path: str) -> Cells:
        return self.with_placeholders(self.frame.first_of(self.find(path)), [path])

    def with_placeholders(self, cells: Cells, paths: Sequence[str]) -> Cells:
        """What lies inside an array or a map that Debezium has left out is left out too."""
        for path in paths if self.is_table else ():
            column = _INSIDE.sub("", path)
            found = self.frame.find(column) if column != path else []
            for left_out in map(
                self.frame.column, found + self.frame.find(f"{column}.{UNAVAILABLE}")
            ):
                if UNAVAILABLE in left_out:
                    cells = [
                        b if b == UNAVAILABLE else a for a, b in zip(cells, left_out, strict=True)
                    ]
        return cells

    @cached_property
    def offsets(self) -> list[int]:
        return [message.offset() for message in self.messages]

    @cached_property
    def timestamps_ms(self) -> list[int]:
        """The messages' own, or the present for those that have none."""
        times_ms = [message.timestamp()[1] for message in self.messages]
        if min(times_ms, default=0) < 0:
            return [self.now_ms if time_ms < 0 else time_ms for time_ms in times_ms]
        return times_ms

    def rows_left(self, faults: Faults, dropped: set[int]) -> NDArray[np.intp] | None:
        """The rows that are not dropped and whose messages have no fault; None for all rows."""
        faults |= self.faults
        if not faults and not dropped:
            return None
        origins = np.array(self.origins)
        left = ~np.isin(origins, origins[list(faults)])
        left[list(dropped)] = False
        return np.flatnonzero(left)

    @cached_property
    def written_keys(self) -> list[str | None]:
        """As text, without the types that a JSON key's schema names, which a converter may omit."""
        return [self.key_text(connect.split_wrapper(key)[1]) for key in self._keys]

    @cached_property
    def _keys(self) -> list[object]:
        if self.partition is None or all(message.key() is None for message in self.messages):
            return [None] * self.size
        if isinstance(self.origins, range):
            keys = list(map(self._decoder.key, self.messages))
        else:
            distinct = dict(zip(self.origins, self.messages, strict=True))
            read = {origin: self._decoder.key(message) for origin, message in distinct.items()}
            keys = [read[origin] for origin in self.origins]
        if Forbidden in set(map(type, keys)):
            self.faults |= {row: key for row, key in enumerate(keys) if type(key) is Forbidden}
        return keys

    def key_text(self, key: object) -> str | None:
        text = key if key is None or type(key) is str else _key_text(key)
        is_empty = text is None and type(key) is dict and "" in key.values()
        return '""' if is_empty and self.is_table else text  # which is a primary key like any other

    def typed_key(self, written: object) -> object:
        key = connect.read_key(written)
        if self.is_table and type(key) is dict and dict in map(type, key.values()):
            return {
                name: connect.with_own_scale(part, connect.KEY_TYPES)
                if type(part) is dict
                else part
                for name, part in key.items()
            }
        return key

    def _carried(self, path: str) -> Cells:
        part, _, name = path.partition(".")
        if part == "$key":
            keys = [self.typed_key(key) if type(key) is dict else key for key in self._keys]
            return _in_keys(keys, name) if name else list(map(self.key_text, keys))
        if part == "$header":
            values = (dict(headers_of(message)).get(name) for message in self.messages)
            return [text_or_hex(value) if value else None for value in values]
        if part == "$partition":
            return [self.partition] * self.size
        return self.timestamps_ms if part == "$timestamp" else self.offsets


class RowMapping(Protocol):
    """Turns the batches of one source into rows for one model."""

    def map(self, batch: Batch, left_out: set[int]) -> tuple[Rows | None, Faults]:
        """The rows that are neither left out by a filter nor of a message with a fault."""

    def paths(self) -> dict[str, str | None]:
        """Where each field has been found so far, only to show."""


def take[T](items: list[T], rows: NDArray[np.intp] | None) -> list[T]:
    return items if rows is None else [items[row] for row in rows.tolist()]


def join_id(parts: Sequence[object]) -> str:
    """One id from several values, such that different values never give the same id."""
    if len(parts) == 1:
        return as_text(parts[0])
    return "|".join(as_text(part).replace("\\", "\\\\").replace("|", "\\|") for part in parts)


def _key_text(key: object) -> str | None:
    parts = [key[name] for name in sorted(key)] if isinstance(key, dict) else [key]
    try:
        return join_id(parts) or None if any(part is not None for part in parts) else None
    except RecursionError:
        return None


def _in_keys(keys: list[Any], path: str) -> Cells:
    try:
        frame = Frame([key if isinstance(key, dict) else {} for key in keys])
    except Refused:
        return [_in_keys([key], path)[0] for key in keys] if len(keys) > 1 else [None]
    return frame.first_of(frame.find(path))
