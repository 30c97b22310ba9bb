"""Source topic to output topic on real Kafka, beside Quix Streams, Faust and the bare client."""

import argparse
import json
import subprocess
import sys
import threading
import time
from functools import partial
from itertools import islice

import numpy as np
from confluent_kafka import TopicPartition

from benchmarks.kafka_rig import rides, rigs, time_backlog
from benchmarks.report import table
from shoal.engine import EntityResolver
from tests.catalogue import catalogue

POINTS, RECORDS, BUCKET = 2_000_000, 100_000, 10_000
COUNTED = {"type": "clusters", "fields": ["x", "y"], "window": {"points": 10 * BUCKET}}
TIMED = COUNTED | {"window": {"duration": "10s", "time": "at"}}
SHOPS = ("a", "b", "c")
PEERS = {
    "bare": ("confluent-kafka and msgspec alone (the limit)", POINTS),
    "quix": ("Quix Streams, stateful grid count, exactly once", POINTS // 4),
    "faust": ("A plain Faust agent, at least once", POINTS // 20),
}


def songs():
    """Endless (source, key, value): one catalogue as JSON from three unique sources."""
    shops = dict(zip(("store", "radio", "archive"), SHOPS, strict=True))
    for listing in catalogue(7):
        yield shops[listing.source], listing.id, json.dumps(listing.fields).encode()


def start(rig, model, messages, sources=("in",), **source):
    for name in sources:
        rig.create(name, 4)
    rig.pipeline({name: {"to": "m", **source} for name in sources}, {"m": model}, kafka={})
    worker = rig.start()
    rig.wait(lambda: worker.ready)
    time_backlog(rig, worker, messages)  # loads the kernels
    return worker


def peer_rate(rig, peer, count):
    command = [
        sys.executable,
        "-m",
        "benchmarks.kafka_peers",
        peer,
        rig.address,
        rig.topic("in"),
        str(count),
    ]
    return count / float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def latencies_ms(rig, messages, rate, topic, cause, seconds=10):
    """Sends at a steady rate. `cause(output)` is the number of the message behind it."""
    batch = list(islice(messages, round(rate * seconds)))
    sent_at, found, step = np.zeros(len(batch)), {}, max(1, round(rate / 200))
    consumer, name = rig.consumer(), f"{rig.name}.{topic}"
    consumer.assign([TopicPartition(name, index, -1) for index in range(4)])
    consumer.consume(1, 1)

    def send():
        topics, started = (
            {source: rig.topic(source) for source, _, _ in batch[:1000]},
            time.monotonic(),
        )
        for first in range(0, len(batch), step):
            time.sleep(max(0, started + first / rate - time.monotonic()))
            sent_at[first : first + step] = time.monotonic()
            for source, key, value in batch[first : first + step]:
                rig.producer.produce(topics[source], value, key)
            rig.producer.poll(0)
        rig.producer.flush()
        time.sleep(3)

    sender, number_of = threading.Thread(target=send), cause(batch)
    sender.start()
    while sender.is_alive():
        outputs, now = consumer.consume(10_000, 0.01), time.monotonic()
        for output in outputs:
            if not output.error() and (number := number_of(output)) is not None:
                found.setdefault(number, now)
    consumer.close()
    return [1000 * (at - sent_at[number]) for number, at in found.items()]


def latency_row(name, rate, found):
    return name, f"{rate:,.0f}", *(f"{np.percentile(found, p):.0f}" for p in (50, 99)), len(found)


def closer(before, _):
    """The message that closes a bucket is taken to be the one sent in that place."""
    return lambda output: json.loads(output.value())["points_seen"] - before - 1


def numeric(new_rig, latency):
    rates = {}
    for name, model in (("time windows", TIMED), ("count windows", COUNTED)):
        with new_rig() as rig:
            messages = rides()
            worker = start(rig, model, islice(messages, 20 * BUCKET))
            cpu_s, wall_s = time_backlog(rig, worker, islice(messages, POINTS))
            rates[f"**Shoal**, {name}, exactly once"] = POINTS / cpu_s
            assert rig.read("dead-letters") == []
            if model is COUNTED:
                before, half = rig.points_seen("m"), POINTS / wall_s / 2
                assert before == POINTS + 20 * BUCKET
                found = latencies_ms(rig, messages, half, "m.clusters", partial(closer, before))
                latency.append(latency_row("Snapshots", half, found))
    ours = min(rates.values())
    with new_rig() as default:
        messages = rides()
        worker = start(
            default, {"type": "clusters", "fields": ["x", "y"]}, islice(messages, 20_000)
        )
        cpu_s, _ = time_backlog(default, worker, islice(messages, POINTS // 2))
        rates["Shoal, the default window: 10,000 points, clustered after every 1,000"] = (
            POINTS // 2 / cpu_s
        )
    rates |= {name: peer_rate(rig, peer, count) for peer, (name, count) in PEERS.items()}
    table(
        "Numeric JSON on Kafka",
        f"A backlog of {POINTS:,} messages of about 143 bytes in 4 partitions, read by one process "
        "after its start. Shoal clusters a window of 100,000 points in 2 dimensions after every "
        "10,000. The slower peers read part of the same topic.",
        ["Worker", "Messages per CPU-second", "The slower bold row, as a multiple"],
        [(name, f"{rate:,.0f}", f"{ours / rate:.2f}") for name, rate in rates.items()],
    )


def records(new_rig, latency):
    warm, timed = (listed := list(islice(songs(), 5000 + RECORDS)))[:5000], listed[5000:]
    resolver = EntityResolver(unique_sources=set(SHOPS))
    rows = [(source, key, json.loads(value)) for source, key, value in listed]
    resolver.upsert_many(rows[:5000])
    started = time.process_time()
    for first in range(5000, len(rows), 1000):
        resolver.upsert_many(rows[first : first + 1000])
    engine = RECORDS / (time.process_time() - started)
    with new_rig() as rig:
        worker = start(rig, {"type": "entities"}, warm, SHOPS, unique=True)
        cpu_s, wall_s = time_backlog(rig, worker, timed)
        assert len(rig.table("m.links")) == len(listed)

        def cause(batch):
            numbers = {f"{source}/{key}".encode(): n for n, (source, key, _) in enumerate(batch)}
            return lambda output: numbers.get(output.key())

        half = RECORDS / wall_s / 2
        found = latencies_ms(rig, islice(songs(), len(listed), None), half, "m.links", cause)
        latency.append(latency_row("Links", half, found))
    table(
        "Records on Kafka",
        f"{RECORDS:,} generated songs from three unique sources, after the first 5,000.",
        ["Path", "Records per CPU-second", "Share of the engine's rate"],
        [
            ("`EntityResolver.upsert_many`", f"{engine:,.0f}", "100%"),
            (
                "Source topics to the entities topic",
                f"{RECORDS / cpu_s:,.0f}",
                f"{RECORDS / cpu_s / engine:.0%}",
            ),
        ],
    )


def main():
    argparse.ArgumentParser(description=__doc__).parse_known_args()
    print("## Kafka\n")
    latency = []
    with rigs() as new_rig:
        numeric(new_rig, latency)
        records(new_rig, latency)
    table(
        "Latency",
        "From sending a message to reading its result with `read_committed`, for 10 s at half the "
        "wall-clock rate of the backlogs above. The broker, sender and reader share the cores.",
        ["Result", "Messages a second", "Median, ms", "99th percentile, ms", "Results"],
        latency,
    )


if __name__ == "__main__":
    main()
