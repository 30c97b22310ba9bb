"""Asks the broker, in the background, where partitions end and how far the models have come."""

import time
from concurrent.futures import Future
from typing import Any

import msgspec
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import OffsetSpec

from shoal.workers import metrics
from shoal.workers.kafka.broker import CALL_TIMEOUT_S, Broker, Partition
from shoal.workers.steps.clock import timed_models
from shoal.workers.steps.names import Names


class Note(msgspec.Struct):
    """The metadata of a shuffle partition's committed offset."""

    commit: int = 0
    watermarks_ms: dict[str, int | None] = {}

    @staticmethod
    def of(offset: TopicPartition | None) -> "Note":
        return msgspec.json.decode((offset and offset.metadata) or "{}", type=Note)


class Sighting(msgspec.Struct):
    ends: dict[Partition, int]  # only of partitions whose leader answered
    watermarks_ms: dict[str, int]
    since_last_ms: int  # capped, so that an outage never passes for silence


class Probe:
    def __init__(self, broker: Broker) -> None:
        self._admin, self._pipeline = broker.admin, broker.pipeline
        self._every_s = 0.5 if timed_models(broker.pipeline) else 2.0
        self._asked_at = self._asked_before = time.monotonic()
        self._ends: dict[TopicPartition, Future[Any]] = {}
        self._notes: list[Future[Any]] = []

    def look(self, partitions: list[Partition], watermarks: bool) -> Sighting | None:
        """The answer to the last question if it has come. Asks again when that is due."""
        if self._ends:
            done = all(future.done() for future in (*self._ends.values(), *self._notes))
            return self._answer() if done else None
        if partitions and time.monotonic() >= self._asked_at + self._every_s:
            self._ask(partitions, watermarks)
        return None

    def _ask(self, partitions: list[Partition], watermarks: bool) -> None:
        self._admin.poll(0)
        self._asked_before, self._asked_at = self._asked_at, time.monotonic()
        # Uncommitted messages count: a partition with an open transaction is not silent.
        latest = {TopicPartition(*partition): OffsetSpec.latest() for partition in partitions}
        self._ends = self._admin.list_offsets(latest, request_timeout=CALL_TIMEOUT_S)
        if watermarks:
            topic = Names(self._pipeline).shuffle
            shuffle = [TopicPartition(topic, index) for index in range(self._pipeline.partitions)]
            asked = [ConsumerGroupTopicPartitions(self._pipeline.name, shuffle)]
            found = self._admin.list_consumer_group_offsets(asked, request_timeout=CALL_TIMEOUT_S)
            self._notes = list(found.values())

    def _answer(self) -> Sighting | None:
        ends = {
            (partition.topic, partition.partition): future.result().offset
            for partition, future in self._ends.items()
            if not future.exception()
        }
        metrics.KAFKA_ERRORS.inc(len(ends) < len(self._ends))
        watermarks_ms: dict[str, int] = {}
        for future in self._notes:
            for offset in () if future.exception() else future.result().topic_partitions:
                for model, time_ms in Note.of(offset).watermarks_ms.items():
                    if time_ms is not None:
                        watermarks_ms[model] = min(time_ms, watermarks_ms.get(model, time_ms))
        self._ends, self._notes = {}, []
        since_last_s = min(self._asked_at - self._asked_before, 3 * self._every_s)
        return Sighting(ends, watermarks_ms, round(since_last_s * 1000)) if ends else None
