"""Reads a whole column in one library call where it can, and else cell by cell.

Either way a cell gives what the parsers in `values` give for it alone, with NaN for None.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, tzinfo

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.schemas import values
from shoal.schemas.mapping.table import Cells

Floats = NDArray[np.float64]
_ISO = re.compile(r"(\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d(?:\.\d{1,9})?)?)(Z|[-+]\d\d:\d\d)?")


def each(read: Callable[[object], float | None], cells: Cells) -> Floats:
    return np.array([read(cell) for cell in cells], np.float64)


def numbers(cells: Cells, decimal: str | None = None) -> Floats:
    with suppress(msgspec.ValidationError, OverflowError, UnicodeError):
        return np.fromiter(
            msgspec.convert(cells, list[float], strict=decimal == ","), np.float64, len(cells)
        )
    return np.array(
        [cell if type(cell) is float else values.parse_number(cell, decimal) for cell in cells],
        np.float64,
    )


def epoch_ms(numbers: Floats, per_s: Floats | float) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        times_ms = values.floor_ms(numbers, per_s)
        return np.where(
            (times_ms >= values.EARLIEST_MS) & (times_ms <= values.LATEST_MS), times_ms, np.nan
        )


def times_ms(cells: Cells, zone: tzinfo) -> Floats:
    with suppress(TypeError, ValueError):
        return _aligned_iso_ms(cells, zone)
    counts = numbers(cells)
    size = np.searchsorted(values.EPOCH_UNIT_STARTS, np.abs(counts), side="right")
    times = epoch_ms(counts, np.array(values.EPOCH_UNITS_PER_S)[size])
    rest = np.flatnonzero(np.isnan(times)).tolist()
    times[rest] = [values.parse_time_ms(cells[row], zone) for row in rest]
    return times


def _aligned_iso_ms(cells: Cells, zone: tzinfo) -> Floats:
    """Times laid out like the first, digit for digit, as one producer writes them."""
    first = _ISO.fullmatch(cells[0]) if cells else None
    if not first or (not first[2] and zone is not UTC):
        raise ValueError("not ISO 8601 with a known offset")
    text = np.frombuffer("".join(cells).encode("ascii"), np.uint8)
    if len(set(map(len, cells))) > 1:
        raise ValueError("not of one length")
    grid, end = text.reshape(len(cells), -1), first.end(1)
    is_digit = grid - ord("0") < 10
    varies = is_digit[0] & (np.arange(grid.shape[1]) < end)
    if not ((grid == grid[0]) | (is_digit & varies)).all():
        raise ValueError("not of one layout")
    local = np.ascontiguousarray(grid[:, :end]).view(f"S{end}").ravel().astype("datetime64[ms]")
    times = local.astype(np.int64)
    first_ms = values.parse_time_ms(cells[0])
    if first_ms is None or times.min() < values.EARLIEST_MS:
        raise ValueError("out of range")
    return epoch_ms((times + (first_ms - times[0])).astype(np.float64), 1000)
