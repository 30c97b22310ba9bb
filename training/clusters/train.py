"""Makes the cluster rule from seeds: `make train`.

Which groups meet depends on the rule's own verdicts. So it is fitted in stages, and the truth
steers the joining less in each.
"""

import argparse
import pickle
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from shoal.engine.cds.density.network import JOIN, NOISE, PATH, Rule
from training.clusters import problems
from training.clusters.harvest import Examples, examples_of, lesson_of

_STAGES = (0.1, 1.0), (0.2, 0.1), (0.7, 0.03)  # the share of the steps, and the guidance
_TOGETHER = 50  # problems in a file


def _write_lessons(folder: Path, first_seed: int) -> Path:
    path, seeds = folder / str(first_seed), range(first_seed, first_seed + _TOGETHER)
    if not path.exists():
        path.write_bytes(pickle.dumps([lesson_of(problems.make(seed)) for seed in seeds]))
    return path


def _joined(parts: tuple[Examples, ...] | list[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _read_examples(rule: Rule, stage: int, path: Path) -> list[Examples]:
    rng, guidance = np.random.default_rng([stage, int(path.name)]), _STAGES[stage][1]
    lessons = pickle.loads(path.read_bytes())
    found = [
        examples_of(one, rule, guidance * 2 * rng.random() + (not stage), rng) for one in lessons
    ]
    return list(map(_joined, zip(*found, strict=True)))


def train(folder: Path, count: int, steps: int) -> Rule:
    from training.clusters.fitting import first_network, fit  # the workers do without JAX

    rng, earlier = np.random.default_rng(0), []
    rule = Rule(first_network(JOIN, rng), first_network(NOISE, rng))
    with ProcessPoolExecutor(None, get_context("spawn"), threadpool_limits, (1,)) as pool:
        paths = list(pool.map(partial(_write_lessons, folder), range(0, count, _TOGETHER)))
        for stage, (share, _) in enumerate(_STAGES):
            found = pool.map(partial(_read_examples, rule, stage), paths)
            joins, noise = map(_joined, zip(*found, strict=True))
            join, loss = fit(rule.join, _joined([joins, *earlier]), round(share * steps), rng)
            rule, earlier = Rule(join, rule.noise), [joins] * (stage > 0)
            print(f"stage {stage}: {len(joins.truth):,} pairs, loss {loss:.4f}", flush=True)
    network, loss = fit(rule.noise, noise, steps // 2, rng)
    print(f"noise: {len(noise.truth):,} nodes, loss {loss:.4f}")
    return Rule(rule.join, network)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=30_000)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="a folder in which to reuse the graphs")
    parser.add_argument("--out", type=Path, default=PATH)
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        np.savez(
            given.out, **train(given.keep or Path(folder), given.problems, given.steps)._asdict()
        )


if __name__ == "__main__":
    main()
