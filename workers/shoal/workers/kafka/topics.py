"""Shoal's own topics: which they are, their settings, and looking after them."""

import logging
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from functools import cached_property

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourceType,
)
from confluent_kafka.cimpl import NewTopic

from shoal.engine.kinds import model_topics
from shoal.schemas.errors import UsageError
from shoal.schemas.outputs.topics import Keeping, Partition, TopicNames
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.kafka.broker import CALL_TIMEOUT_S, Broker
from shoal.workers.kafka.offsets import Offsets
from shoal.workers.kafka.reading import Fetched, lost, read_between
from shoal.workers.kafka.transactions import Transactions
from shoal.workers.steps.outgoing import MAX_PUBLISHED_BYTES, Outgoing

log = logging.getLogger("shoal")


def erase_period_ms(pipeline: Pipeline) -> int:
    """The unit of every deadline below. No chain of them is longer than `erase_within`."""
    return pipeline.erase_within // 8


def own_topics(pipeline: Pipeline) -> dict[str, dict[str, str]]:
    """Each topic that Shoal creates, with the settings that its guarantees rest on."""
    names, period_ms = TopicNames(pipeline), erase_period_ms(pipeline)
    compacted = {
        "cleanup.policy": "compact",
        "segment.ms": period_ms,
        "segment.bytes": 2**27,
        "min.compaction.lag.ms": 0,
        "max.compaction.lag.ms": 2 * period_ms,
        "delete.retention.ms": 2 * period_ms,
    }
    expiring = {"cleanup.policy": "delete", "segment.ms": period_ms, "retention.ms": 6 * period_ms}
    kept = {"cleanup.policy": "delete", "retention.ms": -1, "retention.bytes": -1}
    topics: dict[str, dict[str, object]] = {
        # Made first, since it marks the others as ours. It is read whole at each start.
        names.ledger: {**compacted, "segment.bytes": 2**23},
        names.shuffle: {**kept, "segment.ms": period_ms, "segment.bytes": 2**27},
        names.changelog: compacted,
        names.dead_letters: expiring,
        names.metrics: {},
    }
    by_keeping: dict[Keeping, dict[str, object]] = {
        "as the broker does": {},
        "compacted": compacted,
        "expiring": expiring,
        "for ever": kept,
    }
    topics |= {name: by_keeping[topic.keeping] for name, topic in model_topics(pipeline).items()}
    common = {"max.message.bytes": MAX_PUBLISHED_BYTES + 2**16}
    return {
        topic: {key: str(value) for key, value in (config | common).items()}
        for topic, config in topics.items()
    }


class Topics:
    def __init__(self, broker: Broker) -> None:
        self._broker, self._admin, self._pipeline = broker, broker.admin, broker.pipeline
        self._names = TopicNames(broker.pipeline)
        self._inputs = {n for n, topic in model_topics(broker.pipeline).items() if topic.is_input}

    def partition_counts(self) -> dict[str, int]:
        found = self._broker.patiently(
            "list its topics", lambda: self._admin.list_topics(timeout=CALL_TIMEOUT_S)
        )
        return {name: len(topic.partitions) for name, topic in found.topics.items()}

    def partition_count(self, topic: str) -> int:
        """0 if it is missing. Cheap, however many topics the broker has."""
        found = self._broker.patiently(
            f"describe {topic}", lambda: self._admin.list_topics(topic, timeout=CALL_TIMEOUT_S)
        )
        return len(found.topics[topic].partitions)

    def prepare(self) -> None:
        """Creates Shoal's topics, or corrects their settings."""
        wanted, counts = own_topics(self._pipeline), self.partition_counts()
        self.check(counts)
        for topic, config in wanted.items():
            if topic in counts:
                self._correct(topic, config)
            else:
                self._create(topic, config)
        self.wait_for_own()

    def check(self, counts: dict[str, int]) -> None:
        """Refuses topics of Shoal's own names that a worker could not use."""
        for topic in (self._names.shuffle, self._names.changelog):
            if counts.get(topic, self._pipeline.partitions) != self._pipeline.partitions:
                raise UsageError(
                    f"partitions: is {self._pipeline.partitions}, but {topic} has {counts[topic]}, "
                    "and its state cannot move. Set it back, or start over with `shoal reset`."
                )
        if self._names.ledger not in counts:
            self._refuse_strangers(
                {t: counts[t] for t in own_topics(self._pipeline) if t in counts}
            )

    def wait_for_own(self) -> None:
        self._wait_for(set(own_topics(self._pipeline)))

    def identity(self, topic: str) -> str:
        """Tells a topic from an earlier one of the same name."""

        def describe() -> str:
            asked = TopicCollection([topic])
            found = self._admin.describe_topics(asked, request_timeout=CALL_TIMEOUT_S)
            return str(found[topic].result().topic_id)

        return self._broker.patiently(f"describe {topic}", describe)

    def read_to_end(self, topic: str, starts: Mapping[int, int]) -> Iterator[Fetched]:
        """Everything written so far and committed, once any open transaction in it has ended."""
        ends = self.ends(topic, list(starts))
        for index, end in ends.items():
            if starts[index] > end:
                raise lost(topic, index)
        firsts = {(topic, index): start for index, start in starts.items()}
        unread = {(topic, index): end for index, end in ends.items() if end > max(0, starts[index])}
        return read_between(self._broker, firsts, unread)

    def ends(self, topic: str, indexes: list[int]) -> dict[int, int]:
        """The high watermarks. What a committed read sees as the end may be short of them."""
        return self._offsets(topic, indexes, OFFSET_END)

    def spans(self, topic: str) -> dict[Partition, tuple[int, int]]:
        """Each partition's first offset, and the offset after its last."""
        indexes = [*range(self.partition_counts().get(topic, 0))]
        if not indexes:
            raise UsageError(f"There is no topic {topic} at {self._broker.address}")
        firsts = self._offsets(topic, indexes, OFFSET_BEGINNING)
        return {(topic, i): (firsts[i], end) for i, end in self.ends(topic, indexes).items()}

    def purge(self, before: list[TopicPartition]) -> None:
        """Drops shuffle rows whose effects are committed, without waiting for the answer."""

        def report(done: Future[object]) -> None:
            if error := done.exception():
                self._broker.complain(f"Cannot purge {self._names.shuffle}: {error}")

        self.partition_count(self._names.shuffle)  # or the client would ask former leaders
        for future in self._admin.delete_records(before, request_timeout=CALL_TIMEOUT_S).values():
            future.add_done_callback(report)

    def roll(self, transactions: Transactions, partitions: list[Partition]) -> None:
        """Appends to each partition something that no committed read sees.

        Kafka closes a segment only when it appends, and erases nothing from an open one.
        """
        transactions.send_and_abort([Outgoing(topic, b"", None, i) for topic, i in partitions])

    @cached_property
    def _finder(self) -> Offsets:
        return Offsets(self._broker)

    def _offsets(self, topic: str, indexes: list[int], which: int) -> dict[int, int]:
        def ask() -> dict[int, int]:
            self._finder.describe(topic)
            found = self._finder.find([(topic, index) for index in indexes], which)
            return {index: offset for (_, index), offset in found.items()}

        return self._broker.patiently(f"list the offsets of {topic}", ask)

    def _refuse_strangers(self, counts: dict[str, int]) -> None:
        """Before a first run, an empty topic with one of our names can be ours. No other can."""
        for topic, count in counts.items():
            if topic not in self._inputs and any(self.ends(topic, [*range(count)]).values()):
                raise UsageError(
                    f"name: {topic} has messages, but there is no {self._names.ledger} to show "
                    "that Shoal wrote them. Choose another name, or delete that topic."
                )

    def _wait_for(self, topics: set[str]) -> None:
        quiet_until = time.monotonic() + 2  # a new topic takes a moment to appear
        while missing := sorted(topics - {t for t, n in self.partition_counts().items() if n}):
            if time.monotonic() < quiet_until:
                time.sleep(0.05)
                continue
            self._broker.wait(f"topics that are missing, or hidden by ACLs: {', '.join(missing)}")

    def _create(self, topic: str, config: dict[str, str]) -> None:
        # One partition keeps rulings in order, and the ledger in one place.
        single = topic == self._names.ledger or topic in self._inputs
        count = 1 if single else self._pipeline.partitions
        new = NewTopic(topic, count, self._pipeline.replication or -1, config=config)
        try:
            self._broker.patiently(
                f"create {topic}", lambda: self._admin.create_topics([new])[topic].result()
            )
        except KafkaException as exception:
            if exception.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise UsageError(f"Cannot create {topic}: {exception.args[0].str()}") from None

    def _correct(self, topic: str, config: dict[str, str]) -> None:
        resource = ConfigResource(ResourceType.TOPIC, topic)
        found = self._broker.patiently(
            f"describe {topic}", lambda: self._admin.describe_configs([resource])[resource].result()
        )
        wrong = [key for key in config if key in found and found[key].value != config[key]]
        if not wrong:
            return
        log.info("Setting %s of %s", ", ".join(wrong), topic)
        for key in wrong:
            entry = ConfigEntry(key, config[key], incremental_operation=AlterConfigOpType.SET)
            resource.add_incremental_config(entry)
        self._broker.patiently(
            f"configure {topic}",
            lambda: self._admin.incremental_alter_configs([resource])[resource].result(),
        )
