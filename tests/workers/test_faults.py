import sys

import pytest

from tests.workers.faults import FAULTS, Storm

WITHOUT_FENCING = """
from shoal.workers.kafka.transactions import GroupMember
signed = GroupMember.metadata
GroupMember.metadata = lambda member: signed(GroupMember(member.group))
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


def test_nothing_is_lost_or_repeated_through_every_kind_of_fault(rig, kafka):
    Storm(rig, kafka, seed=0).run(FAULTS)


@pytest.mark.parametrize(
    ("sabotage", "fault"),
    [(WITHOUT_FENCING, "freeze_busy"), (WITHOUT_THE_TRANSACTION, "kill")],
    ids=["fencing", "transaction"],
)
def test_the_checks_fail_without_each_guard(rig, kafka, sabotage, fault):
    launcher = (sys.executable, "-c", sabotage + "import shoal.workers.__main__")
    # Two writers can also leave a changelog so mixed that its next owner dies of it.
    with pytest.raises(AssertionError, match=r"twice|repeated|Ended by a fault|lost committed"):
        Storm(rig, kafka, seed=0, launcher=launcher).run([fault] * 10)
