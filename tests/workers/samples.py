"""Small inputs whose right answers are known by construction."""

import json
import random
from pathlib import Path

from shoal.schemas.formats import Refused
from shoal.workers.cli.support.inputs import open_undescribed

SYLLABLES = ["ka", "lo", "mi", "ne", "ru", "ta", "vo", "zi", "ber", "gan", "hol", "mär", "son"]


def people(count, seed=0):
    rng = random.Random(seed)

    def word():
        return "".join(rng.choices(SYLLABLES, k=4)).title()

    return [
        {
            "name": f"{word()} {word()}",
            "street": f"{rng.randint(1, 99)}, {word()} Road",
            "born": f"19{rng.randint(50, 99)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
            "balance": rng.randint(10, 3000) + rng.choice((0.25, 0.5, 0.75)),
        }
        for _ in range(count)
    ]


def numbered(rows, name="id", prefix="r"):
    return [{name: f"{prefix}{number}", **row} for number, row in enumerate(rows, 1)]


def two_blobs(count, seed=0):
    """Even rows belong to one, and odd rows to the other."""
    rng = random.Random(seed)
    return [
        {"x": round(rng.gauss(row % 2 * 50, 1), 3), "y": round(rng.gauss(row % 2 * 30, 1), 3)}
        for row in range(count)
    ]


def assert_two_blobs(labels):
    even, odd = (set(labels[start::2]) - {"-1"} for start in (0, 1))
    assert len(even) == len(odd) == 1
    assert even != odd
    assert labels.count("-1") < len(labels) / 4


def groups(pairs):
    """The members that share each entity, whatever the entities are called."""
    members = {}
    for member, entity in pairs:
        members.setdefault(entity, set()).add(member)
    return {frozenset(group) for group in members.values()}


def read(path, **options):
    """A file's records, with the cause in the place of each bad row."""
    file = open_undescribed(str(path), options)
    file.take_as_records()
    rows = [row for chunk in file.chunks() for row in chunk.parsed]
    return [row.cause if isinstance(row, Refused) else row for row in rows]


def topic(name, folder="out"):
    return [json.loads(line) for line in Path(folder, f"{name}.jsonl").read_bytes().splitlines()]


def latest(name, folder="out"):
    values = {message["key"]: message["value"] for message in topic(name, folder)}
    return {key: value for key, value in values.items() if value is not None}
