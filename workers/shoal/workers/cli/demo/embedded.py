"""librdkafka's in-process broker: needs no install, and serves one worker with no guarantee."""

from collections.abc import Collection

from confluent_kafka import Producer, TopicPartition

from shoal.schemas.outputs.topics import Partition
from shoal.workers.kafka.broker import Broker
from shoal.workers.kafka.provision import Config
from shoal.workers.kafka.topic_settings import own_topics
from shoal.workers.kafka.topics import Topics
from shoal.workers.kafka.transactions import Transactions


def start_broker() -> tuple[Producer, str]:
    """A producer, which hosts the broker for as long as it lives, and the broker's address."""
    producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = producer.list_topics(timeout=10).brokers.values()
    return producer, f"{broker.host}:{broker.port}"


class EmbeddedTopics(Topics):
    """Here a topic appears when it is named, and has no settings, id or segments."""

    def __init__(self, broker: Broker, host: Producer) -> None:
        super().__init__(broker)
        sources = (source.topic for source in broker.pipeline.sources.values())
        for topic in (*sources, *own_topics(broker.pipeline)):
            host.list_topics(topic, timeout=10)

    def prepare(self) -> None:
        pass

    def identities(self, topics: Collection[str]) -> dict[str, str]:
        return {topic: topic for topic in topics}

    def purge(self, before: list[TopicPartition]) -> None:
        pass

    def _describe_config(self, topic: str) -> Config:
        return {}

    def roll(self, transactions: Transactions, partitions: list[Partition]) -> None:
        pass
