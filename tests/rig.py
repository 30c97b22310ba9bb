"""One pipeline on a real broker, driven as a user would: topics, processes, and consumers."""

import json
import os
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid

import yaml
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic
from prometheus_client.parser import text_string_to_metric_families

from tests.forked import Forked

SHOAL = (sys.executable, "-m", "shoal.workers")
PATIENCE_S = int(os.environ.get("PATIENCE_S", 240))  # a first run compiles
QUICK_BROKER = {
    "auto.create.topics.enable": "false",
    "group.min.session.timeout.ms": 1000,
    "log.cleaner.backoff.ms": 500,
    "log.initial.task.delay.ms": 1000,
    "log.retention.check.interval.ms": 1000,
    "log.segment.delete.delay.ms": 100,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
}
QUICK_GROUP = {
    "session.timeout.ms": 3000,
    "heartbeat.interval.ms": 300,
    "transaction.timeout.ms": 5000,
}


class WorkerDied(Exception):
    """Holds its log. It is no `AssertionError`, so that it never passes for a failed check."""


class Process:
    """A `shoal run`."""

    def __init__(self, command, log_path, forks=False):
        self._log_path = log_path
        with log_path.open("w") as log:
            if forks:
                self.popen = Forked(command[len(SHOAL) :], log_path)
            else:
                self.popen = subprocess.Popen(command, stdout=log, stderr=log)
        self.ended_by_us = False

    @property
    def log(self):
        return self._log_path.read_text()

    @property
    def url(self):
        found = re.search(r"Serving (http://[\w.:-]+)", self.log)
        return found and found[1]

    @property
    def ready(self):
        try:
            return bool(self.url) and self.get("/readyz")[0] == 200
        except OSError:  # it has died, which waiting reports with its log
            return False

    def get(self, path):
        try:
            with urllib.request.urlopen(self.url + path, timeout=30) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    @property
    def status(self):
        return json.loads(self.get("/api/status")[1])

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def end(self, how=signal.SIGTERM):
        self.ended_by_us = True
        self.popen.send_signal(how)
        return self.popen.wait(60)


class Rig:
    def __init__(self, address, folder, name=None):
        self.address, self.folder = address, folder
        self.name = name or f"t{uuid.uuid4().hex[:8]}"
        self._client = {"bootstrap.servers": address, "log_level": 0}
        self.admin = AdminClient(self._client)
        self.producer = Producer(
            self._client | {"enable.idempotence": True, "message.max.bytes": 5_000_000}
        )
        self.path = folder / "pipeline.yaml"
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            if process.popen.poll() is None:
                process.end(signal.SIGKILL)

    def topic(self, short):
        return f"{self.name}-{short}"

    def create(self, short, partitions=1, **config):
        new = NewTopic(self.topic(short), partitions, config=config)
        self.admin.create_topics([new])[new.topic].result()
        self.wait(lambda: new.topic in self.topics())

    def grow(self, short, partitions):
        """The producer uses the new partitions at once."""
        topic = self.topic(short)
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        self.wait(
            lambda: len(self.producer.list_topics(topic, 60).topics[topic].partitions) == partitions
        )

    def topics(self):
        return self.admin.list_topics(timeout=60).topics

    def pipeline(self, sources, models, kafka=QUICK_GROUP, **settings):
        """Writes the pipeline file. A source's topic is named after it."""
        written = {
            "name": self.name,
            "kafka": {"bootstrap.servers": self.address, **kafka},
            "http": "127.0.0.1:0",
            "state_dir": str(self.folder / "state"),
            "sources": {name: {"topic": self.topic(name), **s} for name, s in sources.items()},
            "models": models,
        }
        self.path.write_text(yaml.safe_dump(written | settings, sort_keys=False))

    def send(self, short, values, keys=None, flush=True, **options):
        for value, key in zip(values, keys or [None] * len(values), strict=True):
            data = value if value is None or isinstance(value, bytes) else json.dumps(value)
            while len(self.producer) > 90_000:
                self.producer.poll(0.05)
            self.producer.produce(self.topic(short), data, key, **options)
        if flush:
            assert not self.producer.flush(PATIENCE_S)

    def start(self, launcher=SHOAL):
        log_path = self.folder / f"worker-{len(self.processes)}.log"
        forks = launcher is SHOAL and "PYTEST_VERSION" in os.environ  # benchmarks time real starts
        self.processes.append(Process([*launcher, "run", self.path], log_path, forks))
        return self.processes[-1]

    def shoal(self, command, *arguments):
        return subprocess.run(
            [*SHOAL, command, self.path, *arguments],
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )

    def wait(self, condition, timeout_s=PATIENCE_S, every_s=0.2):
        """Returns the first true value. Fails at once if a worker has died unasked."""
        deadline = time.monotonic() + timeout_s
        while not (value := condition()):
            for process in self.processes:
                if not process.ended_by_us and process.popen.poll() is not None:
                    raise WorkerDied(f"Exit code {process.popen.poll()}\n{process.log}")
            if time.monotonic() > deadline:
                raise TimeoutError(
                    "\n".join(process.log[-3000:] for process in self.processes[-3:])
                )
            time.sleep(every_s)
        return value

    def consumer(self, group="reader", isolation="read_committed"):
        reading = {
            "group.id": group,
            "isolation.level": isolation,
            "enable.auto.commit": False,
        }
        quick = {
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 20,
            "fetch.queue.backoff.ms": 10,
        }
        return Consumer(self._client | reading | quick)

    def read(self, suffix, isolation="read_committed", starts=None):
        """Every committed message of the pipeline's topic NAME.SUFFIX, or those from `starts`."""
        topic, messages = f"{self.name}.{suffix}", []
        found = self.topics().get(topic)
        left = set(found.partitions if found else ())
        consumer = self.consumer(isolation=isolation)
        consumer.assign(
            [TopicPartition(topic, index, (starts or {}).get(index, -2)) for index in left]
        )
        while left:
            for message in consumer.consume(10_000, 0.05):
                if not message.error():
                    messages.append(message)
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    left.discard(message.partition())
        consumer.close()
        return messages

    def values(self, suffix):
        return [json.loads(message.value()) for message in self.read(suffix)]

    def table(self, suffix):
        """The latest value of each key that has no tombstone."""
        latest = {message.key().decode(): message.value() for message in self.read(suffix)}
        return {key: json.loads(value) for key, value in latest.items() if value is not None}

    def points_seen(self, model):
        return sum(snapshot["points_seen"] for snapshot in self.table(f"{model}.clusters").values())

    def committed(self, short, partition=0):
        consumer = self.consumer(self.name)
        (found,) = consumer.committed([TopicPartition(self.topic(short), partition)], 60)
        consumer.close()
        return found.offset

    def forget_offsets(self):
        """What Kafka does to a group that has been empty for a week."""

        def forgotten():
            admin = AdminClient(self._client)  # an old one loses the coordinator in a restart
            error = admin.delete_consumer_groups([self.name])[self.name].exception()
            assert not error or error.args[0].code() in expected, error
            return not error or error.args[0].code() == KafkaError.GROUP_ID_NOT_FOUND

        expected = (KafkaError.NON_EMPTY_GROUP, KafkaError.GROUP_ID_NOT_FOUND)
        self.wait(forgotten)
