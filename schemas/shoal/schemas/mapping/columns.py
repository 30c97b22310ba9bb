"""Reads a whole column in one library call where it can, and else cell by cell.

Either way a cell gives what the parsers in `values` give for it alone, with NaN for None.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import repeat
from operator import sub
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.schemas.mapping.frame import Cells
from shoal.schemas.values import dates
from shoal.schemas.values.numbers import parse_number

Floats = NDArray[np.float64]
_EPOCHS: list[tuple[Any, date]] = [
    (list[datetime], dates.EPOCH),
    (list[datetime], datetime(1970, 1, 1)),
    (list[date], date(1970, 1, 1)),
]


def each(read: Callable[[object], float | None], cells: Cells) -> Floats:
    return np.array([read(cell) for cell in cells], np.float64)


def numbers(cells: Cells, decimal: str | None = None) -> Floats:
    with suppress(msgspec.ValidationError, OverflowError, UnicodeError):
        return np.fromiter(
            msgspec.convert(cells, list[float], strict=decimal == ","), np.float64, len(cells)
        )
    return np.array(
        [cell if type(cell) is float else parse_number(cell, decimal) for cell in cells],
        np.float64,
    )


def epoch_ms(numbers: Floats, per_s: Floats | float) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        times_ms = dates.floor_ms(numbers, per_s)
        return np.where(
            (times_ms >= dates.EARLIEST_MS) & (times_ms <= dates.LATEST_MS), times_ms, np.nan
        )


def times_ms(cells: Cells, zone: tzinfo) -> Floats:
    # Times with an offset; then those without and bare dates, which a zone would have to shift.
    for column_type, epoch in _EPOCHS if zone is UTC else _EPOCHS[:1]:
        with suppress(msgspec.ValidationError, TypeError, UnicodeError):
            moments = msgspec.convert(cells, column_type)
            spans = map(timedelta.total_seconds, map(sub, moments, repeat(epoch)))
            return epoch_ms(np.fromiter(spans, np.float64, len(cells)), 1)
    counts = numbers(cells)
    size = np.searchsorted(dates.EPOCH_UNIT_STARTS, np.abs(counts), side="right")
    times = epoch_ms(counts, np.array(dates.EPOCH_UNITS_PER_S)[size])
    rest = np.flatnonzero(np.isnan(times)).tolist()
    times[rest] = [dates.parse_time_ms(cells[row], zone) for row in rest]
    return times
