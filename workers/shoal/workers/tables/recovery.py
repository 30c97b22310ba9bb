"""The Table's recovery, in place of Faust's own, which would read uncommitted changes.

Faust tells it of each rebalance, and the worker runs it between cycles. For each shuffle partition:

1. Read its note, which waits out an earlier owner's open transaction.
2. Keep the replica, and the models on it, if nobody else has committed since.
3. Otherwise apply the committed changes that the local store lacks.
4. Refuse to go on if the state is then behind the note.
"""

import gc
import logging
import time
from typing import Any, Protocol, cast

from confluent_kafka import OFFSET_BEGINNING, Consumer
from faust.types import TP

from shoal.schemas.outputs.topics import Partition, TopicNames
from shoal.workers import metrics
from shoal.workers.home import Home
from shoal.workers.kafka.broker import Broker
from shoal.workers.kafka.reading import lost
from shoal.workers.kafka.topic_settings import erase_period_ms
from shoal.workers.kafka.topics import NO_ID, Topics
from shoal.workers.steps.clock import wall_ms
from shoal.workers.tables.ledger import Ledger
from shoal.workers.tables.notes import read_notes
from shoal.workers.tables.replica import Replica
from shoal.workers.tables.table import StateTable

log = logging.getLogger("shoal")


class Listener(Protocol):
    def on_revoked(self) -> None: ...
    def on_assigned(self, partitions: set[Partition], generation: int) -> None: ...


class View(Protocol):
    """What keeps a view of the Table's partitions in memory."""

    def forget(self, index: int) -> None: ...
    def open(self, index: int) -> None: ...


class Recovery:
    def __init__(
        self, table: StateTable, broker: Broker, topics: Topics, home: Home, listener: Listener
    ) -> None:
        self._table, self._listener = table, listener
        self._broker, self._topics, self._home = broker, topics, home
        self._names = TopicNames(broker.pipeline)

    def on_partitions_revoked(self, revoked: set[TP]) -> None:
        """Closes nothing, since the next assignment may give the same partitions."""
        self._listener.on_revoked()

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int
    ) -> None:
        self._listener.on_assigned({(topic, index) for topic, index in assigned}, generation_id)

    def recover(self, assigned: set[Partition], consumer: Consumer, view: View) -> None:
        """Leaves the Table with exactly the assigned partitions, as they were last committed."""
        mine = [index for topic, index in assigned if topic == self._names.shuffle]
        commits = {i: note.commit for i, note in read_notes(self._broker, consumer, mine).items()}
        store = self._table.data
        for index, replica in list(store.replicas.items()):
            if commits.get(index) != replica.head.commit:
                view.forget(index)
                store.close(index)
        if missing := {i: commit for i, commit in commits.items() if i not in store.replicas}:
            started = time.monotonic()
            self._restore(missing)
            for index in missing:
                view.open(index)
                self._broker.on_work()
            gc.collect()
            metrics.RECOVERY.observe(took_s := time.monotonic() - started)
            metrics.RECOVERED.inc(len(missing))
            log.info("Restored partitions %s in %.1f s", sorted(missing), took_s)

    def _restore(self, commits: dict[int, int]) -> None:
        changelog, replicas, starts = self._names.changelog, self._table.data.replicas, {}
        pipeline = self._broker.pipeline
        if (identity := self._topics.identity(changelog)) == NO_ID:  # a reset deletes both topics
            identity = str(Ledger(pipeline, self._topics).manifest.begun_ms)
        tombstones_ms = self._topics.setting(changelog, "delete.retention.ms")
        max_age_ms = min(erase_period_ms(pipeline), tombstones_ms // 2)
        for index in commits:
            replicas[index] = Replica(self._home.store(index), identity, wall_ms(), max_age_ms)
            persisted = self._table.persisted_offset(TP(changelog, index))
            starts[index] = OFFSET_BEGINNING if persisted is None else persisted + 1
        self._table.apply_changelog_batch(cast(Any, self._topics.read_to_end(changelog, starts)))
        for index, commit in commits.items():
            replicas[index].restored(wall_ms())
            if replicas[index].head.commit < commit:
                raise lost(changelog, index)
