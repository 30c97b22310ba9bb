"""Each way of signing in, with both clients, against a real broker."""

import base64
import json
import shutil
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from deploy.broker import free_port
from tests.rig import QUICK_BROKER, Rig
from tests.workers.test_pipeline import POINTS, points

SECRET = "s3cr3t-Zq81"
JAAS = "org.apache.kafka.common.security."


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("making certificates needs openssl")
    folder = tmp_path_factory.mktemp("keys")
    new = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-days", "2"]
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    locked = ["-passout", f"pass:{SECRET}"]
    for name, more in (
        ("ca", ["-nodes"]),
        ("broker", ["-nodes", *signed]),
        ("client", signed + locked),
    ):
        files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
        subprocess.run(new + files + more, cwd=folder, check=True, capture_output=True)
    both = (folder / "broker.key").read_text() + (folder / "broker.pem").read_text()
    (folder / "broker.both").write_text(both)
    return folder


@pytest.fixture(scope="module")
def secured(local_kafka, keys, tmp_path_factory):
    sasl = "listener.name.sasl."
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keys / "broker.both",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": keys / "ca.pem",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
        sasl + "plain.sasl.jaas.config": (
            f'{JAAS}plain.PlainLoginModule required user_shoal="{SECRET}" user_limited="{SECRET}";'
        ),
        sasl + "scram-sha-512.sasl.jaas.config": f"{JAAS}scram.ScramLoginModule required;",
        sasl + "oauthbearer.sasl.jaas.config": (
            f'{JAAS}oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="b";'
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:shoal;User:CN=client",
    }
    listeners = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"}
    server = local_kafka(tmp_path_factory.mktemp("kafka"), None, QUICK_BROKER | settings, listeners)
    server.start()
    yield server
    server.stop()


class Issuer(BaseHTTPRequestHandler):
    def do_POST(self):
        known = (
            self.headers["Authorization"]
            == "Basic " + base64.b64encode(f"shoal:{SECRET}".encode()).decode()
        )
        self.rfile.read(int(self.headers["Content-Length"]))
        parts = (
            {"alg": "none"},
            {"sub": "shoal", "iat": int(time.time()), "exp": int(time.time()) + 600},
        )
        token = b"".join(
            base64.urlsafe_b64encode(json.dumps(p).encode()).rstrip(b"=") + b"." for p in parts
        )
        self.send_response(200 if known else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"access_token": token.decode()} if known else {}).encode())


@pytest.fixture
def issuer():
    with ThreadingHTTPServer(("127.0.0.1", 0), Issuer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/token"
        server.shutdown()


@pytest.fixture
def rig(secured, tmp_path, monkeypatch):
    monkeypatch.setenv("KAFKA_SECRET", SECRET)
    with Rig(secured.address, tmp_path) as made:
        made.create("in")
        made.send("in", points(3))
        yield made


@pytest.fixture
def sign_in(rig, secured, keys):
    def write(listener, block):
        base = {
            "bootstrap.servers": f"127.0.0.1:{secured.ports[listener]}",
            "security.protocol": "SASL_SSL" if listener == "SASL" else "SSL",
            "ssl.ca.location": str(keys / "ca.pem"),
        }
        rig.pipeline({"in": {"to": "m"}}, {"m": POINTS}, kafka=base | block)

    return write


def password(mechanism, user="shoal"):
    return {"sasl.mechanism": mechanism, "sasl.username": user, "sasl.password": "${KAFKA_SECRET}"}


@pytest.mark.parametrize("way", ["TLS", "mutual TLS", "PLAIN", "SCRAM", "OAUTHBEARER"])
def test_the_worker_runs_and_shows_no_secret(rig, sign_in, keys, issuer, way):
    scram = UserScramCredentialUpsertion(
        "shoal", ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096), SECRET.encode()
    )
    rig.admin.alter_user_scram_credentials([scram])["shoal"].result()
    (rig.folder / "secret").write_text(SECRET + "\n")
    mutual = {
        "ssl.certificate.location": str(keys / "client.pem"),
        "ssl.key.location": str(keys / "client.key"),
        "ssl.key.password": f"${{file:{rig.folder / 'secret'}}}",
    }
    oauth = {
        "method": "oidc",
        "token.endpoint.url": issuer,
        "client.id": "shoal",
        "client.secret": "${KAFKA_SECRET}",
    }
    ways = {
        "TLS": ("TLS", {}),
        "mutual TLS": ("MUTUAL", mutual),
        "PLAIN": ("SASL", password("PLAIN")),
        "SCRAM": ("SASL", password("SCRAM-SHA-512")),
        "OAUTHBEARER": (
            "SASL",
            {"sasl.mechanism": "OAUTHBEARER"}
            | {f"sasl.oauthbearer.{k}": v for k, v in oauth.items()},
        ),
    }
    sign_in(*ways[way])
    worker = rig.start()
    rig.wait(lambda: rig.points_seen("m") == 3)
    assert SECRET not in worker.log + worker.get("/metrics")[1] + worker.get("/")[1]


def test_the_documented_acls_are_enough(rig, sign_in):
    own = ["CREATE", "READ", "WRITE", "DELETE", "DESCRIBE_CONFIGS", "ALTER_CONFIGS"]
    literal, prefixed = ResourcePatternType.LITERAL, ResourcePatternType.PREFIXED
    grants = [
        (ResourceType.TOPIC, rig.topic("in"), literal, "READ"),
        (ResourceType.GROUP, rig.name, literal, "READ"),
        (ResourceType.TRANSACTIONAL_ID, rig.name + ".", prefixed, "WRITE"),
        *((ResourceType.TOPIC, rig.name + ".", prefixed, operation) for operation in own),
    ]
    acls = [
        AclBinding(*resource, "User:limited", "*", AclOperation[operation], AclPermissionType.ALLOW)
        for *resource, operation in grants
    ]
    for future in rig.admin.create_acls(acls).values():
        future.result()
    sign_in("SASL", password("PLAIN", "limited"))
    worker = rig.start()
    rig.wait(lambda: rig.points_seen("m") == 3)
    assert worker.end() == 0
    assert "uthoriz" not in worker.log


def test_a_wrong_password_is_named_and_not_shown(rig, sign_in, monkeypatch):
    monkeypatch.setenv("KAFKA_SECRET", "wrong-Zq81")
    sign_in("SASL", password("PLAIN"))
    worker = rig.start()
    rig.wait(lambda: "Authentication failed" in worker.log)
    assert "Zq81" not in worker.log


@pytest.mark.parametrize(
    ("block", "said"),
    [
        ({"ssl.keystore.password": SECRET}, "kafka.ssl.keystore.password"),
        ({"sasl.pasword": SECRET}, "Did you mean sasl.password?"),
        ({"sasl.password": SECRET}, "needs a security.protocol with SASL"),
        ({"isolation.level": "read_uncommitted"}, "kafka.isolation.level"),
        ({"security.protocol": "sasl_ssl", "sasl.mechanism": "GSSAPI"}, "must be one of"),
        ({"security.protocol": "ssl", "ssl.ca.location": "nowhere.pem"}, "kafka.ssl.ca.location"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(tmp_path, block, said):
    offline = Rig(f"127.0.0.1:{free_port()}", tmp_path)
    offline.pipeline({"in": {"to": "m"}}, {"m": POINTS}, kafka=block)
    refused = offline.shoal("run")
    assert (refused.returncode, len(refused.stderr.splitlines())) == (2, 1)
    assert said in refused.stderr and SECRET not in refused.stderr
