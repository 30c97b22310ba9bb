"""Finding the cells near a point by descending the tree.

A descent enters only the nodes whose intervals, with those above them, lie within reach. At the
last level that it descends, the nodes within reach are one run of leaves, which it scans.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.grid import compare
from shoal.engine.compiled import kernel

FAR = 1e100  # positions are limited to this, so that their squares are finite


class Index(NamedTuple):
    origin: Floats
    scale: Floats
    positions: Floats  # (dimensions, cells), in units of `scale`
    siblings: NDArray[np.int32]  # (levels, cells): the first leaf of the next node on that level


class Graph(NamedTuple):
    """The neighbourhood of each query: cell `links[i]` for i from `starts[q]` to `starts[q + 1]`."""

    starts: Ints
    links: NDArray[np.int32]
    squares: NDArray[np.float32]  # of each link's length, as a share of the squared radius
    radii: Floats
    masses: Floats  # the points within the radius
    moments: Floats  # their sum of `squares`


def build_index(cells: Floats, origin: Floats, scale: Floats, depth: int) -> Index:
    """`depth` is how many levels to descend before the one that is scanned."""
    return Index(origin, scale, *_build(cells, origin, scale, depth))


def neighbours(
    index: Index,
    weights: Ints,
    queries: Floats,
    mass: int,
    least: float,
    most: float = np.inf,
    links: int = 32,
) -> Graph:
    """For each query, the cells in the smallest ball that holds `mass` points.

    The ball's radius is at least `least`. It is at most `most`, even if it then holds fewer. Of
    more than `links` cells an even sample is listed, which still connects them.
    """
    links = 1 if mass == 1 and least == 0 else links
    return Graph(*_neighbours(*index, weights, queries, mass, least**2, most**2, links))


@kernel
def same_cells(cells: Floats, others: Floats) -> Ints:
    """For each leaf of one tree, the same cell in another, or -1."""
    found, k = np.empty(len(cells), np.int64), 0
    for i in range(len(cells)):
        while k < len(others) and compare(others, k, cells, i, 0) < 0:
            k += 1
        found[i] = k if k < len(others) and compare(others, k, cells, i, 0) == 0 else -1
    return found


@kernel
def _build(
    cells: Floats, origin: Floats, scale: Floats, depth: int
) -> tuple[Floats, NDArray[np.int32]]:
    n, d = cells.shape
    positions, siblings = np.empty((d, n)), np.empty((depth, n), np.int32)
    for i in range(n - 1, -1, -1):
        for j in range(d):
            positions[j, i] = min(max((cells[i, j] - origin[j]) / scale[j], -FAR), FAR)
        same = i + 1 < n
        for j in range(depth):
            same = same and cells[i, j] == cells[i + 1, j]
            siblings[j, i] = siblings[j, i + 1] if same else i + 1
    return positions, siblings


@kernel
def _first_from(positions: Floats, j: int, start: int, end: int, value: float) -> int:
    size = end - start
    while size > 1:
        half = size >> 1
        start += half * (positions[j, np.uint64(start + half - 1)] < value)
        size -= half
    return start + (size == 1 and positions[j, np.uint64(start)] < value)


@kernel
def _neighbours(
    origin: Floats,
    scale: Floats,
    positions: Floats,
    siblings: NDArray[np.int32],
    weights: Ints,
    queries: Floats,
    mass: int,
    least: float,
    most: float,
    width: int,
) -> tuple[Ints, NDArray[np.int32], NDArray[np.float32], Floats, Floats, Floats]:
    (d, n), depth, m = positions.shape, len(siblings), len(queries)
    starts, radii, masses = np.zeros(m + 1, np.int64), np.empty(m), np.empty(m)
    moments = np.empty(m)
    links, squares = np.empty(m * width, np.int32), np.empty(m * width, np.float32)
    point, found, lengths = np.empty(d), np.empty(n + 1, np.int32), np.empty(n + 1)
    scanned, nearest, lightest = np.empty(n), np.empty(n + 1), np.empty(n + 1, np.int64)
    cursor, limit = np.empty(depth + 1, np.int64), np.empty(depth + 1, np.int64)
    above = np.zeros(depth + 1)
    square, size = 0.0, 0
    for q in range(m):
        for j in range(d):
            point[j] = min(max((queries[q, j] - origin[j]) / scale[j], -FAR), FAR)
        # Guess the reach from the query before, and widen it until it holds enough.
        reach = least if square <= least else square * 1.5
        reach = min(reach if depth or d == 1 else np.inf, most)
        while True:
            count, j, entered = 0, 0, True
            cursor[0], limit[0] = 0, n
            while j >= 0:
                slack = np.sqrt(max(reach - above[j], 0.0)) * (1 + 1e-9)
                if entered:
                    cursor[j] = _first_from(positions, j, cursor[j], limit[j], point[j] - slack)
                first, entered = cursor[j], False
                if first == limit[j] or positions[j, first] > point[j] + slack:
                    j -= 1
                elif j < depth:
                    cursor[j] = siblings[j, first]
                    cursor[j + 1], limit[j + 1] = first, cursor[j]
                    above[j + 1] = above[j] + (positions[j, first] - point[j]) ** 2
                    j, entered = j + 1, True
                elif j == d - 1:
                    i = np.uint64(first)
                    while i < np.uint64(limit[j]) and positions[j, i] <= point[j] + slack:
                        found[count] = i
                        lengths[count] = above[j] + (positions[j, i] - point[j]) ** 2
                        count += lengths[count] <= reach
                        i += np.uint64(1)
                    j -= 1
                else:
                    edge = np.nextafter(point[j] + slack, np.inf)
                    run = np.uint64(_first_from(positions, j, first, limit[j], edge) - first)
                    base = np.uint64(first)
                    for i in range(run):
                        scanned[i] = above[j]
                    for k in range(j, d - 3, 4):
                        a, b, c, e = point[k], point[k + 1], point[k + 2], point[k + 3]
                        for i in range(run):
                            scanned[i] += (
                                (positions[k, base + i] - a) ** 2
                                + (positions[k + 1, base + i] - b) ** 2
                            ) + (
                                (positions[k + 2, base + i] - c) ** 2
                                + (positions[k + 3, base + i] - e) ** 2
                            )
                    for k in range(d - (d - j) % 4, d):
                        a = point[k]
                        for i in range(run):
                            scanned[i] += (positions[k, base + i] - a) ** 2
                    bound = reach
                    if depth == 0:
                        bound = min(reach, max(least, _bound(scanned, weights, first, run, mass)))
                    for i in range(run):
                        if scanned[i] <= bound:
                            found[count], lengths[count] = base + i, scanned[i]
                            count += 1
                    j -= 1
            inner = held = 0
            for i in range(count):
                held += weights[found[i]]
                inner += weights[found[i]] * (lengths[i] <= least)
            if held >= mass or count == n or reach >= most:
                break
            reach = min(max(reach * (2.5 if held else 8.0), 1e-8), most)
        square = least
        if inner < mass:
            square = max(_radius(lengths, found, weights, count, mass, nearest, lightest), least)
        kept, held, moment, inverse = 0, 0, 0.0, 1 / square if square > 0 else 0.0
        for i in range(count):
            inside = lengths[i] <= square
            found[kept], lengths[kept] = found[i], lengths[i] * inverse
            held += weights[found[kept]] * inside
            moment += weights[found[kept]] * min(lengths[kept], 1.0) * inside
            kept += inside
        for link in range(min(kept, width)):
            i = link if kept <= width else (link * kept + q % kept) // width
            links[size], squares[size] = found[i], lengths[i]
            size += 1
        starts[q + 1], radii[q], masses[q], moments[q] = size, np.sqrt(square), held, moment
    return starts, links[:size], squares[:size], radii, masses, moments


@kernel
def _bound(scanned: Floats, weights: Ints, first: int, run: int, mass: int) -> float:
    """A squared radius that holds `mass`: the farthest of the nearest leaves of several combs."""
    size = np.int64(run)
    teeth = min(mass, 16)
    while teeth < size:
        bound, held = 0.0, 0
        for comb in range(teeth):
            best, shortest = comb, scanned[comb]
            for i in range(comb + teeth, size, teeth):
                closer = scanned[np.uint64(i)] < shortest
                best = i if closer else best
                shortest = min(shortest, scanned[np.uint64(i)])
            bound, held = max(bound, shortest), held + weights[first + best]
        if held >= mass:
            return bound
        teeth *= 2
    return np.inf


@kernel
def _radius(
    lengths: Floats,
    found: NDArray[np.int32],
    weights: Ints,
    count: int,
    mass: int,
    values: Floats,
    shares: Ints,
) -> float:
    """The least of the lengths within which lies `mass`, or else the greatest."""
    for i in range(count):
        values[i], shares[i] = lengths[i], weights[found[i]]
    pivot = 0.0
    while count:
        pivot, below, through = values[count >> 1], 0, 0
        for i in range(np.uint64(count)):
            below += shares[i] * (values[i] < pivot)
            through += shares[i] * (values[i] <= pivot)
        if below < mass <= through:
            break
        sign = 1.0 if mass <= below else -1.0
        mass -= through * (mass > below)
        size = np.uint64(0)
        for i in range(np.uint64(count)):
            value = values[i]
            values[size], shares[size] = value, shares[i]
            size += np.uint64(sign * value < sign * pivot)
        count = np.int64(size)
    return pivot
