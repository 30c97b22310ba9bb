"""`find: hotspots`. A ball is one if it is denser than the ring around it by more than chance.

The ring counts by its densest quarter, so that neither a shore nor a ridge is a peak. Each ball
grows from a hill's top for as long as the evidence does, and the tightest come first. A
new one takes ground from those that last only if its evidence is strong.

The whole of a town is also denser than its surroundings. So a ball with much of the window must
stand alone, hold no tighter spot, and be small: in metres, or beside the way to the other points.
"""

import math

import numpy as np

from shoal.engine.cds import constants
from shoal.engine.cds.arrays import Floats, Ints, Places, Structs, by_group, unsigned
from shoal.engine.cds.density.hills import LOW, hills_of
from shoal.engine.cds.density.nodes import Graph, quick_log
from shoal.engine.cds.density.search import nearest
from shoal.engine.cds.density.terrain import Terrain
from shoal.engine.jit import inline, loose_kernel
from shoal.engine.threads import one_thread
from shoal.schemas.outputs.clusters import NOISE

_RING, _SHELLS, _SECTORS = 5, 64, 8  # shells across a ring, and in all
_GROWTH = math.log(constants.SURROUNDINGS) / _RING  # of the radius, from one shell to the next
_FAR_SHELLS = round(math.log(constants.FAR_OFF[0]) / _GROWTH)
_WITHIN = 0.7  # the first ball is smaller than the nodes' spacing, by this in the logarithm
_SPOT = np.dtype(
    [
        (name, "<f8")
        for name in ("square", "mass", "lift", "evidence", "needed", "fewest", "overlap", "least")
    ]
)


def find_hotspots(
    terrain: Terrain, masses: Floats, earlier: Ints, detail: float, is_geo: bool
) -> tuple[Ints, dict[int, float]]:
    """Each node's label, and by label how many times denser the spot is.

    Balls are measured on the cells, as nodes are lumps that would pass for crowds.
    """
    graph, places = terrain.graph, terrain.places
    hills = hills_of(graph, earlier)
    ids, known = np.unique(np.append(earlier, NOISE), return_inverse=True)
    groups = by_group(known[:-1] - 1, len(ids) - 1), (hills.members, hills.starts)
    centres = np.concatenate([_cores(graph.nodes, graph.positions, *one) for one in groups])
    spots, sure = (
        np.zeros(len(centres), _SPOT),
        (math.log(len(places)) + constants.TO_APPEAR) * 2 ** (-detail / 2),
    )
    spots["needed"], spots["fewest"] = sure, constants.CROWD * 2 ** (-detail / 2)
    lasting = spots[: len(ids) - 1]
    lasting["needed"] = min(constants.TO_STAY, sure)
    spots["overlap"] = constants.OVERLAP[0]
    lasting["fewest"], lasting["overlap"] = constants.LEAST_POINTS, constants.OVERLAP[1]
    spots["least"] = _first_radii(graph, nearest(graph.blocks, centres, 1)[0][:, 0])
    with one_thread():
        plane = _plane(graph.positions)
        flat = (places @ plane).T.copy(), centres @ plane
    small = math.log(constants.VENUE_M / terrain.frame.axes["spread"][0]) if is_geo else LOW
    axes = min(graph.whole["axes"][0], 3.0)
    _grow(spots, centres, places.T.copy(), masses, *flat, sure, axes, small)
    found = np.flatnonzero(spots["evidence"])
    is_new, evidence = found >= len(lasting), spots["evidence"][found]
    yields = evidence < np.where(is_new, constants.TO_DISPLACE, 1) * sure
    found = found[np.lexsort((spots["square"][found], yields * (1 + is_new)))]
    labels, kept = _claim(spots[found], centres[found], graph.positions, graph.nodes)
    return labels, dict(enumerate(spots["lift"][found][kept].tolist()))


def _first_radii(graph: Graph, nodes: Places) -> Floats:
    """Their logarithms. A crowd at one address, far from all else, needs a ring that is empty."""
    radii = graph.nodes["radius"]
    beside = radii[graph.links[nodes, 0]] if graph.links.size else 0
    is_remote = radii[nodes] - beside > math.log(constants.FAR_OFF[0])
    first: Floats = radii[nodes] - _WITHIN - _RING * _GROWTH * is_remote
    return first


def _plane(positions: Floats) -> Floats:
    """The two directions in which most nodes spread."""
    offsets = (positions - np.median(positions, axis=0)).clip(-3, 3)
    directions = np.linalg.eigh(offsets.T @ offsets)[1]
    return np.ascontiguousarray(directions[:, [-1, -min(2, len(directions))]])


@loose_kernel
def _cores(nodes: Structs, positions: Floats, members: Ints, starts: Ints) -> Floats:
    """The centre of each group of nodes, by their density."""
    centres = np.zeros((len(starts) - 1, positions.shape[1]))
    for group in range(len(centres)):
        own, top, total = members[starts[group] : starts[group + 1]], -1e30, 0.0
        for i in own:
            top = max(top, nodes[i].height)
        for i in own:
            weight = nodes[i].mass * np.exp(nodes[i].height - top)
            total += weight
            for j in range(positions.shape[1]):
                centres[group, j] += (
                    (positions[i, j] - centres[group, j]) * weight / (total + 1e-300)
                )
    return centres


@inline
def _square(positions: Floats, i: int, centres: Floats, spot: int) -> float:
    square = 0.0
    for j in range(positions.shape[1]):
        square += (positions[i, j] - centres[spot, j]) ** 2
    return square


@inline
def _surroundings(ring: Floats) -> float:
    """The mass that the ring would have if all of it were like its densest quarter, less what
    chance adds to the greatest of several."""
    quarter = 0.0
    for sector in range(_SECTORS):
        quarter = max(quarter, ring[sector] + ring[sector - 1])
    return float(max(ring.sum(), 4 * (quarter - np.sqrt(quarter))))


@inline
def _stands_alone(within: Floats, shell: int, room: float, is_small: bool) -> bool:
    """`within` has the mass up to each shell."""
    far_share = 1 - within[min(shell + _FAR_SHELLS, _SHELLS - 1)] / within[-1]
    lift = within[shell] * room / (within[shell + _RING] - within[shell] + 1)
    return bool(lift >= constants.LONE_LIFT and (is_small or far_share >= constants.FAR_OFF[1]))


@inline
def _evidence(inside: float, around: float, room: float, total: float) -> float:
    """Against the ball's being only a little denser than a ring with so much `room`."""
    least, most = constants.LEAST_LIFT
    lift = least + (most - least) * min(inside / total / constants.WIDEST_PEAK, 1.0)
    expected, share = lift / (lift + room), inside / (inside + around)
    if share <= expected:
        return 0.0
    outside = around * np.log(max(1 - share, 1e-300) / (1 - expected))
    return float(inside * np.log(share / expected) + outside)


@loose_kernel
def _grow(
    spots: Structs,
    centres: Floats,
    columns: Floats,
    masses: Floats,
    flat: Floats,
    flat_centres: Floats,
    sure: float,
    axes: float,
    small: float,
) -> None:
    """`columns` has the cells' places axis by axis, and `flat` those in the plane. `small` is the
    logarithm of a radius."""
    n, room, total = len(masses), constants.SURROUNDINGS**axes - 1, masses.sum()
    squares, bins = np.empty(n), np.empty(n, np.int32)
    counts, ring = np.empty((_SHELLS + 1) * _SECTORS), np.empty(_SECTORS)
    shells = counts.reshape(-1, _SECTORS)
    for at in range(len(spots)):
        spot, least = spots[at], spots[at].least
        squares[:], counts[:] = 0, 0
        for j in range(len(columns)):
            centre = centres[at, j]
            for i in range(n):
                squares[i] += (columns[j, i] - centre) ** 2
        east, north = flat_centres[at, 0], flat_centres[at, 1]
        for i in range(n):
            shell = min(max((quick_log(squares[i]) / 2 - least) / _GROWTH + 1, 0.0), _SHELLS)
            x, y = flat[0, i] - east, flat[1, i] - north
            eighth = 2 * (x < 0) + ((abs(y) > abs(x)) != (x < 0))
            bins[i] = np.int32(shell) * _SECTORS + (7 - eighth if y < 0 else eighth)
        for i in range(n):
            counts[unsigned(bins[i])] += masses[i]
        within, falls = shells.sum(axis=1).cumsum(), 0
        for shell in range(_SHELLS - _RING):
            inside = within[shell]
            is_wide = spot.evidence < sure and shell > 0 and inside > constants.WIDEST_PEAK * total
            if is_wide and not _stands_alone(within, shell, room, least + shell * _GROWTH <= small):
                continue
            for sector in range(_SECTORS):
                ring[sector] = shells[shell + 1 : shell + 1 + _RING, sector].sum()
            around = _surroundings(ring) if axes > 1 else ring.sum()
            evidence = _evidence(inside, around, room, total) if inside else 0.0
            if evidence > max(spot.evidence, spot.needed) and inside >= spot.fewest:
                spot.evidence, spot.mass, spot.lift = evidence, inside, inside * room / (around + 1)
                spot.square, falls = np.exp(2 * (least + shell * _GROWTH)), 0
                spot.overlap *= not is_wide
            elif spot.evidence >= sure and (falls := falls + 1) > 1:
                break


@loose_kernel
def _claim(spots: Structs, centres: Floats, positions: Floats, nodes: Structs) -> tuple[Ints, Ints]:
    masses = nodes["mass"]
    labels, kept, count = np.full(len(masses), NOISE), np.empty(len(spots), np.int64), 0
    for at in range(len(spots)):
        taken, free, radius = 0.0, 0.0, np.sqrt(spots[at].square)
        for i in range(len(masses)):
            square = _square(positions, i, centres, at)
            if labels[i] < 0:
                free += masses[i] * (square <= spots[at].square)
            elif np.sqrt(square) <= radius + np.sqrt(2 * nodes[i].inner):  # some cell of it may be
                taken += masses[i]
        if free and taken <= spots[at].overlap * (taken + free):
            for i in range(len(masses)):
                if labels[i] < 0 and _square(positions, i, centres, at) <= spots[at].square:
                    labels[i] = count
            kept[count], count = at, count + 1
    return labels, kept[:count]
