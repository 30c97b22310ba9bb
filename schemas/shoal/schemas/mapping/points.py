"""Rows for a model of clusters: a message without every number and vector is refused."""

import numpy as np
from numpy.typing import NDArray

from shoal.schemas import limits
from shoal.schemas.formats.decoder import Refused
from shoal.schemas.mapping.batch import Batch, Faults, take
from shoal.schemas.mapping.fields import Field, unavailable_rows
from shoal.schemas.mapping.frame import Cells
from shoal.schemas.rows import Points
from shoal.schemas.settings.clusters import ClusterSettings
from shoal.schemas.settings.source import Source
from shoal.schemas.values.dates import parse_time_ms
from shoal.schemas.values.numbers import parse_number
from shoal.schemas.values.points import category_codes, vector_columns
from shoal.schemas.values.text import as_text


class PointMapping:
    def __init__(self, source_name: str, source: Source, model: ClusterSettings) -> None:
        def field(name: str) -> Field:
            return Field(name, source, model.aliases.get(name, ()))

        self._source_name = source_name
        self._max_ahead_ms = source.max_ahead
        self._model = model
        self._numbers = [field(name) for name in model.named("number")]
        self._categories = [field(name) for name in model.named("category")]
        self._vectors = [field(name) for name in model.named("vector")]
        self._weight = field(model.weight) if model.weight else None
        self._key = field(model.key) if model.key else None
        self._time = field(model.window.time) if model.window.time else None

    def paths(self) -> dict[str, str | None]:
        axes = *self._numbers, *self._categories, *self._vectors
        fields = filter(None, (*axes, self._weight, self._key, self._time))
        return {field.name: field.found_at for field in fields}

    def map(self, batch: Batch, left_out: set[int]) -> tuple[Points | None, Faults]:
        faults: Faults = {}
        names: dict[int, str] = {}
        columns = [_numbers(field, batch, faults) for field in self._numbers]
        columns += (_codes(field, batch, names, faults) for field in self._categories)
        columns += (_vectors(field, batch, faults) for field in self._vectors)
        columns += [_weights(self._weight, batch, faults)] if self._weight else []
        times_ms = self._times_ms(batch, faults) if self._model.window.duration else None
        keys = _keys(self._key, batch, faults) if self._key else None
        message_keys = self._message_keys(batch, faults) if self._model.labels else None
        timestamps_ms = None
        if message_keys and times_ms is None:
            timestamps_ms = np.fromiter(batch.timestamps_ms, np.int64, batch.size)

        dropped = left_out | batch.deletions  # a point that was counted cannot be taken back
        faults = {row: fault for row, fault in faults.items() if row not in dropped}
        rows = batch.rows_left(faults, dropped)
        if rows is not None and not len(rows):
            return None, faults
        left = slice(None) if rows is None else rows
        return Points(
            np.column_stack(columns)[left],
            np.fromiter(batch.offsets, np.int64, batch.size)[left],
            None if times_ms is None else times_ms[left].astype(np.int64),
            keys and take(keys, rows),
            message_keys and take(message_keys, rows),
            None if timestamps_ms is None else timestamps_ms[left],
            names,
            source=self._source_name,
            partition=batch.partition or 0,
        ), faults

    def _times_ms(self, batch: Batch, faults: Faults) -> NDArray[np.float64]:
        time = self._time
        if time:
            default = parse_time_ms(time.rule.default, time.zone)
            times_ms = time.settle(time.cells(batch), time.times_ms, default, "a time", faults)
        else:
            times_ms = np.fromiter(batch.timestamps_ms, np.float64, batch.size)
        future = Refused(
            f"{time.name if time else 'the timestamp'} is in the future, "
            f"more than {self._max_ahead_ms // 1000} s ahead of the clock",
            "future",
            time.name if time else None,
        )
        for row in np.flatnonzero(times_ms > batch.now_ms + self._max_ahead_ms).tolist():
            faults.setdefault(row, future)
        return times_ms

    def _message_keys(self, batch: Batch, faults: Faults) -> list[bytes | None]:
        keys = [message.key() for message in batch.messages]
        if not all(keys):  # a label must still say which point it is of
            place = b"%d:%%d" % (batch.partition or 0)
            keys = [key or place % at for key, at in zip(keys, batch.offsets, strict=True)]
        for row, key in enumerate(keys):
            if key and len(key) > limits.MAX_ID_CHARS:
                cause = f"the message's key is over {limits.MAX_ID_CHARS} bytes"
                faults.setdefault(row, Refused(cause, "limit"))
        return keys


def _numbers(field: Field, batch: Batch, faults: Faults) -> NDArray[np.float64]:
    default = parse_number(field.rule.default)
    return field.settle(field.cells(batch), field.numbers, default, "a number", faults)


def _weights(field: Field, batch: Batch, faults: Faults) -> NDArray[np.float64]:
    weights = _numbers(field, batch, faults)
    for row in np.flatnonzero(weights < 0).tolist():
        faults.setdefault(row, field.fault(weights[row], "a weight of 0 or more"))
    return weights


def _available(field: Field, batch: Batch, faults: Faults, wanted: str) -> Cells:
    """Any text would do for these, but not Debezium's for a value that it left out."""
    cells = field.cells(batch)
    for row in unavailable_rows(cells) if batch.is_table else ():
        faults.setdefault(row, field.fault(cells[row], wanted))
    return cells


def _codes(
    field: Field, batch: Batch, names: dict[int, str], faults: Faults
) -> NDArray[np.float64]:
    cells = _available(field, batch, faults, "a category")
    return category_codes([field.rule.default if c in (None, "") else c for c in cells], names)


def _vectors(field: Field, batch: Batch, faults: Faults) -> NDArray[np.float64]:
    columns = vector_columns(cells := field.cells(batch))
    for row in np.flatnonzero(np.isnan(columns[:, 0])).tolist():
        faults.setdefault(row, field.fault(cells[row], "a list of finite numbers, not all 0"))
    return columns


def _keys(field: Field, batch: Batch, faults: Faults) -> list[str]:
    keys = cells = _available(field, batch, faults, "a single value")
    if set(map(type, cells)) != {str}:
        keys = ["" if cell is None or type(cell) is list else as_text(cell) for cell in cells]
    distinct = set(keys)
    if "" not in distinct and max(map(len, distinct)) <= limits.MAX_ID_CHARS:
        return keys
    keys = list(keys)
    for row, key in enumerate(keys):
        if len(key) > limits.MAX_ID_CHARS:
            cause = f"{field.name} is over {limits.MAX_ID_CHARS} characters"
            faults.setdefault(row, Refused(cause, "limit", field.name))
        elif not cells[row] and not key and field.rule.default is not None:
            keys[row] = as_text(field.rule.default)
        elif not key:
            faults.setdefault(row, field.fault(cells[row], "a single value"))
    return keys
