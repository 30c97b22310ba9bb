"""`output.format`, as Apache's converter and Confluent's deserializer read it."""

import json
import random
import subprocess
from pathlib import Path

import fastavro
import pytest
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import SerializationContext

from deploy.broker import JARS, JAVA

TOPICS = ["metrics", "c.clusters", "c.events", "c.labels"]
TOPICS += [f"{model}.{end}" for model in "ef" for end in ("entities", "links", "events")]
KINDS = {
    "title": "text",
    "unit price": "number",
    "at": "location",
    "tags": "list",
    "größe": "number",
}
MODELS = {
    "c": {
        "type": "clusters",
        "fields": {"lat": "number", "plan": "category", "lon": "number"},
        "geo": {"latitude": "lat", "longitude": "lon"},
        "window": {"points": 400, "buckets": 2},
        "labels": "all",
    },
    "e": {"type": "entities", "fields": KINDS, "merge": {"größe": "all"}},
    "f": {"type": "entities"},
}
SOURCES = {"points": {"to": "c"}, "items": {"to": ["e", "f"], "id": "id"}}
KETTLE = {"title": "Blue Kettle", "unit price": 20, "at": [59.9, 10.7], "tags": ["a"], "größe": 2}
ITEMS = [KETTLE | {"id": 1}, KETTLE | {"id": 2}, {"id": 3, "title": 1984, "unit price": "ask us"}]
TYPED = {"title": "Blue Kettle", "unit_price": 20, "tags": ["a"], "grosse": [2]}


def messages_in(format, rig, **settings):
    rng = random.Random(1)
    rig.create("points")
    rig.create("items")
    places = [(60 + n % 2 + rng.gauss(0, 0.01), 10 + rng.gauss(0, 0.01)) for n in range(600)]
    rig.send("points", [{"lat": lat, "lon": lon, "plan": "a"} for lat, lon in places])
    rig.send("items", ITEMS)
    rig.pipeline(SOURCES, MODELS, output={"format": format}, **settings)
    rig.start()
    rig.wait(
        lambda: len({m.key() for m in rig.read("metrics")}) == 3 and all(map(rig.read, TOPICS))
    )
    return {topic: [m for m in rig.read(topic) if m.value()] for topic in TOPICS}


def check(values):
    """Of each topic, as its reader gave them."""
    entities = {len(entity["members"]): entity for entity in values["e.entities"]}
    assert entities[2]["record"] == TYPED | {"at": {"lat": 59.9, "lon": 10.7}}
    assert (entities[2]["unfit"], len(entities[2]["origins"]["title"])) == ({}, 1)
    assert entities[1]["record"] == dict.fromkeys([*TYPED, "at"]) | {"title": "1984"}
    assert entities[1]["unfit"] == {"unit price": "ask us"}
    assert {"title": "1984", "unit_price": "ask us"} in [e["record"] for e in values["f.entities"]]
    assert {link["id"] for link in values["e.links"]} == {"1", "2", "3"}
    assert values["e.events"][0]["moved"] == 0
    assert values["c.labels"][0]["point"].keys() == {"lat", "plan", "lon"}
    cluster = values["c.clusters"][-1]["clusters"][0]
    assert (cluster["outline"]["type"], cluster["categories"]) == (
        "MultiPolygon",
        {"plan": {"a": 1}},
    )
    counted = {(m["model"], m["points"] is None, m["records"] is None) for m in values["metrics"]}
    assert counted == {("c", False, True), ("e", True, False), ("f", True, False)}


def test_apaches_converter_gives_a_struct_for_every_topic(rig, local_kafka):
    messages = messages_in("connect-json", rig)
    lines = b"".join(m.value() + b"\n" for found in messages.values() for m in found)
    utf8 = ["-Dstdin.encoding=UTF-8", "-Dstdout.encoding=UTF-8"]
    command = [*JAVA, *utf8, "-cp", JARS / "*", Path(__file__).with_name("Convert.java")]
    done = subprocess.run(command, input=lines, stdout=subprocess.PIPE, check=True)
    printed, values, rows = map(json.loads, done.stdout.splitlines()), {}, []
    for topic, found in messages.items():
        for _ in found:
            values.setdefault(topic, []).append(next(printed))
            rows += [next(printed)] if topic == "e.entities" else []
    check(values)
    assert TYPED | {"at_lat": 59.9, "at_lon": 10.7} in rows


def test_confluents_deserializer_reads_the_avro(rig, registry):
    messages = messages_in("avro", rig, schema_registry={"url": registry.url})
    read = AvroDeserializer(registry.client())
    check(
        {
            topic: [read(m.value(), SerializationContext(m.topic(), "value")) for m in found]
            for topic, found in messages.items()
        }
    )
    assert registry.subjects.keys() == {f"{rig.name}.{topic}-value" for topic in TOPICS}


def test_a_new_format_publishes_every_entity_again(rig):
    rig.create("items")
    rig.send("items", ITEMS)
    for format, is_wrapped in (("json", False), ("connect-json", True)):
        rig.pipeline({"items": {"to": "e"}}, {"e": MODELS["e"]}, output={"format": format})
        worker = rig.start()
        wanted = [is_wrapped] * 5
        rig.wait(
            lambda: (
                wanted  # noqa: B023
                == [
                    "schema" in v
                    for end in ("entities", "links")
                    for v in rig.table(f"e.{end}").values()
                ]
            )
        )
        assert worker.end() == 0


@pytest.mark.parametrize(("status", "said"), [(409, "a new name"), (404, "check the url")])
def test_a_schema_that_the_registry_refuses_stops_the_start(rig, registry, status, said):
    registry.status, settings = status, {"schema_registry": {"url": registry.url}}
    rig.pipeline({"items": {"to": "f"}}, {"f": MODELS["f"]}, output={"format": "avro"}, **settings)
    refused = rig.shoal("run")
    assert refused.returncode == 2 and said in refused.stderr


def test_asyncapi_gives_the_avro_schemas(shoal, write):
    pipeline = {
        "name": "p",
        "sources": {"s": {"topic": "t", "to": "e"}},
        "models": {"e": MODELS["e"]},
    }
    pipeline |= {"output": {"format": "avro"}, "schema_registry": {"url": "http://127.0.0.1:1"}}
    document = json.loads(shoal("schema", "--asyncapi", write("p.yaml", pipeline)).out)
    schema = document["channels"]["p.e.entities"]["messages"]["entities"]["payload"]["schema"]
    assert "unfit" in [field["name"] for field in fastavro.parse_schema(schema)["fields"]]
