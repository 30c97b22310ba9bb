"""One field of a model: where a source holds it, and how its rule turns it into a value."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from shoal.schemas.formats.connect import read_decimal
from shoal.schemas.formats.decoder import Refused
from shoal.schemas.formats.placeholders import UNAVAILABLE
from shoal.schemas.mapping import columns
from shoal.schemas.mapping.batch import Batch, Faults
from shoal.schemas.mapping.frame import Cells, coalesce
from shoal.schemas.settings.source import FieldRule, Source
from shoal.schemas.values import units
from shoal.schemas.values.dates import parse_time_ms
from shoal.schemas.values.numbers import parse_number
from shoal.schemas.values.text import as_text, is_placeholder

_BASE64 = re.compile(r"(?:[\w+/]{4}){0,16}(?:[\w+/]{4}|[\w+/]{3}=|[\w+/]{2}==)", re.ASCII)


class Field:
    def __init__(self, name: str, source: Source, aliases: Sequence[str] = ()) -> None:
        self.name = name
        self.rule = source.rules.get(name, FieldRule())
        self.wanted = self.rule.paths or [name, *aliases]
        self.is_joined = len(self.rule.paths) > 1
        self.found_at: str | None = None  # only to show; mapping never reads it
        self.counts_days = source.format == "debezium"  # in a date that is a small number
        self.has_decimal_comma = source.decimal == ","
        self._source = source
        self.zone = ZoneInfo(self.rule.timezone) if self.rule.timezone else UTC

    def paths(self, batch: Batch) -> list[str]:
        return list(dict.fromkeys(path for wanted in self.wanted for path in batch.find(wanted)))

    def cells(self, batch: Batch) -> Cells:
        """The values as the source wrote them."""
        if self.is_joined:
            return self._joined(batch)
        paths = self.paths(batch)
        if paths:
            self.found_at = paths[0]
        return batch.with_placeholders(batch.frame.first_of(paths), self.wanted)

    def parts(self, batch: Batch) -> list[list[str | None]]:
        """Of a joined field, in each row: its parts as text, with None for a placeholder."""
        rows = zip(*map(batch.cells, self.wanted), strict=True)
        return [[None if c == UNAVAILABLE else _join(c) or "" for c in row] for row in rows]

    def with_objects(self, cells: Cells, batch: Batch) -> Cells:
        """Where a row has an object in place of a value, what that holds as one text."""
        inside = [path for wanted in self.wanted for path in batch.frame.inside(wanted)]
        if self.is_joined or not inside:
            return cells
        self.found_at = self.found_at or self.wanted[0]
        return coalesce([cells, list(map(_join, *map(batch.frame.column, inside), strict=True))])

    def _joined(self, batch: Batch) -> Cells:
        if found := [paths[0] for paths in map(batch.find, self.wanted) if paths]:
            self.found_at = " + ".join(found)
        return list(map(_join, *map(batch.cells, self.wanted), strict=True))

    def numbers(self, cells: Cells) -> NDArray[np.float64]:
        """In the model's unit. What is not finite is not a number."""
        rule = self.rule
        numbers = self._plain_numbers(cells)
        with np.errstate(over="ignore", invalid="ignore"):
            if rule.unit:
                numbers = _scaled(numbers, units.factor(rule.unit, rule.to_unit))
            return numbers if rule.multiply is None else _scaled(numbers, rule.multiply)

    def times_ms(self, cells: Cells) -> NDArray[np.float64]:
        """NaN for what is not a time."""
        unit = self.rule.unit
        if self.rule.format:
            return columns.each(self._read_formatted, cells)
        if unit and units.MEASURES[unit] == "time":
            times_ms = columns.epoch_ms(self._plain_numbers(cells), 1 / units.factor(unit, None))
            for row in np.flatnonzero(np.isnan(times_ms)):  # ISO 8601 needs no unit
                if isinstance(cells[row], str) and parse_number(cells[row]) is None:
                    times_ms[row] = parse_time_ms(cells[row], self.zone)
            return times_ms
        return columns.times_ms(cells, self.zone)

    def settle(
        self,
        cells: Cells,
        read: Callable[[Cells], NDArray[np.float64]],
        default: float | None,
        expected: str,
        faults: Faults,
    ) -> NDArray[np.float64]:
        """Reads a value that every row needs, and notes a fault for each row without one."""
        values = read(cells)
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            if default is not None and cells[row] in (None, ""):
                values[row] = default
            elif row not in faults:
                faults[row] = self.fault(cells[row], expected)
        return values

    def fault(self, cell: object, expected: str) -> Refused:
        name, paths = self.name, " + ".join(self.rule.paths)
        label = f"{name} (at {paths})" if paths not in ("", name) else name
        if cell is None or cell == "":
            problem = "is missing"
        elif cell == UNAVAILABLE:
            problem = "was left out by Debezium as unchanged"
        elif expected == "a number" and self.lacks_scale(cell):
            problem = (
                "looks like a Debezium decimal, but no scale is known; give the field a `scale`, "
                "or set the connector's decimal.handling.mode to string"
            )
        elif expected == "a number" and isinstance(cell, str) and parse_number(cell, ","):
            problem = "has a comma that may be a decimal mark; set the source's `decimal`"
        elif expected == "a time":
            hint = "its `format`" if self.rule.format else "ISO 8601; give it a `format`"
            problem = f"is not a time in {hint}"
        else:
            problem = f"is not {expected.replace('a number', 'a finite number')}"
        return Refused(f"{label} {problem}", "field", name)

    def lacks_scale(self, cell: object) -> bool:
        if self._source.format != "debezium" or self.rule.scale is not None:
            return False
        is_word = isinstance(cell, str) and cell.isalpha() and cell[1:].islower()
        return isinstance(cell, str) and not is_word and bool(_BASE64.fullmatch(cell))

    def _plain_numbers(self, cells: Cells) -> NDArray[np.float64]:
        if self.rule.scale is not None:
            return columns.each(self._read_decimal, cells)
        return columns.numbers(cells, self._source.decimal)

    def _read_decimal(self, cell: object) -> float | None:
        with suppress(ValueError):
            if isinstance(cell, str):
                return read_decimal(cell, self.rule.scale or 0)
        return parse_number(cell)

    def _read_formatted(self, cell: object) -> int | None:
        try:
            moment = datetime.strptime(as_text(cell).strip(), self.rule.format or "")
        except ValueError:
            return None
        return parse_time_ms(moment, self.zone)


def unavailable_rows(cells: Cells) -> list[int]:
    if UNAVAILABLE not in cells:
        return []
    return [row for row, cell in enumerate(cells) if cell == UNAVAILABLE]


def _join(*parts: object) -> str | None:
    """Debezium's placeholder stands for the whole if any part is one."""
    if UNAVAILABLE in parts:
        return UNAVAILABLE
    items = (item for part in parts for item in (part if isinstance(part, list) else [part]))
    given = (item for item in items if not is_placeholder(item) and item == item)
    return " ".join(as_text(item).strip() for item in given) or None


def _scaled(numbers: NDArray[np.float64], factor: float) -> NDArray[np.float64]:
    # 1999 / 100 is exactly the 19.99 that another source writes; 1999 * 0.01 is not.
    divisor = 1 / factor if 1e-30 < factor < 1 else 0.5
    whole = abs(divisor - round(divisor)) < 1e-12 * divisor
    return numbers / round(divisor) if whole else numbers * factor
