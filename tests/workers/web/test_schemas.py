"""What real workers publish fits the schemas that `shoal schema` prints."""

import json
import subprocess

import pytest
import yaml
from jsonschema import Draft7Validator, Draft202012Validator

from shoal.schemas.loading import load_pipeline
from shoal.workers.cli import main
from tests.rig import SHOAL
from tests.tools import ROOT

TOPICS = {
    "places.clusters": "clusters",
    "globe.clusters": "clusters",
    "places.events": "cluster-events",
    "places.labels": "labels",
    "things.entities": "entities",
    "things.links": "links",
    "things.events": "entity-events",
}


@pytest.fixture
def schema(capsys):
    def printed(name):
        assert main(["schema", name]) == 0
        found = json.loads(capsys.readouterr().out)
        Draft202012Validator.check_schema(found)
        return Draft202012Validator(found)

    return printed


def values(shop, topic):
    found = [json.loads(message.value() or "null") for message in shop.rig.read(topic)]
    assert found
    return found[:300]


@pytest.mark.parametrize("topic", TOPICS)
def test_outputs_fit_their_schemas(shop, schema, topic):
    validator = schema(TOPICS[topic])
    for value in filter(None, values(shop, topic)):
        validator.validate(value)
        assert value.keys() <= validator.schema["properties"].keys()
        assert not validator.is_valid({key: [[None]] for key in value})


def test_metrics_fit_their_schemas(shop, schema):
    clusters, entities = schema("cluster-metrics"), schema("entity-metrics")
    for value in values(shop, "metrics"):
        validator = entities if value["model"] == "things" else clusters
        validator.validate(value)
        assert value.keys() == validator.schema["properties"].keys()


def test_asyncapi_describes_the_topics_as_they_are(shop):
    printed = subprocess.check_output([*SHOAL, "schema", "--asyncapi", shop.rig.path])
    document, name = json.loads(printed), shop.rig.name
    channels = {channel["address"]: channel for channel in document["channels"].values()}
    internal = {f"{name}.{topic}" for topic in ("shuffle", "changelog", "ledger")}
    assert channels.keys() == {t for t in shop.rig.topics() if t.startswith(name)} - internal
    for topic in (*TOPICS, "metrics"):
        payloads = [m["payload"] for m in channels[f"{name}.{topic}"]["messages"].values()]
        validator = Draft7Validator({"anyOf": payloads, "components": document["components"]})
        for value in values(shop, topic):
            validator.validate(value)
    described = channels[f"{name}.dead-letters"]["messages"]["dead-letters"]["headers"]
    (letter,) = shop.rig.read("dead-letters")
    assert dict(letter.headers()).keys() <= described["properties"].keys()


@pytest.mark.parametrize("path", ["examples/pipeline.yaml", "deploy/kubernetes/pipeline.yaml"])
def test_shipped_pipelines_load_and_fit_the_schema(schema, monkeypatch, path):
    monkeypatch.setenv("SHOAL_TOKEN", "token")
    monkeypatch.setenv("POD_IP", "127.0.0.1")
    assert load_pipeline(ROOT / path).http_token == "token"
    written, validator = yaml.safe_load((ROOT / path).read_text()), schema("pipeline")
    validator.validate(written)
    assert not validator.is_valid(written | {"partitons": 4})
