"""Standbys, and partitions that are restored while others work."""

import copy
import random
import signal
import sys

import pytest
from faust.assignor.client_assignment import CopartitionedAssignment

from shoal.workers.agents.assigning import Assignor
from tests.rig import QUICK_GROUP
from tests.workers.test_pipeline import POINTS
from tests.workers.test_spreading import people

SAYS_WHAT_IT_READS = """
from shoal.engine.scmr.store.indexes import Indexes
count_in = Indexes._count_in
def saying(self, entries):
    print("INDEXED", len(entries), flush=True)
    count_in(self, entries)
Indexes._count_in = saying
import shoal.workers.__main__
"""
RESTORES_PARTITION_0_WHEN_LET = """
import pathlib, sys
from shoal.workers.tables.recovery import Recovery
has_reached, gate = Recovery._has_reached_goal, pathlib.Path(sys.argv[-1]).with_name("gate")
Recovery._has_reached_goal = lambda self, i: (i or gate.exists()) and has_reached(self, i)
import shoal.workers.__main__
"""
DIES_IN_A_TRANSACTION_WHEN_TOLD = """
import os, pathlib, sys
from shoal.workers.kafka.transactions import Transactions
send, gate = Transactions._send_offsets, pathlib.Path(sys.argv[-1]).with_name("gate")
def dying(self, *arguments):
    send(self, *arguments)
    if gate.exists() and any(one.topic.endswith("shuffle") for one in arguments[0]):
        os._exit(9)
Transactions._send_offsets = dying
import shoal.workers.__main__
"""


def send(rig, rows):
    rig.send("in", [row for _, row in rows], [id for id, _ in rows])


def indexed(worker):
    lines = worker.log.partition("Assigned")[2].splitlines()  # before that, it rehearses
    return sum(int(line.split()[1]) for line in lines if "INDEXED" in line)


def test_a_standby_takes_over_and_a_restart_goes_on_without_indexing_again(rig):
    rows, launcher = people(300), (sys.executable, "-c", SAYS_WHAT_IT_READS)
    rig.create("in")
    rig.pipeline({"in": {"to": "m"}}, {"m": {"type": "entities"}}, partitions=1, standbys=1)
    owner = rig.start()
    rig.wait(lambda: owner.ready)
    standby = rig.start(launcher)
    rig.wait(lambda: standby.ready and standby.metric("shoal_standby_partitions") == 1)
    send(rig, rows[::2])
    rig.wait(lambda: len(rig.table("m.links")) == indexed(standby) == 300)
    owner.end(signal.SIGKILL)
    send(rig, rows[1:300:2])
    rig.wait(lambda: len(rig.table("m.links")) == 450)
    assert standby.end() == 0 and indexed(standby) == 300

    rig.pipeline({"in": {"to": "m"}}, {"m": {"type": "entities"}}, partitions=1)
    (rig.folder / "state" / rig.name / "worker-0").rename(rig.folder / "dead")
    (rig.folder / "state" / rig.name / "worker-1").rename(
        rig.folder / "state" / rig.name / "worker-0"
    )
    again = rig.start(launcher)
    send(rig, rows[301::2])
    rig.wait(lambda: len(rig.table("m.links")) == 600)
    links = rig.table("m.links")
    assert sum(links[f"in/{n}a"]["entity"] == links[f"in/{n}b"]["entity"] for n in range(300)) > 295
    assert indexed(again) == 0


def test_a_partition_that_is_being_restored_holds_up_no_other(rig):
    rig.create("in")
    rig.send("in", [{"x": 1, "k": n} for n in range(40)])
    rig.pipeline({"in": {"to": "m"}}, {"m": POINTS | {"key": "k"}})
    worker = rig.start((sys.executable, "-c", RESTORES_PARTITION_0_WHEN_LET))
    rig.wait(lambda: rig.points_seen("m") > 20 and worker.metric("shoal_owned_partitions") == 3)
    assert rig.points_seen("m") < 40 and not worker.ready
    (rig.folder / "gate").touch()
    rig.wait(lambda: rig.points_seen("m") == 40 and worker.ready)


def test_a_dead_owners_transaction_is_ended_long_before_its_timeout(rig):
    rig.create("in")
    patient = QUICK_GROUP | {"transaction.timeout.ms": 800_000}
    rig.pipeline({"in": {"to": "m"}}, {"m": POINTS}, patient, partitions=1, standbys=1)
    owner = rig.start((sys.executable, "-c", DIES_IN_A_TRANSACTION_WHEN_TOLD))
    rig.send("in", [{"x": 1}])
    rig.wait(lambda: rig.points_seen("m") == 1)
    standby = rig.start()
    rig.wait(lambda: standby.ready and owner.ready)
    owner.ended_by_us = True
    (rig.folder / "gate").touch()
    rig.send("in", [{"x": 2}])
    assert owner.popen.wait(60) == 9
    rig.wait(lambda: rig.points_seen("m") == 2)
    assert "Ending the open transaction" in standby.log


@pytest.mark.parametrize("partitions", [1, 4, 7, 12])
@pytest.mark.parametrize("standbys", [1, 2])
def test_a_lost_workers_partitions_go_to_standbys_and_a_new_one_gets_its_share(
    partitions, standbys
):
    rng, shares, topics = random.Random(partitions), {}, {"p.changelog"}
    for turn in range(300):
        before = copy.deepcopy(shares)
        if lost := len(shares) > 1 and rng.random() < len(shares) / 7 and rng.choice([*shares]):
            del shares[lost]
        else:
            shares[f"worker {turn}"] = CopartitionedAssignment(topics=topics)
        Assignor(topics, shares, partitions, standbys).get_assignment()
        for at in range(partitions):
            (owner,) = (name for name, share in shares.items() if at in share.actives)
            followers = [name for name, share in shares.items() if at in share.standbys]
            assert owner not in followers and len(followers) == min(standbys, len(shares) - 1)
            assert not (lost and at in before[lost].actives) or at in before[owner].standbys
        loads = [len(share.actives) for share in shares.values()]
        assert lost or max(loads) - min(loads) < 2


def test_a_worker_that_keeps_more_than_its_share_asks_for_a_rebalance(rig):
    greedy = (
        "from shoal.workers import worker\n"
        "worker._OVERLOADED_S, worker.Worker.urls = 1, lambda _: ['one', 'another']\n"
        "import shoal.workers.__main__"
    )
    rig.create("in")
    rig.pipeline({"in": {"to": "m"}}, {"m": POINTS})
    worker = rig.start((sys.executable, "-c", greedy))
    rig.wait(lambda: worker.ready and worker.metric("shoal_rebalances_total") > 2)
