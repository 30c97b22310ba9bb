"""The spread of each field, which makes distances comparable whatever the units."""

import numpy as np

from shoal.engine.cds.arrays import Floats, unsigned
from shoal.engine.jit import kernel

_SLICES = 16
_LATTICE_VALUES = 5  # fewer distinct values are flags or codes, which should keep points apart


def measure(sample: Floats) -> tuple[Floats, Floats, Floats, int]:
    """Each field's median, its spread, and its step if it lies on a lattice; and the flags.

    The spread is the range without the outer 1% at each end, and without what is far wider than
    the rest of the field suggests: a heavy tail, or the emptiness between far groups. It is 0 for
    a constant field. A flag is a field in which most points share one of two values.
    """
    fields = sample.T.copy()
    fields.sort()
    return _measure(fields)


@kernel
def _measure(fields: Floats) -> tuple[Floats, Floats, Floats, int]:
    d, n = fields.shape
    medians, spreads, steps = np.empty(d), np.zeros(d), np.zeros(d)
    gaps = np.empty(max(n, _SLICES))
    flags = 0
    for j in range(d):
        values = fields[j]
        low, medians[j], high = values[0], values[n // 2], values[n - 1]
        if low == high:
            continue
        first = n // 100
        last = n - 1 - first
        spread = values[last] / 2 - values[first] / 2
        slices = min(_SLICES, last - first)
        for s in range(slices):
            start, end = s * (last - first) // slices, (s + 1) * (last - first) // slices
            gaps[s] = values[first + end] / 2 - values[first + start] / 2
        _sort(gaps, slices)
        usual = gaps[(slices - 1) * 3 // 4] * slices
        if usual > 0:
            spread = min(spread, 3 * usual)
        spreads[j] = 2 * min(spread if spread > 0 else high / 2 - low / 2, 4e307)
        run = longest = second = 0
        for i in range(n):
            run += 1
            if i == n - 1 or values[i] != values[i + 1]:
                longest, second, run = max(longest, run), max(second, min(longest, run)), 0
        flags += longest + second >= 0.75 * n
        distinct = 0
        for i in range(1, n):
            gaps[distinct] = values[i] - values[i - 1]
            distinct += gaps[distinct] > 0
        if _LATTICE_VALUES <= distinct + 1 <= n // 2:
            _sort(gaps, distinct)
            if gaps[distinct // 2] <= 1.5 * gaps[0]:
                steps[j] = min(gaps[distinct // 2], spreads[j])
    return medians, spreads, steps, flags


@kernel
def _sort(values: Floats, n: int) -> None:
    """Shell's sort: as quick as the library's on so few values, and far quicker to compile."""
    for gap in (132, 57, 23, 10, 4, 1):
        for i in range(gap, n):
            value, place = values[i], i
            while place >= gap and values[unsigned(place - gap)] > value:
                values[unsigned(place)] = values[unsigned(place - gap)]
                place -= gap
            values[unsigned(place)] = value
