"""The metrics, and the rules, dashboard and scaler that read them, on a real Prometheus."""

import json
import re
import subprocess
from contextlib import suppress
from urllib.parse import urlencode, urlsplit

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from deploy.broker import free_port
from deploy.generate import current
from shoal.workers.metrics import catalogue
from tests.tools import ROOT, program, request
from tests.workers.web.shop import CITIES, PRODUCTS, rides

RULES = ROOT / "deploy/prometheus/alerts.yml"
ALERTS = {
    rule["alert"]: rule["expr"]
    for group in yaml.safe_load(RULES.read_text())["groups"]
    for rule in group["rules"]
}
PANELS = [
    target["expr"].replace("$job", "shoal").replace("$__rate_interval", "1m")
    for panel in json.loads((ROOT / "deploy/grafana/dashboard.json").read_text())["panels"]
    for target in panel.get("targets", ())
]
SCALER = yaml.safe_load((ROOT / "deploy/kubernetes/scaler.yaml").read_text())
TRIGGERS = [trigger["metadata"]["query"] for trigger in SCALER["spec"]["triggers"]]


@pytest.fixture(scope="module")
def query(shop, tmp_path_factory):
    prometheus, folder = program("prometheus"), tmp_path_factory.mktemp("prometheus")
    targets = [{"targets": [urlsplit(worker.url).netloc for worker in shop.workers]}]
    settings = {
        "global": {"scrape_interval": "1s"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "shoal", "static_configs": targets}],
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(settings))
    address = f"127.0.0.1:{free_port()}"
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"]

    def ask(expression):
        reply = request(f"http://{address}", "/api/v1/query?" + urlencode({"query": expression}))
        assert reply.status == 200, (expression, reply.body)
        return [(found["metric"], found["value"][1]) for found in reply.json["data"]["result"]]

    def has_rates():
        shop.rig.send("rides", rides(CITIES[0], [(0, 0), (40, 20)], 2))
        with suppress(ConnectionError, AssertionError):
            scraped = ask("count_over_time(shoal_ready[1m]) > 1")
            return len(scraped) == 2 and ask("rate(shoal_points_total[1m]) > 0")

    command = [prometheus, f"--web.listen-address={address}", *options]
    with subprocess.Popen(command, cwd=folder) as server:
        try:
            shop.rig.wait(has_rates, every_s=0.5)
            yield ask
        finally:
            server.terminate()


def test_every_query_runs_on_series_that_exist(query):
    for expression in (*ALERTS.values(), *PANELS, *TRIGGERS):
        query(expression)
        for name in re.findall(r"\b(?:shoal|process)_\w+", expression):
            assert query(name), name


def test_every_panel_and_trigger_has_data(query):
    only_during_faults = "> 0"
    assert [e for e in PANELS if not query(e) and not e.endswith(only_during_faults)] == []
    assert [len(query(expression)) for expression in TRIGGERS] == [1, 1]


def test_of_the_alerts_only_the_paused_source_holds(query):
    holding = {name: found for name, expression in ALERTS.items() if (found := query(expression))}
    labels = {"job": "shoal", "source": "broken", "cause": "failing"}
    assert holding == {"ShoalSourcePaused": [(labels, "1")]}


def test_the_rules_pass_their_unit_tests():
    promtool, cases = program("promtool"), RULES.with_name("alerts.test.yml")
    subprocess.run([promtool, "check", "config", RULES.with_name("prometheus.yml")], check=True)
    subprocess.run([promtool, "test", "rules", cases], check=True)
    assert set(re.findall(r"alertname: (\w+)", cases.read_text())) == ALERTS.keys()


def test_metrics_follow_the_conventions_and_the_catalogue(shop):
    texts = [worker.get("/metrics")[1] for worker in shop.workers]
    for text in texts:
        subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)
    served = {
        (family.name + "_total" * (family.type == "counter"), family.type, *sorted(labels))
        for text in texts
        for family in text_string_to_metric_families(text)
        for labels in (sample.labels.keys() - {"le"} for sample in family.samples)
        if family.name.startswith("shoal_")
    }
    assert served == {(entry.name, entry.type, *sorted(entry.labels)) for entry in catalogue()}


def test_metrics_tell_what_the_topics_hold(shop):
    assert shop.total("shoal_entities") == len(shop.rig.table("things.entities")) == PRODUCTS
    assert shop.total("shoal_largest_entity_records") == 2
    assert shop.total("shoal_clusters", model="globe") == 1
    assert shop.total("shoal_points_total", model="globe") == shop.rig.points_seen("globe")
    assert shop.total("shoal_dead_letters_total") == len(shop.rig.read("dead-letters"))


def test_generated_files_are_current():
    stale = [path for path, text in current().items() if path.read_text() != text]
    assert not stale, "run: python -m deploy.generate"
