"""From a query's candidates to its ball: the radius that holds enough points, and what is in it."""

from typing import NamedTuple

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, signed, unsigned
from shoal.engine.cds.index import Places, Singles, within
from shoal.engine.jit import inline

LANES = 32  # candidates are padded to a multiple of this, so that their loops have no slow tail
_INFINITY = 0x7FF << 52  # as bits


class Graph(NamedTuple):
    """Query q's neighbours are cells `links[starts[q]:starts[q + 1]]`."""

    starts: Ints
    links: Places
    squares: Singles  # of each link's length, as a share of the squared radius
    radii: Floats
    masses: Floats  # the points within the radius
    moments: Floats  # their sum of `squares`


class Candidates(NamedTuple):
    """Room for the cells that a search finds."""

    cells: Places
    weights: Ints
    lengths: Floats  # squared, from the query
    ranks: Ints  # the same memory as whole numbers, which sort alike and whose minima vectorise
    kept: Places  # scratch


@inline
def pad(near: Candidates, count: int) -> int:
    padded = (count + LANES - 1) // LANES * LANES
    for i in range(unsigned(count), unsigned(padded)):
        near.lengths[i], near.weights[i] = np.inf, 0
    return padded


@inline
def squared_radius(
    near: Candidates, padded: int, mass: int, least: float, trial: float, limit: float
) -> float:
    """The least length from `least` up within which lies `mass`, or else the greatest.

    Starts from a `trial` of at least `least`, and gives up with a length past `limit`.
    """
    ranks, counts = near.ranks, near.weights
    low, high, start, held_low, held_high = least, np.inf, 0.0, 0, 0
    while True:
        held, under, over, rank = 0, 0, _INFINITY, np.float64(trial).view(np.int64)
        for i in range(unsigned(padded)):
            inside = -signed(ranks[i] <= rank)
            held += counts[i] & inside
            under, over = max(under, ranks[i] & inside), min(over, ranks[i] | inside & _INFINITY)
        if held >= mass or over == _INFINITY:
            high, held_high = max(np.int64(under).view(np.float64), least), held
            low = high if held <= mass else low
        else:
            low = start = np.int64(over).view(np.float64)
            held_low = held
        if low >= high or low > limit:
            break
        if high < np.inf:
            share = (mass - held_low - 0.3) / (held_high - held_low)
            trial = start + (high - start) * max(share, 0.1)
        else:
            trial *= min((mass + 0.5) / (held + 0.1), 4.0)
        trial = trial if low <= trial < high else low
    return low


@inline
def record(
    graph: Graph, query: int, width: int, near: Candidates, padded: int, square: float
) -> None:
    """Writes a ball to the query's `width` places for links, and their number to `starts`."""
    cells, weights, lengths, _, kept = near
    inside = within(lengths, 0, padded, square, kept, 0)
    held, moment, inverse = 0, 0.0, 1 / square if square > 0 else 0.0
    for i in range(unsigned(inside)):
        place = unsigned(kept[i])
        held, moment = held + weights[place], moment + weights[place] * lengths[place]
    if inside > width:
        turn = query % inside if width > 1 else 0  # so that cells sample differently
        for link in range(width):
            kept[unsigned(link)] = kept[unsigned((link * inside + turn + 0.5) * (1 / width))]
    first, size = unsigned(query * width), min(inside, width)
    for i in range(unsigned(size)):
        place = unsigned(kept[i])
        graph.links[first + i], graph.squares[first + i] = cells[place], lengths[place] * inverse
    graph.starts[query + 1], graph.radii[query] = size, np.sqrt(square)
    graph.masses[query], graph.moments[query] = held, moment * inverse


@inline
def close_gaps(graph: Graph, width: int) -> None:
    """Once every ball is recorded, moves the links together."""
    starts, links, squares = graph.starts, graph.links, graph.squares
    for q in range(len(starts) - 1):
        first, source = unsigned(starts[q]), unsigned(q * width)
        for i in range(unsigned(starts[q + 1])):
            links[first + i], squares[first + i] = links[source + i], squares[source + i]
        starts[q + 1] += starts[q]
