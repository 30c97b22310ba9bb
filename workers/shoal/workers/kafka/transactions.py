"""One Kafka transaction holds a step's outputs, its state changes and its input offsets.

- Offsets go with the member's generation, so the broker refuses a superseded owner (KIP-447).
- A transaction is sent again only if its commit was never asked for, and its size cannot be why it
  timed out. After any other failure, the caller must learn its fate from Kafka.
"""

import logging
import struct
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from threading import Thread
from typing import NamedTuple

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from shoal.schemas.outputs.topics import Partition
from shoal.workers.kafka.broker import CALL_TIMEOUT_S, Broker
from shoal.workers.steps.budget import LEAST_BYTES
from shoal.workers.steps.outgoing import Outgoing, size_of

log = logging.getLogger("shoal")
_ATTEMPTS = 3
_HUNG_AFTER_S = 2 * CALL_TIMEOUT_S
_FENCED = {KafkaError.ILLEGAL_GENERATION, KafkaError.UNKNOWN_MEMBER_ID}


class GroupMember(NamedTuple):
    """A place in a consumer group. The defaults are those of a reader that has joined none."""

    group: str
    generation: int = -1
    id: str = ""

    def metadata(self) -> bytes:
        """What librdkafka's `consumer_group_metadata()` would give for this member."""
        names = f"{self.group}\0{self.id}\0".encode()
        return b"CGMDv2:" + struct.pack("=i", self.generation) + names + b"\x01"


class Work(msgspec.Struct):
    """What one transaction holds."""

    messages: list[Outgoing] = []
    heads: list[Outgoing] = []  # sent last, and their offsets kept
    # One for each partition acted for, even unchanged: fencing happens where offsets are sent.
    offsets: dict[Partition, TopicPartition] = {}
    when_committed: list[Callable[[], object]] = []
    size: int = 0  # in bytes, about


class CommitFailed(Exception):
    """What is in memory can no longer be trusted."""


class Transactions:
    def __init__(self, broker: Broker, transactional_id: str) -> None:
        self._broker, self._id = broker, transactional_id
        self._open()

    def commit(
        self,
        messages: Sequence[Outgoing],
        offsets: Sequence[TopicPartition] = (),
        member: GroupMember | None = None,
        last: Sequence[Outgoing] = (),
    ) -> dict[Partition, int]:
        """Publishes all or nothing. Returns the offset that each of the `last` messages got."""
        attempt = 1
        while True:
            asked, started = False, time.monotonic()
            try:
                receipts = self._send(messages, last)  # 1. outputs and state
                if offsets and member:  # 2. offsets, which is where the generation is checked
                    self._send_offsets(list(offsets), member)
                asked = True
                self._while_open(  # 3. a commit that timed out is asked for again
                    "commit", lambda: self._producer.commit_transaction(CALL_TIMEOUT_S)
                )
                return receipts
            except KafkaException as exception:
                error, took_s = exception.args[0], time.monotonic() - started
                is_too_large = took_s >= self._broker.timeout_s and size_of(messages) > LEAST_BYTES
                self._open()
                if asked or is_too_large or error.code() in _FENCED or attempt == _ATTEMPTS:
                    raise CommitFailed(error.str()) from None
                log.warning("Sending a transaction again: %s", error.str())
                attempt += 1

    def send_and_abort(self, messages: Sequence[Outgoing]) -> None:
        try:
            self._send(messages, ())
            self._producer.abort_transaction(CALL_TIMEOUT_S)
        except KafkaException as exception:
            log.warning("Could not publish: %s", exception.args[0].str())
            self._open()

    def _open(self) -> None:
        """Also ends whatever an earlier producer with this id left open."""
        self._producer = self._broker.producer(self._id)
        self._broker.patiently(
            "start transactions", lambda: self._producer.init_transactions(CALL_TIMEOUT_S)
        )

    def _send(self, messages: Sequence[Outgoing], last: Sequence[Outgoing]) -> dict[Partition, int]:
        receipts: dict[Partition, int] = {}
        failures: list[KafkaError] = []

        def receive(error: KafkaError | None, message: Message) -> None:
            if error:
                failures.append(error)
            else:
                receipts[message.topic() or "", message.partition() or 0] = message.offset() or 0

        self._producer.begin_transaction()
        produce: Callable[..., None] = self._producer.produce
        for group, callback in ((messages, None), (last, receive)):
            for m in group:
                while True:
                    try:
                        produce(m.topic, m.value, m.key, m.partition, callback, headers=m.headers)
                        break
                    except BufferError:
                        self._broker.on_work()
                        self._producer.poll(0.05)
        while self._producer.flush(CALL_TIMEOUT_S):
            if self._broker.throttled_until > time.monotonic() - self._broker.timeout_s:
                self._broker.wait("a quota to let this client publish")
            else:
                self._broker.wait_for_kafka("publish")
        if failures:
            raise KafkaException(failures[0])
        return receipts

    def _send_offsets(self, offsets: list[TopicPartition], member: GroupMember) -> None:
        send = self._producer.send_offsets_to_transaction
        self._while_open(
            "commit offsets",
            lambda: _unless_hung(lambda: send(offsets, member.metadata(), CALL_TIMEOUT_S)),
        )

    def _while_open(self, purpose: str, call: Callable[[], object]) -> None:
        """After an outage a producer can time out for ever, where a new one would not. So a call
        is repeated only for as long as its transaction can still be open."""
        until = time.monotonic() + self._broker.timeout_s + _HUNG_AFTER_S

        def once() -> None:
            if time.monotonic() > until:
                raise _lost(f"Kafka did not {purpose} in time")
            call()

        self._broker.patiently(purpose, once)


def _lost(why: str) -> KafkaException:
    return KafkaException(KafkaError(KafkaError._TIMED_OUT, why, txn_requires_abort=True))


def _unless_hung(call: Callable[[], object]) -> None:
    """librdkafka ignores the timeout, and waits for a group coordinator that has left the cluster.

    The call is then left behind with its producer, which the next one fences.
    """
    done: Future[object] = Future()

    def run() -> None:
        try:
            done.set_result(call())
        except Exception as error:
            done.set_exception(error)

    Thread(target=run, name="offsets", daemon=True).start()
    try:
        done.result(_HUNG_AFTER_S)
    except TimeoutError:
        raise _lost("The group's coordinator did not answer") from None
