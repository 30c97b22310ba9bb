"""Each feature through Kafka, on a tiny, a usual and a ten times usual backlog."""

import argparse
import io
import itertools
import json
import random
import struct
from itertools import islice
from urllib.parse import urlencode

import fastavro

from benchmarks.kafka import COUNTED, SHOPS, TIMED, songs, start
from benchmarks.kafka_rig import rides, rigs, time_backlog
from benchmarks.report import table

TINY, USUAL_POINTS, USUAL_RECORDS = 100, 50_000, 5000
ENTITIES = {"type": "entities"}
AVRO = {"type": "record", "name": "Ride", "fields": [{"name": n, "type": "double"} for n in "xy"]}


def written(write):
    """The rides' places in another format."""
    places = (json.loads(value) for _, _, value in islice(rides(), 50_021))
    values = [write({"x": place["x"], "y": place["y"]}) for place in places]
    return (
        ("in", None, v if isinstance(v, bytes) else v.encode()) for v in itertools.cycle(values)
    )


def avro(place):
    fastavro.schemaless_writer(out := io.BytesIO(), AVRO, place)
    return out.getvalue()


def wide():
    rng = random.Random(0)
    centres = [[rng.uniform(0, 100) for _ in range(50)] for _ in range(5)]
    return written(
        lambda _: json.dumps(
            {f"f{i}": round(rng.gauss(c, 1), 2) for i, c in enumerate(rng.choice(centres))}
        )
    )


def long_texts():
    rng, words = random.Random(0), [json.loads(v)["title"] for _, _, v in islice(songs(), 5000)]
    for source, key, value in songs():
        yield (
            source,
            key,
            json.dumps(json.loads(value) | {"notes": " ".join(rng.sample(words, 100))}).encode(),
        )


def churn():
    """A third are new, a third change, and a sixth each are deleted or sent again."""
    rng, live = random.Random(0), []
    for message in songs():
        live.append(message)
        yield message
        source, key, value = rng.choice(live)
        yield (
            source,
            key,
            json.dumps(json.loads(value) | {"year": rng.randint(1960, 2025)}).encode(),
        )
        source, key, value = rng.choice(live)
        yield source, key, rng.choice((None, value))


def cases(folder):
    """Name: the model, its messages, and the source's settings."""
    (folder / "ride.avsc").write_text(json.dumps(AVRO))
    (folder / "ride.proto").write_text(
        'syntax = "proto3"; message Ride { double x = 1; double y = 2; }'
    )
    formats = {
        "csv": (lambda p: "{x},{y}".format(**p), {"columns": ["x", "y"]}),
        "xml": (lambda p: "<r><x>{x}</x><y>{y}</y></r>".format(**p), {}),
        "text": (lambda p: "x={x} y={y}".format(**p), {}),
        "form": (urlencode, {}),
        "avro": (avro, {"schema": str(folder / "ride.avsc")}),
        "protobuf": (
            lambda p: struct.pack("<BdBd", 9, p["x"], 17, p["y"]),
            {"schema": str(folder / "ride.proto")},
        ),
        "debezium": (lambda p: json.dumps({"before": None, "after": p, "op": "c"}), {}),
    }
    yield "Points: JSON", COUNTED, rides(), {}
    for name, (write, settings) in formats.items():
        yield f"Points: {name}", COUNTED, written(write), {"format": name, **settings}
    yield "Points: time windows", TIMED, rides(), {}
    many = COUNTED | {"key": "city", "window": {"points": 1000}}
    yield "Points: 1,000 keys, window 1,000", many, rides(1000), {}
    yield "Points: all labelled", COUNTED | {"labels": "all"}, rides(), {}
    yield "Points: 50 fields", COUNTED | {"fields": [f"f{i}" for i in range(50)]}, wide(), {}
    yield "Records", ENTITIES, songs(), {}
    yield "Records: 2 kB of text", ENTITIES, long_texts(), {}
    yield "Records: updates and deletes", ENTITIES, churn(), {}
    yield (
        "Records: window 2,000, the rest solidified",
        ENTITIES | {"window": {"records": 2000}},
        songs(),
        {},
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="cases whose name holds this")
    only, rows = parser.parse_known_args()[0].only, []
    with rigs() as new_rig:
        for name, model, messages, source in cases(new_rig().folder):
            if only not in name:
                continue
            points = model["type"] == "clusters"
            usual, sources = (USUAL_POINTS, ("in",)) if points else (USUAL_RECORDS, SHOPS)
            with new_rig() as rig:
                worker = start(
                    rig, model, islice(messages, 3 * usual if points else usual), sources, **source
                )
                tiny, *more = (
                    time_backlog(rig, worker, islice(messages, n))
                    for n in (TINY, usual, 10 * usual)
                )
                assert rig.read("dead-letters") == []
            rates = (
                f"{n / cpu_s:,.0f}" for n, (cpu_s, _) in zip((usual, 10 * usual), more, strict=True)
            )
            rows.append((name, f"{tiny[1]:.2f}", *rates))
    table(
        "Features through Kafka",
        f"One running worker. Tiny is {TINY} messages. Usual is {USUAL_POINTS:,} points or "
        f"{USUAL_RECORDS:,} records. Outside JSON, a point's message holds only its two fields.",
        ["Case", "Tiny: seconds until committed", "Usual: per CPU-second", "Ten times usual"],
        rows,
    )


if __name__ == "__main__":
    main()
