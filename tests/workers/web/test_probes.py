"""The probes and the status follow what the worker is really doing."""

import sys

from deploy.broker import free_port
from tests.rig import QUICK_GROUP
from tests.tools import request

HANGS_ON_A_MESSAGE = """
import sys, time
from shoal.workers.agents.map_agent import MapAgent
from shoal.workers.cli import main
take = MapAgent.take
MapAgent.take = lambda self, batch: time.sleep(60) if batch.messages else take(self, batch)
sys.exit(main())
"""
SOURCES, MODELS = {"in": {"to": "m"}}, {"m": {"type": "clusters", "fields": ["x"]}}


def state(worker):
    (only,) = request(worker.url, "/api/status").json["workers"]
    return only["state"]


def test_health_follows_the_processing_loop(rig):
    rig.create("in")
    rig.pipeline(SOURCES, MODELS, kafka=QUICK_GROUP | {"max.poll.interval.ms": 12_000})
    worker = rig.start([sys.executable, "-c", HANGS_ON_A_MESSAGE])
    rig.wait(lambda: worker.ready)
    rig.wait(lambda: worker.get("/healthz")[0] == 200)
    rig.send("in", [{"x": 1}])
    rig.wait(lambda: worker.get("/healthz")[0] == 503)
    assert state(worker) == "stalled"


def test_a_worker_without_kafka_is_alive_but_says_so(rig):
    rig.pipeline(SOURCES, MODELS, kafka={"bootstrap.servers": f"127.0.0.1:{free_port()}"})
    worker = rig.start()
    rig.wait(lambda: worker.url and state(worker) == "kafka_errors")
    assert [worker.get(path)[0] for path in ("/healthz", "/readyz")] == [200, 503]
    assert worker.metric("shoal_ready") == 0
    assert worker.metric("shoal_kafka_errors_total") > 0
