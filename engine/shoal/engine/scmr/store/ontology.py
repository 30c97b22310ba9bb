"""The sources, their columns, and the fields that columns are aligned to.

A column is one source's name for something. Columns of one name share a field from the start, and
`alignment` joins others. Column 0 and field 0 take whatever is past the limit, and align with none.
"""

from collections.abc import Iterable, Sequence
from typing import get_args

import msgspec
import numpy as np

from shoal.engine.scmr import state
from shoal.engine.scmr.state import State
from shoal.schemas.outputs.entities import EntityEvent
from shoal.schemas.settings.entities import EntitySettings, FieldKind
from shoal.schemas.values.kinds import infer_kind
from shoal.schemas.values.numbers import parse_number
from shoal.schemas.values.text import flat_text

FIELD_KINDS: tuple[FieldKind, ...] = get_args(FieldKind)
MAX_SOURCES = 2**15
_LONGEST_NAME = 100
_LAYOUTS = 10_000
_PERSONAL = state.IDENTIFIER, state.DATE, state.ADDRESS, state.EMAIL, state.PHONE
Column = tuple[str, str]  # a source, and its name for a field


class _Saved(msgspec.Struct):
    sources: list[str]
    columns: list[tuple[int, str]]
    table: bytes


class Ontology:
    def __init__(
        self, s: State, settings: EntitySettings, unique: Iterable[str], saved: bytes | None
    ) -> None:
        self._table, self._sources, self._unique = s.columns, s.sources, set(unique)
        self._declared = {name.casefold(): kind for name, kind in settings.fields.items()}
        self.sources: dict[str, int] = {}
        self.columns: list[tuple[int, str]] = [(-1, "")]  # a field is known by its first column
        self.renamed: dict[str, dict[str, str]] = {}  # by source, the columns of another name
        self.personal_fields: set[str] = set()  # whose real values few things share
        self.unsaved = False
        self.was_parted = False  # whether opening undid an alignment
        self._places: dict[tuple[int, str], int] = {}
        self._by_name: dict[str, int] = {}
        self._layouts: dict[tuple[str, ...], list[int]] = {}
        s.columns[:], s.sources[:] = 0, 0
        s.columns["weight"], s.columns["entropy"] = 1, 1
        if saved:
            self._load(msgspec.msgpack.decode(saved, type=_Saved))

    def _load(self, saved: _Saved) -> None:
        for source in saved.sources:
            self.source(source)
        for index, name in saved.columns[1:]:
            self._column(index, name)
        self._table[: len(self.columns)] = np.frombuffer(saved.table, state.COLUMN)
        self.unsaved = False
        self._declare_anew()
        self._note_names()

    def _declare_anew(self) -> None:
        """The settings may have changed. A declared field has its kind, and its own name."""
        table = self._table
        for column, (_, name) in enumerate(self.columns):
            if kind := self.declared(name):
                if self.field_name(column).casefold() != name.casefold():
                    table["field"][column] = self._by_name[name.casefold()]
                    self.was_parted = True
                table["kind"][table["field"] == table["field"][column]] = FIELD_KINDS.index(kind)

    def save(self) -> bytes:
        self.unsaved = False
        table = self._table[: len(self.columns)].tobytes()
        return msgspec.msgpack.encode(_Saved(list(self.sources), self.columns, table))

    def source(self, name: str) -> int:
        if name not in self.sources:
            self._sources[len(self.sources)] = (name in self._unique,) * 2
            self.sources[name], self.unsaved = len(self.sources), True
        return self.sources[name]

    def layout(self, source: str, names: Iterable[str]) -> list[int]:
        """The columns of a record's fields. A record of no known source adds none."""
        key = (source, *names)
        if (columns := self._layouts.get(key)) is not None:
            return columns
        if source not in self.sources:
            return [self._by_name.get(name[:_LONGEST_NAME].casefold(), 0) for name in key[1:]]
        if len(self._layouts) >= _LAYOUTS:
            self._layouts.clear()
        index = self.sources[source]
        columns = self._layouts[key] = [self._column(index, n[:_LONGEST_NAME]) for n in key[1:]]
        return columns

    def _column(self, source: int, name: str) -> int:
        if (source, name) not in self._places and len(self.columns) < state.MAX_COLUMNS:
            column = self._places[source, name] = len(self.columns)
            self.columns.append((source, name))
            table, namesake = self._table, self._by_name.setdefault(name.casefold(), column)
            if namesake == column:
                table["field"][column] = column
                table["kind"][column] = FIELD_KINDS.index(self.declared(name) or "text")
                table["spread"][column] = -1e30
            else:
                table[column] = table[namesake]
            self._note_name(column)
            self.unsaved = True
        return self._places.get((source, name), 0)

    def declared(self, name: str) -> FieldKind | None:
        return self._declared.get(name.casefold())

    def field_name(self, column: int) -> str:
        return self.columns[int(self._table["field"][column])][1]

    def _note_name(self, column: int) -> None:
        (source, name), field = self.columns[column], self.field_name(column)
        is_personal = self._table["kind"][column] in _PERSONAL
        (self.personal_fields.add if is_personal else self.personal_fields.discard)(field)
        if field != name:
            self.renamed.setdefault(list(self.sources)[source], {})[name] = field

    def _note_names(self) -> None:
        self.renamed.clear()
        self.personal_fields.clear()
        for column in range(1, len(self.columns)):
            self._note_name(column)

    def field_of(self, column: Column) -> int:
        return int(self._table["field"][self.layout(column[0], column[1:])[0]])

    def first_column(self, field: int) -> Column:
        source, name = self.columns[field]
        return list(self.sources)[source], name

    def alignments(self) -> list[tuple[Column, Column]]:
        """The first column of a field, with each that has joined it."""
        fields = ((int(self._table["field"][at]), at) for at in self._by_name.values())
        return [(self.first_column(f), self.first_column(at)) for f, at in fields if f != at]

    def may_align(self, a: int, b: int) -> bool:
        """Unless both are declared, or a source has both."""
        if not a or not b:
            return False
        sources = [
            {self.columns[at][0] for at in np.flatnonzero(self._table["field"] == f)}
            for f in (a, b)
        ]
        are_declared = all(self.declared(self.columns[field][1]) for field in (a, b))
        return not are_declared and sources[0].isdisjoint(sources[1])

    def by_precedence(self, a: int, b: int) -> tuple[int, int]:
        """The declared, the commoner or the older field first."""
        uses = np.bincount(self._table["field"])
        first, second = sorted(
            (a, b), key=lambda f: (not self.declared(self.columns[f][1]), -uses[f], f)
        )
        return first, second

    def align(self, kept: int, lost: int) -> list[EntityEvent]:
        """Makes two fields one. Returns an event for each column that changed field."""
        self.unsaved = True
        moved = np.flatnonzero(self._table["field"] == lost)
        self._table[moved] = self._table[kept]
        self._note_names()
        columns, to = map(self.first_column, moved.tolist()), self.field_name(kept)
        return [EntityEvent("mapped", source=source, field=name, to=to) for source, name in columns]

    def infer(self, field: int, values: Sequence[object], mailboxes: str) -> None:
        """Sets a field's kind, unless it is declared, and the spread of its numbers."""
        name = self.columns[field][1]
        numbers = sorted(n for value in values if (n := parse_number(flat_text(value))) is not None)
        kind = self.declared(name) or infer_kind(values, name, mailboxes)
        is_measured = sum(not number.is_integer() for number in numbers) > len(numbers) / 10
        if kind == "number" and not is_measured and not self.declared(name):
            kind = "category"  # whole numbers mostly name things: a near year is not alike
        table, columns = self._table, self._table["field"] == field
        table["kind"][columns] = FIELD_KINDS.index(kind)
        self._note_name(field)
        if len(numbers) >= 10 and (
            spread := numbers[-len(numbers) // 10] - numbers[len(numbers) // 10]
        ):
            rounded = 2.0 ** min(round(np.log2(spread)), 100)  # so that it gives no value away
            table["spread"][columns] = rounded if numbers[0] < 0 else -rounded
