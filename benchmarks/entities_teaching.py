"""What answers to `review` add, also when they are few, wrong or one-sided."""

import argparse
import random
from pathlib import Path

import numpy as np

from benchmarks import public_records
from benchmarks.entities import are_unique, pair_scores, resolve
from benchmarks.report import table
from training.entities import problems

WAYS = {
    "No answers": (0,),
    "10": (10,),
    "100": (100,),
    "100, 5% wrong": (100, 0.05),
    "The yeses of 30": (30, 0, [True]),
    "The noes of 30": (30, 0, [False]),
}
HARD = (
    "Amazon-Google",
    "IMDb-TVDB",
    "RLdata 10000",
    "Senzing's truth set",
    "Chicago",
    "Cora",
    "Affiliations",
    "Shopee",
)


def taught(records, answers, slips=0.0, kept=(True, False)):
    """F1 after so many of the resolver's questions, of which the answers in `kept` are given."""
    resolver, rng = resolve(records, are_unique(records))[0], random.Random(0)
    for _ in range(answers // 5):
        for pair in resolver.review(5):
            sides = [(side.source, side.id) for side in (pair.left, pair.right)]
            are_one = len({records[int(id)].truth for _, id in sides}) == 1
            if (are_one := are_one != (rng.random() < slips)) in kept:
                resolver.decide("must-link" if are_one else "cannot-link", *sides)
    resolver.finish()
    found = [resolver.entity_of(record.source, str(i)) for i, record in enumerate(records)]
    return pair_scores(found, [record.truth for record in records])[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the public sets")
    parser.add_argument("--plots", type=Path, help="not used")
    data = parser.parse_args().data
    sets = {"Generated listings": problems.make(10**6 + 3, 2000, problems.Listings).records}
    if data:
        sets |= {n: records for n, records in public_records.public_sets(data).items() if n in HARD}
    rows = {
        name: [taught(records, *way) for way in WAYS.values()] for name, records in sets.items()
    }
    rows["Mean"] = np.mean(list(rows.values()), axis=0)
    table(
        "Teaching",
        "Pairwise F1 after `finish`, on sets that leave room. The questions are those of `review`, "
        "five at a time, and the true groups answer them. The answered pairs count too.",
        ("Set", *WAYS),
        [(name, *(f"{score:.3f}" for score in scores)) for name, scores in rows.items()],
    )


if __name__ == "__main__":
    main()
