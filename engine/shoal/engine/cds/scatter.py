"""Telling one blob from an even scatter, which has no valley either."""

import math

import numpy as np

from shoal.engine.cds.arrays import Floats
from shoal.engine.cds.tree import skew
from shoal.engine.compiled import kernel

_LEAST_POINTS = 20  # fewer cannot show that they are even
_BINS = 4


@kernel
def is_even(sample: Floats, steps: Floats, margin: float) -> bool:
    """Whether the points fill their box as evenly as chance would, give or take `margin` of it."""
    n, d = sample.shape
    if n < _LEAST_POINTS:
        return False
    bins, counts = np.zeros(n, np.int64), np.empty(_BINS**2, np.int64)
    shares = np.empty(n)
    varying, reach = 0, 0.0
    for j in range(d):
        low, high = np.inf, -np.inf
        for i in range(n):
            low, high = min(low, sample[i, j]), max(high, sample[i, j])
        if low == high:
            continue
        varying += 1
        mean = square = 0.0
        for i in range(n):
            # A whole number stands for the interval up to the next.
            within = steps[j] * ((i + 1) * math.sqrt(j + 2.5) % 1)
            shares[i] = (sample[i, j] / 2 - low / 2 + within / 2) / (high / 2 - low / 2 + steps[j] / 2)
            mean, square = mean + shares[i] / n, square + shares[i] ** 2 / n
        reach += (n + 1) / (n - 1) / math.sqrt(12 * (square - mean**2))
        cells = _BINS if varying == 1 else _BINS**2
        for cell in range(cells):
            counts[cell] = 0
        for i in range(n):
            bins[i] = bins[i] % _BINS * _BINS + min(max(np.int64(shares[i] * _BINS), 0), _BINS - 1)
            counts[bins[i]] += 1
        # Chance alone gives a skew of about 0.4 √(cells / n), and seldom 0.7 √(1 / n) more.
        if not skew(counts[:cells], math.log(cells)) < (0.4 * math.sqrt(cells) + 1.2 * margin) / math.sqrt(n):
            return False
    # A blob's range is more of its standard deviations than the √12 of an even spread.
    return varying > 0 and reach / varying < 1 + margin * (0.04 + 0.8 / math.sqrt(n * varying))
