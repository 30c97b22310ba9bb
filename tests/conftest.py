import os

import pytest

from deploy.broker import LocalKafka, missing_tools
from tests import postgres
from tests.container import ContainerKafka, docker_answers
from tests.rig import QUICK_BROKER, Rig
from tests.schemas.registry import LocalRegistry

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as `shoal` does, for forked workers

_COSTLY = {
    "shop",
    "desk",
    "lands",
    "secured",
    "rented",
    "installed",
}  # tests that share one run in one process
_LONGEST = {"test_faults.py", "test_lifecycle.py", "test_outages.py"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"kafka", "local_kafka"} & set(item.fixturenames):
            item.add_marker("slow")
        for fixture in _COSTLY.intersection(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(fixture))
    items.sort(key=lambda item: item.path.name not in _LONGEST)  # or the rest would wait for them


def _require_jars():
    if missing := missing_tools():
        reason = f"real Kafka needs {' and '.join(missing)} here"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def local_kafka():
    """The class that starts Apache's jars, for tests that need a broker of their own."""
    _require_jars()
    return LocalKafka


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """Real Apache Kafka: in a container where Docker answers, else from Apache's jars."""
    if docker_answers():
        with ContainerKafka(QUICK_BROKER) as server:
            yield server
        return
    _require_jars()
    server = LocalKafka(tmp_path_factory.mktemp("kafka"), settings=QUICK_BROKER)
    server.start()
    yield server
    server.stop()


@pytest.fixture(scope="session")
def broker(kafka):
    return kafka.address


@pytest.fixture
def rig(broker, tmp_path):
    with Rig(broker, tmp_path) as made:
        yield made


@pytest.fixture
def database(local_kafka):
    with postgres.running() as server:
        yield server


@pytest.fixture
def registry():
    server = LocalRegistry()
    yield server
    server.close()
