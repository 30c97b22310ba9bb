"""The first messages of topics, read without joining a group or committing an offset."""

from shoal.schemas.rows import Message
from shoal.schemas.settings.pipeline import Pipeline
from shoal.workers.kafka.broker import Broker, giving_up
from shoal.workers.kafka.reading import read_between
from shoal.workers.kafka.topics import Topics

_PATIENCE_S = 10.0
_MAX_SAMPLE_BYTES = 64 * 2**20


class TopicSampler:
    def __init__(self, pipeline: Pipeline) -> None:
        self._broker = Broker(pipeline, giving_up(_PATIENCE_S))
        self.topics = Topics(self._broker)
        self.address = self._broker.address
        self.partition_counts = self.topics.partition_counts()

    def first_messages(self, topic: str, most: int) -> dict[int, list[Message]]:
        """By partition, with an even share from each that holds any."""
        spans = {at: span for at, span in self.topics.spans(topic).items() if span[0] < span[1]}
        found: dict[int, list[Message]] = {}
        for place, (start, end) in sorted(spans.items()):
            messages = found[place[1]] = []
            share, room = -(-most // len(spans)), _MAX_SAMPLE_BYTES // len(spans)
            for batch in read_between(self._broker, {place: start}, {place: end}):
                messages += batch.messages[: share - len(messages)]
                room -= sum(len(message.value() or b"") for message in batch.messages)
                if len(messages) == share or room < 0:
                    break
        return found
