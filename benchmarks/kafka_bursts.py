"""Much work at once: a million keys that end together, a produce quota, a backlog beside a feed."""

import argparse
import os
import time
from itertools import islice

import numpy as np
import psutil

from benchmarks.kafka import SHOPS, latencies_ms, songs
from benchmarks.kafka_rig import START_MS, all_at_once, drain, rides, rigs
from benchmarks.report import table
from deploy.broker import set_quota

KEYS, LARGE_RECORDS, BACKLOG = 1_000_000, 12_000, 200_000
POINTS = {"type": "clusters", "fields": ["x", "y"]}


def started(rig, sources, models, **kafka):
    for source in sources:
        rig.create(source, 4)
    rig.pipeline(sources, models, kafka=kafka)
    worker = rig.start()
    rig.wait(lambda: worker.ready)
    return worker


def commits(worker):
    count = worker.metric("shoal_commit_seconds_count")
    failed = worker.metric("shoal_commit_failures_total")
    return f"{count:,.0f} commits, of which {failed:.0f} failed"


def many_keys(rig):
    model = POINTS | {"key": "city", "window": {"duration": "10m", "time": "at"}}
    worker = started(rig, {"in": {"to": "m"}}, {"m": model})
    process, peak_bytes = psutil.Process(worker.popen.pid), 0

    def keys():
        nonlocal peak_bytes
        peak_bytes = max(peak_bytes, process.memory_info().rss)
        return worker.metric("shoal_keys")

    with all_at_once(rig) as send:
        for key in range(KEYS):
            send("in", b'{"x":1,"y":1,"city":%d,"at":%d}' % (key, START_MS))
    rig.wait(lambda: keys() == KEYS, 3600, 1)
    began = time.monotonic()
    rig.send("in", [{"x": 1, "y": 1, "city": "late", "at": START_MS + 3_600_000}])
    rig.wait(lambda: keys() <= 1, 3600, 1)  # the last may end meanwhile
    return (
        f"{KEYS:,} keys in a window of 10 minutes, then a point an hour later",
        f"All have ended in {time.monotonic() - began:.0f} s; "
        f"{commits(worker)}; at most {peak_bytes / 1e9:.1f} GB",
    )


def quota(rig):
    set_quota(rig.address, rig.name, 1_000_000)
    worker = started(
        rig, {"in": {"to": "m"}}, {"m": {"type": "entities"}}, **{"client.id": rig.name}
    )
    records = [{"name": f"item {n}", "photo": os.urandom(2000).hex()} for n in range(LARGE_RECORDS)]
    began = time.monotonic()
    rig.send("in", records, [str(n) for n in range(LARGE_RECORDS)])
    rig.wait(lambda: worker.metric("shoal_records") == LARGE_RECORDS, 3600, 1)
    return (
        f"{LARGE_RECORDS:,} records of 4 kB under a produce quota of 1 MB/s",
        f"Done in {time.monotonic() - began:.0f} s; {commits(worker)}",
    )


def backlog(rig):
    sources = {shop: {"to": "e", "unique": True} for shop in SHOPS} | {"in": {"to": "m"}}
    models = {"e": {"type": "entities"}, "m": POINTS | {"key": "city", "labels": "all"}}
    worker = started(rig, sources, models)
    points = (("in", b"%d" % n, value) for n, (_, _, value) in enumerate(rides(20)))
    with all_at_once(rig) as send:
        for source, key, value in islice(songs(), BACKLOG):
            send(source, value, key)
    found = latencies_ms(
        rig, points, 1000, "m.labels", lambda _: lambda label: int(label.key()), 20
    )
    done = worker.metric("shoal_records")
    drain(rig, f"{rig.name}.shuffle")
    return (
        f"1,000 points a second for 20 s, beside a backlog of {BACKLOG:,} records",
        f"{len(found):,} labels, after {np.median(found):.0f} ms in the median and "
        f"{max(found):.0f} at most; {done:,.0f} records were resolved meanwhile",
    )


def main():
    argparse.ArgumentParser(description=__doc__).parse_known_args()
    rows = []
    with rigs() as new_rig:
        for case in (backlog, quota, many_keys):
            with new_rig() as rig:
                rows.append(case(rig))
    table(
        "Bursts", "One worker with default settings, by the wall clock.", ["Case", "Result"], rows
    )


if __name__ == "__main__":
    main()
