"""Much work at once is done in many commits, and holds up nothing else."""

import json
import os
import signal
import sys
import time
import urllib.request
from collections import Counter
from itertools import islice

import pytest

from deploy.broker import set_quota
from tests.catalogue import catalogue
from tests.rig import QUICK_GROUP
from tests.workers.test_pipeline import ITEMS, POINTS, points

KEYS = 10_000
LABELLED = POINTS | {"window": {"points": 100}, "labels": "all"}
SAYS_WHAT_IT_COMPILES_AND_IS_SLOW = """
import sys, time
from numba.core.dispatcher import Dispatcher
compile, delays = Dispatcher.compile, [8]
def slowly(self, signature):
    print("Kernel", self.__name__, file=sys.stderr, flush=True)
    time.sleep(delays.pop() if delays else 0)
    return compile(self, signature)
Dispatcher.compile = slowly
import shoal.workers.__main__
"""


@pytest.mark.parametrize("timed", [True, False], ids=["time", "idle"])
def test_keys_that_end_together_do_so_once_over_many_commits(rig, timed):
    window = (
        {"duration": "10m", "buckets": 2, "time": "at"} if timed else {"points": 9, "idle": "3s"}
    )
    model = POINTS | {"key": "k", "window": window, "total_memory": "8MB"}
    window.setdefault("buckets", 1)
    start_ms = (time.time() // 600 - 20) * 600_000
    rig.create("in")
    rig.pipeline({"in": {"to": "m"}}, {"m": model}, partitions=1)
    rig.send("in", [{"x": 1, "k": key, "at": start_ms} for key in range(KEYS)])
    rig.send("in", [{"x": 1, "k": "late", "at": start_ms + 3_600_000}] * timed)
    worker = rig.start()
    rig.wait(lambda: rig.read("m.clusters"), every_s=0.05)
    worker.end(signal.SIGKILL)
    expected = {(str(key), n): 1 + n * timed for key in range(KEYS) for n in (0, 1)}
    assert len(rig.read("m.clusters")) < sum(expected.values())
    rig.start()
    rig.wait(lambda: len(rig.read("m.clusters")) >= sum(expected.values()), every_s=1)
    assert Counter((s["key"], s["window"]["points"]) for s in rig.values("m.clusters")) == expected
    reports = rig.values("metrics")
    assert max(report["keys_on_disk"] for report in reports) > KEYS / 4
    assert max(report["memory_bytes"] for report in reports) < 1.01 * 8 * 2**20


def test_under_a_produce_quota_commits_shrink_and_the_log_says_why(rig, local_kafka):
    rig.create("in")
    set_quota(rig.address, rig.name, 1_000_000)
    rig.pipeline({"in": {"to": "m"}}, {"m": ITEMS}, kafka=QUICK_GROUP | {"client.id": rig.name})
    records = [{"name": f"item {n}", "photo": os.urandom(2000).hex()} for n in range(2000)]
    rig.send("in", records, [str(n) for n in range(2000)])
    worker = rig.start()
    rig.wait(lambda: len(rig.table("m.links")) == 2000, every_s=1)
    assert "a quota throttles this client" in worker.log
    assert "Sending a transaction again" not in worker.log


def test_points_pass_a_backlog_of_records_and_a_crash_then_repeats_neither(rig):
    listings = (one for one in catalogue(1) if one.source == "store")
    records = [one.fields for one in islice(listings, 40_000)]
    for topic in ("songs", "points"):
        rig.create(topic)
    sources = {"songs": {"to": "e"}, "points": {"to": "m"}}
    rig.pipeline(sources, {"e": {"type": "entities"}, "m": LABELLED}, partitions=1)
    rig.send("songs", records, [str(n) for n in range(len(records))])
    worker = rig.start()
    rig.wait(lambda: rig.committed("songs") == len(records), every_s=0.05)
    rig.send("points", points(50), [str(n) for n in range(50)])
    rig.wait(lambda: rig.read("m.labels"), every_s=0.05)
    worker.end(signal.SIGKILL)
    assert len(rig.table("e.links")) < 0.8 * len(records)
    rig.start()
    rig.wait(lambda: len(rig.table("e.links")) == len(records), every_s=1)
    assert [int(label.key()) for label in rig.read("m.labels")] == list(range(50))


def test_mapping_waits_for_a_model_that_is_far_behind(rig):
    stands_still = (
        "from shoal.engine.scmr.model import EntityModel\n"
        "EntityModel.takes_rows = False\n"
        "import shoal.workers.__main__"
    )
    for topic in ("items", "points"):
        rig.create(topic)
    rig.pipeline({"items": {"to": "e"}, "points": {"to": "m"}}, {"e": ITEMS, "m": POINTS})
    rig.send("items", [{"name": "x" * 100_000}] * 1000, [str(n) for n in range(1000)])
    rig.start((sys.executable, "-c", stands_still))
    rig.wait(lambda: rig.committed("items") > 160)
    for total in range(3, 31, 3):
        rig.send("points", points(3))
        rig.wait(lambda total=total: rig.points_seen("m") == total)
    assert rig.committed("items") < 600


def test_all_kernels_are_compiled_before_it_is_ready_however_long_that_takes(rig):
    for topic in ("items", "points"):
        rig.create(topic)
    sources, models = {"items": {"to": "e"}, "points": {"to": "m"}}, {"e": ITEMS, "m": LABELLED}
    rig.pipeline(sources, models, kafka=QUICK_GROUP | {"max.poll.interval.ms": 6000})
    worker = rig.start((sys.executable, "-c", SAYS_WHAT_IT_COMPILES_AND_IS_SLOW))
    rig.wait(lambda: "Kernel" in worker.log)
    assert (worker.get("/healthz")[0], worker.get("/readyz")[0]) == (200, 503)
    rig.wait(lambda: worker.ready)
    compiled = worker.log.count("Kernel")
    rig.send("points", points(300))
    rig.send(
        "items", [{"name": f"Oak Stool {n // 2}"} for n in range(300)], list(map(str, range(300)))
    )
    rig.wait(lambda: rig.points_seen("m") == 300 and len(rig.table("e.links")) == 300)
    for path in ("e/entities", "e/entities?q=oak", "e/review", "m/clusters", "m/keys"):
        assert worker.get(f"/api/models/{path}")[0] == 200
    for path, body in (("e/matches", {"name": "Oak Stool 7"}), ("m/predict", {"x": 1})):
        urllib.request.urlopen(f"{worker.url}/api/models/{path}", json.dumps(body).encode()).close()
    assert worker.log.count("Kernel") == compiled
