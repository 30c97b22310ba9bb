"""What a user can learn of the story's state, as plain data. Asked of the release, and of today."""

import json
from contextlib import contextmanager

import msgspec

from tests.released import story
from tests.rig import QUICK_BROKER, Rig

_KEEPS_ALL = {"log.retention.ms": -1, "offsets.retention.minutes": 2**31 - 1}
_ENTITY_COUNTS = ("records", "records_in_memory", "entities", "merges", "splits")
_CLUSTER_COUNTS = ("keys", "points", "late_points", "clusters")


@contextmanager
def running(local_kafka, folder):
    """A broker on the data in `folder`, and the story's pipeline on it."""
    kafka = local_kafka(folder, settings=QUICK_BROKER | _KEEPS_ALL)
    kafka.start()
    try:
        with Rig(kafka.address, folder, story.NAME) as rig:
            rig.pipeline(story.SOURCES, story.MODELS, partitions=2, erase_within=story.FOREVER)
            yield rig
    finally:
        kafka.stop()


def get(worker, path):
    status, body = worker.get(f"/api/{path}")
    assert status in (200, 404), body
    return json.loads(body) if status == 200 else None


def counts(worker):
    found = {}
    for name, model in get(worker, "status")["models"].items():
        wanted = _ENTITY_COUNTS if model["type"] == "entities" else _CLUSTER_COUNTS
        found[name] = {key: sum(part[key] for part in model["metrics"].values()) for key in wanted}
    return found


def windows(worker):
    found = {}
    for model in ("counted", "timed", "whole"):
        for key in ("",) if model == "whole" else story.CITIES:
            snapshot = get(worker, f"models/{model}/clusters?key={key}")
            history = get(worker, f"models/{model}/history?key={key}")
            found[f"{model}/{key}"] = {
                "points_seen": snapshot["points_seen"],
                "window": snapshot["window"],
                "clusters": [[c["id"], c["points"]] for c in snapshot["clusters"]],
                "events": [[e["type"], e["cluster"], e["points_seen"]] for e in history],
            }
    return found


def entities(worker):
    """By id. Asks for all at once, since each question waits for a commit."""
    return _by_id(get(worker, "models/songs/entities?limit=1000"))


def of_resolver(resolver):
    metrics = msgspec.to_builtins(resolver.metrics())
    return {
        "counts": {key: metrics[key] for key in _ENTITY_COUNTS},
        "entities": _by_id(msgspec.to_builtins(resolver.entities())),
    }


def _by_id(found):
    return {
        entity["id"]: {
            "version": entity["version"],
            "members": sorted(f"{m['source']}/{m['id']}" for m in entity["members"]),
            "record": entity["record"],
        }
        for entity in found
    }
