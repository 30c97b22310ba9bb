"""Who is answered, and what the log and the probes give away."""

import base64
import json
import subprocess
import sys

from tests.tools import request
from tests.workers.web.shop import TOKEN

GUARDED = ("/", "/page/main.js", "/api/status", "/api/models/things/entities", "/metrics/x")


def waiting_worker(rig, **settings):
    """Its source topic does not exist, so it serves HTTP but never becomes ready."""
    rig.pipeline({"in": {"to": "things"}}, {"things": {"type": "entities"}}, **settings)
    worker = rig.start()
    rig.wait(lambda: worker.url)
    return worker


def statuses(worker, paths, **options):
    return [request(worker.url, path, **options).status for path in paths]


def test_loopback_is_open_only_under_its_own_names(rig):
    worker = waiting_worker(rig)
    for host in ("localhost", "LOCALHOST:6066", "127.0.0.1:1", "[::1]:6066", "[::1]"):
        assert statuses(worker, GUARDED, Host=host) == [200, 200, 200, 503, 404]
    for host in ("shop.example", "localhost.example:6066", "127.0.0.1.example", "0.0.0.0", ""):
        assert set(statuses(worker, GUARDED, Host=host)) == {403}
        assert statuses(worker, ["/metrics"], Host=host) == [200]
    assert statuses(worker, ["/page/../server.py", "/page/%2e%2e/server.py"]) == [404, 404]
    assert request(worker.url, "/api/status").json["workers"][0]["state"] == "starting"


def test_another_address_serves_only_metrics_and_probes(rig):
    worker = waiting_worker(rig, http="0.0.0.0:0")
    assert statuses(worker, ["/metrics", "/healthz", "/readyz"]) == [200, 200, 503]
    assert set(statuses(worker, GUARDED, Host="localhost", token="anything")) == {403}
    assert "http_token" in worker.log


def test_a_token_opens_another_address(rig):
    token = "pä:ss wörd"
    worker = waiting_worker(rig, http="0.0.0.0:0", http_token=token)
    basic = "Basic " + base64.b64encode(f"anyone:{token}".encode()).decode()
    for right in (basic, f"bearer {token}".encode()):
        assert statuses(worker, GUARDED[:3], Host="shop.example", Authorization=right) == [200] * 3
    assert set(statuses(worker, GUARDED)) == {401}


def test_a_token_is_needed_on_loopback_too(shop):
    worker = shop.workers[0]
    assert statuses(worker, ["/metrics", "/healthz", "/readyz"]) == [200, 200, 200]
    for wrong in ("", "Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", "Basic =é", TOKEN):
        assert set(statuses(worker, GUARDED, Authorization=wrong)) == {401}
    assert statuses(worker, ["/api/status"], **{"Shoal-Forwarded": shop.rig.name}) == [401]
    assert request(worker.url, "/").headers["WWW-Authenticate"].startswith("Basic ")


def test_logs_are_json_and_hold_no_value_or_token(shop):
    worker = shop.workers[0]
    # The HTTP library's own error quotes a header that is too long.
    assert request(worker.url, "/", token=TOKEN + "x" * 10_000).status == 400
    shown = [shop.ask(path).body.decode() for path in ("/", "/api/status", "/metrics")]
    for text in (*shown, *(worker.log for worker in shop.workers)):
        assert TOKEN not in text
        assert "private-value" not in text
    lines = [json.loads(line) for line in worker.log.splitlines()]
    assert all(line.keys() >= {"time", "level", "message"} for line in lines)


def test_a_crash_is_logged_without_its_text(monkeypatch):
    crash = (
        "import sys; from shoal.workers import logs; logs.configure(); logs.log_crashes()\n"
        "try: {}[sys.argv[1]]\nexcept KeyError: int(sys.argv[1])"
    )

    def logged(level):
        monkeypatch.setenv("SHOAL_LOG", level)
        done = subprocess.run([sys.executable, "-c", crash, "private-value"], capture_output=True)
        assert done.returncode == 1
        return json.loads(done.stderr)["exception"]

    text = logged("info")
    assert all(part in text for part in ("KeyError", "ValueError", "line 3"))
    assert "private-value" not in text
    assert "private-value" in logged("debug")


def test_a_library_cannot_flood_the_log():
    script = (
        "import logging; from shoal.workers import logs; logs.configure()\n"
        "for name in ['aiokafka', 'shoal'] * 3: logging.getLogger(name).error('away')"
    )
    logged = subprocess.run([sys.executable, "-c", script], capture_output=True).stderr
    assert [json.loads(line)["logger"] for line in logged.splitlines()] == [
        "aiokafka",
        *["shoal"] * 3,
    ]
