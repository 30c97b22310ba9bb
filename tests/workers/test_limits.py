"""The manual's limits hold to the character, in a pipeline on Kafka and from Python alike."""

import json

import pytest

from shoal.engine import EntityResolver


def of_size(size):
    return {"text": "x" * (size - len('{"text":""}'))}


def of_fields(count):
    return {f"f{n}": n for n in range(count)}


WITHIN = {"é" * 1000: {"text": "long id"}, "large": of_size(400_000), "wide": of_fields(2000)}
PAST = {"é" * 1001: {"text": "longer id"}, "larger": of_size(400_001), "wider": of_fields(2001)}


def test_in_a_pipeline(rig):
    for topic in ("records", "points"):
        rig.create(topic)
    rig.send("records", [*WITHIN.values(), *PAST.values()], [*WITHIN, *PAST])
    rig.send("points", [{"x": 1, "k": "é" * length} for length in (1000, 1001)], ["in", "out"])
    spots = {"type": "clusters", "fields": ["x"], "key": "k", "window": {"points": 1, "buckets": 1}}
    rig.pipeline(
        {"records": {"to": "things"}, "points": {"to": "spots"}},
        {"things": {"type": "entities"}, "spots": spots},
    )
    rig.start()
    rig.wait(lambda: len(rig.table("things.entities")) == 3 and rig.points_seen("spots"))
    found = {e["members"][0]["id"]: e["record"] for e in rig.table("things.entities").values()}
    assert found == WITHIN
    assert list(rig.table("spots.clusters")) == ["é" * 1000]
    letters = {m.key().decode(): json.loads(m.value()) for m in rig.read("dead-letters")}
    assert letters == PAST | {"out": {"x": 1, "k": "é" * 1001}}


def test_from_python():
    resolver = EntityResolver()
    for id, record in WITHIN.items():
        resolver.upsert("records", id, record)
        assert resolver.entity(resolver.entity_of("records", id)).record == record
    for id, record in PAST.items():
        with pytest.raises(ValueError, match=r"is over|has more than"):
            resolver.upsert("records", id, record)
