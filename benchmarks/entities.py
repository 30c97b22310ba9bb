"""Entity resolution with the defaults: quality on labelled sets, and speed beside Splink."""

import argparse
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks import public_records
from benchmarks.public_records import renamed, shuffled
from benchmarks.report import table
from shoal.engine import EntityResolver
from training.generated_records import by_source, people, songs, variants

BATCH = 500


def pair_scores(found, truth):
    """Pairwise F1, precision and recall."""

    def pairs(labels):
        return sum(count * (count - 1) // 2 for count in Counter(labels).values())

    both, ours, theirs = pairs(zip(found, truth, strict=True)), pairs(found), pairs(truth)
    return 2 * both / max(ours + theirs, 1), both / max(ours, 1), both / max(theirs, 1)


def resolve(records, unique, **settings):
    """The resolver, each record's entity, and records per CPU-second."""
    rows = [(record.source, str(i), record.fields) for i, record in enumerate(records)]
    resolver = EntityResolver({r.source for r in records} if unique else (), **settings)
    start = time.process_time()
    for first in range(0, len(rows), BATCH):
        resolver.upsert_many(rows[first : first + BATCH])
    found = [resolver.entity_of(source, id) for source, id, _ in rows]
    return resolver, found, len(rows) / (time.process_time() - start)


def generated_sets():
    yield "Songs in six sources", list(songs(20_000)), True
    yield "Songs, one source after another", by_source(list(songs(20_000))), True
    yield "People", people(5000, 0.3), False
    yield "People in groups of dozens", people(500, 0.5, most=40), False
    yield "Relatives at one address", people(5000, 0.2, household=4), False
    yield "Relatives, rare duplicates", people(5000, 0.02, household=4), False
    yield "Relatives, no duplicates", people(5000, 0, household=4), False
    yield "Product variants", variants(5000, 0.2), False
    yield "Product variants in two sources", variants(5000, 0.6, sources=2), True
    yield "Product variants, no duplicates", variants(5000, 0), False


def quality_row(name, records, unique, **settings):
    _, found, rate = resolve(records, unique, **settings)
    truth = [record.truth for record in records]
    scores = [f"{score:.3f}" for score in pair_scores(found, truth)]
    if len(set(truth)) == len(truth):
        alone = sum(count == 1 for count in Counter(found).values())
        scores = [f"{alone / len(found):.1%} unmerged", "", ""]
    return name, f"{len(records):,}", "yes" if unique else "no", *scores, f"{rate:,.0f}"


QUALITY = (
    "Set",
    "Records",
    "Declared unique",
    "Pairwise F1",
    "Precision",
    "Recall",
    "Records/CPU-s",
)


def milliseconds(call, items):
    """The median and the 99th percentile."""
    times = []
    for item in items:
        start = time.perf_counter()
        call(*item)
        times.append(1000 * (time.perf_counter() - start))
    return [f"{value:,.2f}" for value in np.percentile(times, (50, 99))]


def beside_splink(name, records):
    from benchmarks.entities_splink import SplinkJob

    truth, known, new = [r.truth for r in records], records[:-2000], records[-2000:]
    _, found, rate = resolve(records, unique=True)
    resolver = resolve(known, unique=True)[0]
    upserts = [(r.source, f"new{i}", r.fields) for i, r in enumerate(new)]
    one = milliseconds(resolver.upsert, upserts)
    yield name, "Shoal", f"{pair_scores(found, truth)[0]:.3f}", f"{rate:,.0f}", *one
    start = time.process_time()
    job = SplinkJob(records)
    scores = [pair_scores(job.entities(0.5), truth)[0]]
    rate = len(records) / (time.process_time() - start)
    scores += (pair_scores(job.entities(threshold), truth)[0] for threshold in (0.1, 0.9, 0.99))
    one = milliseconds(job.score_one, enumerate(new[:30], len(records)))
    yield name, "Splink", f"{max(scores):.3f}", f"{rate:,.0f}", *one


def embedding_rows(data):
    products = shuffled(public_records.shops(data / "entities/abt_buy", ("abt", "buy"), "|"))
    yield quality_row("Abt-Buy", products, True)
    yield quality_row("Abt-Buy, `name: embedding`", products, True, fields={"name": "embedding"})


def are_unique(records):
    return len({record.source for record in records}) > 1


def steadiness_row(name, records):
    variations = shuffled(records, 1), by_source(shuffled(records, 2)), renamed(records)
    return name, *(quality_row(name, varied, are_unique(records))[3] for varied in variations)


def forecasts(records):
    """For records that are held back: the best match's probability, and whether it is right."""
    held = min(len(records) // 10, 400)
    known = records[held:]
    resolver = resolve(known, are_unique(records))[0]
    for record in records[:held]:
        for match in resolver.matches(record.fields, 1):
            truths = [known[int(member.id)].truth for member in match.entity.members]
            yield match.probability, truths.count(record.truth) / len(truths)


def calibration_rows(sets):
    stated, right = np.array([one for records in sets.values() for one in forecasts(records)]).T
    edges = 0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1
    for band, (low, high) in enumerate(pairwise(edges)):
        inside = np.digitize(stated, edges[1:-1]) == band
        means = (f"{values[inside].mean():.3f}" for values in (stated, right))
        yield f"{low} to {high}", f"{inside.sum():,}", *means


def judge_on(sets, method):
    rows = [quality_row(name, records, are_unique(records)) for name, records in sets.items()]
    rows += (quality_row(*harder) for harder in public_records.harder_sets(sets))
    note = "Nothing is fitted on these sets, but the generators were written with them in view."
    table("Public records", f"{method} {note} {public_records.CREDITS}", QUALITY, rows)
    table(
        "Arrival order and field names",
        "Pairwise F1 of the same sets. Where a set has one source, both orders are random.",
        ("Set", "Another order", "One source after another", "Meaningless field names"),
        [steadiness_row(*one) for one in sets.items()],
    )
    table(
        "Calibration",
        "A tenth of each of those sets, at most 400 records, is held back and given to `matches`. "
        "A best match is right by the share of its members that are the same thing.",
        ("Probability", "Records", "Mean stated", "Right"),
        list(calibration_rows(sets)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the public sets")
    parser.add_argument("--plots", type=Path, help="not used")
    parser.add_argument("--embeddings", action="store_true", help="only that kind; needs --data")
    args = parser.parse_args()
    resolve(list(songs(1000)), unique=True)  # compiles
    if args.embeddings:
        table("The embedding kind", public_records.CREDITS, QUALITY, embedding_rows(args.data))
        return
    print("## Entities\n")
    method = f"One pass in batches of {BATCH}, with no labels and no settings but `unique_sources`."
    table("Generated records", method, QUALITY, [quality_row(*s) for s in generated_sets()])
    races = [("5,000 generated songs", list(songs(5000)))]
    if args.data:
        sets = public_records.public_sets(args.data)
        judge_on(sets, method)
        races.append(("MusicBrainz", sets["MusicBrainz"]))
    table(
        "Beside Splink",
        "Splink runs on DuckDB with a model written for songs, and gets the best F1 of four "
        "thresholds, picked on the labels. Its whole job is cleaning, training, scoring and "
        "clustering once. For one new record, Shoal's `upsert` decides, stores and returns the "
        "changes; Splink's `predict_between` only scores it.",
        (
            "Set",
            "Tool",
            "Pairwise F1",
            "Whole job, records/CPU-s",
            "One record, median ms",
            "p99 ms",
        ),
        [row for race in races for row in beside_splink(*race)],
    )


if __name__ == "__main__":
    main()
