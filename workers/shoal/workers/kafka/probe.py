"""Asks the broker, in the background, where partitions end."""

import time
from concurrent.futures import Future
from typing import Any

import msgspec
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from shoal.schemas.outputs.topics import Partition
from shoal.workers import metrics
from shoal.workers.kafka.broker import CALL_TIMEOUT_S, Broker
from shoal.workers.steps.clock import timed_models


class Sighting(msgspec.Struct):
    ends: dict[Partition, int]  # only of partitions whose leader answered
    since_last_ms: int  # capped, so that an outage never passes for silence


class Probe:
    def __init__(self, broker: Broker) -> None:
        self._admin = broker.admin
        self._every_s = 0.5 if timed_models(broker.pipeline) else 2.0
        self._asked_at = self._asked_before = time.monotonic()
        self._ends: dict[TopicPartition, Future[Any]] = {}

    def look(self, partitions: list[Partition]) -> Sighting | None:
        """The answer to the last question if it has come. Asks again when that is due."""
        if self._ends:
            return self._answer() if all(end.done() for end in self._ends.values()) else None
        if partitions and time.monotonic() >= self._asked_at + self._every_s:
            self._admin.poll(0)
            self._asked_before, self._asked_at = self._asked_at, time.monotonic()
            # Uncommitted messages count: a partition with an open transaction is not silent.
            latest = {TopicPartition(*partition): OffsetSpec.latest() for partition in partitions}
            self._ends = self._admin.list_offsets(latest, request_timeout=CALL_TIMEOUT_S)
        return None

    def _answer(self) -> Sighting | None:
        asked, self._ends = self._ends, {}
        ends = {
            (partition.topic, partition.partition): future.result().offset
            for partition, future in asked.items()
            if not future.exception()
        }
        metrics.KAFKA_ERRORS.inc(len(ends) < len(asked))
        since_last_s = min(self._asked_at - self._asked_before, 3 * self._every_s)
        return Sighting(ends, round(since_last_s * 1000)) if ends else None
