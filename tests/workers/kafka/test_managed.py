"""A real broker whose policies imitate the services that people rent. See `Rented.java`."""

import os
import shlex
import shutil
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ConfigResource,
    NewTopic,
    ResourcePatternType,
    ResourceType,
)

from deploy.broker import JARS, fetch_jars
from tests.rig import QUICK_BROKER, QUICK_GROUP, Rig
from tests.tools import program
from tests.workers.test_pipeline import ITEMS, POINTS, points

ONE = {"in": {"to": "m"}}
SECRET = "made-up-Zq81"
# Tokens last seconds, so that a run outlives several. Reaching any other host ends the worker.
STAYS_ON_THIS_MACHINE = """
import os, sys
def guard(event, arguments):
    host = arguments[0] if event == "socket.getaddrinfo" else None
    host = arguments[1][0] if event == "socket.connect" else host
    if host not in (None, "127.0.0.1"):
        print("REACHED FOR", host, flush=True)
        os._exit(3)
sys.addaudithook(guard)
from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
MSKAuthTokenProvider.DEFAULT_TOKEN_EXPIRY_SECONDS = 8
import shoal.workers.__main__
"""
SEES_NO_TOPIC_IDS = """
from confluent_kafka import Uuid
from confluent_kafka.admin import TopicDescription
TopicDescription.topic_id = property(lambda _: Uuid(0, 0), lambda *_: None)
import shoal.workers.__main__
"""


@pytest.fixture(scope="module")
def rented(local_kafka, tmp_path_factory):
    javac, folder = program("javac"), tmp_path_factory.mktemp("kafka")
    iam = "listener.name.iam."
    settings = {
        "auto.create.topics.enable": "true",
        "create.topic.policy.class.name": "Rented",
        "alter.config.policy.class.name": "Rented",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:ADMIN",
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "connections.max.reauth.ms": 3_600_000,  # or until the token expires, as on MSK
        iam + "oauthbearer.sasl.server.callback.handler.class": "Rented$Iam",
        iam + "oauthbearer.sasl.jaas.config": (
            "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker";'
        ),
    }
    fetch_jars()
    source = Path(__file__).with_name("Rented.java")
    subprocess.run(
        [javac, "--release", "25", "-proc:none", "-cp", JARS / "*", "-d", folder, source],
        check=True,
    )
    server = local_kafka(folder, None, QUICK_BROKER | settings, {"IAM": "SASL_PLAINTEXT"})
    server.start()
    yield server
    server.stop()


@pytest.fixture
def on(rented, tmp_path):
    """Gives a rig on the named service, with a source topic."""
    with ExitStack() as stack:

        def make(service):
            rig = Rig(rented.address, tmp_path, f"{service}-{uuid.uuid4().hex[:8]}")
            stack.enter_context(rig).create("in")
            return rig

        yield make


@pytest.fixture
def iam(rented, monkeypatch, tmp_path):
    """Gives a `kafka` block. AWS's library can find made-up keys, and nothing else."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / "nothing"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")

    def sign_in(user):
        if user:
            monkeypatch.setenv("AWS_ACCESS_KEY_ID", user)
            monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        return QUICK_GROUP | {
            "bootstrap.servers": f"127.0.0.1:{rented.ports['IAM']}",
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": "AWS_MSK_IAM",
            "sasl.aws.region": "eu-north-1",
        }

    return sign_in


def own(rig):
    return {topic for topic in rig.topics() if topic.startswith(f"{rig.name}.")}


def setting(rig, suffix, key):
    topic = ConfigResource("topic", f"{rig.name}.{suffix}")
    return rig.admin.describe_configs([topic])[topic].result()[key].value


def make(rig, topic, partitions, config):
    rig.admin.create_topics([NewTopic(topic, partitions, config=config)])[topic].result()
    rig.wait(lambda: topic in rig.topics())


def allow(rig, kind, name, *operations):
    resource = ResourceType[kind], name, ResourcePatternType.PREFIXED
    acls = [
        AclBinding(*resource, "User:LIMITED", "*", AclOperation[one], AclPermissionType.ALLOW)
        for one in operations
    ]
    for future in rig.admin.create_acls(acls).values():
        future.result()
    time.sleep(0.5)  # from the controller to the broker


def resolves_a_record(rig):
    rig.send("in", [{"name": "Oak Stool"}], ["1"])
    worker = rig.start()
    rig.wait(lambda: "in/1" in rig.table("m.links"))
    return worker


def test_confluent_names_its_shortest_deadline_and_keeps_it(on, shoal):
    rig = on("confluent")
    for too_short in ("1h", "31h"):
        rig.pipeline(ONE, {"m": ITEMS}, erase_within=too_short)
        checked = shoal("check", rig.path, "--connect")
        assert checked.code == 2 and "The shortest that it can keep is 32h" in checked.said
    refused = rig.shoal("run")
    assert refused.returncode == 2 and refused.stderr.splitlines()[-1] in checked.said
    rig.pipeline(ONE, {"m": ITEMS}, erase_within="32h")
    assert shoal("check", rig.path, "--connect").code == 0
    assert not own(rig)
    resolves_a_record(rig)
    assert setting(rig, "ledger", "segment.bytes") == str(50 * 2**20)
    assert setting(rig, "m.entities", "max.compaction.lag.ms") == str(8 * 3_600_000)
    rig.pipeline(ONE, {"m": ITEMS})
    assert "will set segment.ms" in shoal("check", rig.path, "--connect").out
    assert setting(rig, "changelog", "segment.ms") == str(4 * 3_600_000)


@pytest.mark.parametrize("service", ["express", "serverless"])
def test_msk_runs_only_without_a_deadline(on, shoal, service):
    rig = on(service)
    rig.pipeline(ONE, {"m": ITEMS})
    refused = shoal("check", rig.path, "--connect")
    assert refused.code == 2
    assert "can promise no deadline" in refused.said and "`erase_within: none`" in refused.said
    rig.pipeline(ONE, {"m": ITEMS}, erase_within="none")
    resolves_a_record(rig)
    assert setting(rig, "changelog", "cleanup.policy") == "compact"
    again = shoal("check", rig.path, "--connect")
    assert again.code == 0 and "the worker will" not in again.out


@pytest.mark.parametrize(
    ("service", "config", "said"),
    [
        ("fixed", {}, "needs cleanup.policy=compact, but it has delete"),
        ("tiny", {"max.message.bytes": "262144"}, "max.message.bytes=1000000, but it has 262144"),
    ],
)
def test_a_topic_that_cannot_be_made_usable_is_refused(on, shoal, service, config, said):
    rig = on(service)
    make(rig, f"{rig.name}.changelog", 4, config)
    rig.pipeline(ONE, {"m": ITEMS}, erase_within="none")
    refused = shoal("check", rig.path, "--connect")
    assert refused.code == 2 and f"{rig.name}.changelog needs" in refused.said
    assert said in refused.said


def test_dead_letters_are_cut_to_the_topics_own_limit_and_a_missing_source_is_not_created(on):
    rig = on("small")
    sizes = [999_900, 950_000, *[330_000] * 6]
    rig.send("in", [os.urandom(size) for size in sizes], [str(size) for size in sizes])
    rig.send("in", points(1))
    rig.pipeline(ONE | {"typo": {"to": "m"}}, {"m": POINTS})
    worker = rig.start()
    rig.wait(lambda: rig.points_seen("m") == 1 and worker.metric("shoal_source_paused"))
    kept = sorted(len(letter.value()) for letter in rig.read("dead-letters"))
    assert kept == sorted([100_000, *sizes[1:]])
    assert worker.metric("shoal_commit_failures_total") == 0
    assert rig.topic("typo") not in rig.topics()


def test_topics_that_an_operator_made_from_the_printed_commands_are_enough(on, shoal, iam):
    rig = on("plain")
    allow(rig, "TOPIC", rig.topic("in"), "READ")
    allow(rig, "TOPIC", f"{rig.name}.", "READ", "WRITE", "DESCRIBE_CONFIGS")
    allow(rig, "GROUP", rig.name, "READ")
    allow(rig, "TRANSACTIONAL_ID", f"{rig.name}.", "WRITE")
    rig.pipeline(ONE, {"m": ITEMS}, kafka=iam("LIMITED"))
    refused = shoal("check", rig.path, "--connect")
    assert refused.code == 2 and "Cannot create" in refused.said and "--topics" in refused.said
    for words in map(shlex.split, shoal("check", rig.path, "--topics").out.splitlines()[1:]):
        options = list(zip(words[4::2], words[5::2], strict=True))
        config = dict(value.split("=") for option, value in options if option == "--config")
        assert config["max.message.bytes"] == "1000000"
        make(rig, dict(options)["--topic"], int(dict(options)["--partitions"]), config)
    assert "does not let Shoal delete used rows" in shoal("check", rig.path, "--connect").said
    allow(rig, "TOPIC", f"{rig.name}.shuffle", "DELETE")
    rig.pipeline(ONE, {"m": ITEMS}, kafka=iam("LIMITED"), erase_within="1d")
    assert "The shortest that it can keep is 7d" in shoal("check", rig.path, "--connect").said
    timed = POINTS | {"window": {"duration": "1m"}}
    rig.pipeline(ONE | {"secret": {"to": "t"}}, {"m": ITEMS, "t": timed}, kafka=iam("LIMITED"))
    for suffix in ("clusters", "events", "labels"):
        make(rig, f"{rig.name}.t.{suffix}", 1, {})
    worker = resolves_a_record(rig)
    rig.wait(lambda: f"{rig.topic('secret')}. Allow Describe and Read. Time windows" in worker.log)


def test_iam_signs_both_clients_in_and_outlasts_its_tokens(on, iam):
    rig = on("plain")
    launcher = (sys.executable, "-c", STAYS_ON_THIS_MACHINE)
    rig.pipeline(ONE, {"m": POINTS}, kafka=iam(None))
    refused = rig.start(launcher)
    refused.ended_by_us = True
    assert refused.popen.wait(120) == 2 and "no usable AWS credentials" in refused.log
    rig.pipeline(ONE, {"m": POINTS}, kafka=iam("ADMIN"))
    worker = rig.start(launcher)
    rig.wait(lambda: worker.ready)
    time.sleep(9)
    rig.send("in", points(3))
    rig.wait(lambda: rig.points_seen("m") == 3 and worker.ready)
    assert worker.end() == 0
    assert SECRET not in worker.log


def test_without_topic_ids_a_store_from_before_a_reset_is_rebuilt(on, shoal):
    def run_until(count, launcher=(sys.executable, "-c", SEES_NO_TOPIC_IDS)):
        worker = rig.start(launcher)
        rig.wait(lambda: worker.ready and rig.points_seen("m") >= count)
        assert worker.end() == 0 and rig.points_seen("m") == count
        return worker.log

    rig = on("plain")
    state, backup = rig.folder / "state", rig.folder / "backup"
    rig.pipeline(ONE, {"m": POINTS}, partitions=1)
    rig.send("in", points(3))
    run_until(3)
    shutil.copytree(state, backup)
    assert shoal("reset", rig.path, "--yes").code == 0
    rig.wait(lambda: not own(rig))
    shutil.rmtree(state)
    backup.rename(state)  # as on a machine that the reset did not reach
    assert "Rebuilding the stale local store" in run_until(3)
    rig.forget_offsets()
    rig.send("in", points(2))
    run_until(5, (sys.executable, "-m", "shoal.workers"))  # the broker has gained ids
