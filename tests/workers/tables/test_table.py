"""The state is the Faust Table's, and recovering it keeps up with the group."""

import signal
import sys
import time

from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from tests.workers.test_pipeline import POINTS

# Logs what Faust's own interface shows of the Table whenever partitions have been taken over.
SHOWS_THE_TABLE = """
from faust.types import TP
from shoal.workers.tables.recovery import Recovery
step = Recovery.step
def showing(self, until):
    is_busy = step(self, until + 60)
    app = self._table.app
    table = app.tables["state"]
    assert app.tables.recovery is self
    print("STATE", sorted(key.hex() + ":" + table[i, key].hex() for i, key in table if key[0]))
    print("OFFSET", table.persisted_offset(TP(table.changelog_topic_name, 0)), flush=True)
    return is_busy
Recovery.step = showing
import shoal.workers.__main__
"""
# Once woken, it stays in that cycle until the shuffle topic has answered.
FREEZES_BEFORE_A_FETCH = """
import os, signal, time
from shoal.workers.agents.model_agent import ModelAgent
fetch = ModelAgent.fetch
def freezing(self):
    ModelAgent.fetch = fetch
    print("FREEZING", flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
    while not (gone := [batch for batch in fetch(self) if batch.gone]):
        time.sleep(0.05)
    return gone
ModelAgent.fetch = freezing
import shoal.workers.__main__
"""
HEARS_OF_AN_OLD_OFFSET = """
from shoal.workers.agents.model_agent import ModelAgent
from shoal.workers.kafka.reading import Fetched
fetch = ModelAgent.fetch
def once(self):
    ModelAgent.fetch = fetch
    return [Fetched((self._names.shuffle, 0), gone=True)]
ModelAgent.fetch = once
import shoal.workers.__main__
"""
RECOVERS_WHEN_LET = """
import pathlib, sys, time
from shoal.workers.tables.recovery import Recovery
recover, gate = Recovery.recover, pathlib.Path(sys.argv[-1]).with_name("gate")
def held_up(self, *arguments):
    recover(self, *arguments)
    print("RECOVERED", flush=True)
    while not gate.exists():
        time.sleep(0.05)
Recovery.recover = held_up
import shoal.workers.__main__
"""


def test_a_recovered_table_holds_what_the_changelog_does(rig):
    rig.create("in")
    rig.send("in", [{"x": n} for n in range(30)])
    rig.pipeline({"in": {"to": "m"}}, {"m": POINTS}, partitions=1)
    first = rig.start()
    rig.wait(lambda: rig.points_seen("m") == 30)
    assert first.end() == 0
    changelog = rig.read("changelog")
    latest = {message.key(): message.value() for message in changelog}
    state = sorted(
        f"{key.hex()}:{value.hex()}" for key, value in latest.items() if key[0] and value
    )
    assert len(state) > 2
    rig.pipeline({"in": {"to": "m"}}, {"m": POINTS}, partitions=1, state_dir="empty")
    second = rig.start((sys.executable, "-c", SHOWS_THE_TABLE))
    rig.wait(lambda: second.ready)
    assert f"STATE {state}" in second.log
    assert f"OFFSET {changelog[-1].offset() + 1}" in second.log  # its transaction's marker


def test_a_recovery_that_a_rebalance_overtakes_is_done_again(rig):
    def send(count):
        rig.send("in", [{"x": 1, "k": n % 20} for n in range(count)], list(map(str, range(count))))

    rig.create("in", 4)
    rig.pipeline({"in": {"to": "m"}}, {"m": POINTS | {"key": "k"}})
    slow = rig.start((sys.executable, "-c", RECOVERS_WHEN_LET))
    rig.wait(lambda: "RECOVERED" in slow.log)  # all four partitions
    other = rig.start()
    send(200)
    rig.wait(lambda: other.ready and rig.points_seen("m"))
    assert not slow.ready
    (rig.folder / "gate").touch()
    rig.wait(lambda: slow.ready and rig.points_seen("m") >= 200)
    assert rig.points_seen("m") == 200
    assert [w.metric("shoal_owned_partitions") for w in (slow, other)] == [2, 2]
    assert slow.metric("shoal_commit_failures_total") == 0


def test_a_source_topic_that_is_deleted_during_a_recovery_holds_up_no_other(rig):
    for topic in ("in", "gone"):
        rig.create(topic)
    rig.send("in", [{"x": 1}])
    rig.pipeline({"in": {"to": "m"}, "gone": {"to": "m"}}, {"m": POINTS})
    worker = rig.start((sys.executable, "-c", RECOVERS_WHEN_LET))
    rig.wait(lambda: "RECOVERED" in worker.log)
    rig.admin.delete_topics([rig.topic("gone")])[rig.topic("gone")].result()
    rig.wait(lambda: rig.topic("gone") not in rig.topics())
    (rig.folder / "gate").touch()
    rig.wait(lambda: rig.points_seen("m") == 1 and worker.metric("shoal_source_paused"))


def test_a_woken_worker_does_not_take_its_successors_purge_for_a_loss(rig):
    def first_shuffle_offset():
        asked = {TopicPartition(f"{rig.name}.shuffle", 0): OffsetSpec.earliest()}
        (found,) = rig.admin.list_offsets(asked).values()
        return found.result().offset

    rig.create("in")
    rig.pipeline({"in": {"to": "m"}}, {"m": POINTS}, partitions=1)
    frozen = rig.start((sys.executable, "-c", FREEZES_BEFORE_A_FETCH))
    rig.wait(lambda: "FREEZING" in frozen.log)
    other = rig.start()
    rig.send("in", [{"x": n} for n in range(30)])
    rig.wait(lambda: rig.points_seen("m") == 30 and first_shuffle_offset())
    frozen.popen.send_signal(signal.SIGCONT)
    rig.wait(lambda: "will be done again" in frozen.log)
    assert other.end() == 0
    rig.send("in", [{"x": 1}])
    rig.wait(lambda: rig.points_seen("m") == 31)


def test_rows_that_are_really_gone_from_the_shuffle_topic_are_an_error(rig):
    rig.create("in")
    rig.pipeline({"in": {"to": "m"}}, {"m": POINTS}, partitions=1)
    frozen = rig.start((sys.executable, "-c", FREEZES_BEFORE_A_FETCH))
    rig.wait(lambda: "FREEZING" in frozen.log)
    for _ in range(2):  # a fetch that was under way can take the first
        time.sleep(1)
        rig.producer.produce(f"{rig.name}.shuffle", b"never read")
        rig.producer.flush()
    (deleted,) = rig.admin.delete_records([TopicPartition(f"{rig.name}.shuffle", 0, -1)]).values()
    deleted.result()
    frozen.popen.send_signal(signal.SIGCONT)
    assert frozen.popen.wait(120) == 2
    assert "shuffle[0] has lost committed messages" in frozen.log


def test_a_late_report_of_rows_that_are_not_needed_is_no_loss(rig):
    rig.create("in")
    rig.send("in", [{"x": n} for n in range(30)])
    rig.pipeline({"in": {"to": "m"}}, {"m": POINTS}, partitions=1)
    worker = rig.start((sys.executable, "-c", HEARS_OF_AN_OLD_OFFSET))
    rig.wait(lambda: "will be done again" in worker.log and rig.points_seen("m") == 30)
