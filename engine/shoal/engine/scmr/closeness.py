"""How close two values of one field are, from 0 to 1, by the field's kind."""

import math

import numpy as np

from shoal.engine.jit import lean_loop
from shoal.engine.scmr.profiles import (
    FIELD_HEAD,
    FIRST_DIGIT,
    GRAM_COUNT,
    NUMBER_COUNT,
    SYMBOL_SHIFT,
    numbers_at,
)
from shoal.engine.scmr.state import DURATION, EMBEDDING, LOCATION, NUMBER, Ints

LONGEST_SPELLING = 24
_EARTH_KM = 6371.0


@lean_loop
def _number(arena: Ints, at: int) -> float:
    return np.float64(np.int32(arena[at]).view(np.float32))


@lean_loop
def _fade(distance: float, near: float, far: float) -> float:
    """1 up to `near` and 0 from `far`, falling with the logarithm between them."""
    return 1.0 if distance <= near else max(0.0, math.log(far / distance) / math.log(far / near))


@lean_loop
def by_value(arena: Ints, left: int, right: int, kind: int, spread: float) -> float:
    """Or -1, if the two fields are not both values of their kind."""
    count = arena[left + NUMBER_COUNT]
    if not count or count != arena[right + NUMBER_COUNT]:
        return -1.0
    left, right = numbers_at(arena, left), numbers_at(arena, right)
    square = 0.0
    for i in range(count):
        square += (_number(arena, left + i) - _number(arena, right + i)) ** 2
    distance = math.sqrt(square)
    if kind == EMBEDDING:  # unit vectors; unrelated texts have cosines up to about 0.4
        return min(1.0, max(0.0, (1 - square / 2 - 0.4) / 0.5))
    if count == 2:  # a date, read day first and month first
        a, b = _number(arena, left), _number(arena, left + 1)
        c, d = _number(arena, right), _number(arena, right + 1)
        return 1.0 if a in (c, d) or b == c else 0.0
    if count == 3:
        return _fade(distance * _EARTH_KM, 0.05, 50.0) if kind == LOCATION else -1.0
    a, b = abs(_number(arena, left)), abs(_number(arena, right))
    if kind == DURATION:  # a bare number may be minutes, seconds or milliseconds
        ratio, off = max(a, b) / max(min(a, b), 1e-9), 1.0
        for unit in (1.0, 60.0, 1000.0, 60_000.0):
            off = min(off, abs(ratio / unit - 1))
        return _fade(off, 0.007, 0.1)
    if kind == NUMBER:
        if spread > 0:  # a position, such as a latitude
            return _fade(distance / spread, 0.001, 0.1)
        return _fade(distance / max(min(-spread, max(a, b)), 1e-30), 0.002, 0.5)
    return -1.0


@lean_loop
def _small_number(arena: Ints, field: int) -> int:
    """Or -1, if the value is not just a few digits."""
    value = 0
    for i in range(arena[field + GRAM_COUNT]):
        digit = (arena[field + FIELD_HEAD + i] >> SYMBOL_SHIFT) - FIRST_DIGIT
        if i == 4 or not 0 <= digit <= 9:
            return -1
        value = 10 * value + digit
    return int(value)


@lean_loop
def same_year(arena: Ints, left: int, right: int) -> bool:
    """Whether one value is a year, and the other its last two digits."""
    a, b = _small_number(arena, left), _small_number(arena, right)
    return 1900 <= max(a, b) < 2050 and min(a, b) == max(a, b) % 100


@lean_loop
def slips(arena: Ints, left: int, right: int) -> int:
    """How many characters of the longer value the shorter one lacks, in order."""
    a, b = arena[left + GRAM_COUNT], arena[right + GRAM_COUNT]
    row = -1  # a row of the longest-common-subsequence table, one bit a cell
    for i in range(b):
        symbol, same = arena[right + FIELD_HEAD + i] >> SYMBOL_SHIFT, 0
        for j in range(a):
            same |= int(arena[left + FIELD_HEAD + j] >> SYMBOL_SHIFT == symbol) << j
        row = (row + (row & same)) | (row & ~same)
    common = 0
    for j in range(a):
        common += ~row >> j & 1
    return int(max(a, b) - common)
