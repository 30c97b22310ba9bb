"""What operators size by: idle cost, stopping and takeover, with default settings."""

import argparse
import csv
import gzip
import json
import random
import signal
import time
from itertools import islice
from pathlib import Path

import psutil

from benchmarks.kafka import COUNTED, SHOPS, TIMED, songs, start
from benchmarks.kafka_rig import cpu_seconds, rides, rigs, time_backlog
from benchmarks.report import pairwise_f1, table


def memory_mb(worker):
    return f"{psutil.Process(worker.popen.pid).memory_info().rss / 2**20:.0f} MB"


def peak_mb(worker):
    status = Path(f"/proc/{worker.popen.pid}/status").read_text()
    return f"{int(status.split('VmHWM:')[1].split()[0]) / 1024:.0f} MB"


def idle(rig):
    names = ["in", *SHOPS, *(f"s{n}" for n in range(8))]
    for name in names:
        rig.create(name, 16)
    sources = {name: {"to": "songs" if name in SHOPS else "rides"} for name in names}
    rig.pipeline(sources, {"rides": TIMED, "songs": {"type": "entities"}}, kafka={})
    worker = rig.start()
    rig.wait(lambda: worker.ready)
    time_backlog(rig, worker, [*islice(rides(), 30_000), *islice(songs(), 2000)])
    time.sleep(10)
    cpu_s = cpu_seconds(worker)
    time.sleep(10)
    share, threads = (
        (cpu_seconds(worker) - cpu_s) / 10,
        psutil.Process(worker.popen.pid).num_threads(),
    )
    yield (
        "Idle, 12 sources of 16 partitions, both models loaded",
        f"{memory_mb(worker)}, {threads} threads, {share:.0%} of a core",
    )


def takeover(rig):
    messages = rides(20)
    first = start(
        rig, COUNTED | {"key": "city", "window": {"points": 10_000}}, islice(messages, 100_000)
    )
    time_backlog(rig, first, islice(messages, 3_000_000))
    yield "Peak memory over a backlog of 3,000,000 points", peak_mb(first)
    second = rig.start()
    rig.wait(lambda: second.ready and first.ready)

    def send():
        rig.send("in", [value for _, _, value in islice(messages, 20_000)])

    send()
    killed_at = time.monotonic()
    first.end(signal.SIGKILL)
    send()
    rig.wait(lambda: second.ready and second.metric("shoal_owned_partitions") == 4)
    rig.wait(lambda: rig.points_seen("m") == 3_140_000)
    yield (
        "From kill -9 until another worker has published all results",
        f"{time.monotonic() - killed_at:.1f} s",
    )
    send()
    asked_at = time.monotonic()
    code = second.end()
    yield (
        "From SIGTERM under load until exit",
        f"{time.monotonic() - asked_at:.1f} s, status {code}",
    )


def public_sets(rig, data):
    with (data / "entities/musicbrainz20k/musicbrainz-20-A01.csv.dapo").open(
        encoding="utf-8"
    ) as file:
        rows = list(csv.DictReader(file))
    random.Random(0).shuffle(rows)
    shown = ["number", "title", "length", "artist", "album", "year", "language"]
    sources = {f"s{n}": {"unique": True, "to": "songs"} for n in range(1, 6)}
    columns = [f"c{n}" for n in range(42)]
    numeric = [name for n, name in enumerate(columns[:41]) if n not in (1, 2, 3, 6, 11, 20, 21)]
    sources["kdd"] = {"format": "csv", "columns": columns, "to": "traffic"}
    for n, name in enumerate(sources):
        rig.create(name, n + 1)
    traffic = {"type": "clusters", "fields": numeric, "window": {"points": 10_000}}
    rig.pipeline(sources, {"songs": {"type": "entities"}, "traffic": traffic}, kafka={})
    worker = rig.start()
    rig.wait(lambda: worker.ready)
    lines = gzip.decompress((data / "clusters/kddcup.data_10_percent.gz").read_bytes()).splitlines()
    records = [
        (f"s{row['SourceID']}", row["TID"], json.dumps({k: row[k] for k in shown})) for row in rows
    ]
    time_backlog(rig, worker, [*records, *(("kdd", None, line) for line in lines)])
    time.sleep(3)
    truth = {row["TID"]: row["CID"] for row in rows}
    members = [
        (key, truth[m["id"]])
        for key, e in rig.table("songs.entities").items()
        for m in e["members"]
    ]
    assert len(members) == len(rows)
    yield (
        "MusicBrainz 20K (Leipzig University) as five topics, read back",
        f"pairwise F1 {pairwise_f1(members):.4f}",
    )
    yield (
        "KDD Cup 1999 (MIT Lincoln Labs) as a sixth, in buckets of 1,000",
        f"`points_seen` {rig.points_seen('traffic'):,} of {len(lines):,}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    data, rows = parser.parse_known_args()[0].data, []
    with rigs() as new_rig:
        for measure in (
            idle,
            takeover,
            *([lambda rig: public_sets(rig, data)] if data else []),
        ):
            with new_rig() as rig:
                rows += measure(rig)
    table(
        "Operations",
        "Default settings, on the worker and on the broker.",
        ["Measure", "Result"],
        rows,
    )


if __name__ == "__main__":
    main()
