"""A real broker with its default timings, and a worker timed from outside."""

import itertools
import json
import random
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psutil
from confluent_kafka import ConsumerGroupTopicPartitions, Producer, TopicPartition
from confluent_kafka.admin import OffsetSpec

from deploy.broker import LocalKafka
from shoal.workers.cli.demo import feeds
from tests.rig import Rig

START_MS = 1_700_000_000_000


@contextmanager
def rigs():
    """Yields a maker of pipelines on one broker."""
    with tempfile.TemporaryDirectory() as folder:
        kafka = LocalKafka(Path(folder))
        kafka.start()
        try:
            yield lambda: Rig(kafka.address, Path(tempfile.mkdtemp(dir=folder)))
        finally:
            kafka.stop()


def rides(keys=1):
    """Endless (source, key, value): JSON of about 143 bytes, ten to a millisecond of event time."""
    rng = random.Random(0)
    places = [json.loads(feeds.ride(rng, 0)) for _ in range(200_003)]
    for n, place in enumerate(itertools.cycle(places)):
        value = (
            f'{{"id":"ride-{n:09}","city":"city-{n % keys}","x":{place["x"]},"y":{place["y"]},'
            f'"at":{START_MS + n // 10},"fare":{n % 4000 / 100},"riders":{n % 4 + 1},'
            f'"payment":"card","vendor":"north"}}'
        )
        yield "in", b"%d" % (n % 64), value.encode()


def drain(rig, topic):
    """Waits until the group has committed where the topic ends now."""
    partitions = [TopicPartition(topic, index) for index in rig.topics()[topic].partitions]
    found = rig.admin.list_offsets(dict.fromkeys(partitions, OffsetSpec.latest()))
    ends = {partition: future.result().offset for partition, future in found.items()}

    def reached():
        asked = [ConsumerGroupTopicPartitions(rig.name, partitions)]
        (group,) = rig.admin.list_consumer_group_offsets(asked).values()
        return all(max(at.offset, 0) >= ends[at] for at in group.result().topic_partitions)

    rig.wait(reached, timeout_s=1800, every_s=0.05)


def cpu_seconds(worker):
    return sum(psutil.Process(worker.popen.pid).cpu_times()[:2])


@contextmanager
def all_at_once(rig):
    """Yields a way to send messages, which become visible together as one transaction."""
    settings = {"transactional.id": rig.topic("load"), "transaction.timeout.ms": 900_000}
    producer = Producer({"bootstrap.servers": rig.address, "linger.ms": 50} | settings)
    producer.init_transactions()
    producer.begin_transaction()
    topic, counted = cache(rig.topic), itertools.count()

    def send(source, value, key=None):
        producer.produce(topic(source), value, key)
        if next(counted) % 20_000 == 0:
            producer.flush()

    yield send
    producer.commit_transaction()


def time_backlog(rig, worker, messages):
    """CPU and wall seconds for messages that become visible all at once."""
    sources = set()
    with all_at_once(rig) as send:
        for source, key, value in messages:
            sources.add(source)
            send(source, value, key)
        cpu, wall = cpu_seconds(worker), time.monotonic()
    for topic in (*map(rig.topic, sources), f"{rig.name}.shuffle"):
        drain(rig, topic)
    return cpu_seconds(worker) - cpu, time.monotonic() - wall
