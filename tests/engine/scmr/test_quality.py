"""The defaults, on generated records whose entities are known."""

import random
import uuid

import pytest

from shoal.engine import EntityResolver
from tests.engine.scmr.replica import Replica, pair_scores
from training.generated_records import by_source, people, songs, variants


def resolve(records, unique=False, **settings):
    resolver = EntityResolver({r.source for r in records} if unique else (), **settings)
    outputs = resolver.upsert_many((r.source, str(i), r.fields) for i, r in enumerate(records))
    return [resolver.entity_of(r.source, str(i)) for i, r in enumerate(records)], outputs


def with_bookkeeping(records):
    rng = random.Random(0)
    return [
        r._replace(
            fields=r.fields
            | {
                "guid": str(uuid.UUID(int=rng.getrandbits(128))),
                "updated_at": f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
                "status": rng.choice(["new", "open", "closed"]),
            }
        )
        for r in records
    ]


def in_a_field(name, value):
    """Families of three products that differ only in this field."""
    return [
        r._replace(fields={"title": f"{r.fields['title']} {family}", name: value(family, member)})
        for family, r in enumerate(songs(3000, seed=12))
        for member in range(3)
        if r.source == "label"
    ]


SETS = {
    "people": (lambda: people(1500, 0.3, seed=11), False),
    "a few people": (lambda: people(60, 0.3, seed=11), False),
    "groups of dozens": (lambda: people(200, 0.5, most=40, seed=11), False),
    "relatives": (lambda: people(1500, 0.3, household=4, seed=11), False),
    "relatives in two sources": (lambda: people(1500, 0.6, household=4, sources=2, seed=11), True),
    "variants": (lambda: variants(1500, 0.3, seed=11), False),
    "variants, source by source": (
        lambda: by_source(variants(1500, 0.6, sources=3, seed=11)),
        True,
    ),
    "bookkeeping fields": (lambda: with_bookkeeping(people(1500, 0.3, seed=11)), False),
    "songs": (lambda: list(songs(4000, seed=11)), True),
}


@pytest.mark.parametrize("name", SETS)
def test_duplicates_are_found(name):
    make, unique = SETS[name]
    records = make()
    precision, recall = pair_scores(resolve(records, unique)[0], [r.truth for r in records])
    assert precision > 0.95
    assert recall > 0.9


@pytest.mark.parametrize(
    "make",
    [
        lambda: people(2000, 0, seed=12),
        lambda: people(2000, 0, household=4, seed=12),
        lambda: variants(2000, 0, seed=12),
        lambda: in_a_field("litres", lambda family, member: (1.5, 1.7, 2.2)[member]),
        lambda: in_a_field("part_number", lambda family, member: f"KT{1000 + family}{member}"),
        lambda: [r for r in songs(8000, seed=12) if r.source == "label"],
    ],
)
def test_a_source_with_no_duplicates_stays_unmerged(make):
    found, _ = resolve(make())
    assert len(set(found)) > 0.99 * len(found)


def test_the_first_tracks_of_an_album_part_once_the_others_have_come():
    records = list(songs(20_000))
    precision, _ = pair_scores(resolve(records, True)[0], [r.truth for r in records])
    assert precision > 0.987  # with no second look, 0.981


def test_solidifying_costs_little_quality():
    records = list(songs(5000, seed=13))
    truth = [r.truth for r in records]
    _, recall = pair_scores(resolve(records, True)[0], truth)
    precision, solid_recall = pair_scores(resolve(records, True, window=500)[0], truth)
    assert precision > 0.97
    assert solid_recall > recall - 0.03


def test_fields_of_other_names_are_aligned_and_reported():
    records = list(songs(3000, seed=14))
    replica = Replica().read(resolve(records, True, fields={"title": "text", "artist": "name"})[1])
    mapped = {(event.source, event.field): event.to for event in replica.of_type("mapped")}
    assert mapped.keys() <= {
        ("shop", "name"),
        ("shop", "performer"),
        ("stream", "song"),
        ("shop", "release"),
    } | {(source, "album") for source in ("label", "radio", "stream", "blog")}
    assert mapped["shop", "name"] == mapped["stream", "song"] == "title"
    assert mapped["shop", "performer"] == "artist"
    assert not any("performer" in entity.record for entity in replica.entities.values())
