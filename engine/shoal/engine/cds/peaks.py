"""Clusters with no threshold: the peaks of the density that a real valley keeps apart."""

import math

import numpy as np

from shoal.engine.cds.arrays import Floats, Ints
from shoal.engine.cds.search import Graph
from shoal.engine.compiled import kernel

P = dict(k=1.6, k0=-0.6, smooth=1.0, a=0.3, z=2.0, gap=0.3, bgq=0.5, bgc=1.4, own=1.2, far=3.0, fard=0.7, keep=0.75, hard=1.1)


def neighbourhood_points(points: int, grain: int) -> int:
    return max(4, round(P['k'] * math.log(max(points / grain, 1)) + P['k0'])) * grain


def find_peaks(
    graph: Graph, weights: Ints, grain: int, buckets: int, dimensions: int, before: Ints
) -> tuple[Ints, Floats]:
    """Each cell's peak, and its sparseness, which is above 1 for noise."""
    raw, height, variance, dimension = _heights(*graph, weights, grain, buckets, dimensions, P['smooth'])
    basin, passes, ends = _basins(graph.starts, graph.links, graph.squares, height, P['gap'])
    peak = _join(basin, np.argsort(-passes), passes, ends, height, variance, weights, before, 5 * grain, P['a'], P['z'], P['keep'], P['hard'])
    sparse = _sparseness(peak, np.argsort(raw), raw, height, weights, dimension, P['bgq'], P['bgc'], P['own'], P['far'], P['fard'])
    return peak, sparse


@kernel
def _heights(starts, links, squares, radii, masses, moments, weights, grain, buckets, dimensions, smooth):
    n = len(weights)
    share = held = 0.0
    for i in range(n):
        own = min(weights[i], grain)
        others = masses[i] - own
        if others > 0:
            share += min(weights[i], 4 * grain) * moments[i] / others
            held += min(weights[i], 4 * grain)
    share = min(share / held, 0.99) if held else 0.5
    dimension = min(max(2 * share / (1 - share), 1.0), dimensions)
    raw, height, variance = np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        raw[i] = np.log(masses[i] - 0.6 * moments[i]) - dimension * np.log(radii[i])
        cells = starts[i + 1] - starts[i]
        variance[i] = min(grain, 1 + cells * buckets * (grain**2 - 1) / (6 * masses[i])) / masses[i]
    for i in range(n):
        total = held = 0.0
        for link in range(starts[i], starts[i + 1]):
            j = links[link]
            w = weights[j] / masses[j] * (1 - 0.6 * squares[link])
            total += w * raw[j]
            held += w
        height[i] = raw[i] + smooth * (total / held - raw[i])
        height[i] = min(height[i], raw[i] + 2 * np.sqrt(variance[i]))
    return raw, height, variance, dimension


@kernel
def _basins(starts, links, squares, height, gap):
    n = len(height)
    basin = np.empty(n, np.int64)
    for i in range(n):
        basin[i], best = i, -1.0
        for link in range(starts[i], starts[i + 1]):
            j = links[link]
            if height[j] > height[i] or (height[j] == height[i] and j < i):
                slope = (height[j] - height[i]) / (squares[link] + 0.01)
                if slope > best:
                    basin[i], best = j, slope
    for i in range(n):
        basin[i] = root(basin, i)
    passes, ends = np.empty(len(links)), np.empty((len(links), 2), np.int32)
    size = 0
    for i in range(n):
        first = size
        for link in range(starts[i], starts[i + 1]):
            j = links[link]
            if basin[j] != basin[i]:
                level = min(height[i], height[j]) - gap * squares[link]
                place = first
                while place < size and basin[ends[place, 1]] != basin[j]:
                    place += 1
                if place == size or level > passes[place]:
                    passes[place], ends[place, 0], ends[place, 1] = level, i, j
                size += place == size
    return basin, passes[:size], ends[:size]


@kernel
def root(parent: Ints, i: int) -> int:
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


@kernel
def _join(basin, order, passes, ends, height, variance, weights, before, least, a, z, keep, hard):
    n = len(basin)
    mass = np.zeros(n, np.int64)
    for i in range(n):
        mass[basin[i]] += weights[i]
    for p in order:
        i, j = ends[p, 0], ends[p, 1]
        high, low = root(basin, np.int64(i)), root(basin, np.int64(j))
        if high == low:
            continue
        if height[high] < height[low]:
            high, low = low, high
        needed = a + z * np.sqrt(variance[low] + (variance[i] + variance[j]) / 2)
        if before[high] >= 0:
            needed *= keep if before[low] >= 0 and before[low] != before[high] else hard
        if height[low] - passes[p] < needed or min(mass[low], mass[high]) < least:
            basin[low] = high
            mass[high] += mass[low]
    for i in range(n):
        basin[i] = root(basin, i)
    return basin


@kernel
def _sparseness(peak, order, raw, height, weights, dimension, bgq, bgc, own, far, fard):
    n = len(peak)
    mass, seen, usual = np.zeros(n), np.zeros(n), np.zeros(n)
    total = 0.0
    for i in range(n):
        mass[peak[i]] += weights[i]
        total += weights[i]
    base, skipped = raw[order[0]], 0.0
    for i in order:
        base = raw[i]
        skipped += weights[i]
        if skipped > 0.005 * total:
            break
    volume = np.empty(n)
    whole = 0.0
    for i in range(n):
        volume[i] = weights[i] * np.exp(min(base - raw[i], 0.0))
        whole += volume[i]
    background, covered = 0.0, 0.0
    for i in order:
        if covered <= bgq * whole:
            background = raw[i]
        covered += volume[i]
        if seen[peak[i]] <= 0.7 * mass[peak[i]]:
            usual[peak[i]] = raw[i]
        seen[peak[i]] += weights[i]
    sparse = np.empty(n)
    for i in range(n):
        top = usual[peak[i]]
        cut = max(min(background + bgc, top - own * max(1.0, dimension / 2)), top - far - fard * dimension)
        sparse[i] = np.exp(min((cut - raw[i]) / dimension, 200.0))
    return sparse
