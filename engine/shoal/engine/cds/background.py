"""The density of the scatter between clusters, from the voids that it leaves.

Places spread over the data's box are probed. If points are scattered everywhere, even the emptiest
places have some near them. If not, those places are so empty that no cell counts as background.
"""

import math

import numpy as np

from shoal.engine.cds.arrays import Floats
from shoal.engine.cds.ball import Graph
from shoal.engine.cds.density import TAPER
from shoal.engine.cds.index import Index
from shoal.engine.cds.plan import Plan
from shoal.engine.jit import kernel

LEAST_POINTS = 30  # fewer cannot show a background
PROBED_POINTS = 2
_PROBES = 48
_REACH = 1.25  # of the box from the median, in spreads, so that a far outlier does not empty it


def probes(plan: Plan, cells: Floats, index: Index) -> Floats:
    low, high = _box(cells, index.origin, index.scale, math.inf if plan.fixed else _REACH)
    if not (space := plan.space).geo:
        return _spread_over(low, high)
    inside = ((cells >= low) & (cells <= high)).all(axis=1)
    values = space.values_of(cells[inside] if inside.any() else cells)
    east = values[:, space.geo[1]]
    east[:] = (east - east[0] + 180) % 360 + east[0] - 180
    return space.points_of(_spread_over(values.min(axis=0), values.max(axis=0)))


def height(probed: Graph, mass: int, grain: int, dimensions: int, dimension: float) -> float:
    """The height that a neighbourhood of `mass` points has in the background."""
    heights = _heights(probed.radii, probed.masses, mass, grain, dimensions, dimension)
    heights.sort()
    return float(heights[_PROBES // 10])


@kernel
def _heights(
    radii: Floats, masses: Floats, mass: int, grain: int, dimensions: int, dimension: float
) -> Floats:
    heights = np.empty(len(radii))
    for i in range(len(radii)):
        points = masses[i] + 1.7 * grain  # which chance leaves the emptiest tenth short of
        radius = radii[i] * max(mass / points, 1.0) ** (1 / dimensions)
        tapered = max(points, mass) * (1 - TAPER * dimension / (dimension + 2))
        heights[i] = np.log(tapered) - dimension * np.log(radius)
    return heights


@kernel
def _box(cells: Floats, origin: Floats, scale: Floats, reach: float) -> tuple[Floats, Floats]:
    d = len(origin)
    lows, highs = np.empty(d), np.empty(d)
    for j in range(d):
        low, high = np.inf, -np.inf
        for i in range(len(cells)):
            low, high = min(low, cells[i, j]), max(high, cells[i, j])
        lows[j] = max(low, origin[j] - reach * scale[j])
        highs[j] = min(high, origin[j] + reach * scale[j])
    return lows, highs


@kernel
def _spread_over(low: Floats, high: Floats) -> Floats:
    places = np.empty((_PROBES, len(low)))
    for j in range(len(low)):
        step = math.sqrt(j + 2.6)  # irrational, so its multiples fill an interval evenly
        for i in range(_PROBES):
            share = (i + 1) * step - math.floor((i + 1) * step)
            places[i, j] = low[j] * (1 - share) + high[j] * share
    return places
