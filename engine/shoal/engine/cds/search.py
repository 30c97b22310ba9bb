"""The neighbourhood of a point: the cells in the smallest ball that holds enough points."""

from typing import NamedTuple

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, signed, unsigned
from shoal.engine.cds.grid import compare
from shoal.engine.cds.index import COMBS, FAR, Index, Places, Singles, descend, scan
from shoal.engine.compiled import kernel

_BINS = 32


class Graph(NamedTuple):
    """Query q's neighbours are cells `links[starts[q]:starts[q + 1]]`."""

    starts: Ints
    links: Places
    squares: Singles  # of each link's length, as a share of the squared radius
    radii: Floats
    masses: Floats  # the points within the radius
    moments: Floats  # their sum of `squares`


def neighbours(
    index: Index,
    weights: Ints,
    queries: Floats,
    *,
    mass: int = 1,
    grain: int = 1,
    least: float = 0.0,
    most: float = np.inf,
    links: int = 1,
    own: bool = False,
) -> Graph:
    """Each ball holds `mass` points, in cells that mostly hold `grain` or more.

    Its radius is at least `least`, and at most `most` even if it then holds fewer. Of more than
    `links` cells an even sample is listed, which still connects them. `own` says that the queries
    are the tree's own cells.
    """
    wanted = -(-mass // grain)
    return Graph(*_search(*index, weights, queries, mass, wanted, least**2, most**2, links, own))


@kernel
def same_cells(cells: Floats, others: Floats) -> Ints:
    """For each leaf of one tree, the same cell in another, or -1."""
    found, i, k = np.full(len(cells), -1), 0, 0
    while i < len(cells) and k < len(others):
        sign = compare(cells, i, others, k)
        found[i] = k if sign == 0 else -1
        i, k = i + (sign <= 0), k + (sign >= 0)
    return found


@kernel
def _search(
    origin: Floats,
    scale: Floats,
    spacing: float,
    positions: Floats,
    siblings: Places,
    columns: Singles,
    weights: Ints,
    queries: Floats,
    mass: int,
    wanted: int,
    least: float,
    most: float,
    width: int,
    own: bool,
) -> tuple[Ints, Places, Singles, Floats, Floats, Floats]:
    (m, d), n = queries.shape, len(weights)
    starts, radii, masses, moments = (
        np.zeros(m + 1, np.int64),
        np.empty(m),
        np.empty(m),
        np.empty(m),
    )
    links, squares = np.empty(m * width, np.int32), np.empty(m * width, np.float32)
    point, found, lengths = np.empty(d), np.empty(n + 1, np.int32), np.empty(n + 1)
    path, above, bins = np.empty((d, 2), np.int64), np.zeros(d), np.empty(_BINS + 1, np.int64)
    sums, scanning = np.empty(columns.shape[1] + COMBS, np.float32), columns.shape[1] > 0
    varying = _varying(columns)
    square, size, guesses = 0.0, 0, np.full((m * own, 2), np.inf)
    for q in range(m):
        base, k = 0.0, 0
        for j in range(d):
            point[j] = min(max((queries[q, j] - origin[j]) * (1 / scale[j]), -FAR), FAR)
            if k < len(varying) and varying[k] == j:
                k += 1
            elif scanning:
                base += (np.float32(point[j]) - columns[j, 0]) ** 2
        # Guess the reach from the nearest cell already done, and widen it until it holds enough.
        if own:
            square = guesses[q, 1] if guesses[q, 0] < np.inf else least
        reach, cells = min(least if square <= least or mass == 1 else square * 1.3, most), wanted
        while True:
            if scanning:
                count = scan(columns, varying, n, point, base, least, cells, sums, found, lengths)
            else:
                count = descend(positions, siblings, point, reach, path, above, found, lengths)
            inner = held = 0
            for i in range(unsigned(count)):
                held += weights[unsigned(found[i])]
                inner += weights[unsigned(found[i])] * (lengths[i] <= least)
            if held >= mass or count == n or reach >= most:
                break
            growth = min(1.2 * mass / (held + 0.1), 2.0 if own and held > weights[q] else 6.0)
            reach, cells = min(max(reach * growth, 2 * spacing**2, 1e-30), most), cells * 3
        square = least
        if inner < mass:
            square = max(_radius(lengths, found, weights, count, mass, bins), least)
        kept, held, moment, inverse = unsigned(0), 0, 0.0, 1 / square if square > 0 else 0.0
        for i in range(unsigned(count)):
            cell, length = found[i], lengths[i]
            weight = weights[unsigned(cell)] * (length <= square)
            found[kept], lengths[kept] = cell, length
            held, moment = held + weight, moment + weight * length
            kept += unsigned(length <= square)
        count = signed(kept)
        turn = q % count if count > width > 1 else 0  # so that cells sample differently
        for link in range(min(count, width)):
            i = unsigned(link if count <= width else (link * count + turn) // width)
            links[unsigned(size)], squares[unsigned(size)] = found[i], lengths[i] * inverse
            size += 1
            if own and square > least:
                cell = unsigned(found[i])
                nearer = lengths[i] < guesses[cell, 0]
                guesses[cell, 0] = min(lengths[i], guesses[cell, 0])
                guesses[cell, 1] = square if nearer else guesses[cell, 1]
        starts[q + 1], radii[q], masses[q] = size, np.sqrt(square), held
        moments[q] = moment * inverse
    return starts, links[:size], squares[:size], radii, masses, moments


@kernel
def _varying(columns: Singles) -> Ints:
    varying, size = np.empty(len(columns), np.int64), 0
    for j in range(len(columns)):
        for i in range(1, columns.shape[1]):
            if columns[j, i] != columns[j, 0]:
                varying[size], size = j, size + 1
                break
    return varying[:size]


@kernel
def _radius(
    lengths: Floats, found: Places, weights: Ints, count: int, mass: int, bins: Ints
) -> float:
    """The least of the lengths within which lies `mass`, or else the greatest."""
    low, high = np.inf, 0.0
    for i in range(unsigned(count)):
        low, high = min(low, lengths[i]), max(high, lengths[i])
    if mass == 1 or low >= high:
        return min(low, high)
    # A histogram leaves only a few lengths to step through.
    factor = min(_BINS / (high - low), 1e300)
    for b in range(_BINS + 1):
        bins[b] = 0
    for i in range(unsigned(count)):
        bins[unsigned(signed((lengths[i] - low) * factor))] += weights[unsigned(found[i])]
    held = total = start = 0
    for b in range(_BINS + 1):
        total += bins[b]
        held, start = total if total < mass else held, start + (total < mass)
    if total < mass:
        return high
    radius = -1.0
    while held < mass:
        following, weight = np.inf, 0
        for i in range(unsigned(count)):
            length = lengths[i]
            later = length > radius and (length - low) * factor >= start
            following = min(following, length if later else np.inf)
        for i in range(unsigned(count)):
            weight += weights[unsigned(found[i])] * (lengths[i] == following)
        radius, held = following, held + weight
    return radius
