"""The density at each cell, and the level below which a cell is noise.

A height is the logarithm of a density. It is taken in the data's own dimension, which for a
curve or a sheet is lower than the number of fields.
"""

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints, unsigned
from shoal.engine.cds.index import Places, Singles
from shoal.engine.jit import kernel
from shoal.schemas.outputs.clusters import NOISE

TAPER = 0.6  # a point at the rim of a neighbourhood counts this much less than one at its centre
LEAST_POINTS = 5  # of a cluster

# Differences of height. Each grows with the dimension, as the same spacing then spans more.
_ABOVE_BACKGROUND, _ABOVE_A_DIMENSION = 1.3, 0.25
_CORE, _CORE_A_DIMENSION = 1.2, 0.6
_TAIL, _TAIL_A_DIMENSION = 4.0, 0.7


def neighbourhood_points(points: int, grain: int, dimensions: int, flags: int) -> int:
    """More points measure a density better, and fewer keep near clusters apart.

    On a line one chance gap cuts a cluster in two; in many dimensions a few points reach far.
    """
    size = max(10.6 * (points / grain / 1000) ** 0.29, 7)
    if dimensions - flags == 1 and flags <= 3:
        size *= 2.5
    elif dimensions > 3:
        size = min(0.7 * size, 7 if grain == 1 else 6)
    return max(LEAST_POINTS, round(min(size, points / grain / 5))) * grain


@kernel
def heights(
    radii: Floats, masses: Floats, moments: Floats, weights: Ints, grain: int, dimensions: int
) -> tuple[Floats, float]:
    """Each cell's height, and the data's own dimension."""
    share = held = 0.0
    for i in range(len(weights)):
        if masses[i] > weights[i]:
            share += min(weights[i], 4 * grain) * moments[i] / (masses[i] - weights[i])
            held += min(weights[i], 4 * grain)
    # In a ball of D dimensions, the mean squared distance is D / (D + 2) of the squared radius.
    share = min(share / held, 0.99) if held else 0.5
    dimension = min(max(2 * share / (1 - share), 1.0), dimensions)
    height = np.empty(len(weights))
    for i in range(len(weights)):
        height[i] = np.log(masses[i] - TAPER * moments[i]) - dimension * np.log(radii[i])
    return height, dimension


@kernel
def close_heights(
    starts: Ints,
    links: Places,
    squares: Singles,
    masses: Floats,
    moments: Floats,
    weights: Ints,
    height: Floats,
    dimension: float,
) -> Floats:
    """Heights, lowered where all neighbours lie at the rim: beside a cluster, not in it."""
    close = np.empty(len(height))
    evenly = 8 / ((dimension + 2) * (dimension + 4)) / (1 - TAPER * dimension / (dimension + 2))
    for i in range(len(height)):
        near = linked = 0.0
        for link in range(unsigned(starts[i]), unsigned(starts[i + 1])):
            weight = weights[unsigned(links[link])]
            near, linked = near + weight * (1 - squares[link]) ** 2, linked + weight
        share = max(near / linked, weights[i] / masses[i]) / (1 - TAPER * moments[i] / masses[i])
        close[i] = height[i] + (np.log(share / evenly) if share < evenly else 0.0)
    return close


@kernel
def without_noise(
    peaks: Ints,
    passes: Floats,
    height: Floats,
    close: Floats,
    weights: Ints,
    dimension: float,
    background: float,
) -> tuple[Ints, Floats]:
    """Each cell's peak or noise, and how many times too sparse for its cluster the cell is.

    A cluster reaches down to a few times the `background`, but always keeps its core, and never
    takes in what is far sparser than itself. One that does not stand out is background too.
    """
    n = len(peaks)
    usual, held = np.zeros(n), np.zeros(n)
    for i in range(n):
        # Weighted by closeness, so that the noise around a cluster says little about it.
        weight = weights[i] * np.exp(max((height[i] - height[peaks[i]]) / dimension, -200.0))
        usual[peaks[i]] += weight * height[i]
        held[peaks[i]] += weight
    highest, groups, points = -np.inf, 0, 0
    for i in range(n):
        points += weights[i]
        if held[i]:
            usual[i] /= held[i]
            highest, groups = max(highest, usual[i]), groups + 1
    above = max(_ABOVE_BACKGROUND, _ABOVE_A_DIMENSION * dimension)
    # Few points leave only small voids, which overstates their background.
    floor = background + above + np.log(points / (points + 200))
    faint = background + 0.8 * above + np.log(points / (points + 25))
    cuts, sizes = np.empty(n), np.zeros(n, np.int64)
    for i in range(n):
        if held[i]:
            # A void around a sparse group shows that the background does not reach it.
            outdone = usual[i] < highest - above
            alone = outdone and passes[i] < usual[i] - above
            cuts[i] = min(floor, usual[i] - max(_CORE, _CORE_A_DIMENSION * dimension))
            cuts[i] = min(cuts[i], passes[i] + above) if alone else cuts[i]
            cuts[i] = max(cuts[i], usual[i] - _TAIL - _TAIL_A_DIMENSION * dimension)
            # Like clusters that fill the box between them leave no voids, yet are no background.
            if (groups == 1 or outdone) and not alone and usual[i] < faint:
                cuts[i] = np.inf
    for i in range(n):
        sizes[peaks[i]] += weights[i] * (close[i] >= cuts[peaks[i]])
    labels, sparseness = np.empty(n, np.int64), np.empty(n)
    for i in range(n):
        peak = peaks[i]
        cut = cuts[peak] if sizes[peak] >= LEAST_POINTS else height[peak] + 0.1
        sparseness[i] = np.exp(min((cut - close[i]) / dimension, 200.0))
        labels[i] = peak if sparseness[i] <= 1 else NOISE
    return labels, sparseness
