"""The cluster rule can be made again: its problems repeat, and it can judge new ones."""

import numpy as np
import pytest

from shoal.engine.cds.density.network import PATH, shipped
from training.clusters import problems
from training.clusters.harvest import examples_of, lesson_of


@pytest.mark.parametrize("sort", problems.SORTS)
def test_a_seed_gives_one_problem_with_finite_examples(sort):
    problem = problems.make(10**6, sort)
    np.testing.assert_array_equal(problem.values, problems.make(10**6, sort).values)
    joins, noise = examples_of(lesson_of(problem), shipped(), 0.5, np.random.default_rng(0))
    assert len(noise.truth)
    assert all(np.isfinite(column).all() for column in (*joins, *noise))


def test_the_rule_is_plain_arrays():
    with np.load(PATH, allow_pickle=False) as arrays:
        parts = [array[name] for array in arrays.values() for name in array.dtype.names]
    assert parts and all(np.isfinite(part).all() for part in parts)
