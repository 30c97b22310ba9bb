"""What the design assumes of Kafka, librdkafka and Faust."""

import inspect
import threading

import aiokafka
import faust
import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import NewTopic
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as driver

from shoal.schemas.loading import load_pipeline
from shoal.workers.kafka.broker import Broker
from shoal.workers.kafka.transactions import CommitFailed, GroupMember, Transactions
from shoal.workers.steps.outgoing import Outgoing


@pytest.fixture
def client(rig):
    rig.create("in")
    rig.pipeline({"in": {"to": "m"}}, {"m": {"type": "clusters", "fields": ["x"]}})
    topic = f"{rig.name}.out"
    rig.admin.create_topics([NewTopic(topic, 12)])[topic].result()
    return Broker(load_pipeline(rig.path))


def join(rig):
    consumer = rig.consumer(rig.name)
    consumer.subscribe([rig.topic("in")])
    rig.wait(lambda: (consumer.poll(0.1), consumer.assignment())[1])
    return consumer


def test_member_metadata_is_what_librdkafka_makes(rig, client):
    consumer = join(rig)
    assert (
        GroupMember(rig.name, 1, consumer.memberid()).metadata()
        == consumer.consumer_group_metadata()
    )
    consumer.close()


def test_a_superseded_owner_is_fenced(rig, client):
    transactions, offset = Transactions(client, rig.name), TopicPartition(rig.topic("in"), 0, 1)
    first = join(rig)
    member = GroupMember(rig.name, 1, first.memberid())
    transactions.commit([Outgoing(f"{rig.name}.out", b"k", b'"owner"')], [offset], member)
    first.close()
    second = join(rig)
    with pytest.raises(CommitFailed):
        transactions.commit([Outgoing(f"{rig.name}.out", b"k", b'"zombie"')], [offset], member)
    second.close()
    assert rig.values("out") == ["owner"]


def test_keys_go_where_java_sends_them(rig, client):
    Transactions(client, rig.name).commit([Outgoing(f"{rig.name}.out", b"city-7", b"1")])
    assert [message.partition() for message in rig.read("out")] == [1]


def test_publishing_that_fails_once_at_the_third_of_five_gives_all_five_once(rig, client):
    class FailsOnce:
        topic, key, partition, headers, tries = f"{rig.name}.out", b"k", -1, None, 0

        @property
        def value(self):
            self.tries += 1
            return b"3" if self.tries > 1 else b"3" * 5_000_000

    messages = [Outgoing(f"{rig.name}.out", b"k", b"%d" % n) for n in range(1, 6)]
    messages[2] = FailsOnce()
    Transactions(client, rig.name).commit(messages)
    assert (rig.values("out"), messages[2].tries) == ([1, 2, 3, 4, 5], 2)


def test_offsets_that_hang_are_sent_again_by_a_new_producer(rig, client, monkeypatch):
    class Hangs(Producer):
        def send_offsets_to_transaction(self, *_):
            monkeypatch.undo()
            woken.wait(60)

    woken, offset = threading.Event(), TopicPartition(rig.topic("in"), 0, 1)
    monkeypatch.setattr("shoal.workers.kafka.broker.Producer", Hangs)
    message = Outgoing(f"{rig.name}.out", b"k", b"1")
    Transactions(client, rig.name).commit([message], [offset], GroupMember(rig.name))
    woken.set()
    assert (rig.values("out"), rig.committed("in")) == ([1], 1)


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (faust.App, "def _new_transport"),
        (TableManager, "def _update_channels"),
        (driver.Consumer, "def _new_consumer_thread"),
        (driver.Consumer, "def verify_event_path"),
        (driver.Consumer, "_thread:"),
        (driver.ConsumerRebalanceListener, "self._thread"),
        (driver.AIOKafkaConsumerThread, "def _create_worker_consumer"),
        (driver.AIOKafkaConsumerThread, "def _ensure_consumer"),
        (aiokafka.AIOKafkaConsumer, "self._coordinator = GroupCoordinator"),
    ],
)
def test_faust_still_has_the_private_names_that_shoal_uses(owner, name):
    assert name in inspect.getsource(owner)
