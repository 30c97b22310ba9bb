"""Looks after Shoal's own topics, and reads any."""

import time
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future
from functools import cached_property

from confluent_kafka import (
    OFFSET_BEGINNING,
    OFFSET_END,
    Consumer,
    KafkaError,
    TopicCollection,
    TopicPartition,
)

from shoal.engine.kinds import model_topics
from shoal.schemas.errors import UsageError
from shoal.schemas.outputs.topics import Partition, TopicNames
from shoal.schemas.rows import Message
from shoal.workers.kafka.broker import CALL_TIMEOUT_S, Broker
from shoal.workers.kafka.offsets import Offsets
from shoal.workers.kafka.provision import Config, Provision, describe_config
from shoal.workers.kafka.reading import Fetched, lost, read_between
from shoal.workers.kafka.topic_settings import KAFKA_DEFAULTS, own_topics
from shoal.workers.kafka.transactions import Transactions
from shoal.workers.steps.outgoing import Outgoing, room_under

_TAIL = 16  # offsets to look back, and then as many times more: some are markers, or aborted
NO_ID = "A" * 22  # all zeros, as from a broker that has no topic ids
_UNSUPPORTED = KafkaError._UNSUPPORTED_FEATURE, KafkaError.UNSUPPORTED_VERSION


def is_same(one: str | None, other: str) -> bool:
    """Whether these may be the ids of one topic."""
    return one == other or len(one or "") != len(NO_ID) or NO_ID in (one, other)


class Topics:
    def __init__(self, broker: Broker) -> None:
        self._broker, self._admin, self._pipeline = broker, broker.admin, broker.pipeline
        self._names = TopicNames(broker.pipeline)
        self._inputs = {n for n, topic in model_topics(broker.pipeline).items() if topic.is_input}
        self._configs: dict[str, Config] = {}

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
        provision = self.check(self.partition_counts())
        provision.carry_out()
        self.wait_for_own()
        provision.confirm()

    def check(self, counts: dict[str, int]) -> Provision:
        """Refuses topics of Shoal's own names that a worker could not use. Changes nothing."""
        for topic in (self._names.shuffle, self._names.changelog):
            if counts.get(topic, self._pipeline.partitions) != self._pipeline.partitions:
                raise UsageError(
                    f"partitions: is {self._pipeline.partitions}, but {topic} has {counts[topic]}, "
                    "and state cannot move. Make them agree, or start over with `shoal reset`."
                )
        if self._names.ledger not in counts:
            self._refuse_strangers(
                {t: counts[t] for t in own_topics(self._pipeline) if t in counts}
            )
        return Provision(self._broker, counts)

    def setting(self, topic: str, key: str) -> int:
        """As it stood when the topic was first asked about."""
        if topic not in self._configs:
            self._configs[topic] = KAFKA_DEFAULTS | self._describe_config(topic)
        return int(self._configs[topic][key])

    def room(self, topic: str) -> int:
        """The most bytes that a message for it may have."""
        return room_under(self.setting(topic, "max.message.bytes"))

    def wait_for_own(self) -> None:
        topics = set(own_topics(self._pipeline))
        quiet_until = time.monotonic() + 2  # a new topic takes a moment to appear
        while missing := sorted(topics - {t for t, n in self.partition_counts().items() if n}):
            if time.monotonic() < quiet_until:
                time.sleep(0.05)
                continue
            self._broker.wait(f"topics that are missing, or hidden by ACLs: {', '.join(missing)}")

    def identity(self, topic: str) -> str:
        """Tells a topic from an earlier one of the same name, unless it is `NO_ID`."""
        while not (found := self.identities([topic])):
            self._broker.wait(f"the topic {topic}")
        return found[topic]

    def identities(self, topics: Collection[str]) -> dict[str, str]:
        """Of those that exist."""

        def describe() -> dict[str, str]:
            asked, ids = TopicCollection(list(topics)), {}
            for name, found in self._admin.describe_topics(
                asked, request_timeout=CALL_TIMEOUT_S
            ).items():
                code = (error := found.exception()) and error.args[0].code()
                if code != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    ids[name] = (
                        NO_ID if code in _UNSUPPORTED else str(found.result().topic_id or NO_ID)
                    )
            return ids

        return self._broker.patiently(f"describe {', '.join(topics)}", describe) if topics else {}

    def read_to_end(self, topic: str, starts: Mapping[int, int]) -> Iterator[Fetched]:
        """Everything written so far and committed, once any open transaction in it has ended."""
        ends = self.ends(topic, list(starts))
        for index, end in ends.items():
            if starts[index] > end:
                raise lost(topic, index)
        firsts = {(topic, index): start for index, start in starts.items()}
        unread = {(topic, index): end for index, end in ends.items() if end > max(0, starts[index])}
        return read_between(self._broker, firsts, unread)

    def last_messages(self, topic: str) -> dict[int, Message]:
        """The last committed message of each partition that has any."""
        left, found, reach = self.spans(topic), dict[int, Message](), _TAIL
        while left := {
            p: span for p, span in left.items() if p[1] not in found and span[1] > span[0]
        }:
            starts = {p: max(first, end - reach) for p, (first, end) in left.items()}
            for batch in read_between(
                self._broker, starts, {p: end for p, (_, end) in left.items()}
            ):
                if batch.messages:
                    found[batch.partition[1]] = batch.messages[-1]
            left, reach = {p: (first, starts[p]) for p, (first, _) in left.items()}, reach * _TAIL
        return found

    def ends(self, topic: str, indexes: list[int]) -> dict[int, int]:
        """The high watermarks. What a committed read sees as the end may be short of them."""
        return self._offsets(topic, indexes, OFFSET_END)

    def with_open_transactions(self, topic: str, indexes: list[int], reader: Consumer) -> list[int]:
        """`reader` reads committed messages, and so finds the end before any."""
        ends, asked = (
            self.ends(topic, indexes),
            [TopicPartition(topic, i, OFFSET_END) for i in indexes],
        )
        found = asked and self._broker.patiently(
            f"list the offsets of {topic}", lambda: reader.offsets_for_times(asked, CALL_TIMEOUT_S)
        )
        return [one.partition for one in found if 0 <= one.offset < ends[one.partition]]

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

    def _describe_config(self, topic: str) -> Config:
        return describe_config(self._broker, topic)
