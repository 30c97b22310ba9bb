"""How finely to cluster: chosen from a sample of the window, and kept while it still fits."""

import math
from typing import NamedTuple

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.grid import FINEST, tally
from shoal.engine.cds.plan import Plan
from shoal.engine.cds.search import build_index, neighbours
from shoal.engine.compiled import kernel

K = dict(capl=5000, caph=2000, q=0.3, fl=0.5, wide=1/16, rank=14)
RADIUS_CELLS = 1.8  # a cell's neighbourhood reaches at least this far
_PROBES = 64
_SLACK = 1.25  # a spread or radius is kept until it is off by this factor


class Resolution(NamedTuple):
    """Distances are in units of `scale`, and a neighbourhood's radius is at least `radius`."""

    origin: Floats
    scale: Floats
    radius: float
    varying: Ints  # 1 for each dimension that is not constant


def most_cells(plan: Plan) -> int:
    """Clustering takes time by the cell, and more for each where the tree prunes less."""
    return min(K['capl'] if plan.dimensions <= 3 else K['caph'], plan.tree_cells)


def choose(plan: Plan, sample: Floats, before: Resolution | None) -> Resolution:
    origin, spreads, steps = plan.measure(sample)
    scale = _steadied(origin, spreads, before.scale if before else np.zeros_like(spreads))
    varying = (spreads > 0).astype(np.int64)
    d = max(int(varying.sum()) - bool(plan.space.geo), 1)
    # Points fill many dimensions so thinly that a small gap in one of them means nothing.
    radius = K['fl'] * 10_000 ** (-2 / d) if d > 2 else 2.0**-30
    if radius < RADIUS_CELLS * K['wide']:
        radius = max(radius, _usual_radius(sample, origin, scale, d, most_cells(plan)))
        radius = min(radius, RADIUS_CELLS * K['wide'])
    if before and 1 / _SLACK < radius / before.radius < _SLACK:
        radius = before.radius
    # Neighbouring whole numbers must stay neighbours.
    return Resolution(origin, np.maximum(scale, steps * 1.5 / radius), radius, varying)


def _usual_radius(sample: Floats, origin: Floats, scale: Floats, d: int, cells: int) -> float:
    """The radius at which the denser part of the window comes to about `cells` cells."""
    rows, _ = tally(sample, np.ones(len(sample), np.int64))
    rank = max(2, round(K['rank'] * (0.4, 1, 2.4)[min(d, 3) - 1] * len(sample) / cells))
    probes = rows[:: math.ceil(len(rows) / _PROBES)].copy()
    index = build_index(rows, origin, scale, 0)
    radii = neighbours(index, np.ones(len(rows), np.int64), probes, rank + 1, 0.0).radii
    radii.sort()
    return float(radii[int(K['q'] * len(radii))])


@kernel
def _steadied(medians: Floats, spreads: Floats, before: Floats) -> Floats:
    scale = before.copy()
    for j in range(len(scale)):
        if spreads[j] > 0:
            if not 1 / _SLACK < spreads[j] / before[j] < _SLACK:
                scale[j] = spreads[j]
        elif before[j] == 0:
            scale[j] = abs(medians[j]) if medians[j] else 1.0
    return scale


def levels_at(resolution: Resolution, current: Ints, least: Ints, roomy: bool) -> Ints:
    """The grid for a resolution: `current` itself if that is near enough, and none below `least`.

    Cells that are finer than need be cost only time, so a `roomy` tree keeps them.
    """
    share = min(resolution.radius / RADIUS_CELLS, K.get('cw', 1/8))
    levels, changed = _levels(resolution.scale, resolution.varying, share, current, least, roomy)
    return levels if changed else current


@kernel
def _levels(
    scale: Floats, varying: Ints, share: float, current: Ints, least: Ints, roomy: bool
) -> tuple[Ints, bool]:
    levels, changed = current.copy(), False
    for j in range(len(scale)):
        # A constant is kept to many digits, since that adds no cells.
        exact = max(np.log2(scale[j] * share) - (0 if varying[j] else 40), FINEST, least[j])
        levels[j] = np.int64(np.floor(exact + 0.5))
        changed |= current[j] < least[j]
        changed |= varying[j] > 0 and current[j] > exact + 0.8
        changed |= varying[j] > 0 and not roomy and current[j] < exact - 0.8
    return levels, changed
