"""Reads source topics with a consumer for each set of models that they feed.

A consumer has one queue, in which a live feed would wait behind another model's backlog.
"""

from collections import defaultdict
from collections.abc import Mapping

from confluent_kafka import Consumer, TopicPartition

from shoal.schemas.outputs.topics import Partition
from shoal.workers.kafka.broker import Broker
from shoal.workers.kafka.reading import Fetched, fetch

_PREFETCH_MB = 32
_MOST_LANES = 4  # each has threads and connections of its own


class Lanes:
    def __init__(self, broker: Broker) -> None:
        self._broker, fed = broker, defaultdict[str, frozenset[str]](frozenset)
        for source in broker.pipeline.inputs.values():
            fed[source.topic] |= {*source.models}
        numbers = {models: n % _MOST_LANES for n, models in enumerate(dict.fromkeys(fed.values()))}
        self.consumers = [broker.consumer(prefetch_mb=_PREFETCH_MB) for _ in {*numbers.values()}]
        self._of_topic = {topic: self.consumers[numbers[models]] for topic, models in fed.items()}
        self.reading: set[Partition] = set()

    def read(self, wanted: set[Partition], positions: Mapping[Partition, int]) -> None:
        """Dropping a partition also drops what was fetched ahead for it."""
        for consumer in self.consumers if wanted != self.reading else ():
            if dropped := self._own(consumer, self.reading - wanted):
                consumer.incremental_unassign([TopicPartition(*p) for p in dropped])
            if added := self._own(consumer, wanted - self.reading):
                consumer.incremental_assign([TopicPartition(*p, positions[p]) for p in added])
        self.reading = wanted

    def fetch(self, most: int) -> list[Fetched]:
        """What has come. The busiest lane is last, so that it takes no room from the others."""
        found = [fetch(self._broker, consumer, most, 0) for consumer in self.consumers]
        found.sort(key=lambda batches: sum(len(batch.messages) for batch in batches))
        return [batch for batches in found for batch in batches]

    def close(self) -> None:
        for consumer in self.consumers:
            consumer.close()

    def _own(self, consumer: Consumer, partitions: set[Partition]) -> list[Partition]:
        return [partition for partition in partitions if self._of_topic[partition[0]] is consumer]
