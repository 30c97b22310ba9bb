"""The features of two neighbouring groups, the smaller first. None has a unit."""

import numpy as np
from numba import literal_unroll

from shoal.engine.cds.arrays import Floats, Singles, Struct, unsigned
from shoal.engine.cds.density.nodes import quick_log
from shoal.engine.jit import lean_inline, lean_loop

BINS = 32  # of the line through two groups' centres, with the middle quarter between them
_FIRST_CENTRE, _BETWEEN = 12, 8
LINE = np.dtype(
    [("counts", "<f4", BINS + 1), ("smooth", "<f4", BINS + 1), ("moments", "<f8", (2, 5))]
)


@lean_inline
def put(features: Singles, at: int, values: tuple[float, ...]) -> int:
    for value in literal_unroll(values):  # as they are not all of one width
        features[at] = value
        at += 1
    return at


@lean_inline
def mean_height(group: Struct) -> float:
    return float(group.height / group.cells)


@lean_inline
def relief(group: Struct) -> float:
    """The standard deviation of its heights."""
    return float(np.sqrt(max(group.height_square / group.cells - mean_height(group) ** 2, 0.0)))


@lean_inline
def extent(group: Struct, dimension: float) -> float:
    """High for a long and thin group, and low for a round one."""
    radius = quick_log(group.scatter / group.cells + 1e-30) / 2
    return max(radius + (mean_height(group) - quick_log(group.calm)) / dimension, -4.0)


@lean_inline
def of_whole(whole: Struct) -> tuple[float, ...]:
    return (
        quick_log(whole.dimension),
        quick_log(whole.axes) / 2,
        quick_log(whole.nodes) / 2 - 3,
        quick_log(whole.cells / whole.nodes),
        quick_log(whole.calm / whole.cells),
        whole.evenness - 1,
        2 * whole.rounded,
        quick_log(1 + 30 * whole.step),
    )


@lean_inline
def of_group(group: Struct, whole: Struct) -> tuple[float, ...]:
    return (
        quick_log(group.cells) / 2 - 2,
        quick_log(group.calm / group.cells),
        quick_log(group.calm / whole.calm) / 2 + 1,
        group.top - mean_height(group),
        relief(group),
        group.tightness / group.cells,
        extent(group, whole.dimension),
    )


@lean_loop
def describe_border(
    features: Singles, a: Struct, b: Struct, border: Struct, side: int, whole: Struct
) -> int:
    """`side` is the smaller group's, `a`. Returns how many features it has written."""
    out, back = border.links[side], border.links[1 - side]
    near_out, near_back = border.near_links[side], border.near_links[1 - side]
    links, mean_a, mean_b = float(out + back), mean_height(a), mean_height(b)
    lower, middle = min(mean_a, mean_b), border.height / links
    flank = min(border.flanks[0], border.flanks[1]) / links
    at = put(features, 0, of_whole(whole))
    at = put(features, at, of_group(a, whole))
    at = put(features, at, of_group(b, whole))
    repeats = (
        quick_log(a.mass / a.calm),
        quick_log(b.mass / b.calm),
        quick_log(a.mass / whole.mass) / 2 + 1,
        quick_log(b.mass / whole.mass) / 2 + 1,
    )
    at = put(features, at, repeats)
    strength = (
        quick_log(1 + min(near_out, near_back)),
        quick_log(1 + near_out + near_back),
        quick_log(1 + min(out, back)) - 2,
        quick_log(links) - 3,
        quick_log(links / a.nodes),
        2 * out / (a.links_out + 1),
        2 * back / (b.links_out + 1),
        quick_log(links) - a.section if a.section else 0.0,
        quick_log(links) - b.section if b.section else 0.0,
        2 * border.stretch / links,
        2.0 * border.least_stretch,
    )
    depth = (
        border.saddle - lower,
        border.saddle - min(a.top, b.top),
        border.saddle - flank,
        border.wide_saddle - min(a.wide / a.cells, b.wide / b.cells),
        border.wide_saddle - min(a.wide_top, b.wide_top),
        middle - lower,
        middle - flank,
        mean_b - mean_a,
        border.step * (1 - 2 * side) / links,
        (a.top - whole.ground[0]) / 2,
        (border.saddle - whole.ground[0]) / 2,
    )
    return put(features, put(features, at, strength), depth)


@lean_inline
def add_to_line(line: Struct, side: int, at: float, mass: float) -> None:
    """A node at this share of the way from the first centre to the second."""
    place = min(max(_FIRST_CENTRE + _BETWEEN * at, 0.0), BINS - 0.001)
    low = unsigned(place)
    line.counts[low] += mass * (low + 1 - place)
    line.counts[low + unsigned(1)] += mass * (place - low)
    offset, power = (place - _FIRST_CENTRE) / _BETWEEN - side, mass
    for k in range(5):
        line.moments[side, k] += power
        power *= offset


@lean_inline
def _valley(line: Struct) -> tuple[float, float, float]:
    """Smooths the counts once more. Returns how deep and how sure their valley between the two
    centres is, and where it lies."""
    counts, smooth = line.counts, line.smooth
    for k in range(1, BINS):
        smooth[k] = (counts[k - 1] + 2 * counts[k] + counts[k + 1]) / 4
    for k in range(1, BINS):
        counts[k] = smooth[k]
    depth, sureness, where = 1.0, 0.0, _BETWEEN // 2
    for k in range(_FIRST_CENTRE + 1, _FIRST_CENTRE + _BETWEEN):
        left = right = np.float32(0)
        for step in range(1, _BETWEEN):
            left, right = max(left, counts[k - step]), max(right, counts[k + step])
        top = min(left, right)
        if (counts[k] + 0.3) / (top + 0.3) < depth:
            depth, where = (counts[k] + 0.3) / (top + 0.3), k - _FIRST_CENTRE
            sureness = (top - counts[k]) / np.sqrt(top + counts[k] + 1)
    return 2 * quick_log(depth), sureness, where / _BETWEEN - 0.5


@lean_inline
def _shape(moments: Floats, mean: float) -> tuple[float, float, float]:
    """The variance, skew and kurtosis, of moments about a place that is `mean` from their own."""
    first, second, third = moments[1] / moments[0], moments[2] / moments[0], moments[3] / moments[0]
    fourth = moments[4] / moments[0] - 4 * mean * third + 6 * mean**2 * second
    fourth += mean**4 - 4 * mean**3 * first
    third += 3 * mean**2 * first - 3 * mean * second - mean**3
    return second - 2 * mean * first + mean**2, third, fourth


@lean_loop
def describe_line(
    features: Singles, at: int, a: Struct, b: Struct, line: Struct, square: float, whole: Struct
) -> None:
    """Two groups, seen along the line between their centres, whose squared length is `square`.

    This is what tells in many dimensions, and where groups overlap.
    """
    moments = line.moments
    share = moments[1, 0] / (moments[0, 0] + moments[1, 0])
    own_a, own_b = _shape(moments[0], 0.0), _shape(moments[1], 0.0)
    both_a, both_b = _shape(moments[0], share), _shape(moments[1], share - 1)
    width_a, width_b = np.sqrt(own_a[0] + 1e-4), np.sqrt(own_b[0] + 1e-4)
    variance = (1 - share) * both_a[0] + share * both_b[0] + 1e-4
    skew = ((1 - share) * both_a[1] + share * both_b[1]) / variance / np.sqrt(variance)
    kurtosis = ((1 - share) * both_a[2] + share * both_b[2]) / variance**2
    shapes = (
        -3 * quick_log(width_a + width_b),
        quick_log(width_a / width_b),
        own_a[1] / width_a**3,
        own_b[1] / width_b**3,
        own_b[2] / width_b**4 - 2.5,
        kurtosis - skew**2 - 2,
        quick_log((a.scatter / a.cells / square + 1e-4) / width_a**2) / 2,
        quick_log((b.scatter / b.cells / square + 1e-4) / width_b**2) / 2,
    )
    standing = (
        quick_log(square / (whole.variance + 1e-9)) / 2 + 1,
        quick_log(square / whole.fields) / 2 + 1,
        quick_log(whole.fields) / 2,
        3 * whole.stock,
    )
    at = put(features, put(features, put(features, at, standing), shapes), _valley(line))
    _valley(line)
    put(features, at, _valley(line))
