import itertools
import math
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from shoal.engine import StreamClusterer
from shoal.engine.cds.density.search import blocks_of, nearest, neighbours
from shoal.engine.cds.tree.cell_tree import CellTree, log_box, skew
from shoal.engine.cds.tree.granularity import cells_if_refined, is_crowded, may_refine
from shoal.engine.cds.tree.grid import snap, tally, thin

SEEDS = range(12)


def awkward(rng, n, d):
    """Heavy tails, repeats, both signs and a few extremes."""
    points = (rng.standard_cauchy((n, d)) * 10.0 ** rng.integers(-2, 3)).round(rng.integers(4))
    points[rng.integers(n, size=3), rng.integers(d, size=3)] = [1e300, -1.7e308, 5e-324]
    return points


def tree_of(buckets, levels):
    tree = CellTree.empty(levels, len(buckets))
    for bucket, points in enumerate(buckets):
        tree = tree.with_bucket(bucket, *tally(snap(points, levels), np.ones(len(points), int)))
    return tree


def assert_same(tree, other):
    for mine, theirs in zip(tree, other, strict=True):
        np.testing.assert_array_equal(mine, theirs)


@pytest.mark.parametrize("seed", SEEDS)
def test_leaves_are_the_non_empty_cells_in_ascending_order(seed):
    rng = np.random.default_rng(seed)
    d = int(rng.integers(1, 6))
    levels = rng.integers(-3, 4, d)
    buckets = [rng.standard_cauchy((300, d)).round(1) for _ in range(3)]

    def interval(value, level):
        return math.floor(Fraction(value) / Fraction(2) ** level + Fraction(1 + level % 2, 3))

    counts = [
        Counter(tuple(map(interval, p, levels.tolist(), strict=True)) for p in b) for b in buckets
    ]
    cells = sorted(set().union(*counts))
    tree = tree_of(buckets, levels)
    assert [tuple(row) for row in tree.intervals] == cells
    assert tree.counts.tolist() == [[count[cell] for count in counts] for cell in cells]
    assert tree.totals.tolist() == tree.counts.sum(axis=1).tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_tally_sorts_and_counts_any_numbers(seed):
    rng = np.random.default_rng(seed)
    rows = awkward(rng, 2000, seed % 4 + 1).repeat(rng.integers(1, 3, 2000), axis=0) + 0.0
    cells, counts = tally(rows, np.full(len(rows), 2))
    expected = sorted(Counter(map(tuple, rows)).items())
    assert list(zip(map(tuple, cells), counts // 2, strict=True)) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_coarsening_and_merging_are_exact(seed):
    rng = np.random.default_rng(seed)
    left, right = ([awkward(rng, 200, 3) for _ in range(2)] for _ in range(2))
    fine, other = rng.integers(-8, 3, (2, 3))
    coarse = fine + rng.integers(0, 30, 3)
    assert_same(tree_of(left, fine).coarsened(coarse), tree_of(left, coarse))
    both = [np.concatenate(pair) for pair in zip(left, right, strict=True)]
    merged = tree_of(left, fine).merged(tree_of(right, other))
    assert_same(merged, tree_of(both, np.maximum(fine, other)))


def test_halving_joins_cells_on_both_sides_of_zero():
    points = np.array(list(itertools.product([-1.0, 1.0], repeat=8)))
    assert len(tree_of([points], np.zeros(8, int)).coarsened(np.full(8, 3)).cells) == 1


def test_cells_that_empty_are_freed():
    model = StreamClusterer(100, cell_size=1, threshold=0.1)
    model.partial_fit(np.arange(200.0).reshape(100, 2))
    assert len(model.tree.cells) == 100
    model.partial_fit(np.full((100, 2), 0.5))
    assert model.tree.counts.tolist() == [[10] * 10]


@pytest.mark.parametrize("seed", SEEDS)
def test_thinning_keeps_the_total_and_every_heavy_cell(seed):
    rng = np.random.default_rng(seed)
    counts = rng.geometric(0.3, rng.integers(1, 200))
    cells = np.arange(len(counts), dtype=float)[:, None]
    kept, weights = thin(cells, counts, rng.permutation(len(cells)), 7, seed)
    assert weights.sum() == counts.sum() and weights.min() > 0
    found = dict(zip(kept[:, 0], weights, strict=True))
    assert all(found[cell] == counts[cell] for cell in np.flatnonzero(counts >= 7))
    assert len(kept) <= (counts >= 7).sum() + counts[counts < 7].sum() // 7 + 1


@pytest.mark.parametrize("seed", SEEDS)
def test_neighbours_are_those_of_brute_force(seed):
    rng = np.random.default_rng(seed)
    n, d = int(rng.choice([1, 9, 300, 1500])), int(rng.choice([1, 2, 3, 20]))
    points, queries = (rng.standard_t(3, (size, d)).round(2) for size in (n, 70))
    blocks, order = blocks_of(points)
    points = points[order]
    for asked, own, (found, squares) in (
        (queries, 0, nearest(blocks, queries, 5)),
        (points, 1, neighbours(blocks, 5)),
    ):
        all_squares = ((asked[:, None] - points) ** 2).sum(axis=2)
        least = np.sort(all_squares, axis=1)[:, own : 5 + own]
        np.testing.assert_allclose(squares, least, rtol=3e-3, atol=1e-8)
        np.testing.assert_allclose(np.take_along_axis(all_squares, found, 1), least, 3e-3, 1e-8)
        assert not own or (found != np.arange(n)[:, None]).all()


def defined_skew(box):
    """Definition 7, over every cell of the box."""
    return np.abs(box - box.mean()).sum() / (2 * box.sum())


def random_box(seed, points):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(16 * 16, 0.2))
    box = rng.multinomial(points, shares).reshape(16, 16)
    box[0, 0] += 1
    box[-1, -1] += 1
    return box


def our_skew(box):
    cells = np.argwhere(box).astype(float, order="C")
    return skew(box[box > 0], log_box(cells, np.zeros(2, int)))


@pytest.mark.parametrize("seed", SEEDS)
def test_theorem_1_cells_above_the_mean_suffice(seed):
    box = random_box(seed, 3000)
    assert our_skew(box) == pytest.approx(defined_skew(box))


@pytest.mark.parametrize("seed", SEEDS)
def test_theorem_2_skew_is_the_empty_share_when_cells_outnumber_points(seed):
    box = random_box(seed, 200)
    assert our_skew(box) == pytest.approx((box == 0).mean())


@pytest.mark.parametrize("seed", SEEDS)
def test_theorem_3_a_finer_partition_is_no_less_skewed(seed):
    box = random_box(seed, 1000)
    coarser = [box.reshape(n, 16 // n, n, 16 // n).sum(axis=(1, 3)) for n in (2, 4, 8, 16)]
    skews = [our_skew(each) for each in coarser]
    assert skews == sorted(skews) and skews[0] < skews[-1]


def test_algorithm_3_uses_lambda_and_eta():
    cells = np.argwhere(np.ones((10, 10))).astype(float, order="C")
    counts, levels = np.full(100, 50), np.zeros(2, int)
    assert cells_if_refined(cells, counts, levels) == pytest.approx(400)
    assert may_refine(cells, counts, levels, room=551)
    assert not may_refine(cells, counts, levels, room=549)
    assert is_crowded(91, room=100) and not is_crowded(89, room=100)


def test_the_estimate_lets_many_dimensions_refine():
    cells, counts = tally(
        np.random.default_rng(0).integers(4, size=(500, 34)) * 1.0, np.ones(500, int)
    )
    assert may_refine(cells, counts * 2, np.zeros(34, int), room=2000)
