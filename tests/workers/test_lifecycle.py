"""Starting, scaling, changing, erasing and resetting a pipeline."""

import shutil
import signal
import sys

import pytest
from confluent_kafka.admin import NewTopic

from deploy.broker import free_port
from tests.rig import QUICK_GROUP, Rig
from tests.workers.test_pipeline import ITEMS, POINTS, points

ONE = {"in": {"to": "m"}}


def run_until(rig, condition):
    worker = rig.start()
    rig.wait(condition)
    assert worker.end() == 0
    return worker


@pytest.mark.slow
def test_an_unreachable_broker_is_named_and_waited_for(tmp_path):
    with Rig(f"127.0.0.1:{free_port()}", tmp_path) as rig:
        rig.pipeline(ONE, {"m": POINTS})
        worker = rig.start()
        rig.wait(lambda: f"Waiting for Kafka at {rig.address}" in worker.log)
        assert (worker.get("/healthz")[0], worker.get("/readyz")[0]) == (200, 503)
        assert worker.end() == 0


def test_a_missing_topic_is_named_holds_up_nothing_and_is_read_once_it_appears(rig):
    timed = POINTS | {"window": {"duration": "2s", "buckets": 2}}
    rig.create("in")
    rig.send("in", points(3))
    rig.pipeline({name: {"to": ["m", "t"]} for name in ("in", "later")}, {"m": POINTS, "t": timed})
    worker = rig.start()
    rig.wait(lambda: rig.points_seen("m") == rig.points_seen("t") == 3)
    sources = worker.status["sources"]
    assert sources["later"]["paused"].startswith(f"there is no topic {rig.topic('later')}. Create")
    assert sources["later"]["paused"] in worker.log and not sources["in"]["paused"]
    assert worker.metric("shoal_source_paused", source="later", cause="missing") == 1
    rig.create("later", 3)
    rig.send("later", points(2), partition=2)
    rig.wait(lambda: rig.points_seen("m") == rig.points_seen("t") == 5)
    assert not worker.status["sources"]["later"]["paused"]
    assert worker.metric("shoal_source_paused") == 0


def test_a_worker_that_stops_making_progress_exits(rig):
    rig.create("in")
    rig.send("in", points(1))
    rig.pipeline(ONE, {"m": POINTS}, kafka=QUICK_GROUP | {"max.poll.interval.ms": 6000})
    hang = "import time, shoal.schemas.mapping as m; m.Mapper.map = lambda *_: time.sleep(999)\n"
    worker = rig.start((sys.executable, "-c", hang + "import shoal.workers.__main__"))
    assert worker.popen.wait(120) == 1
    assert "No progress" in worker.log


def test_load_spreads_and_state_that_stays_is_not_reloaded(rig):
    rig.create("in", 4)
    rig.send("in", [{"x": 1, "k": n % 20} for n in range(100)])
    rig.pipeline(ONE, {"m": POINTS | {"key": "k"}})
    first = rig.start()
    rig.wait(lambda: rig.points_seen("m") == 100)
    second = rig.start()
    rig.wait(lambda: second.ready and first.ready)
    rig.send("in", [{"x": 1, "k": n % 20} for n in range(100)], [str(n) for n in range(100)])
    rig.wait(lambda: rig.points_seen("m") == 200)
    assert [w.metric("shoal_owned_partitions") for w in (first, second)] == [2, 2]
    assert [w.metric("shoal_recovered_partitions_total") for w in (first, second)] == [4, 2]
    assert second.metric("shoal_source_messages_total") > 0


def test_a_new_source_or_model_needs_no_reset_and_a_removed_model_can_be_erased(rig):
    for topic in ("in", "more"):
        rig.create(topic)
        rig.send(topic, points(3))
    rig.pipeline(ONE, {"m": POINTS})
    run_until(rig, lambda: rig.points_seen("m") == 3)
    rig.send("in", points(2))
    rig.pipeline({"in": {"to": ["m", "n"]}, "more": {"to": "m"}}, {"m": POINTS, "n": POINTS})
    worker = run_until(rig, lambda: (rig.points_seen("m"), rig.points_seen("n")) == (8, 2))
    assert f"Model n takes {rig.topic('in')} from here on" in worker.log
    rig.pipeline(ONE, {"m": POINTS})
    assert rig.shoal("reset", "--model", "n", "--yes").returncode == 0
    latest = {(m.partition(), m.key()): m.value() for m in rig.read("changelog")}
    assert {key[:2] for (_, key), value in latest.items() if value} == {b"m/", b"\0h", b"\0r"}
    rig.send("in", points(1))
    run_until(rig, lambda: rig.points_seen("m") == 9)


def test_a_change_that_would_corrupt_state_is_refused_until_a_reset(rig):
    rig.create("in")
    rig.send("in", [{"x": n, "y": n} for n in range(3)])
    rig.pipeline(ONE, {"m": POINTS})
    worker = rig.start()
    rig.wait(lambda: rig.points_seen("m") == 3)
    assert "still run" in rig.shoal("reset", "--yes").stderr
    worker.end()
    for named, model, settings in (
        ("models.m.type: clusters to entities", ITEMS, {}),
        ("partitions", POINTS, {"partitions": 2}),
        ("models.m.fields: [x] to [x, y]", POINTS | {"fields": ["x", "y"]}, {}),
    ):
        rig.pipeline(ONE, {"m": model}, **settings)
        refused, checked = rig.shoal("run"), rig.shoal("check", "--connect")
        assert refused.returncode == checked.returncode == 2
        assert refused.stderr.splitlines()[-1] == checked.stderr.splitlines()[-1]
        assert named in refused.stderr and "shoal reset" in refused.stderr
        assert "Traceback" not in refused.stderr
    before = set(rig.topics())
    assert f"Would delete the topic {rig.name}.changelog" in rig.shoal("reset", "--dry-run").stdout
    assert set(rig.topics()) == before
    assert rig.shoal("reset", "--yes").returncode == 0
    rig.wait(lambda: set(rig.topics()) == {t for t in before if not t.startswith(rig.name + ".")})
    run_until(rig, lambda: rig.points_seen("m") == 3)
    assert rig.values("m.clusters")[0]["fields"] == ["x", "y"]


def test_a_lost_changelog_is_an_error_and_not_a_fresh_start(rig):
    rig.create("in")
    rig.send("in", points(3))
    rig.pipeline(ONE, {"m": POINTS})
    run_until(rig, lambda: rig.points_seen("m") == 3)
    changelog = f"{rig.name}.changelog"
    rig.admin.delete_topics([changelog])[changelog].result()
    rig.wait(lambda: changelog not in rig.topics())
    assert "has lost committed messages" in rig.shoal("run").stderr


@pytest.fixture
def holders(rig):
    def find(secret):
        kinds = ("changelog", "shuffle", "dead-letters", "m.entities", "m.links", "m.events")
        topics = [
            k
            for k in kinds
            if any(secret in (m.value() or b"") + (m.key() or b"") for m in rig.read(k))
        ]
        files = []
        for path in (rig.folder / "state").rglob("*"):
            try:
                files += [path] if secret in path.read_bytes() else []
            except IsADirectoryError, FileNotFoundError:
                continue
        return topics + files

    return find


def test_a_deleted_record_leaves_every_copy_and_a_stale_store_cannot_bring_it_back(rig, holders):
    secret, state, backup = b"Qx7vZk93WpLm", rig.folder / "state", rig.folder / "backup"
    rig.create("in")
    rig.send(
        "in", [{"name": secret.decode()}, {"name": "Oak Stool"}, b"{" + secret], ["1", "2", "3"]
    )
    rig.pipeline(ONE, {"m": ITEMS}, erase_within="16s")
    run_until(rig, lambda: len(rig.table("m.links")) == 2)
    assert {"changelog", "m.entities"} < set(holders(secret))
    shutil.copytree(state, backup)
    worker = rig.start()
    rig.send("in", [None], ["1"])
    rig.wait(lambda: not holders(secret), every_s=1)
    # Once the tombstones have gone too, the old copy cannot learn of the delete from them.
    rig.wait(lambda: all(m.value() is not None for m in rig.read("changelog")), every_s=1)
    for topic in ("m.entities", "m.links"):  # even to a consumer with Java's default isolation
        seen = [(m.key(), m.value()) for m in rig.read(topic, "read_uncommitted")]
        assert all(key for key, _ in seen) and len(dict(seen)) <= 2
    worker.end(signal.SIGKILL)
    shutil.rmtree(state)
    backup.rename(state)
    rig.send("in", [{"name": secret.decode()}], ["4"])
    rig.start()
    rig.wait(lambda: "in/4" in rig.table("m.links"))
    assert sorted(len(entity["members"]) for entity in rig.table("m.entities").values()) == [1, 1]


def test_a_deleted_record_leaves_other_partitions_and_standbys(rig, holders):
    secret = b"Qx7vZk93WpLm"
    rig.create("in")
    rig.send("in", [{"name": secret.decode(), "land": n} for n in range(4)], list("0123"))
    rig.pipeline(ONE, {"m": {"type": "entities", "scope": "land"}}, erase_within="16s", standbys=1)
    workers = rig.start(), rig.start()
    rig.wait(lambda: all(w.ready and w.metric("shoal_standby_partitions") == 2 for w in workers))
    rig.wait(lambda: len({path.parent for path in holders(secret) if type(path) is not str}) == 8)
    rig.send("in", [None] * 3 + [{"name": "Oak Stool", "land": 0}], list("0123"))
    rig.wait(lambda: not holders(secret), every_s=1)
    assert list(rig.table("m.links")) == ["in/3"]


def test_rows_for_a_model_that_their_owner_lacks_wait_for_it(rig):
    rig.create("in", 4)
    keyed = POINTS | {"key": "k"}
    rig.pipeline(ONE, {"m": keyed})
    old = rig.start()
    rig.wait(lambda: old.ready)
    rig.pipeline({"in": {"to": ["m", "n"]}}, {"m": keyed, "n": keyed})
    new = rig.start()
    rig.wait(lambda: new.ready and old.ready)
    for partition in range(4):
        rig.send("in", [{"x": 1, "k": n} for n in range(20)], partition=partition)
    rig.wait(lambda: rig.points_seen("m") == 80 and "Keeping rows for n" in old.log)
    assert old.end() == 0
    rig.wait(lambda: rig.points_seen("n") == 40)  # all that the new worker's partitions held


def test_a_topic_made_anew_is_read_from_its_start(rig):
    rig.create("in")
    rig.send("in", points(3))
    rig.pipeline(ONE, {"m": POINTS})
    run_until(rig, lambda: rig.points_seen("m") == 3)
    rig.admin.delete_topics([rig.topic("in")])[rig.topic("in")].result()
    rig.forget_offsets()
    rig.create("in")
    with Rig(rig.address, rig.folder, rig.name) as sender:
        sender.send("in", points(5))
    worker = rig.start()
    rig.wait(lambda: rig.points_seen("m") == 8)
    for count in (9, 2):  # under a worker too, and whether it is longer than the last or not
        seen = rig.points_seen("m")
        worker.popen.send_signal(signal.SIGSTOP)  # so that the group notices nothing
        rig.admin.delete_topics([rig.topic("in")])[rig.topic("in")].result()
        with Rig(rig.address, rig.folder, rig.name) as sender:
            sender.create("in")
            sender.send("in", points(count))
        worker.popen.send_signal(signal.SIGCONT)
        rig.wait(lambda: rig.points_seen("m") == seen + count)  # noqa: B023


def test_a_strangers_topic_is_neither_used_nor_deleted(rig):
    rig.create("in")
    theirs = f"{rig.name}.metrics"
    rig.admin.create_topics([NewTopic(theirs, 1)])[theirs].result()
    rig.producer.produce(theirs, b"1")
    rig.producer.flush()
    rig.pipeline(ONE, {"m": POINTS})
    assert theirs in rig.shoal("run").stderr
    assert rig.shoal("reset", "--yes").returncode == 2
    assert rig.values("metrics") == [1]
