"""A cluster on the globe: its size in metres, and its shape in degrees and as GeoJSON."""

import math

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.space import EARTH_RADIUS_M, Space
from shoal.schemas.outputs.clusters import Bounds, Cluster, Outline, Shape

Corner = tuple[int, int]
_LEAST_WIDTH_M = 1.0
_CORNER = np.array([180.0, 90.0])
_DEGREE_M = math.radians(EARTH_RADIUS_M)


def on_globe(
    cluster: Cluster, space: Space, cells: Floats, weights: Ints, width_m: float, most: int
) -> None:
    """Describes the cluster anew, in boxes of longitude and latitude, of which at most `most`."""
    latitude, longitude = space.geo
    axes_m = cells[:, :3] * (space.cell_size or 1.0)
    offsets_m = axes_m - weights @ axes_m / weights.sum()
    cluster.radius_m = math.sqrt(weights @ (offsets_m**2).sum(axis=1) / weights.sum())
    values = space.values_of(cells)
    places = values[:, [longitude, latitude]]
    squeeze = max(math.cos(math.radians(cluster.center[latitude])), 0.01)
    width_m = max(width_m, _LEAST_WIDTH_M)
    cell = np.array([width_m / _DEGREE_M / squeeze, width_m / _DEGREE_M])

    middle = cluster.center[longitude]
    east = (places[:, 0] - middle + 180) % 360 - 180
    sides = np.array([east.min() - cell[0], east.max() + cell[0]])
    low, high = cluster.bounds.min, cluster.bounds.max
    wrapped = (middle + sides + 180) % 360 - 180
    low[longitude], high[longitude] = wrapped.tolist() if np.ptp(sides) < 355 else (-180.0, 180.0)
    low[latitude] = max(float(places[:, 1].min() - cell[1]), -90.0)
    high[latitude] = min(float(places[:, 1].max() + cell[1]), 90.0)
    cluster.bounds = Bounds(low, high)

    # Boxes are the globe halved again and again, so that none lies across longitude 180.
    spacing = math.sqrt(np.ptp(sides) * squeeze * (high[latitude] - low[latitude]) / len(cells))
    least = np.maximum(cell, np.array([spacing / squeeze, spacing]) * 1.2)
    size = np.minimum(180 / 2 ** np.floor(np.log2(180 / least)).clip(0, 30), 90)
    while True:
        squares = np.minimum((places + _CORNER) // size, 2 * _CORNER / size - 1)
        _, first = np.unique(squares[:, 0] + 1j * squares[:, 1], return_index=True)
        if len(first) <= most:
            break
        size = np.minimum(size * 2, 180)
    boxes = values[first]
    boxes[:, [longitude, latitude]] = (squares[first] + 0.5) * size - _CORNER
    cell_size = np.empty(len(space.fields))
    cell_size[[longitude, latitude]], cell_size[space.plain] = size, cluster.shape.cell_size[3:]
    cluster.shape = Shape(cell_size.tolist(), boxes.tolist())
    dx, dy = size.tolist()
    polygons = _polygons({(x, y) for x, y in squares[first].astype(np.int64).tolist()})
    cluster.outline = Outline(
        [[[(x * dx - 180, y * dy - 90) for x, y in ring] for ring in rings] for rings in polygons]
    )


def _polygons(squares: set[Corner]) -> list[list[list[Corner]]]:
    """For each piece of squares that share sides: its outer ring, then its holes."""
    polygons = []
    while squares:
        piece = [min(squares)]
        squares.remove(piece[0])
        for x, y in piece:
            touching = sorted({(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)} & squares)
            squares.difference_update(touching)
            piece += touching
        polygons.append(_rings(set(piece)))
    return polygons


def _rings(piece: set[Corner]) -> list[list[Corner]]:
    """Walks each border with the piece on the left, as RFC 7946 asks."""
    sides = set()
    for x, y in piece:
        for corner, (dx, dy) in (
            ((x, y), (1, 0)),
            ((x + 1, y), (0, 1)),
            ((x + 1, y + 1), (-1, 0)),
            ((x, y + 1), (0, -1)),
        ):
            if (x + dy, y - dx) not in piece:
                sides.add((corner, (dx, dy)))
    rings = []
    unwalked = set(sides)
    while unwalked:
        side, ring = min(unwalked), []  # the least side of all is on the outer ring
        while side in unwalked:
            unwalked.remove(side)
            (x, y), (dx, dy) = side
            corner = (x + dx, y + dy)
            # Where squares meet at a corner, turning right keeps a ring from touching itself.
            heading = next(h for h in ((dy, -dx), (dx, dy), (-dy, dx)) if (corner, h) in sides)
            if heading != (dx, dy):
                ring.append(corner)
            side = (corner, heading)
        rings.append([*ring, ring[0]])
    return rings
