"""Brokers that go away, and disks that fill."""

import os
import resource
import socketserver
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager

import pytest

from deploy.broker import LocalCluster
from tests.rig import QUICK_BROKER, Rig
from tests.workers.test_event_time import model, spot
from tests.workers.test_pipeline import ITEMS, POINTS, points

SHOWS_ERRORS_BRIEFLY = """
from shoal.workers.web import status
status._ERRORS_SHOWN_S = 4  # still several of its looks at where partitions end
import shoal.workers.__main__
"""
ROOM_BYTES = 50_000  # for any one file
STARTS_WITHOUT_ROOM = f"""
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, ({ROOM_BYTES}, {ROOM_BYTES}))
import shoal.workers.__main__
"""


def test_after_a_broker_restarts_errors_stop_and_a_silent_window_empties(rig, kafka):
    rig.create("in", 2)
    rig.pipeline({"in": {"to": "m"}}, model("2s", 2))
    worker = rig.start((sys.executable, "-c", SHOWS_ERRORS_BRIEFLY))
    rig.send("in", spot(time.time()))
    rig.wait(lambda: rig.points_seen("m") == 6)
    kafka.stop()
    kafka.start()
    rig.send("in", spot(time.time()))
    rig.wait(lambda: rig.points_seen("m") == 12)
    rig.wait(lambda: not rig.values("m.clusters")[-1]["window"]["points"])
    rig.wait(lambda: worker.status["workers"][0]["state"] == "ready")


@contextmanager
def counting_callers(port):
    """Hangs up on all who connect, and counts them by the client id in their first request."""
    callers = Counter()

    class HangUp(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.settimeout(1)
            request = self.request.recv(4096)
            if b"shoal" in request:
                callers["librdkafka" if b"confluent-kafka" in request else "aiokafka"] += 1

    class Server(socketserver.TCPServer):
        allow_reuse_address = True

    with Server(("127.0.0.1", port), HangUp) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield callers
        finally:
            server.shutdown()


@pytest.fixture
def cluster(local_kafka, tmp_path):
    made = LocalCluster(tmp_path, 3, settings=QUICK_BROKER | {"broker.session.timeout.ms": 5000})
    try:
        made.start()
        yield made
    finally:
        for broker in made.brokers:
            broker.process.kill()  # the last would wait for the others' consent
            broker.wait()


def test_work_goes_on_without_one_of_three_brokers_and_does_not_hammer_it(cluster, tmp_path):
    def send_and_wait(total):
        for partition in range(3):
            rig.send("in", points(1), partition=partition)
        rig.wait(lambda: rig.points_seen("m") == total)

    with Rig(cluster.address, tmp_path) as rig:
        rig.create("in", 3)
        timed = POINTS | {"window": {"duration": "1m"}}  # for which it looks at the ends most often
        rig.pipeline({"in": {"to": ["m", "t"]}}, {"m": POINTS, "t": timed})
        worker = rig.start()
        send_and_wait(3)
        rig.wait(lambda: worker.metric("shoal_source_lag_offsets") == 0)
        time.sleep(1)
        group = rig.admin.describe_consumer_groups([rig.name])[rig.name].result()
        lost = cluster.brokers[group.coordinator.id - 1]
        lost.process.kill()  # so that the others go on naming it as a leader for a while
        lost.wait()
        with counting_callers(lost.ports["PLAINTEXT"]) as callers:
            send_and_wait(6)
            send_and_wait(9)
        assert 0 < callers.total() < 500, callers


def test_a_full_disk_is_named_and_only_a_corrupt_store_is_rebuilt(rig):
    def fails_with_the_cause(worker):
        worker.ended_by_us = True
        assert worker.popen.wait(120) == 1
        assert "File too large" in worker.log.splitlines()[-1]
        assert "Traceback" not in worker.log and "Rebuilding" not in worker.log

    def run_until(links):
        worker = rig.start()
        rig.wait(lambda: worker.ready and len(rig.table("m.links")) == links)
        return worker

    def send(first):
        records = [{"name": os.urandom(2000).hex()} for _ in range(30)]
        rig.send("in", records, [str(first + n) for n in range(30)])

    rig.create("in")
    rig.pipeline({"in": {"to": "m"}}, {"m": ITEMS}, partitions=1)
    send(0)
    worker = run_until(30)
    store = rig.folder / "state" / rig.name / "worker-0" / "partition-0"
    identity = (store / "IDENTITY").read_text()
    resource.prlimit(worker.popen.pid, resource.RLIMIT_FSIZE, (ROOM_BYTES, ROOM_BYTES))
    send(30)
    fails_with_the_cause(worker)
    fails_with_the_cause(rig.start((sys.executable, "-c", STARTS_WITHOUT_ROOM)))
    assert run_until(60).end() == 0
    assert (store / "IDENTITY").read_text() == identity
    (store / "CURRENT").write_text("junk")
    assert "Rebuilding the unreadable local store" in run_until(60).log


NEVER_ANSWERED = """
from confluent_kafka import KafkaError, KafkaException
from shoal.workers.kafka.broker import Broker
class Deaf:
    def __init__(self, producer): self._producer = producer
    def __getattr__(self, name): return getattr(self._producer, name)
    def send_offsets_to_transaction(self, *_):
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "no answer", retriable=True))
made, first = Broker.producer, [Deaf]
Broker.producer = lambda *given: first.pop()(made(*given)) if first else made(*given)
import shoal.workers.__main__
"""


def test_a_producer_that_goes_on_timing_out_is_replaced(rig):
    rig.create("in")
    rig.send("in", points(3))
    rig.pipeline({"in": {"to": "m"}}, {"m": POINTS})
    worker = rig.start((sys.executable, "-c", NEVER_ANSWERED))
    rig.wait(lambda: rig.points_seen("m") == 3)
    assert "did not commit offsets in time" in worker.log
