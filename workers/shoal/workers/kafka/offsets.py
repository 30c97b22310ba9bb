"""Asks where partitions begin and end.

Not through the admin client. That keeps asking a former leader, and reconnects to a dead one a
thousand times a second for as long as a request waits.
"""

from collections.abc import Iterable

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import TopicMetadata

from shoal.schemas.outputs.topics import Partition
from shoal.workers.kafka.broker import CALL_TIMEOUT_S, Broker


class Offsets:
    """For one thread."""

    def __init__(self, broker: Broker) -> None:
        # Uncommitted messages count: a partition with an open transaction is not at its end.
        self._consumer = broker.consumer(isolation="read_uncommitted")

    def describe(self, topic: str) -> TopicMetadata:
        """Also brings the leaders that `find` asks up to date."""
        self._consumer.poll(0)  # reports failed connections
        found: TopicMetadata = self._consumer.list_topics(topic, CALL_TIMEOUT_S).topics[topic]
        return found

    def find(self, partitions: Iterable[Partition], which: int) -> dict[Partition, int]:
        """`which` is `OFFSET_BEGINNING` or `OFFSET_END`."""
        asked = [TopicPartition(*partition, which) for partition in partitions]
        found = asked and self._consumer.offsets_for_times(asked, CALL_TIMEOUT_S)
        if failed := [one.error for one in found if one.error]:
            raise KafkaException(failed[0])
        return {(one.topic, one.partition): one.offset for one in found}
