"""Fills numba's cache by taking generated messages along every path that a worker has.

The image runs this once, so that no container compiles.
"""

import itertools
import json
import random

import msgspec

from shoal.engine import EntityResolver
from shoal.engine.stores import MemoryStore
from shoal.schemas.loading import parse_pipeline
from shoal.schemas.mapping import Mapper
from shoal.schemas.messages import PlainMessage
from shoal.schemas.rows import Member
from shoal.workers.cli.demo import feeds
from shoal.workers.steps.map_step import MapStep
from shoal.workers.steps.model_step import ModelStep
from shoal.workers.steps.parcels import unpack

WIDE = [f"f{index}" for index in range(12)]
WINDOW = {"points": 3000, "buckets": 4}
CLUSTERS = {
    "keyed": {"fields": ["x", "y"], "key": "city", "window": {"duration": "2s", "time": "at"}},
    "geo": {"fields": ["x", "y"], "geo": {"latitude": "y", "longitude": "x"}, "window": WINDOW},
    "spots": {"fields": ["x", "y"], "find": "hotspots", "window": WINDOW},
    "mixed": {"fields": {"x": "number", "city": "category"}, "weight": "at", "window": WINDOW},
    "wide": {"fields": WIDE, "window": WINDOW},
    "fixed": {"fields": ["x", "y"], "cell_size": 0.5, "threshold": 0.005, "window": WINDOW},
    "tight": {"fields": WIDE, "memory": "32KB", "window": WINDOW},
}
PIPELINE = parse_pipeline(
    {
        "name": "kernels",
        "partitions": 1,
        "sources": {
            "rides": {"topic": "rides", "to": list(CLUSTERS)},
            "store": {"topic": "store", "to": "songs", "id": "sku", "unique": True},
            "archive": {"topic": "archive", "to": "songs", "id": "ref", "format": "xml"},
        },
        "models": {
            "songs": {"type": "entities", "window": {"records": 500}},
            **{name: {"type": "clusters", "labels": "all", **m} for name, m in CLUSTERS.items()},
        },
    }
)


def main() -> None:
    rng, store, listings = random.Random(0), MemoryStore(), feeds.catalogue()
    for second in range(6):
        step = ModelStep(PIPELINE, store)  # opened anew, as after a restart
        rides = [
            json.loads(feeds.ride(rng, 1.7e9 + second + at / 1000))
            | {name: rng.gauss(at % 3 * 9, 1) * 2**second for name in WIDE}
            for at in range(1000)
        ]
        take(step, "rides", [PlainMessage(json.dumps(ride).encode()) for ride in rides])
        listed = list(itertools.islice(listings, 800))
        for source in ("store", "archive"):
            own = [
                PlainMessage(one.value, one.id.encode()) for one in listed if one.source == source
            ]
            take(step, source, [*own, PlainMessage(None, own[0].key())])
        left, right = [Member(one.source, one.id) for one in listed if one.source == "store"][-2:]
        for type in ("cannot-link", "forget", "must-link"):
            sides = {"left": left, "right": right}
            ruling = msgspec.json.encode({"type": type, **sides})
            take(step, "songs.decisions", [PlainMessage(ruling)])
        ask(step, left, right)
    step.finish()
    step.flush(0)
    merge_contacts()


def merge_contacts() -> None:
    """A merged record asks how common two rival values are."""
    resolver, ken = EntityResolver(fields={"phone": "phone"}), {"name": "Kenneth Wells"}
    resolver.upsert_many(("crm", phone, ken | {"phone": phone}) for phone in ("5550153", "5550188"))
    resolver.decide("must-link", ("crm", "5550153"), ("crm", "5550188"))


def take(step: ModelStep, source: str, messages: list[PlainMessage]) -> None:
    now_ms, map_step = 2 * 10**12, MapStep(PIPELINE)
    mapped = Mapper(PIPELINE, source).map(messages, 0, now_ms)
    assert not mapped.refusals, mapped.refusals[0]
    map_step.take(mapped, 1, now_ms)
    for message in map_step.messages():
        step.take(unpack(message.value), now_ms)
    step.flush(now_ms)


def ask(step: ModelStep, left: Member, right: Member) -> None:
    songs = step.models["songs"]
    songs.explain(left, right)
    songs.matches(songs.entity_of(left.source, left.id).record)
    songs.search("any words")
    songs.search("")
    songs.review(1)
    step.models["wide"].predict("", [0.0] * len(WIDE))
    for model in step.models.values():
        model.metrics()


if __name__ == "__main__":
    main()
