"""A new kind of model works everywhere, with no change to the worker or the commands."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from confluent_kafka.admin import ConfigResource

SHOAL_WITH_SUMS = (sys.executable, str(Path(__file__).with_name("toy_kind.py")))
SOURCES = {"sales": {"to": ["takings", "sizes"]}}
MODELS = {
    "takings": {"type": "sums", "of": "amount", "by": "shop", "aliases": {"amount": ["paid"]}},
    "sizes": {"type": "clusters", "fields": ["paid"], "window": {"points": 10}},
}
SALES = [{"shop": f"s{n % 8}", "paid": n} for n in range(40)]
TOTALS = {f"s{shop}": sum(range(shop, 40, 8)) for shop in range(8)}


def shoal(*arguments):
    return subprocess.run([*SHOAL_WITH_SUMS, *arguments], capture_output=True, text=True)


@pytest.fixture
def pipeline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sales.jsonl").write_text("".join(json.dumps(sale) + "\n" for sale in SALES))
    sources = {"sales": SOURCES["sales"] | {"topic": "sales"}}
    Path("p.yaml").write_text(yaml.safe_dump({"name": "p", "sources": sources, "models": MODELS}))
    return Path("p.yaml")


def test_the_commands_on_files(pipeline):
    checked = shoal("check", pipeline, "sales=sales.jsonl", "--sample", "2")
    assert 'takings gets {"amount":1.0} for "s1"' in checked.stdout
    assert shoal("replay", pipeline, "sales=sales.jsonl", "--out", ".").returncode == 0
    lines = map(json.loads, Path("p.takings.totals.jsonl").read_text().splitlines())
    assert {line["key"]: line["value"]["total"] for line in lines} == TOTALS
    document = json.loads(shoal("schema", "--asyncapi", pipeline).stdout)
    assert list(document["channels"]["p.takings.totals"]["messages"]) == ["totals"]
    assert {"Total", "SumMetrics"} < document["components"]["schemas"].keys()
    assert '"const": "sums"' in shoal("schema", "pipeline").stdout
    pipeline.write_text(pipeline.read_text().replace("by:", "bye:"))
    assert "models.takings.bye: unknown key; did you mean 'by'?" in shoal("check", pipeline).stderr


def test_the_worker(rig):
    def totals():
        return {key: value["total"] for key, value in rig.table("takings.totals").items()}

    rig.create("sales")
    rig.send("sales", SALES)
    rig.pipeline(SOURCES, MODELS)
    worker = rig.start(SHOAL_WITH_SUMS)
    rig.wait(lambda: totals() == TOTALS and worker.metric("shoal_summed_keys") == 8)
    status = json.loads(worker.get("/api/status")[1])["models"]["takings"]
    assert (status["type"], status["fields"]) == ("sums", ["amount", "shop"])
    assert [part["keys"] > 0 for part in status["metrics"].values()] == [True] * 4
    topic = ConfigResource("topic", f"{rig.name}.takings.totals")
    assert rig.admin.describe_configs([topic])[topic].result()["cleanup.policy"].value == "compact"

    worker.end(signal.SIGKILL)
    shutil.rmtree(rig.folder / "state")
    rig.send("sales", SALES)
    worker = rig.start(SHOAL_WITH_SUMS)
    rig.wait(lambda: rig.points_seen("sizes") == 80)
    rig.wait(lambda: totals() == {shop: 2 * total for shop, total in TOTALS.items()})

    assert worker.end() == 0
    assert f"Deleted the topic {topic.name}" in shoal("reset", rig.path, "--yes").stdout
