"""Entities on several workers: how they share the work, and how soon one takes over."""

import argparse
import json
import shutil
import signal
import time
from datetime import datetime
from itertools import batched, islice

from confluent_kafka import TopicPartition

from benchmarks.kafka import SHOPS
from benchmarks.kafka import songs as catalogue
from benchmarks.kafka_operations import peak_mb
from benchmarks.kafka_rig import all_at_once, cpu_seconds, drain, rigs
from benchmarks.report import pairwise_f1, table
from training.generated_records import SONG_SOURCES, songs

SHARED, RECOVERED, SCOPES = 120_000, 1_000_000, 12
AT_ONCE = 10_000  # the order of a longer backlog depends on the workers, and its cost on that


def start(rig, workers, sources, model, **settings):
    for name in sources:
        rig.create(name, 4)
    routes = {name: {"to": "m", "unique": True} for name in sources}
    rig.pipeline(routes, {"m": {"type": "entities"} | model}, kafka={}, **settings)
    started = []
    for _ in range(workers):
        started.append(rig.start())
        rig.wait(lambda: all(worker.ready for worker in started))
    return started


def total(workers, metric):
    return sum(worker.metric(metric) for worker in workers)


def work_off(rig, workers, messages, at_once):
    """Each worker's CPU-seconds, until the model has all the records."""
    before, sent = list(map(cpu_seconds, workers)), 0
    for batch in batched(messages, at_once, strict=False):
        with all_at_once(rig) as send:
            for source, key, value in batch:
                send(source, value, key)
        sent += len(batch)
        rig.wait(lambda sent=sent: total(workers, "shoal_records") == sent, 1800, every_s=0.3)
    return [cpu_seconds(worker) - cpu_s for worker, cpu_s in zip(workers, before, strict=True)]


def f1_of(rig, records):
    links = rig.table("m.links")
    return pairwise_f1(
        [(links[f"{r.source}/{n}"]["entity"], r.truth) for n, r in enumerate(records)]
    )


def sharing(new_rig):
    records, rows, alone = list(songs(SHARED)), [], {}
    messages = [
        (r.source, str(n), json.dumps(r.fields | {"land": f"land {r.truth % SCOPES}"}))
        for n, r in enumerate(records)
    ]
    for name, model, workers, settings in (
        ("Twelve scopes on one partition", {"scope": "land"}, 1, {"partitions": 1}),
        ("Twelve scopes", {"scope": "land"}, 1, {}),
        ("Twelve scopes", {"scope": "land"}, 2, {}),
        ("No scope", {}, 1, {}),
        ("No scope", {}, 2, {}),
        ("No scope", {}, 4, {}),
    ):
        with new_rig() as rig:
            spent = work_off(
                rig, start(rig, workers, SONG_SOURCES, model, **settings), messages, AT_ONCE
            )
            lone_s = alone.setdefault(name, sum(spent))
            time.sleep(5)  # for the last fit
            shares = (f"{max(spent) / sum(spent):.0%}", f"{max(spent) / lone_s:.0%}")
            rates = f"{SHARED / sum(spent):,.0f}", f"{sum(spent) / lone_s:.2f}"
            rows.append((name, workers, *rates, *shares, f"{f1_of(rig, records):.4f}"))
    table(
        "Entities on several workers",
        f"{SHARED:,} generated songs, {AT_ONCE:,} at a time, from six unique sources of 4 "
        "partitions, with 4 `partitions`. CPU time is that of all the workers, until they "
        "have placed every record.",
        [
            *("Model", "Workers", "Records per CPU-second", "CPU time, times one worker's"),
            *("The busiest's share", "The busiest, of one worker's", "Pairwise F1"),
        ],
        rows,
    )


def logged_at(worker, words):
    line = next(line for line in reversed(worker.log.splitlines()) if words in line)
    return datetime.fromisoformat(json.loads(line)["time"]).timestamp()


def feed_until(rig, messages, condition):
    """Sends records steadily. Returns when the first link was read that was made after that."""
    consumer = rig.consumer()
    consumer.assign([TopicPartition(f"{rig.name}.m.links", index, -1) for index in range(4)])
    while True:
        for source, key, value in islice(messages, 20):
            rig.send(source, [value], [key], flush=False)
        links = [link for link in consumer.consume(1000, 0.02) if not link.error()]
        if links and (since := condition()) and links[-1].timestamp()[1] > 1000 * since:
            consumer.close()
            return time.time() - since


def taking_over(rig):
    messages = catalogue()
    workers = start(rig, 2, SHOPS, {}, standbys=1)
    spent = work_off(rig, workers, islice(messages, RECOVERED), RECOVERED)
    owner, standby = sorted(workers, key=lambda worker: -worker.metric("shoal_records"))
    yield "Peak memory of the owner, and of its standby", f"{peak_mb(owner)}, {peak_mb(standby)}"
    yield (
        "The standby's CPU time, with its half of the mapping",
        f"{min(spent) / max(spent):.0%} of the owner's",
    )
    kill_at, assignments = time.time() + 3, standby.log.count("Assigned")

    def assigned_at():
        if not owner.ended_by_us and time.time() > kill_at:
            owner.end(signal.SIGKILL)
        return standby.log.count("Assigned") > assignments and logged_at(standby, "Assigned")

    took_s = feed_until(rig, messages, assigned_at)
    yield "From kill -9 until links flow again", f"{time.time() - kill_at:.1f} s"
    yield "Of that, after the standby is assigned the partition", f"{took_s:.1f} s"
    rig.producer.flush()
    for topic in (*map(rig.topic, SHOPS), f"{rig.name}.shuffle"):
        drain(rig, topic)
    time.sleep(2)
    worker, records, folders = standby, standby.metric("shoal_records"), rig.folder / "state"
    for where in ("the local store", "the changelog alone"):
        worker.end()
        if where != "the local store":
            shutil.rmtree(folders)
        elif workers.index(standby):  # a worker takes the first free folder
            shutil.rmtree(first := folders / rig.name / "worker-0")
            first.with_name("worker-1").rename(first)
        started, worker = time.time(), rig.start()
        rig.wait(lambda worker=worker: worker.ready, every_s=0.05)
        ready_at = time.time()
        restoring_s = ready_at - logged_at(worker, "Assigned")
        assert rig.wait(lambda worker=worker: worker.metric("shoal_records")) == records
        yield (
            f"From start until ready, from {where}",
            f"{ready_at - started:.1f} s, of which {restoring_s:.1f} s after it is assigned",
        )


def main():
    argparse.ArgumentParser(description=__doc__).parse_known_args()
    with rigs() as new_rig:
        sharing(new_rig)
        with new_rig() as rig:
            table(
                "Taking over a million records",
                "A model with no scope on two workers, with `standbys: 1` and otherwise the "
                "default settings. The owner is killed while records come.",
                ["Measure", "Result"],
                list(taking_over(rig)),
            )


if __name__ == "__main__":
    main()
