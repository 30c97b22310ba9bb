"""Rewrites the columns of a file whose first rows show a local spelling."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from shoal.schemas.limits import MAX_DEPTH
from shoal.schemas.settings.source import Source
from shoal.schemas.values import spelling
from shoal.schemas.values.names import fold_name
from shoal.schemas.values.numbers import is_number
from shoal.workers.files.opening import Input

log = logging.getLogger("shoal")
ROWS_LOOKED_AT = 2000
_POINT_ZERO = re.compile(r"-?\d+\.0")


class Respeller:
    """`decimal` is the file's decimal mark, if it is declared or the rows show it."""

    def __init__(self, columns: Mapping[str, Sequence[str]], source: Source, file: Input) -> None:
        self._path = file.path
        self._respellings: dict[str, spelling.Respelling] = {}
        read = [
            (path, rule) for name, rule in source.rules.items() for path in rule.paths or [name]
        ]
        lists = {fold_name(path) for path, rule in read if rule.split}
        columns = {name: cells for name, cells in columns.items() if fold_name(name) not in lists}
        numbers = [name for name in columns if spelling.mostly(columns[name], is_number)]
        shown = "." if file.is_workbook else spelling.decimal_mark([columns[n] for n in numbers])
        self.decimal = source.decimal or shown
        # What the pipeline says how to read is left to the mapping.
        declared = [path for path, rule in read if rule.format]
        left_alone = set(map(fold_name, [*declared, *source.id_paths]))
        for name, cells in columns.items():
            is_free = fold_name(name) not in left_alone
            if name in numbers and (spelling.decimal_mark([cells]) or self.decimal) == ",":
                if is_free and not source.decimal:
                    respell = _texts_with_point if file.is_workbook else spelling.with_decimal_point
                    self._respellings[name] = respell
            elif name in numbers and all(map(_POINT_ZERO.fullmatch, filter(None, cells))):
                # As pandas writes whole numbers, ids among them, once one of them is missing.
                self._respellings[name] = _without_point_zero
            if is_free:
                self._look_for_dates(name, cells)

    def __bool__(self) -> bool:
        return bool(self._respellings)

    def apply(self, document: dict[str, Any]) -> None:
        for name, respell in self._respellings.items():
            if type(cell := document.get(name)) is str:
                document[name] = respell(cell)

    def apply_nested(self, document: dict[str, Any]) -> None:
        for path, holder, name in text_cells(document):
            if respell := self._respellings.get(path):
                holder[name] = respell(holder[name])

    def _look_for_dates(self, name: str, cells: Sequence[str]) -> None:
        if spelling.are_serial_dates(name, cells):
            log.warning(
                "%s: %s looks like a spreadsheet's day numbers, which are not read as dates. "
                "Format the column as YYYY-MM-DD before saving.",
                *(self._path, name),
            )
        elif spelling.have_short_years(cells):
            log.warning(
                "%s: the dates in %s do not show their century, so they stay as written. "
                "Use YYYY-MM-DD, or give the field a `format`.",
                *(self._path, name),
            )
        elif not spelling.are_dates(cells):
            return
        elif respelling := spelling.date_respelling(cells):
            self._respellings[name] = respelling
            log.info(
                "%s: the dates in %s are read as the column shows. A topic would need a `format`.",
                *(self._path, name),
            )
        else:
            log.warning(
                "%s: the dates in %s do not show whether the day or the month is first, so they "
                "stay as written. Use YYYY-MM-DD, or give the field a `format`.",
                *(self._path, name),
            )


def text_cells(
    document: dict[str, Any], prefix: str = "", depth: int = MAX_DEPTH
) -> Iterator[tuple[str, dict[str, Any], str]]:
    """The path of each text outside lists, with the object that holds it and its name there."""
    for name, cell in document.items():
        if type(cell) is str:
            yield f"{prefix}{name}", document, name
        elif type(cell) is dict and depth:
            yield from text_cells(cell, f"{prefix}{name}.", depth - 1)


def _texts_with_point(cell: str) -> str:
    """A workbook's own numbers have one already."""
    return spelling.with_decimal_point(cell) if "," in cell else cell


def _without_point_zero(cell: str) -> str:
    return cell[:-2] if _POINT_ZERO.fullmatch(cell) else cell
