"""Sees that used and deleted data really leaves: the shuffle topic, old segments, local files."""

import shutil
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from confluent_kafka import TopicPartition

from shoal.engine.kinds import kind_of, model_topics
from shoal.engine.model import Model
from shoal.schemas.messages import headers_of
from shoal.schemas.outputs.dead_letters import SHOAL
from shoal.schemas.outputs.topics import TopicNames
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.home import Home
from shoal.workers.kafka.topic_settings import erase_period_ms
from shoal.workers.kafka.topics import Topics
from shoal.workers.kafka.transactions import Transactions
from shoal.workers.steps.model_step import ModelStep
from shoal.workers.steps.outgoing import Outgoing
from shoal.workers.steps.routing import partition_of
from shoal.workers.tables.replica import Replica

_PURGE_EVERY_S = 10.0
_REPEAT = SHOAL + "repeat", b"true"  # a header
Steps = Mapping[int, ModelStep]  # of the partitions that this worker owns


class Retention:
    def __init__(
        self,
        pipeline: Pipeline,
        topics: Topics,
        transactions: Transactions,
        home: Home,
        save_indexes: Callable[[], None],
    ) -> None:
        self._save_indexes = save_indexes
        self._pipeline, self._names, self._home = pipeline, TopicNames(pipeline), home
        self._topics, self._transactions = topics, transactions
        self._period_s = erase_period_ms(pipeline) / 1000
        self._purge_at = 0.0
        self._purged: dict[int, int] = {}
        # The time is kept on disk, so that frequent restarts cannot put erasing off.
        self._stamp = home.folder / "erased"
        self._erase_at = self._stamp.stat().st_mtime + self._period_s if self._stamp.exists() else 0

    def run_if_due(
        self, replicas: Mapping[int, Replica], owned: Steps
    ) -> list[tuple[int, Outgoing]]:
        """Call between transactions. Returns outputs for the next, by shuffle partition."""
        now, repeats = time.time(), []
        if now >= self._purge_at:
            self._purge_at = now + min(_PURGE_EVERY_S, self._period_s)
            self._purge({index: replicas[index].head.position for index in owned})
        if now >= self._erase_at:
            self._erase_at = now + self._period_s
            self._erase(replicas, owned)
            repeats = list(self._repeats(owned, now - self._period_s))
            self._stamp.touch()
        return repeats

    def _purge(self, positions: dict[int, int]) -> None:
        moved = [item for item in positions.items() if item[1] != self._purged.get(item[0], 0)]
        if moved:
            self._topics.purge([TopicPartition(self._names.shuffle, *item) for item in moved])
        self._purged = positions

    def _erase(self, replicas: Mapping[int, Replica], owned: Collection[int]) -> None:
        names = self._names
        partitions = [(topic, i) for i in owned for topic in (names.shuffle, names.changelog)]
        self._topics.roll(self._transactions, partitions)
        self._save_indexes()  # which drops the hashes of deleted values, and their old entries
        for index in range(self._pipeline.partitions):
            if index in replicas:
                replicas[index].erase_deleted()
            elif self._home.store(index).exists():
                shutil.rmtree(self._home.store(index))

    def _repeats(self, steps: Steps, idle_since: float) -> Iterator[tuple[int, Outgoing]]:
        """An output topic may hold nothing but outputs, so its last one closes an idle segment."""
        for model in self._pipeline.models:
            opened = {at: step.models[model] for at, step in steps.items() if model in step.models}
            for name, topic in model_topics(self._pipeline, model).items() if opened else ():
                if topic.keeping == "compacted" and topic.holds_values:
                    for at, last in self._topics.last_messages(name).items():
                        is_due = last.timestamp()[1] < 1000 * idle_since
                        if is_due and _REPEAT not in headers_of(last):
                            repeat = Outgoing(name, last.key(), last.value(), at, [_REPEAT])
                            yield from ((i, repeat) for i in self._senders(model, opened, repeat))

    def _senders(self, name: str, opened: Mapping[int, Model[Any]], repeat: Outgoing) -> list[int]:
        """At most one. Any other partition's repeat could overwrite a newer value."""
        if repeat.value is None:
            return [*opened.keys() & {partition_of(self._pipeline, name)}]
        kind, key = kind_of(self._pipeline, name), (repeat.key or b"").decode()
        return [index for index, model in opened.items() if kind.publishes(model, key)][:1]
