"""Fetches in bulk: batches of one partition's messages."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from typing import Any

import msgspec
from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from shoal.schemas.errors import UsageError
from shoal.schemas.outputs.topics import Partition
from shoal.workers.kafka.broker import CALL_TIMEOUT_S, Broker, introduce

_ZEROTH = itemgetter(0)
_SAMPLED_KEYS = 32
_ROW_BYTES = 16  # an offset and a time


class Fetched(msgspec.Struct):
    """Consecutive messages of one partition: one event to a Faust agent."""

    partition: Partition
    messages: list[Any] = []
    next_offset: int = -1  # past the messages, and past any gap at the partition's end
    gone: bool = False  # the offset to read from is no longer in the partition
    is_at_end: bool = False  # of what is committed, at some time in this fetch

    @property
    def size(self) -> int:
        """In bytes, about. Keys are sampled, as asking for each would slow small messages."""
        sample = self.messages[:: len(self.messages) // _SAMPLED_KEYS + 1]
        keys = sum(len(message.key() or b"") for message in sample) // max(len(sample), 1)
        return sum(map(len, self.messages)) + len(self.messages) * (keys + _ROW_BYTES)

    def cut(self, count: int) -> Fetched:
        """Takes off its first messages."""
        first, self.messages = self.messages[:count], self.messages[count:]
        return Fetched(self.partition, first, first[-1].offset() + 1)


def fetch(broker: Broker, consumer: Consumer, most: int, timeout_s: float) -> list[Fetched]:
    messages: list[Any] = consumer.consume(most, timeout_s)
    batches: dict[Partition, Fetched] = {}
    start = 0
    # Iterators do the per-message work here, since a Python loop would cost as much as the fetch.
    topics, indexes = map(Message.topic, messages), map(Message.partition, messages)
    kinds = map(type, map(Message.error, messages))
    for (topic, index, kind), run in groupby(zip(topics, indexes, kinds, strict=True)):
        end = start + len(list(map(_ZEROTH, run)))
        partition = (topic or "", index or 0)
        batch = batches.setdefault(partition, Fetched(partition))
        if kind is KafkaError:
            for event in messages[start:end]:
                _note(broker, batch, event)
        else:
            batch.messages += messages[start:end]
            batch.next_offset = messages[end - 1].offset() + 1
        start = end
    return [batch for batch in batches.values() if batch.next_offset >= 0 or batch.gone]


def _note(broker: Broker, batch: Fetched, event: Any) -> None:
    error, topic = event.error(), batch.partition[0]
    if error.code() == KafkaError._PARTITION_EOF:
        batch.next_offset, batch.is_at_end = max(batch.next_offset, event.offset()), True
    elif error.code() == KafkaError._AUTO_OFFSET_RESET:
        batch.gone = True
    elif "AUTHORIZATION_FAILED" in error.name():
        raise UsageError(f"Kafka refused to let {topic} be read: {error.str()}")
    else:
        broker.complain(f"Cannot read {topic}: {error.str()}")


def stable_offsets(
    broker: Broker, consumer: Consumer, partitions: list[Partition]
) -> dict[Partition, TopicPartition]:
    """The group's offsets, once no open transaction holds any. Missing ones are left out."""
    asked = [TopicPartition(*partition) for partition in partitions]
    found = asked and broker.patiently(
        "read the group's offsets",
        lambda: consumer.committed(asked, CALL_TIMEOUT_S),
        held_by="an earlier owner's transaction to end",
    )
    if failed := [one for one in found if one.error]:
        raise UsageError(f"Cannot read the offsets of {failed[0].topic}: {failed[0].error}")
    return {(one.topic, one.partition): one for one in found if one.offset >= 0}


def lost(topic: str, index: int) -> UsageError:
    return UsageError(
        f"{topic}[{index}] has lost committed messages. "
        "Restore it, or start over with `shoal reset`."
    )


def read_between(
    broker: Broker, starts: Mapping[Partition, int], ends: Mapping[Partition, int]
) -> Iterator[Fetched]:
    """The committed messages from each start up to, and not with, each end."""
    left, heard_at = dict(ends), time.monotonic()
    if not left:
        return
    with closing(broker.consumer()) as consumer:
        introduce(consumer, min(left)[0])
        consumer.assign([TopicPartition(*partition, starts[partition]) for partition in left])
        while left:
            broker.on_work()
            for batch in fetch(broker, consumer, 20_000, 0.02):
                heard_at = time.monotonic()
                if batch.gone:
                    raise lost(*batch.partition)
                if batch.partition not in left:
                    continue
                if batch.next_offset >= left[batch.partition]:
                    end = batch.next_offset = left.pop(batch.partition)
                    batch.messages = [one for one in batch.messages if one.offset() < end]
                yield batch
            if time.monotonic() > heard_at + CALL_TIMEOUT_S:
                broker.wait(f"the end of {min(left)[0]}, which an open transaction may hide")
