"""How finely to cluster: chosen from a sample of the window, and kept while it still fits."""

import math
from typing import NamedTuple

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, signed
from shoal.engine.cds.grid import FINEST, tally, widths_of
from shoal.engine.cds.index import index_of
from shoal.engine.cds.plan import Plan
from shoal.engine.cds.search import neighbours
from shoal.engine.jit import kernel

RADIUS_CELLS = 1.45  # from the centre of the smallest neighbourhood to its rim: past the diagonal
_WIDEST_CHOSEN = 0.11  # of the spread: the sample never makes the radius wider
_ALIKE = 3.0  # spreads within this factor of each other are taken to share a unit
_PROBES = 64
_SLACK = 1.25  # a spread or radius is kept until it is off by this factor


class Resolution(NamedTuple):
    """Distances are in units of `scale`, and a neighbourhood's radius is at least `radius`."""

    origin: Floats
    scale: Floats
    radius: float
    varying: Ints  # 1 for each dimension that is not constant
    repeats: int = 1  # how many times the usual point comes again in the window
    flags: int = 0  # the dimensions in which most points share one of two values


def most_cells(plan: Plan, points: int, radius: float = 0.0) -> int:
    """Clustering takes time by the cell, and more for each where the tree prunes less.

    A small window has no points to spare for thinning. Neighbourhoods as wide as a field's spread
    need few cells to be measured.
    """
    if plan.dimensions <= 3:
        return min(7000 if points <= 25_000 else 4000, plan.tree_cells)
    return min(2000 if radius < 0.8 else 500, plan.tree_cells)


def choose(
    plan: Plan, sample: Floats, points: int, least: Ints, before: Resolution | None
) -> Resolution:
    """`least` is the finest grid that every bucket supports."""
    origin, spreads, steps, flags = plan.measure(sample)
    scale, varying = _steadied(origin, spreads, before.scale if before else np.zeros_like(spreads))
    d = max(sum(varying.tolist()) - bool(plan.space.geo), 1)
    # Points fill many dimensions so thinly that a small gap in one of them means nothing.
    radius = 0.7 * 10_000 ** (-2 / d) if d > 2 else 2.0**-30
    # Where most of many fields are flags, each mix of them would be a cluster of its own. There a
    # difference in one or two is no gap.
    mostly_flags = _ramp(flags, 3, 8) * _ramp(flags / d, 0.35, 0.5)
    radius = max(radius, min(0.4 * flags**0.5, 1.5) * mostly_flags)
    rows, counts = tally(sample, np.ones(len(sample), np.int64))
    on_lattice = np.count_nonzero(steps) >= d
    repeats = 1.0 if on_lattice else _repeats(counts, points / len(sample))
    if before and 1 / _SLACK**2 < repeats / before.repeats < _SLACK**2:
        repeats = before.repeats
    if radius < _WIDEST_CHOSEN:
        counts = counts if repeats < 2 else np.ones_like(counts)
        usual = _usual_radius(rows, counts, origin, scale, d, most_cells(plan, points))
        # A large window has points to spare, and coarser cells need less thinning.
        usual *= min(max(points / 10_000, 1) ** 0.3, 1.4)
        radius = min(max(radius, usual), _WIDEST_CHOSEN)
    if before and 1 / _SLACK < radius / before.radius < _SLACK:
        radius = before.radius
    # Neighbouring whole numbers must stay neighbours, and so must the cells of a coarse bucket.
    steps = np.maximum(steps, widths_of(least))
    scale = np.maximum(scale, np.minimum(steps, 1e302 * radius) * (1.5 / radius))
    return Resolution(origin, scale, radius, varying, round(repeats), flags)


def levels_at(resolution: Resolution, current: Ints, least: Ints, roomy: bool) -> Ints:
    """The grid for a resolution: `current` itself if that is near enough, and none below `least`.

    Cells that are finer than need be cost only time, so a `roomy` tree keeps them.
    """
    radius = resolution.radius
    share = radius / (
        RADIUS_CELLS if len(current) <= 3 else 1.8 if radius <= _WIDEST_CHOSEN else 2.5
    )
    levels, changed = _levels(resolution.scale, resolution.varying, share, current, least, roomy)
    return levels if changed else current


def _ramp(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0.0), 1.0)


def _repeats(counts: Ints, points_each: float) -> float:
    """From how often each distinct row was sampled, when each stands for `points_each` points.

    A few rows that repeat are spots, and each is a cluster. Many are points that were sent again,
    and are no more evidence for that.
    """
    if len(counts) < 100 or counts.max() == 1:
        return 1.0
    mean = float(counts[counts <= 4 * np.sort(counts)[len(counts) // 2]].mean())
    rate = min(2 * (mean - 1), mean)  # of a Poisson count that has this mean when it is not 0
    return max(rate * points_each, 1.0)


def _usual_radius(
    rows: Floats, repeats: Ints, origin: Floats, scale: Floats, d: int, cells: int
) -> float:
    """The radius at which the denser part of the window comes to about `cells` cells."""
    rank = max(2, round((6, 14, 34)[min(d, 3) - 1] * int(repeats.sum()) / cells))
    step = math.ceil(len(rows) / _PROBES)
    index = index_of(rows, origin, scale, 0.01, descend=len(scale) <= 3)
    radii = neighbours(index, np.ones_like(repeats), rows[::step].copy(), mass=rank + 1).radii
    # A spot that repeats needs no neighbours to be dense, and should not be blurred into them.
    radii[repeats[::step] > rank] /= 6
    radii.sort()
    return float(radii[len(radii) * 3 // 10])


@kernel
def _steadied(medians: Floats, spreads: Floats, before: Floats) -> tuple[Floats, Ints]:
    scale, varying = np.empty(len(before)), np.empty(len(before), np.int64)
    widest, count = 0.0, 0
    for spread in spreads:
        widest, count = max(widest, spread), count + (spread > 0)
    for j in range(len(scale)):
        scale[j], varying[j], spread = before[j], spreads[j] > 0, spreads[j]
        if varying[j] and count <= 3:
            # Shapes in a plane or in space keep their proportions, unless those are extreme.
            spread *= max(min(widest / spread, _ALIKE**2 * (spread / widest)), 1.0)
        if varying[j] and not 1 / _SLACK < spread / before[j] < _SLACK:
            scale[j] = max(spread, 1e-290)
        elif before[j] == 0:
            scale[j] = max(abs(medians[j]), 1e-290) if medians[j] else 1.0
    return scale, varying


@kernel
def _levels(
    scale: Floats, varying: Ints, share: float, current: Ints, least: Ints, roomy: bool
) -> tuple[Ints, bool]:
    levels, changed = np.empty(len(scale), np.int64), False
    for j in range(len(scale)):
        # A constant is kept to many digits, since that adds no cells.
        exact = max(np.log2(scale[j] * share) - (0 if varying[j] else 40), FINEST, least[j])
        levels[j] = signed(np.floor(exact + 0.5))
        changed |= current[j] < least[j]
        changed |= varying[j] > 0 and current[j] > exact + 0.8
        changed |= varying[j] > 0 and not roomy and current[j] < exact - 0.8
    return levels, changed
