"""What each commit notes beside a shuffle partition's offset."""

from collections.abc import Collection
from contextlib import closing

import msgspec
from confluent_kafka import Consumer

from shoal.schemas.outputs.topics import TopicNames
from shoal.workers.kafka.broker import Broker
from shoal.workers.kafka.reading import stable_offsets


class Note(msgspec.Struct):
    commit: int = 0  # how many the partition has had
    watermarks_ms: dict[str, int | None] = {}
    waiting_bytes: dict[str, int] = {}  # of the rows that each model has yet to take
    owner: str = ""  # its transactional id


def read_notes(broker: Broker, consumer: Consumer, indexes: Collection[int]) -> dict[int, Note]:
    """Waits out any open transaction of an earlier owner."""
    shuffle = TopicNames(broker.pipeline).shuffle
    offsets = stable_offsets(broker, consumer, [(shuffle, index) for index in indexes])
    written = {index: offset.metadata for (_, index), offset in offsets.items()}
    return {index: msgspec.json.decode(written.get(index) or "{}", type=Note) for index in indexes}


def last_owners(broker: Broker, indexes: Collection[int]) -> set[str]:
    """Without waiting for an open transaction."""
    with closing(broker.consumer(isolation="read_uncommitted")) as consumer:
        return {note.owner for note in read_notes(broker, consumer, indexes).values()} - {""}
