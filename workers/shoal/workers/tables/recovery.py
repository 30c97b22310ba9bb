"""The Table's recovery, in place of Faust's own, which would read uncommitted changes.

Faust tells it of each rebalance, and the worker runs it between cycles and in steps within them.
A standby follows its changelog partition, and keeps its models' indexes up to date. For each
partition that the worker is to own:

1. End an earlier owner's open transaction, and read the partition's note.
2. Keep the replica, and the models on it, if nobody else has committed since.
3. Otherwise follow the changelog like a standby, to its end. Other partitions work meanwhile.
4. Refuse to go on if the state is then behind the note. Else open the models.
"""

import gc
import logging
import time
from functools import cached_property
from typing import Any, NamedTuple, Protocol, cast

from confluent_kafka import Consumer, TopicPartition
from faust.types import TP

from shoal.schemas.outputs.topics import Partition, TopicNames
from shoal.workers import metrics
from shoal.workers.home import Home
from shoal.workers.kafka.broker import CALL_TIMEOUT_S, Broker, introduce
from shoal.workers.kafka.reading import Fetched, fetch, lost
from shoal.workers.kafka.topic_settings import erase_period_ms
from shoal.workers.kafka.topics import NO_ID, Topics
from shoal.workers.steps.clock import wall_ms
from shoal.workers.steps.openings import Openings
from shoal.workers.tables.ledger import Ledger
from shoal.workers.tables.notes import last_owners, read_notes
from shoal.workers.tables.replica import Replica
from shoal.workers.tables.table import StateTable

log = logging.getLogger("shoal")
_MOST_A_FETCH = 5000


class Listener(Protocol):
    def on_revoked(self) -> None: ...
    def on_assigned(self, partitions: set[Partition], generation: int) -> None: ...


class View(Protocol):
    """What keeps a view of the Table's partitions in memory."""

    consumer: Consumer

    def openings(self, index: int) -> Openings: ...
    def open(self, openings: Openings) -> None: ...
    def forget(self, index: int) -> None: ...


class _Goal(NamedTuple):
    """Of a partition that is being restored."""

    end: int  # of its changelog
    commit: int
    since: float


class Recovery:
    def __init__(
        self,
        table: StateTable,
        broker: Broker,
        topics: Topics,
        home: Home,
        listener: Listener,
        view: View,
    ) -> None:
        self._table, self._listener, self._view = table, listener, view
        self._broker, self._topics, self._home = broker, topics, home
        self._names = TopicNames(broker.pipeline)
        self._owned: dict[int, Openings] = {}
        self._followed: dict[int, Openings] = {}
        self._goals: dict[int, _Goal] = {}
        self._at_the_end: set[int] = set()  # of their changelog, when last heard of
        self._caught_up: set[int] = set()  # whose indexes are up to date with their store

    def on_partitions_revoked(self, revoked: set[TP]) -> None:
        """Closes nothing, since the next assignment may give the same partitions."""
        self._listener.on_revoked()

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int
    ) -> None:
        self._listener.on_assigned({(topic, index) for topic, index in assigned}, generation_id)

    @property
    def is_restoring(self) -> bool:
        return bool(self._goals)

    @property
    def is_following(self) -> bool:
        return bool(self._followed)

    @property
    def standbys(self) -> dict[int, int]:
        """How far each has come in its changelog."""
        replicas = self._table.data.replicas
        return {i: replicas[i].changelog_offset for i in self._followed if i not in self._goals}

    def recover(self, assigned: set[Partition]) -> None:
        """Leaves the Table with exactly the assigned partitions, some of them yet to catch up."""
        changelog, replicas = self._names.changelog, self._table.data.replicas
        mine = {index for topic, index in assigned if topic == self._names.shuffle}
        kept = mine | {index for topic, index in assigned if topic == changelog}
        self._end_transactions_on(mine)
        notes = read_notes(self._broker, self._view.consumer, mine)
        for index in list(self._owned):
            if index not in mine or notes[index].commit != replicas[index].head.commit:
                self._owned[index].save(urgently=True)
                self._close(index)
        for index in list(self._followed):
            if index not in kept or replicas[index].is_stale(wall_ms()):
                self._close(index)
        gc.collect()  # closed models refer to themselves, and hold much
        for index in sorted(kept - replicas.keys()):
            self._follow(index)
        restored, began = sorted(mine - self._owned.keys()), time.monotonic()
        ends = self._topics.ends(changelog, restored) if restored else {}
        self._goals = {i: _Goal(ends[i], notes[i].commit, began) for i in restored}
        for index, goal in self._goals.items():
            if replicas[index].changelog_offset > goal.end:
                raise lost(changelog, index)
            self._followed[index].find_models()
            self._caught_up.discard(index)

    def _end_transactions_on(self, indexes: set[int]) -> None:
        """Kafka ends a dead owner's only after its timeout, and nothing can be read past it."""
        changelog, consumer = self._names.changelog, self._view.consumer
        if blocked := self._topics.with_open_transactions(changelog, sorted(indexes), consumer):
            for owner in last_owners(self._broker, blocked) - {self._home.transactional_id}:
                log.info("Ending the open transaction of %s", owner)
                init = self._broker.producer(owner).init_transactions
                self._broker.patiently("end a transaction", lambda: init(CALL_TIMEOUT_S))  # noqa: B023

    @cached_property
    def _consumer(self) -> Consumer:
        introduce(consumer := self._broker.consumer(), self._names.changelog)
        return consumer

    def _follow(self, index: int) -> None:
        changelog, pipeline = self._names.changelog, self._broker.pipeline
        if (identity := self._topics.identity(changelog)) == NO_ID:  # a reset deletes both topics
            identity = str(Ledger(pipeline, self._topics).manifest.begun_ms)
        tombstones_ms = self._topics.setting(changelog, "delete.retention.ms")
        max_age_ms = min(erase_period_ms(pipeline), tombstones_ms // 2)
        replica = Replica(self._home.store(index), identity, wall_ms(), max_age_ms)
        self._table.data.replicas[index] = replica
        self._followed[index] = self._view.openings(index)
        self._consumer.incremental_assign(
            [TopicPartition(changelog, index, replica.changelog_offset)]
        )
        self._broker.on_work()

    def _stop_following(self, index: int) -> Openings:
        self._consumer.incremental_unassign([TopicPartition(self._names.changelog, index)])
        self._goals.pop(index, None)
        self._at_the_end.discard(index)
        self._caught_up.discard(index)
        return self._followed.pop(index)

    def _close(self, index: int) -> None:
        if index in self._followed:
            self._stop_following(index)
        else:
            del self._owned[index]
            self._view.forget(index)
        self._table.data.close(index)

    def step(self, until: float) -> bool:
        """Follows the changelog, and opens what has been restored. Returns whether it is busy."""
        is_busy = self.is_restoring
        while time.monotonic() < until:
            if self._open_restored() or self._catch_up():
                continue
            if is_busy and not self.is_restoring:  # the work that waited comes before standbys
                break
            timeout_s = 0.01 * self.is_restoring
            batches = fetch(self._broker, self._consumer, _MOST_A_FETCH, timeout_s)
            for batch in batches:
                self._apply(batch)
            if not batches and not self.is_restoring:
                break
        else:
            is_busy = True
        for index in self._at_the_end:
            self._table.data.replicas[index].in_step(wall_ms())
        self._complain_if_stuck()
        return is_busy

    def _complain_if_stuck(self) -> None:
        for index, goal in self._goals.items():
            is_blocked = index in self._at_the_end and not self._has_reached_goal(index)
            if is_blocked and time.monotonic() > goal.since + CALL_TIMEOUT_S:
                self._broker.complain(
                    f"Waiting for the end of {self._names.changelog}, which an open transaction "
                    "may hide"
                )

    def _apply(self, batch: Fetched) -> None:
        if (index := batch.partition[1]) not in self._followed:
            return
        if batch.gone:
            raise lost(*batch.partition)
        changes = {message.key(): message.value() for message in batch.messages}
        self._followed[index].follow(changes)
        self._table.apply_changelog_batch(cast(Any, [(index, changes, batch.next_offset)]))
        self._caught_up.discard(index)
        (self._at_the_end.add if batch.is_at_end else self._at_the_end.discard)(index)

    def _has_reached_goal(self, index: int) -> bool:
        offset, goal = self._table.data.replicas[index].changelog_offset, self._goals.get(index)
        return bool(goal and max(offset, 0) >= goal.end)

    def _catch_up(self) -> bool:
        """A store is indexed once it is whole, and those that are to be owned come first."""
        waiting = (self._goals or self._followed).keys() - self._caught_up
        for index in sorted(waiting):
            if index in self._at_the_end or self._has_reached_goal(index):
                if not self._followed[index].catch_up():
                    self._caught_up.add(index)
                    if index not in self._goals:
                        self._followed[index].save()
                return True
        return False

    def _open_restored(self) -> bool:
        for index in filter(self._has_reached_goal, self._caught_up & self._goals.keys()):
            goal, replica = self._goals[index], self._table.data.replicas[index]
            replica.restored(wall_ms())
            if replica.head.commit < goal.commit:
                raise lost(self._names.changelog, index)
            self._view.open(self._followed[index])
            self._owned[index] = self._stop_following(index)
            metrics.RECOVERY.observe(took_s := time.monotonic() - goal.since)
            metrics.RECOVERED.inc()
            log.info("Restored partition %d in %.1f s", index, took_s)
            return True
        return False

    def save(self, urgently: bool = False) -> None:
        """Saves the indexes that are due. All that the models have done must be committed."""
        for openings in self._owned.values():
            openings.save(urgently)
        for index, openings in self._followed.items() if urgently else ():
            if index in self._caught_up:
                openings.save(urgently)

    def release(self) -> None:
        """Forgets the owned partitions, and their uncommitted changes."""
        for index in list(self._owned):
            self._close(index)

    def close(self) -> None:
        for index in [*self._owned, *self._followed]:
            self._close(index)
        if "_consumer" in vars(self):
            self._consumer.close()
