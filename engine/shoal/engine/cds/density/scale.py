"""How to read one field of numbers, so that distances along it mean the same whatever its unit."""

import math

import numpy as np

from shoal.engine.cds.arrays import Floats, Struct, Structs, unsigned
from shoal.engine.cds.constants import (
    COMMONEST_SHARE,
    FLAG_VALUES,
    LEAST_POINTS,
    LOGARITHMIC,
    MOST_GAIN,
    UNSHRUNK_AXES,
)
from shoal.engine.jit import inline, kernel

AXIS = np.dtype(
    [
        ("column", "<i8"),
        ("code", "<f8"),  # the value of a category that it stands for, or else NaN
        ("edge", "<f8"),  # from which a skewed field's logarithm is taken
        ("softness", "<f8"),  # the length that becomes 1 there; 0 if there is no logarithm
        ("centre", "<f8"),
        ("spread", "<f8"),  # 0 for a constant
        ("step", "<f8"),  # between rounded values, or else 0
        ("is_flag", "?"),
        ("has_stock", "?"),  # whether most cells have one value
        ("shape", "<f8"),  # a figure of its values that has no unit, by which axes are ordered
    ],
    align=True,
)
_SLICES, _ENOUGH_GAPS = 16, 64
_FAR_OUT = 20  # spreads, at which a few outliers lie in a field that is otherwise constant
_TAIL = 0.01  # at each end, which the spread ignores
# Of the normal distribution: shares of it, and how many σ above its mean they lie
_NORMAL = (0.75, 0.674), (0.9, 1.282), (0.975, 1.96)
_NORMAL_SLICE, _NORMAL_TAIL = 0.27, 2.326  # the width that a quarter of its slices pass; at `_TAIL`


def axes_of(columns: Floats) -> Structs:
    """One for each column."""
    fields = columns.T.copy()
    fields.sort()
    axes = np.zeros(len(fields), AXIS)
    _measure(fields, axes, MOST_GAIN if len(fields) > UNSHRUNK_AXES else np.inf)
    return axes


@inline
def warped(axis: Struct, value: float) -> float:
    if not axis.softness:
        return value
    beyond = min(max((value - axis.edge) / axis.softness, -1e300), 1e300)
    return math.copysign(math.log(1 + abs(beyond)), beyond)


@inline
def _at(values: Floats, share: float) -> float:
    return float(values[int(share * (len(values) - 1) + 0.5)])


@kernel
def _measure(fields: Floats, axes: Structs, most_gain: float) -> None:
    n = fields.shape[1]
    gaps, most = np.empty(max(n, 4 * _SLICES)), max(int(COMMONEST_SHARE * n), 1)
    for j in range(len(fields)):
        axis, values = axes[j], fields[j]
        axis.column, axis.code, axis.centre = j, np.nan, values[n // 2]
        if values[0] == values[n - 1]:
            continue
        size, run, longest, steps, last = 1, 1, 1, 0, values[0]
        for i in range(1, n):
            value = values[unsigned(i)]
            gaps[unsigned(steps)], values[unsigned(size)] = value - last, value
            run, steps = run * (value == last) + 1, steps + (value != last)
            size, longest, last = size + (run <= most), max(longest, run), value
        values, axis.has_stock = values[:size], 2 * longest >= n
        if steps < FLAG_VALUES:
            axis.is_flag = n - longest >= LEAST_POINTS or n < 4 * LEAST_POINTS  # else outliers
            axis.shape, axis.spread = longest / n, values[-1] / 2 - values[0] / 2
            axis.spread /= 1 if axis.is_flag else _FAR_OUT
            continue
        if not axis.has_stock:
            axis.step = _step(gaps[:steps])
        _undo_skew(axis, values, gaps)
        _find_spread(axis, values, gaps, most_gain)


@inline
def _step(gaps: Floats) -> float:
    """Rounded values mostly lie the least gap apart, or two if a grid has rounded them again."""
    gaps = gaps[:: len(gaps) // _ENOUGH_GAPS + 1]
    least, count, total = gaps.min(), 0, 0.0
    for gap in gaps:
        count, total = count + (gap < 2.5 * least), total + (gap if gap < 2.5 * least else 0.0)
    return total / count if count >= max(0.5 * len(gaps), FLAG_VALUES) else 0.0


@inline
def _side(values: Floats, share: float, is_upward: bool) -> float:
    """The logarithm of the way from the median to this share, on one side."""
    return math.log(abs(_at(values, share if is_upward else 1 - share) - _at(values, 0.5)) + 1e-300)


@inline
def _usual_slice(values: Floats, is_upward: bool, widths: Floats) -> float:
    """The logarithm of the median width of the slices on one side of the median."""
    count, first = _SLICES // 2 - 1, 0.5 if is_upward else 1 / _SLICES
    for k in range(count):
        widths[k] = _at(values, first + (k + 1) / _SLICES) - _at(values, first + k / _SLICES)
    return math.log(_ranked(widths[:count], count // 2) + 1e-300)


@inline
def _ranked(widths: Floats, rank: int) -> float:
    """The one that so many others pass, among a few."""
    found = 0.0
    for width in widths:
        wider = 0
        for other in widths:
            wider += other >= width
        found = max(found, width if wider > rank else 0.0)
    return found


@inline
def _undo_skew(axis: Struct, values: Floats, knots: Floats) -> None:
    """A heavy tail is lopsided at every depth, and has wider slices. A far group has not."""
    median, shallow = _at(values, 0.5), _NORMAL[0]
    is_upward = _at(values, shallow[0]) - median > median - _at(values, 1 - shallow[0])
    sigma = np.inf
    for share, depth in _NORMAL:
        sides = _side(values, share, is_upward), _side(values, share, not is_upward)
        sigma = min(sigma, (sides[0] - sides[1]) / depth)
    widening = _usual_slice(values, is_upward, knots) - _usual_slice(values, not is_upward, knots)
    sigma = min(sigma, widening / (2 * shallow[1]))
    if sigma > LOGARITHMIC[0]:
        sigma *= min((sigma - LOGARITHMIC[0]) / (LOGARITHMIC[1] - LOGARITHMIC[0]), 1.0)
        axis.edge = _at(values, _TAIL if is_upward else 1 - _TAIL)
        softness = abs(median - axis.edge) / math.expm1(min(_NORMAL_TAIL * sigma, 20.0))
        # Any finer, and the values past the edge would be torn from those just within it.
        rim = abs(_at(values, 2 * _TAIL if is_upward else 1 - 2 * _TAIL) - axis.edge)
        axis.softness = max(min(max(softness, rim), 1e300), axis.step, 1e-300)


@inline
def _find_spread(axis: Struct, values: Floats, knots: Floats, most_gain: float) -> None:
    """The standard deviation, unless most slices of the field are narrower than that suggests. So
    the emptiness between groups does not count, and a field that has groups weighs more."""
    count = 2 * _SLICES + 1
    for k in range(count):
        knots[k] = warped(axis, _at(values, _TAIL + (1 - 2 * _TAIL) * k / (count - 1))) / 2
    reach = knots[count - 1] - knots[0]
    axis.centre, axis.spread = 2 * knots[_SLICES], warped(axis, values[-1]) / 2 - knots[0]
    if not reach > 0:
        return
    mean = square = 0.0
    for k in range(count):
        share = (knots[k] - knots[_SLICES]) / reach
        mean, square = mean + share / count, square + share**2 / count
    for k in range(_SLICES):
        knots[k] = knots[2 * k + 2] - knots[2 * k]
    usual = _ranked(knots[:_SLICES], _SLICES // 4)
    axis.shape = math.sqrt(square - mean**2)
    gain = axis.shape * reach / (usual / _NORMAL_SLICE) if usual > 0 else 1.0
    axis.spread = 2 * axis.shape * reach / min(max(gain, 1.0), most_gain)
