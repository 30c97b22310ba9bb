"""Spells a record's values by their field's kind, so that every format gives the same record.

A value that does not fit its kind stays as written, and the model does without it. One that a
declared unit or format cannot read is a fault, since it would be taken in the wrong unit.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from shoal.schemas.mapping.batch import Batch, Faults
from shoal.schemas.mapping.fields import Field
from shoal.schemas.mapping.frame import Cells, coalesce
from shoal.schemas.settings.entities import FieldKind
from shoal.schemas.values import hints
from shoal.schemas.values.dates import DAY_MS, EARLIEST_MS, LATEST_MS, format_time
from shoal.schemas.values.durations import parse_duration_s
from shoal.schemas.values.numbers import parse_number
from shoal.schemas.values.spelling import with_decimal_point
from shoal.schemas.values.text import as_text, is_placeholder

_SMALLEST_EPOCH = 1e8  # below it, a date's number is a year, or YYYYMMDD, or Debezium's days


def spell(
    field: Field, kind: FieldKind | None, cells: Cells, batch: Batch, faults: Faults
) -> Cells:
    rule = field.rule
    converts = bool(rule.unit) or rule.multiply is not None or rule.scale is not None
    if rule.split:
        cells = [_split(cell, rule.split) for cell in cells]
    if rule.format or rule.timezone or kind == "date":
        cells = _dates(field, cells, faults)
    elif converts or kind in ("number", "duration"):
        cells = _numbers(field, kind, cells, converts, faults)
    elif kind == "location":
        cells = field.with_objects(coalesce([cells, _coordinates(field, batch)]), batch)
    elif kind is None and field.has_decimal_comma:
        cells = list(map(_with_decimal_point, cells))
    if rule.default is not None:
        cells = [rule.default if cell is None or cell == "" else cell for cell in cells]
    types = set(map(type, cells)) - {type(None)}
    if kind == "list":
        return [None if cell is None or cell == "" else _texts(cell) for cell in cells]
    if types <= {str, bool} and (bool not in types or kind is None):
        return cells
    if kind not in (None, "number", "date", "duration", "location", "embedding"):
        return [_text(cell) for cell in cells]
    return [cell if type(cell) is float and cell - cell == 0 else _storable(cell) for cell in cells]


def _numbers(
    field: Field, kind: FieldKind | None, cells: Cells, converts: bool, faults: Faults
) -> Cells:
    numbers = field.numbers(cells)
    spelled: Cells = numbers.tolist()
    for row in np.flatnonzero((np.abs(numbers) < 2**53) & (numbers == np.floor(numbers))).tolist():
        spelled[row] = int(spelled[row])
    for row in _unread(numbers, cells, spelled):
        seconds = parse_duration_s(cells[row]) if kind == "duration" else None
        if seconds is not None:
            spelled[row] = int(seconds) if seconds.is_integer() else seconds
        elif converts or field.lacks_scale(cells[row]):
            faults.setdefault(row, field.fault(cells[row], "a number"))
    return spelled


def _dates(field: Field, cells: Cells, faults: Faults) -> Cells:
    times_ms = field.times_ms(cells)
    declared = field.rule.format or field.rule.unit
    if not declared:
        for row in np.flatnonzero(np.abs(times_ms) < _SMALLEST_EPOCH * 1000).tolist():
            if (number := parse_number(cells[row])) is not None:
                in_days = field.counts_days and EARLIEST_MS <= number * DAY_MS <= LATEST_MS
                times_ms[row] = number * DAY_MS if in_days else math.nan
    distinct, places = np.unique(times_ms, return_inverse=True)
    texts = [None if ms != ms else format_time(int(ms)) for ms in distinct.tolist()]
    spelled: Cells = [texts[place] for place in places.tolist()]
    for row in _unread(times_ms, cells, spelled):
        spelled[row] = _text(cells[row])
        if declared:
            faults.setdefault(row, field.fault(cells[row], "a time"))
    return spelled


def _unread(read: NDArray[np.float64], cells: Cells, spelled: Cells) -> list[int]:
    """The rows whose value was there but could not be read. Puts those values back."""
    rows = []
    for row in np.flatnonzero(~np.isfinite(read)).tolist():
        cell = cells[row]
        if is_placeholder(cell) or cell != cell:
            spelled[row] = None
        else:
            spelled[row] = cell
            rows.append(row)
    return rows


def _coordinates(field: Field, batch: Batch) -> Cells:
    """`[latitude, longitude]`, from an object that names the two, a point or GeoJSON."""
    latitudes, longitudes = (
        batch.frame.first_of(
            path
            for wanted in field.wanted
            for end in ends
            for path in batch.find(f"{wanted}.{end}")
        )
        for ends in (
            (*hints.LATITUDES, "y", "coordinates[1]"),
            (*hints.LONGITUDES, "x", "coordinates[0]"),
        )
    )
    if any(latitudes):
        field.found_at = field.found_at or field.wanted[0]
    pairs = zip(map(parse_number, latitudes), map(parse_number, longitudes), strict=True)
    return [None if None in pair else list(pair) for pair in pairs]


def _split(cell: object, separator: str) -> object:
    if not isinstance(cell, str):
        return cell
    return [item for item in map(str.strip, cell.split(separator)) if item] or None


def _with_decimal_point(cell: object) -> object:
    """The model infers the kind, and cannot know the source's decimal mark."""
    if isinstance(cell, str) and ("," in cell or cell.count(".") == 1):  # no IP address
        return with_decimal_point(cell)
    return cell


def _each(cell: list[object], spell_one: Callable[[object], object]) -> list[object] | None:
    return [item for item in map(spell_one, cell) if item is not None and item != ""] or None


def _text(cell: object) -> object:
    if isinstance(cell, list):
        return _each(cell, _text)
    return cell if cell is None or type(cell) is str else None if cell != cell else as_text(cell)


def _texts(cell: object) -> object:
    return _each(cell if isinstance(cell, list) else [cell], _text)


def _storable(cell: object) -> object:
    """JSON has no NaN, and MessagePack no integers past 64 bits."""
    if isinstance(cell, int):
        return cell if -(2**63) <= cell < 2**63 else str(cell)
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None
    return _each(cell, _storable) if isinstance(cell, list) else cell
