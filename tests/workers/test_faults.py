import sys

import pytest

from tests.rig import WorkerDied
from tests.workers.faults import FAULTS, Storm
from tests.workers.load import COUNTED_TWICE

# Each sabotage also waits where its guard matters, so that most faults strike there. Only commits
# with labels go unfenced: any other would spoil the state and leave no repeat to show for it.
WITHOUT_FENCING = """
import time
from shoal.workers.kafka.transactions import GroupMember, Transactions
fenced = Transactions.commit
def unfenced(self, messages, offsets=(), member=None, last=()):
    if any(message.topic.endswith(".labels") for message in messages):
        time.sleep(0.5)
        member = GroupMember(member.group)
    return fenced(self, messages, offsets, member, last)
Transactions.commit = unfenced
"""
WITHOUT_THE_TRANSACTION = """
import time
from shoal.workers.kafka.transactions import Transactions
together = Transactions.commit
def apart(self, messages, offsets=(), member=None, last=()):
    receipts = together(self, messages, last=last)
    time.sleep(0.5)
    together(self, (), offsets, member)
    return receipts
Transactions.commit = apart
"""
ONLY_CRASHES = """
from shoal.workers.agents.model_agent import ModelAgent
ModelAgent.take = lambda *_: 1 / 0
"""


def storm_with(sabotage, rig, kafka):
    launcher = (sys.executable, "-c", sabotage + "import shoal.workers.__main__")
    return Storm(rig, kafka, seed=0, launcher=launcher)


def test_nothing_is_lost_or_repeated_through_every_kind_of_fault(rig, kafka):
    Storm(rig, kafka, seed=0).run(FAULTS)


@pytest.mark.parametrize(
    ("sabotage", "fault"),
    [(WITHOUT_FENCING, "freeze_busy"), (WITHOUT_THE_TRANSACTION, "kill")],
    ids=["fencing", "transaction"],
)
def test_points_are_counted_twice_without_each_guard(rig, kafka, sabotage, fault):
    with pytest.raises(AssertionError, match=COUNTED_TWICE):
        storm_with(sabotage, rig, kafka).run([fault] * 10)


def test_a_crash_does_not_pass_for_a_missing_guard(rig, kafka):
    with pytest.raises(WorkerDied, match="ZeroDivisionError"):
        storm_with(ONLY_CRASHES, rig, kafka).run(["kill"])
