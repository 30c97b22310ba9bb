"""What a transaction holds."""

import time
from collections.abc import Callable

import msgspec
from confluent_kafka import TopicPartition

from shoal.schemas.outputs.topics import Partition
from shoal.workers.steps.outgoing import Outgoing


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Note(msgspec.Struct):
    """The metadata of a shuffle partition's committed offset."""

    commit: int = 0
    watermarks_ms: dict[str, int | None] = {}

    @staticmethod
    def of(offset: TopicPartition | None) -> "Note":
        return msgspec.json.decode((offset and offset.metadata) or "{}", type=Note)


class Work(msgspec.Struct):
    messages: list[Outgoing] = []
    heads: list[Outgoing] = []  # sent last, and their offsets kept
    # One for each partition acted for, even unchanged: fencing happens where offsets are sent.
    offsets: dict[Partition, TopicPartition] = {}
    when_committed: list[Callable[[], object]] = []
