"""Makes a pipeline's Kafka clients, and waits for the broker when it is away."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, ThrottleEvent
from confluent_kafka.admin import AdminClient

from shoal.schemas.errors import UsageError
from shoal.schemas.outputs.output import MAX_VALUE_BYTES
from shoal.schemas.outputs.topics import TopicNames
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers import metrics
from shoal.workers.kafka.settings import librdkafka_settings, timing_ms
from shoal.workers.steps.outgoing import MAX_PUBLISHED_BYTES

log = logging.getLogger("shoal")
CALL_TIMEOUT_S = 3.0
_COMPLAIN_EVERY_S, _INTRODUCTION_S = 10.0, 0.3
_PASSING = {
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._WAIT_COORD,
    KafkaError._NOENT,  # no leader is known
    KafkaError._UNKNOWN_PARTITION,
    KafkaError._DESTROY_BROKER,  # it left the cluster while a request waited for it
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_CONTROLLER,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.THROTTLING_QUOTA_EXCEEDED,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.UNSTABLE_OFFSET_COMMIT,
}
_DELAYED = KafkaError._TIMED_OUT, KafkaError.UNSTABLE_OFFSET_COMMIT


class Denied(UsageError):
    """By the ACLs."""


def giving_up(after_s: float = 30.0) -> Callable[[], None]:
    """An `on_wait` for commands, which end when they have waited so long at a stretch."""
    since = last = time.monotonic()

    def on_wait() -> None:
        nonlocal since, last
        now = time.monotonic()
        since, last = (now if now - last > 2 * CALL_TIMEOUT_S else since), now
        if now - since > after_s:
            raise UsageError(f"Gave up on Kafka after {after_s:.0f} s. The log above says why.")

    return on_wait


def introduce(client: Consumer | Producer, topic: str) -> None:
    """A new client that is asked for anything before it knows the brokers waits half a second."""
    with suppress(KafkaException):  # its next call reports that
        client.list_topics(topic, _INTRODUCTION_S)


class Broker:
    """`on_wait` is called while waiting and `on_work` in long jobs. Either may raise to stop."""

    def __init__(
        self,
        pipeline: Pipeline,
        on_wait: Callable[[], None] = lambda: None,
        on_work: Callable[[], None] = lambda: None,
    ) -> None:
        self.pipeline = pipeline
        self._on_wait, self.on_work = on_wait, on_work
        self._settings = librdkafka_settings(pipeline.kafka)
        self._compression = self._settings.pop("compression.type", "lz4")
        self.address = self._settings["bootstrap.servers"]
        # Faults reach the log through `error_cb`, at a rate that can be read.
        self._settings |= {
            "log_level": 0,
            "error_cb": self._on_error,
            "reconnect.backoff.max.ms": 2000,
        }
        self.timeout_s = timing_ms(pipeline.kafka, "transaction.timeout.ms") / 1000
        self.throttled_until = -math.inf  # by a quota on its producers
        self._complained_at: dict[str, float] = {}
        self.last_fault, self._fault_at = "", -math.inf
        self._awaited = "", -math.inf  # and when
        self.admin = AdminClient(self._settings | {"allow.auto.create.topics": False})

    def consumer(self, prefetch_mb: int = 16, isolation: str = "read_committed") -> Consumer:
        """Reads the partitions that it is assigned, and joins no group."""
        fetching: dict[str, Any] = {
            "group.id": self.pipeline.name,
            "isolation.level": isolation,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 100,
            "fetch.max.bytes": prefetch_mb * 2**19,
            "queued.max.messages.kbytes": prefetch_mb * 1024,
        }
        return Consumer(self._settings | fetching)

    def producer(self, transactional_id: str) -> Producer:
        producing: dict[str, Any] = {
            "transactional.id": transactional_id,
            "transaction.timeout.ms": round(self.timeout_s * 1000),
            "allow.auto.create.topics": False,
            "throttle_cb": self._on_throttle,
            "partitioner": "murmur2_random",  # as Java's
            "compression.type": self._compression,
            "message.max.bytes": MAX_PUBLISHED_BYTES,
            "batch.size": MAX_VALUE_BYTES,  # a topic's size limit is on whole batches
            "queue.buffering.max.kbytes": 65_536,
            "linger.ms": 20,  # a commit flushes at once
            "retry.backoff.ms": 20,
            # After bootstrapping again, librdkafka can wait for ever on a coordinator that it has
            # dropped. A producer that fails is replaced instead, which also finds moved brokers.
            "metadata.recovery.strategy": "none",
        }
        producer = Producer(self._settings | producing)
        introduce(producer, TopicNames(self.pipeline).ledger)
        return producer

    def patiently[T](self, purpose: str, call: Callable[[], T], held_by: str = "") -> T:
        """Repeats a call until it ends with something other than a passing fault.

        `held_by` is what can delay it while Kafka is well.
        """
        while True:
            try:
                return call()
            except KafkaException as exception:
                error = exception.args[0]
                if "AUTHORIZATION_FAILED" in error.name():
                    raise Denied(f"Kafka refused to {purpose}: {error.str()}") from None
                if error.txn_requires_abort() or not (
                    error.retriable() or error.code() in _PASSING
                ):
                    raise
                if held_by and error.code() in _DELAYED:
                    self.wait(held_by)
                else:
                    self.wait_for_kafka(f"{purpose} ({error.name()})")

    def wait_for_kafka(self, purpose: str) -> None:
        self.count_fault(f"it waits to {purpose}")
        self.wait(f"Kafka at {self.address}, to {purpose}")

    def count_fault(self, text: str) -> None:
        metrics.KAFKA_ERRORS.inc()
        if (now := time.monotonic()) >= self._fault_at + _COMPLAIN_EVERY_S:  # or it would flicker
            self.last_fault, self._fault_at = text, now

    @property
    def awaited(self) -> str:
        """What it is waiting for, if anything."""
        what, at = self._awaited
        return what if time.monotonic() < at + CALL_TIMEOUT_S + 1 else ""

    def wait(self, for_what: str) -> None:
        self._awaited = for_what, time.monotonic()
        self.admin.poll(0)
        self.complain(f"Waiting for {for_what}")
        self._on_wait()
        time.sleep(0.2)

    def complain(self, text: str, kind: str | None = None) -> None:
        now = time.monotonic()
        if now >= self._complained_at.get(kind or text, -_COMPLAIN_EVERY_S) + _COMPLAIN_EVERY_S:
            self._complained_at[kind or text] = now
            log.warning(text)

    def _on_throttle(self, event: ThrottleEvent) -> None:
        if event.throttle_time:
            self.throttled_until = time.monotonic() + event.throttle_time

    def _on_error(self, error: KafkaError) -> None:
        self.count_fault(error.str())
        self.complain(f"Kafka at {self.address}: {error.str()}", error.name())
