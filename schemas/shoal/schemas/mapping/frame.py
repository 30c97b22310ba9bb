"""Documents turned into columns, so that mapping works on a column at a time.

A path names a column: `a.b` is `b` inside `a`, or a list of them if `a` is an array. A cell is
None, a JSON scalar, or a list of scalars. A row's cells depend on no other row.
"""

import base64
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property, partial
from types import NoneType
from typing import Any

from shoal.schemas import limits
from shoal.schemas.formats.decoder import Columns, Refused, by_column, too_deep
from shoal.schemas.formats.mongodb import WRAPPERS, unwrapped
from shoal.schemas.values.dates import format_time, parse_time_ms
from shoal.schemas.values.names import fold_name

Cells = list[Any]
_SCALARS = frozenset({str, int, float, bool})
_INDEXED = re.compile(r"(.*?)\[(-?\d+)\]\.?(.*)")
_EMPTY: dict[str, Any] = {}


class Frame:
    def __init__(self, documents: Sequence[dict[str, Any]] | Columns) -> None:
        """Raises `Refused` if the documents, taken together, are past a limit."""
        if not isinstance(documents, Columns):
            documents = by_column(documents)
        self.size = documents.size
        self.types: dict[str, set[type]] = {}  # by path: what its cells may be, None aside
        self._columns: dict[str, Cells | Callable[[], Cells]] = {}  # some are read on demand
        self._arrays: dict[str, Cells] = {}  # as written, for paths with an index
        self._paths = 0
        self._add_children("", documents, 1)

    @property
    def columns(self) -> dict[str, Cells]:
        return {path: self.column(path) for path in self.types}

    def column(self, path: str) -> Cells:
        cells = self._columns[path]
        if callable(cells):
            cells = self._columns[path] = cells()
        return cells

    def attach(self, path: str, read: Callable[[], Cells]) -> None:
        """Adds a column that is not one of the documents' own fields."""
        if path in self.types or path not in self._columns:
            self._columns[path] = read
            self.types.pop(path, None)

    def find(self, path: str) -> list[str]:
        """The columns that a path may mean: its own, then any in another case or spacing."""
        path = path.replace("[*]", "").replace("[]", "")
        outer, _, last = path.rpartition(".")
        path = outer if last in WRAPPERS else path
        if path not in self._columns and (indexed := _INDEXED.fullmatch(path)):
            self._columns[path] = self._pick(indexed[1], int(indexed[2]), indexed[3])
        similar = [
            other for other in self._by_folded_path.get(fold_name(path), ()) if other != path
        ]
        return [path, *similar] if path in self._columns else similar

    def first_of(self, paths: Iterable[str]) -> Cells:
        """For each row, the first of these columns that has a value. Not to be changed."""
        columns = list(map(self.column, paths))
        return coalesce(columns) if columns else [None] * self.size

    def inside(self, path: str) -> list[str]:
        """The columns of the object that a path may mean."""
        return self._by_outer_path.get(fold_name(path), [])

    @cached_property
    def _by_outer_path(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in sorted(self.types):
            outer = path
            while outer := outer.rpartition(".")[0]:
                paths.setdefault(fold_name(outer), []).append(path)
        return paths

    @cached_property
    def _by_folded_path(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in sorted(self.types):
            paths.setdefault(fold_name(path), []).append(path)
        return paths

    def _pick(self, path: str, index: int, rest: str) -> Cells:
        arrays = [
            cells for name, cells in self._arrays.items() if fold_name(name) == fold_name(path)
        ]
        items = []
        for cell in coalesce([*arrays, self.first_of(self.find(path))]):
            cell = cell if isinstance(cell, list) else [cell]  # XML has no list of one
            items.append({"_": cell[index]} if -len(cell) <= index < len(cell) else _EMPTY)
        inner = Frame(items)
        return inner.first_of(inner.find(f"_{rest}" if rest[:1] in "[" else f"_.{rest}"))

    def _add_children(self, parent: str, columns: Columns, depth: int) -> None:
        self._paths += len(columns.types)
        if self._paths > limits.MAX_FIELDS or self._paths * self.size > limits.MAX_CELLS:
            raise Refused(
                f"the message has more than {limits.MAX_FIELDS} fields or {limits.MAX_CELLS} cells",
                "limit",
            )
        for name in sorted(columns.types, key=str):
            path = f"{parent}.{name}" if parent and name != "" else parent or str(name)
            if len(path) > limits.MAX_PATH_CHARS:
                raise Refused(f"a field's path is over {limits.MAX_PATH_CHARS} characters", "limit")
            types = columns.types[name]
            if types and types <= _SCALARS and path not in self._columns:
                self._columns[path] = partial(columns.read, name)
                self.types[path] = types
            else:
                self._add(path, columns.read(name), depth)

    def _add(self, path: str, cells: Cells, depth: int) -> None:
        if depth > limits.MAX_DEPTH:
            raise too_deep()
        types = _types(cells)
        if not types <= _SCALARS:
            if not types <= _SCALARS | {list, dict}:
                cells = list(map(_plain, cells))
                types = _types(cells)
            self._arrays[path] = cells
            if list in types:
                cells = [_spread(cell, depth) if type(cell) is list else cell for cell in cells]
                types = _types(cells)
            if dict in types:
                inner = [cell if type(cell) is dict else _EMPTY for cell in cells]
                children = by_column(inner)
                if children.types.keys() & WRAPPERS.keys():
                    plain = list(map(unwrapped, cells))
                    if plain != cells:
                        self._add(path, plain, depth)
                        return
                self._add_children(path, children, depth + 1)
                types.remove(dict)
                cells = [None if type(cell) is dict else cell for cell in cells] if types else []
        if not types:
            return
        if path in self._columns:  # {"a.b": 1} beside {"a": {"b": 1}}
            cells = coalesce([self.column(path), cells])
            types = _types(cells)
        self._columns[path] = cells
        self.types[path] = types


def coalesce(columns: Sequence[Cells]) -> Cells:
    cells = columns[0]
    for others in columns[1:]:
        cells = [b if a is None or a == "" else a for a, b in zip(cells, others, strict=True)]
    return cells


def _types(cells: Cells) -> set[type]:
    return set(map(type, cells)) - {NoneType}


def _spread(items: list[Any], depth: int) -> object:
    """An array as a flat list of scalars, or, if it holds objects, as one object of lists."""
    if _SCALARS.issuperset(map(type, items)):
        return items or None
    merged: dict[str, list[Any]] = {}
    _gather(items, merged, depth + 1)
    return merged.get("") if merged.keys() <= {""} else merged


def _gather(items: list[Any], merged: dict[str, list[Any]], depth: int) -> None:
    if depth > limits.MAX_DEPTH:
        raise too_deep()
    for item in map(_plain, map(unwrapped, items)):
        if type(item) is list:
            _gather(item, merged, depth + 1)
        elif type(item) is dict:
            for name, value in item.items():
                merged.setdefault(name, []).append(value)
        elif item is not None:
            merged.setdefault("", []).append(item)


def _plain(value: object) -> object:
    """What Avro and Parquet have beyond JSON, as JSON would write it."""
    if value is None or type(value) in _SCALARS or type(value) in (list, dict):
        return value
    match value:
        case date():
            time_ms = parse_time_ms(value)
            return None if time_ms is None else format_time(time_ms)
        case timedelta():
            return value.total_seconds()
        case Decimal():
            return int(value) if value.as_tuple().exponent == 0 else float(value)
        case bytes():
            return base64.b64encode(value).decode()
        case tuple():
            return list(value)
        case dict():
            return dict(value)
    return str(value)
