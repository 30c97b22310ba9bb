"""Asks the broker, in the background, which topics it has and where their partitions end."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

import msgspec
from confluent_kafka import OFFSET_END, KafkaError, KafkaException

from shoal.schemas.outputs.topics import Partition
from shoal.workers.kafka.broker import Broker
from shoal.workers.kafka.offsets import Offsets
from shoal.workers.steps.clock import timed_models


class Sighting(msgspec.Struct):
    since_last_ms: int  # capped, so that an outage never passes for silence
    ends: dict[Partition, int] = {}  # only of partitions that have a leader
    missing: set[str] = set()  # topics that do not exist
    hidden: set[str] = set()  # by ACLs, so they may well hold messages


class Probe:
    def __init__(self, broker: Broker) -> None:
        self._broker, self._offsets = broker, Offsets(broker)
        self._sources = {source.topic for source in broker.pipeline.sources.values()}
        self._every_s = 0.5 if timed_models(broker.pipeline) else 2.0
        self._asked_at = time.monotonic()
        self._thread = ThreadPoolExecutor(1, "probe")
        self._answer: Future[Sighting] | None = None

    def look(self, partitions: list[Partition]) -> Sighting | None:
        """The answer to the last question if it has come. Asks again when that is due."""
        if self._answer:
            return self._take(self._answer) if self._answer.done() else None
        if (now := time.monotonic()) >= self._asked_at + self._every_s:
            self._broker.admin.poll(0)
            since_last_s, self._asked_at = min(now - self._asked_at, 3 * self._every_s), now
            self._answer = self._thread.submit(self._ask, partitions, round(since_last_s * 1000))
        return None

    def forget(self) -> None:
        """Drops an answer from before a rebalance, which a new topic may have caused."""
        self._answer = None

    def _ask(self, partitions: list[Partition], since_last_ms: int) -> Sighting:
        sighting, led = Sighting(since_last_ms), set[Partition]()
        for topic in self._sources | {topic for topic, _ in partitions}:
            found = self._offsets.describe(topic)
            led |= {(topic, index) for index, one in found.partitions.items() if one.leader >= 0}
            match found.error and found.error.code():
                case KafkaError.UNKNOWN_TOPIC_OR_PART:
                    sighting.missing.add(topic)
                case KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    sighting.hidden.add(topic)
        sighting.ends = self._offsets.find(led.intersection(partitions), OFFSET_END)
        return sighting

    def _take(self, answer: Future[Sighting]) -> Sighting | None:
        self._answer = None
        try:
            return answer.result()
        except KafkaException as exception:
            self._broker.count_fault(exception.args[0].str())
            self._broker.complain(f"Cannot learn where partitions end: {exception.args[0].str()}")
            return None
