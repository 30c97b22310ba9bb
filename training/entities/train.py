"""Makes the entity prior from seeds: `make train`.

A pair's context depends on the prior's own verdicts. So it is fitted in stages, and each stage
surveys every problem again with the prior that the last one made.
"""

import argparse
import pickle
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from shoal.engine.scmr.constants import ROUNDS
from shoal.engine.scmr.learn.prior import PATH, Arrays, Prior
from training.entities import harvest, problems
from training.entities.examples import Examples, examples_of, join
from training.entities.harvest import Lesson
from training.entities.language import spread
from training.entities.problems import Problem
from training.generated_records import Labelled

# The share of the problems, and their least and most records
_SIZES = (0.2, 2, 6), (0.25, 6, 100), (0.535, 100, 2500), (0.015, 2500, 40_000)
_STAGES = (0.1, 5e-3), (0.15, 5e-3), (0.25, 4e-3), (0.5, 3e-3)  # the share of the steps, and pace
_ALONE = 4  # of a problem's contrasts are also problems of their own
_EXCERPTED = 2  # of its records
_TOGETHER = 25  # problems in a file


def _excerpts(whole: Labelled, rng: Random) -> Iterator[tuple[Labelled, ...]]:
    """Two views of one record, which share its first field or two others."""
    if len(whole.fields) > 2:
        names = list(whole.fields)
        shared = names[:1] if rng.random() < 0.6 else rng.sample(names, 2)
        views = []
        for share in (rng.choice((0.3, 1)), rng.choice((0, 0.3, 0.5))):
            kept = {n: v for n, v in whole.fields.items() if n in shared or rng.random() < share}
            views.append(whole._replace(source=rng.choice(("one", "other")), fields=kept))
        yield *views, *rng.choices(views, k=rng.choice((0, 0, 0, 1, 3)))


def _tiny_problems(problem: Problem, lesson: Lesson, rng: Random) -> Iterator[Problem]:
    """A stream's first records are seldom alike, so pairs that are make problems of their own."""
    pairs, tiny = lesson.candidates.pairs, problem.contrasts[:_ALONE]
    for are_one in (False, False, True) if len(problem.records) > 30 else ():
        if some := list(pairs[(pairs["rank"] >= 0) & (lesson.are_one == are_one)][:50]):
            pair = rng.choice(some)
            others = rng.sample(range(len(problem.records)), rng.choice((0, 0, 1, 3)))
            slots = dict.fromkeys((pair["left"], pair["right"], *others))
            tiny.append(tuple(problem.records[slot] for slot in slots))
    for _ in range(_EXCERPTED):
        tiny += _excerpts(rng.choice(problem.records), rng)
    return (problem._replace(records=list(records), contrasts=[]) for records in tiny)


def _write_lessons(folder: Path, first_seed: int) -> Path:
    path, lessons = folder / str(first_seed), []
    if not path.exists():
        for seed in range(first_seed, first_seed + _TOGETHER):
            rng = Random(f"size {seed}")
            _, least, most = rng.choices(_SIZES, [share for share, _, _ in _SIZES])[0]
            problem = problems.make(seed, round(spread(rng, least, most)))
            lessons.append(lesson := harvest.lesson_of(problem))
            lessons += map(harvest.lesson_of, _tiny_problems(problem, lesson, rng))
        path.write_bytes(pickle.dumps(lessons))
    return path


def _read_examples(arrays: Arrays, stage: int, path: Path) -> Examples:
    rng, prior = np.random.default_rng([stage, int(path.name)]), Prior(arrays)
    lessons = pickle.loads(path.read_bytes())
    return join([examples_of(lesson, prior, min(stage, ROUNDS), rng) for lesson in lessons])


def train(folder: Path, count: int, steps: int) -> Arrays:
    from training.entities.fitting import first_arrays, fit  # the workers do without JAX

    rng = np.random.default_rng(0)
    with ProcessPoolExecutor(None, get_context("spawn"), threadpool_limits, (1,)) as pool:
        paths = list(pool.map(partial(_write_lessons, folder), range(0, count, _TOGETHER)))
        survey = pickle.loads(paths[0].read_bytes())[0].surveyor.survey(None)
        arrays = first_arrays(survey.whole.shape[-1], survey.fields.shape[-1], rng)
        for stage, (share, pace) in enumerate(_STAGES):
            examples = join(list(pool.map(partial(_read_examples, arrays, stage), paths)))
            arrays, loss = fit(arrays, examples, round(share * steps), pace, rng)
            print(f"stage {stage}: {len(examples.truth):,} pairs, loss {loss:.4f}", flush=True)
    return arrays


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=4000)
    parser.add_argument("--steps", type=int, default=60_000)
    parser.add_argument("--keep", type=Path, help="a folder in which to reuse the labelled pairs")
    parser.add_argument("--out", type=Path, default=PATH)
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        np.savez(given.out, **train(given.keep or Path(folder), given.problems, given.steps))


if __name__ == "__main__":
    main()
