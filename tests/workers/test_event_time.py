import random
import sys
import time
from collections import Counter

import pytest

from shoal.workers.steps.clock import Clock
from shoal.workers.steps.parcels import Mark

HOUR_S = 3600
COUNT_ALL = {"type": "clusters", "fields": ["x"], "window": {"points": 1000}}


def model(duration, buckets=10, **more):
    window = {"duration": duration, "buckets": buckets, "time": "at"}
    return {"m": {"type": "clusters", "fields": ["x", "y"], "window": window, **more}}


def spot(at):
    return [{"x": 1 + n / 100, "y": 1, "at": at} for n in range(6)]


def events(rig):
    return [event["type"] for event in rig.values("m.events") if event["type"] != "regridded"]


def test_after_silence_a_cluster_is_published_and_later_ends(rig):
    rig.create("in", 3)
    rig.send("in", spot(100), partition=1)
    rig.pipeline({"in": {"to": "m"}}, model("6s", 3, cell_size=1, threshold=0.5))
    rig.start()
    rig.wait(lambda: "ended" in events(rig))
    assert events(rig) == ["born", "ended"]
    assert [cluster["points"] for cluster in rig.values("m.clusters")[0]["clusters"]] == [6]


def test_a_cluster_ends_across_a_restart_and_only_past_times_are_refused(rig):
    rig.create("in")
    rig.send("in", [*spot(100), {"x": 1, "y": 1, "at": 4_000_000_000}, *spot(101)])
    rig.pipeline({"in": {"to": "m"}}, model("60s", cell_size=1, threshold=0.5))
    worker = rig.start()
    rig.wait(lambda: rig.committed("in") == 13)
    worker.end()
    rig.send("in", [{"x": 9, "y": 9, "at": 700}])
    rig.start()
    rig.wait(lambda: "ended" in events(rig))
    rig.send("in", spot(102)[:1])
    rig.wait(lambda: len(rig.read("dead-letters")) == 2)
    headers = [dict(letter.headers()) for letter in rig.read("dead-letters")]
    reasons = {
        h["__connect.errors.offset"]: h["__connect.errors.exception.class.name"] for h in headers
    }
    assert reasons == {b"6": b"future", b"14": b"late"}
    assert rig.points_seen("m") == 12


@pytest.mark.parametrize("workers", [1, 3])
def test_a_backlog_hours_apart_gives_the_buckets_of_the_sorted_file(rig, workers):
    rng, start_s, times = random.Random(0), 1_700_000_000 // HOUR_S * HOUR_S, []
    rig.create("in", 3)
    for partition, count in enumerate((200, 60_000, 5000)):  # the sparse one races hours ahead
        own = sorted(start_s + rng.randrange(partition * HOUR_S, 8 * HOUR_S) for _ in range(count))
        rows = [{"x": rng.random(), "y": rng.random(), "at": at, "city": at % 5} for at in own]
        rig.send("in", rows, partition=partition)
        times += own
    rig.send("in", spot(start_s + 9 * HOUR_S), partition=0)
    rig.pipeline(
        {"in": {"to": "m", "fields": {"city": {"default": "last"}}}}, model("10m", 1, key="city")
    )
    for _ in range(workers):
        rig.start()
    rig.wait(lambda: rig.points_seen("m") + len(rig.read("dead-letters")) >= len(times))
    windows = [(s["key"], s["window"]) for s in rig.values("m.clusters") if s["window"]["points"]]
    found = {(key, window["start"] // 1000): window["points"] for key, window in windows}
    assert found == Counter((str(at % 5), at // 600 * 600) for at in times)
    assert rig.read("dead-letters") == []


def test_a_partition_that_was_idle_before_an_outage_is_not_overtaken():
    clock = Clock()
    clock.take([Mark("s", 0, 2, time_ms=1000), Mark("s", 1, 2, time_ms=1000)], ["s"])
    for _ in range(12):
        clock.take([Mark("s", index, 2, quiet_ms=500) for index in (0, 1)], ["s"])
    assert clock.watermark_ms == 1000 + 5500
    clock.take([Mark("s", 0, 2, time_ms=9_000_000)], ["s"])
    assert clock.watermark_ms == 1000 + 5500
    clock.take([Mark("s", 1, 2, time_ms=8000)], ["s"])
    assert clock.watermark_ms == 8000


def test_a_window_waits_for_a_paused_source_and_the_others_do_not_run_away(rig):
    small_lead = "import shoal.workers.steps.holds as h; h.MAX_LEAD_BYTES = 100_000\n"
    launcher = (sys.executable, "-c", small_lead + "import shoal.workers.__main__")
    for topic in ("in", "bad"):
        rig.create(topic)
    rig.send("in", [{"x": 1, "y": 1, "at": 1000 + n / 10} for n in range(50_000)])
    rig.send("bad", [{"x": 1, "z": 1, "at": 1000 + n} for n in range(200)])
    rig.pipeline(
        {"in": {"to": ["m", "all"]}, "bad": {"to": "m"}}, model("1m", 1) | {"all": COUNT_ALL}
    )
    worker = rig.start(launcher)
    rig.wait(lambda: "Time windows wait for it: m" in worker.log and rig.points_seen("all"))
    rig.wait(lambda: worker.metric("shoal_source_lag_offsets", source="in"))
    assert rig.points_seen("m") == 0
    assert rig.committed("in") <= 20_000
    worker.end()
    mended = {"in": {"to": ["m", "all"]}, "bad": {"to": "m", "fields": {"y": "z"}}}
    rig.pipeline(mended, model("1m", 1) | {"all": COUNT_ALL})
    rig.start(launcher)
    rig.wait(lambda: rig.points_seen("m") >= 50_000)
    assert rig.read("dead-letters") == []


def test_a_topic_that_grows_makes_no_punctual_point_late(rig):
    def feed(partitions, seconds):
        for _ in range(seconds * 20):
            for partition in range(partitions):
                rig.send("in", spot(time.time())[:1], partition=partition)
            time.sleep(0.05)
        return partitions * seconds * 20

    rig.create("in", 2)
    rig.pipeline({"in": {"to": "m"}}, model("2s", 2))
    worker = rig.start()
    rig.wait(lambda: worker.ready)
    sent = feed(2, 1)
    rig.grow("in", 4)
    sent += feed(4, 3)
    rig.wait(lambda: rig.points_seen("m") + len(rig.read("dead-letters")) == sent)
    assert rig.read("dead-letters") == []


def test_one_fast_clock_makes_nobody_late(rig):
    rig.create("in")
    rig.send("in", spot(time.time() + 3000)[:1])
    rig.pipeline({"in": {"to": "m"}}, model("10s", 2))
    worker = rig.start()
    rig.wait(lambda: rig.committed("in") == 1 and worker.ready)
    time.sleep(1)
    rig.send("in", spot(time.time()))
    rig.wait(lambda: rig.points_seen("m") + len(rig.read("dead-letters")) == 6)
    assert rig.read("dead-letters") == []
