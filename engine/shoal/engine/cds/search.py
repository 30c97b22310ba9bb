"""The neighbourhood of a point: the cells in the smallest ball that holds enough points.

- A search collects candidates: all the cells within some reach of a query.
- A descent costs more than reading its candidates, so it reaches wider than its own query needs,
  and also answers each cell near it whose ball lies inside that reach.
- A ball and the order of its links do not depend on which search answered it.
"""

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, signed, unsigned
from shoal.engine.cds.ball import LANES, Candidates, Graph, close_gaps, pad, record, squared_radius
from shoal.engine.cds.grid import compare
from shoal.engine.cds.index import COMBS, FAR, Index, Places, Singles, descend, scan, within
from shoal.engine.jit import inline, kernel

# These change only the time that a search takes.
_WIDE = 4.0  # a shared reach, in squared radii of its own query
_LIKELY = 0.5  # a cell is tried if a ball of this share of that squared radius would fit
_MOST_SHARED = 1024  # candidates
_STRIDE = 13  # searches in a scattered order overlap less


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
    starts, radii = np.zeros(m + 1, np.int64), np.full(m, -1.0)
    links, squares = np.empty(m * width, np.int32), np.empty(m * width, np.float32)
    graph = Graph(starts, links, squares, radii, np.empty(m), np.empty(m))
    found, kept = np.empty(n, np.int32), np.empty(n, np.int32)
    lengths, counts = np.empty(n + LANES), np.empty(n + LANES, np.int64)
    near = Candidates(found, counts, lengths, lengths.view(np.int64), kept)
    point, path, above = np.empty(d), np.empty((d, 2), np.int64), np.zeros(d)
    sums, scanning = np.empty(columns.shape[1] + COMBS, np.float32), columns.shape[1] > 0
    varying, sharing = _varying(columns), own and not scanning
    room = (min(n, _MOST_SHARED) + LANES) * sharing
    local, limits, members = np.empty((d, room)), np.empty(room), np.empty(room, np.int32)
    nearest, guesses = np.full(m * sharing, np.inf), np.full(m * sharing, least)
    square, stride = least, _STRIDE if sharing else 1
    for offset in range(stride):
        for q in range(offset, m, stride):
            if radii[q] >= 0:
                continue
            base, k = 0.0, 0
            for j in range(d):
                point[j] = min(max((queries[q, j] - origin[j]) * (1 / scale[j]), -FAR), FAR)
                if k < len(varying) and varying[k] == j:
                    k += 1
                elif scanning:
                    base += (np.float32(point[j]) - columns[j, 0]) ** 2
            # Guess the reach from what is already done, and widen it until it holds enough.
            square = guesses[q] if sharing else least if mass == 1 else square
            reach = square * (_WIDE if sharing else 1.3 if square > least else 1.0)
            reach, cells = min(reach, most), wanted
            while True:
                if scanning:
                    count = scan(
                        columns, varying, n, point, base, least, cells, sums, found, lengths
                    )
                else:
                    count = descend(positions, siblings, point, reach, path, above, found, lengths)
                held = 0
                for i in range(unsigned(count)):
                    counts[i] = weights[unsigned(found[i])]
                    held += counts[i]
                if held >= mass or count == n or reach >= most:
                    break
                growth = min(1.2 * mass / (held + 0.1), 2.0 if own and held > weights[q] else 6.0)
                reach, cells = min(max(reach * growth, 2 * spacing**2, 1e-30), most), cells * 3
            padded = pad(near, count)
            square = squared_radius(near, padded, mass, least, square, np.inf)
            record(graph, q, width, near, padded, square)
            if not sharing or held < mass:
                continue
            reach = min(reach, square * _WIDE)
            count = _narrow(near, padded, reach, square, nearest, guesses)
            if count > _MOST_SHARED:
                continue
            size, likely = 0, max(square * _LIKELY, least)
            for i in range(unsigned(count)):
                limits[i] = (np.sqrt(reach) - np.sqrt(lengths[i])) ** 2 * (1 - 1e-6)
            for i in range(unsigned(count)):
                members[unsigned(size)] = i
                size += (radii[unsigned(found[i])] < 0) & (limits[i] >= likely)
            padded = pad(near, count)
            _gather(positions, found, count, padded, local)
            for i in range(size):
                member = members[i]
                _measure(local, member, padded, lengths)
                ball = squared_radius(near, padded, mass, least, square, limits[member])
                if ball <= limits[member]:
                    square = ball
                    record(graph, signed(found[member]), width, near, padded, square)
    close_gaps(graph, width)
    return starts, links[: starts[m]], squares[: starts[m]], radii, graph.masses, graph.moments


@inline
def _narrow(
    near: Candidates, padded: int, reach: float, square: float, nearest: Floats, guesses: Floats
) -> int:
    """Keeps the candidates within `reach`. Each guesses its radius from the `nearest` search."""
    cells, weights, lengths, _, kept = near
    count = within(lengths, 0, padded, reach, kept, 0)
    for i in range(unsigned(count)):
        place = unsigned(kept[i])
        cell, length = unsigned(cells[place]), lengths[place]
        cells[i], weights[i], lengths[i] = cell, weights[place], length
        guesses[cell] = square if length < nearest[cell] else guesses[cell]
        nearest[cell] = min(length, nearest[cell])
    return count


@inline
def _gather(positions: Floats, cells: Places, count: int, padded: int, local: Floats) -> None:
    for j in range(len(positions)):
        for i in range(unsigned(count)):
            local[j, i] = positions[j, unsigned(cells[i])]
        for i in range(unsigned(count), unsigned(padded)):
            local[j, i] = np.inf


@inline
def _measure(local: Floats, member: int, padded: int, lengths: Floats) -> None:
    """The squared distance of each candidate from one of them."""
    for j in range(len(local)):
        centre = local[j, member]
        for i in range(unsigned(padded)):
            lengths[i] = (lengths[i] if j else 0.0) + (local[j, i] - centre) ** 2


@kernel
def _varying(columns: Singles) -> Ints:
    varying, size = np.empty(len(columns), np.int64), 0
    for j in range(len(columns)):
        for i in range(1, columns.shape[1]):
            if columns[j, i] != columns[j, 0]:
                varying[size], size = j, size + 1
                break
    return varying[:size]
