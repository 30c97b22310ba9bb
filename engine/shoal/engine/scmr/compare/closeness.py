"""How close two numbers, dates, places or embeddings are."""

import math

import numpy as np

from shoal.engine.jit import lean_inline, lean_loop
from shoal.engine.scmr.compare.features import Field
from shoal.engine.scmr.compare.profiles import GRAM_COUNT, NUMBER_COUNT, numbers_at
from shoal.engine.scmr.state import DURATION, EMBEDDING, NUMBER, Floats, Ints

_EARTH_KM = 6371.0
_DATE, _PLACE = 2, 3  # counts of numbers


@lean_inline
def _number(arena: Ints, at: int) -> float:
    return np.float64(np.int32(arena[at]).view(np.float32))


@lean_inline
def _fade(distance: float, near: float, far: float) -> float:
    """1 up to `near` and 0 from `far`, falling with the logarithm between them."""
    if distance <= near or distance >= far:
        return 1.0 if distance <= near else 0.0
    return math.log(far / distance) / math.log(far / near)


@lean_loop
def _square_distance(arena: Ints, left: int, right: int) -> float:
    square, count = 0.0, min(arena[left + NUMBER_COUNT], arena[right + NUMBER_COUNT])
    left, right = numbers_at(arena, left), numbers_at(arena, right)
    for i in range(count):
        square += (_number(arena, left + i) - _number(arena, right + i)) ** 2
    return square


@lean_loop
def closeness_in_meaning(arena: Ints, left: int, right: int) -> float:
    """Of two unit vectors. Unrelated texts have cosines up to about 0.4."""
    return min(1.0, max(0.0, (1 - _square_distance(arena, left, right) / 2 - 0.4) / 0.5))


@lean_loop
def measure(arena: Ints, left: int, right: int, kind: int, spread: float, out: Floats) -> float:
    """Sets the features of distance. Returns from 0 to 1, or -1 if the values have none."""
    count = arena[left + NUMBER_COUNT]
    if not count or count != arena[right + NUMBER_COUNT]:
        return -1.0
    is_short_year = arena[left + GRAM_COUNT] + arena[right + GRAM_COUNT] <= 6
    if kind == EMBEDDING:
        return closeness_in_meaning(arena, left, right)
    out[Field.MEASURED], distance = 1, math.sqrt(_square_distance(arena, left, right))
    left, right = numbers_at(arena, left), numbers_at(arena, right)
    a, b = _number(arena, left), _number(arena, right)
    if count == _DATE:  # each is read day first and month first
        other_a, other_b = _number(arena, left + 1), _number(arena, right + 1)
        days = min(abs(a - b), abs(other_a - b), abs(a - other_b), abs(other_a - other_b))
        out[Field.NEAR_IN_UNITS] = _fade(days, 0.5, 1000)
        out[Field.NEAR_IN_SPREAD] = _fade(days, 300, 15_000)
        return _fade(days, 0.1, 200)
    if count == _PLACE:
        out[Field.NEAR_IN_SPREAD] = close = _fade(distance * _EARTH_KM, 0.05, 50)
        return close
    small, large = min(abs(a), abs(b)), max(abs(a), abs(b), 1e-30)
    if is_short_year and kind != NUMBER and 1900 <= large < 2050 and small == large % 100:
        distance = 0.0
    ratio = distance / large
    if kind == DURATION:  # a bare number may be minutes, seconds or milliseconds
        minutes = 1.0 if small == math.floor(small) else 60.0  # or 2 min would be 2 h
        for unit in (minutes, 1000.0, 60_000.0):
            ratio = min(ratio, abs(large / max(small, 1e-9) / unit - 1))
        distance = ratio * small
    out[Field.NEAR_IN_RATIO] = _fade(ratio, 1e-4, 1)
    out[Field.NEAR_IN_UNITS] = _fade(distance, 0.5, 1000)
    out[Field.NEAR_IN_SPREAD] = _fade(distance / min(abs(spread), 1e3 * large), 1e-5, 1)
    if kind == DURATION:
        return _fade(ratio, 0.007, 0.1)
    if kind != NUMBER:  # whole numbers mostly name things, and only the next one is at all alike
        return 1.0 if distance == 0 and large < 2**24 else 0.3 * (distance == 1)
    if spread > 0:  # a position, such as a latitude
        return _fade(distance / spread, 0.0001, 0.1)
    return _fade(distance / min(-spread, large), 0.0005, 0.5)
