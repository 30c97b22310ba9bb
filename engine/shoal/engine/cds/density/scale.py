"""How to read one field of numbers, so that distances along it mean the same whatever its unit."""

import math

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, Struct, Structs, unsigned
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
        ("is_upward", "?"),  # whether its tail is
        ("centre", "<f8"),
        ("spread", "<f8"),  # 0 for a constant
        ("step", "<f8"),  # between rounded values, or else 0
        ("is_flag", "?"),
        ("has_stock", "?"),  # whether most cells have one value
        ("shape", "<f8"),  # a figure of its values that has no unit, by which axes are ordered
    ],
    align=True,
)
_SLICES = 16
_STRAIGHT = 10.0  # in the softness
_ON_STEPS = 0.7  # of the gaps, by weight
_SMOOTHLY = 4  # times: a stock value that is commoner than this beside the next is no count's mode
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
    beyond, bend = min(max((value - axis.edge) / axis.softness, -1e300), 1e300), _bend(axis, value)
    return math.copysign(bend * math.log(1 + abs(beyond) / bend), beyond)


@inline
def slope(axis: Struct, value: float) -> float:
    """Of `warped`."""
    if not axis.softness:
        return 1.0
    return float(1 / (axis.softness + abs(value - axis.edge) / _bend(axis, value)))


@inline
def _bend(axis: Struct, value: float) -> float:
    """The few values past the edge are hardly drawn in, or they would heap up as a group."""
    return 1.0 if (value > axis.edge) == axis.is_upward else _STRAIGHT


@inline
def _at(values: Floats, share: float) -> float:
    return float(values[int(share * (len(values) - 1) + 0.5)])


@kernel
def _measure(fields: Floats, axes: Structs, most_gain: float) -> None:
    n = fields.shape[1]
    knots, most = np.empty(max(n, 4 * _SLICES)), max(int(COMMONEST_SHARE * n), 1)
    runs = np.empty(n, np.int64)
    for j in range(len(fields)):
        axis, values = axes[j], fields[j]
        axis.column, axis.code, axis.centre = j, np.nan, values[n // 2]
        if values[0] == values[n - 1]:
            continue
        size, run, longest, steps, repeated, last = 1, 1, 1, 0, 0, values[0]
        for i in range(1, n):
            value = values[unsigned(i)]
            knots[unsigned(repeated)], runs[unsigned(repeated)] = last, run
            values[unsigned(size)], repeated = value, repeated + (run > 1 and value != last)
            run, steps = run * (value == last) + 1, steps + (value != last)
            size, longest, last = size + (run <= most), max(longest, run), value
        knots[repeated], runs[repeated], repeated = last, run, repeated + (run > 1)
        values, axis.has_stock = values[:size], 2 * longest >= n
        if steps < FLAG_VALUES:
            axis.is_flag = n - longest >= LEAST_POINTS or n < 4 * LEAST_POINTS  # else outliers
            axis.shape, axis.spread = longest / n, values[-1] / 2 - values[0] / 2
            axis.spread /= 1 if axis.is_flag else _FAR_OUT
            continue
        if repeated > FLAG_VALUES and 2 * runs[:repeated].sum() >= n:
            axis.step = _step(knots[:repeated], runs, longest * axis.has_stock // _SMOOTHLY)
        elif longest <= FLAG_VALUES:  # a lone field's repeats share a cell, and do not show here
            count = min(size, 4 * _SLICES)
            knots[:count], runs[:count] = values[(size - count) // 2 :][:count], 1
            axis.step = _step(knots[:count], runs, 0)
        _undo_skew(axis, values, knots)
        _find_spread(axis, values, knots, most_gain)


@inline
def _step(values: Floats, runs: Ints, heavy: int) -> float:
    """Of the values that recur, since a few that are not rounded may lie between them. Where they
    crowd, they lie one gap apart, or up to two if a grid has rounded them again.

    A gap weighs as the rarer value beside it, and one must be `heavy`.
    """
    count, total, heaviest = len(values) - 1, 0, 0
    for k in range(count):
        values[k], runs[k] = values[k + 1] - values[k], min(runs[k], runs[k + 1])
        total, heaviest = total + runs[k], max(heaviest, runs[k])
    picks, picked, passed = np.empty(_SLICES), 0, 0
    for k in range(count):
        passed += runs[k]
        while picked < _SLICES and passed * _SLICES >= (picked + 0.5) * total:
            picks[picked], picked = values[k], picked + 1
    usual, near, length = _ranked(picks, _SLICES // 2), 0, 0.0
    for k in range(count):
        weight = runs[k] * (usual < 2.1 * values[k] and values[k] < 2.1 * usual)
        near, length = near + weight, length + weight * values[k]
    return length / near if near >= _ON_STEPS * total and heaviest >= heavy else 0.0


@inline
def _side(values: Floats, share: float, is_upward: bool) -> float:
    """The logarithm of the way from the median to this share, on one side."""
    return math.log(abs(_at(values, share if is_upward else 1 - share) - _at(values, 0.5)) + 1e-300)


@inline
def _usual_slice(values: Floats, is_upward: bool, step: float, widths: Floats) -> float:
    """The logarithm of the median width of the slices on one side of the median. One that lies
    within a rounded value is taken for half a step."""
    count, first = _SLICES // 2 - 1, 0.5 if is_upward else 1 / _SLICES
    for k in range(count):
        widths[k] = _at(values, first + (k + 1) / _SLICES) - _at(values, first + k / _SLICES)
    return math.log(max(_ranked(widths[:count], count // 2), step / 2) + 1e-300)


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
    widening = _usual_slice(values, is_upward, axis.step, knots)
    widening -= _usual_slice(values, not is_upward, axis.step, knots)
    sigma = min(sigma, widening / (2 * shallow[1]))
    if sigma > LOGARITHMIC[0]:
        sigma *= min((sigma - LOGARITHMIC[0]) / (LOGARITHMIC[1] - LOGARITHMIC[0]), 1.0)
        axis.edge, axis.is_upward = _at(values, _TAIL if is_upward else 1 - _TAIL), is_upward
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
