"""The prior can be made again: its problems repeat, and it can judge new ones."""

import numpy as np
import pytest

from shoal.engine.scmr.compare.features import Whole
from shoal.engine.scmr.compare.lexicon import shared_lexicon
from shoal.engine.scmr.learn.prior import PATH, shipped
from shoal.engine.scmr.state import new_state
from training.entities import harvest, problems


@pytest.mark.parametrize("world", problems.WORLDS, ids=lambda world: world.__name__)
def test_a_seed_gives_one_problem_that_the_prior_judges_better_than_similarity(world):
    ours = plain = 0
    for seed in range(10**6, 10**6 + 4):
        problem = problems.make(seed, 150, world)
        assert problem == problems.make(seed, 150, world)
        lesson = harvest.lesson_of(problem)
        shipped().install(s := new_state(0, shared_lexicon()))
        odds = shipped().fit(s, lesson.candidates, lesson.surveyor)
        similarity = lesson.candidates.pairs["whole"][:, Whole.SIMILARITY]
        ours += np.sum((odds > 0) != lesson.are_one)
        plain += np.sum((similarity > 0.5) != lesson.are_one)
    assert ours < plain


def test_the_prior_is_plain_arrays():
    with np.load(PATH, allow_pickle=False) as arrays:
        assert all(np.isfinite(array).all() for array in arrays.values())
