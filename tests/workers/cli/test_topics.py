"""`shoal init` and `shoal check --connect` on real Kafka."""

import json

from confluent_kafka.schema_registry.avro import AvroSerializer

from shoal.schemas.loading import load_pipeline
from tests.schemas.registry import LocalRegistry
from tests.schemas.writers import avro_record, confluent
from tests.workers.samples import numbered, people, two_blobs

PEOPLE = numbered(people(60))


def test_init_samples_topics_and_check_accepts_the_result(rig, shoal, write):
    registry = LocalRegistry()
    avro = confluent(
        AvroSerializer, registry.client(), json.dumps(avro_record("P", x="double", y="double"))
    )
    ids = [row["id"] for row in PEOPLE]
    topics = {
        "json": (PEOPLE, None),
        "csv": ([f"{row['id']};{row['name']};{row['born']}".encode() for row in PEOPLE], None),
        "changes": ([{"op": "c", "after": row} for row in PEOPLE], ids),
        "bycity": (people(60), ["Paris", "Rome"] * 30),
        "pages": ([{"results": PEOPLE[:30]}, {"results": PEOPLE[30:]}], None),
        "avro": ([avro(point).value() for point in two_blobs(50)], None),
    }
    for short, (values, keys) in topics.items():
        rig.create(short, partitions=2)
        rig.send(short, values, keys)
    options = [f"--topic={rig.topic(short)}" for short in topics]
    options += ["--kafka", rig.address, "--name", rig.name]
    assert "--schema-registry" in shoal("init", *options).said

    proposed = shoal("init", *options, "--schema-registry", registry.url)
    sources = load_pipeline(write("p.yaml", proposed.out)).sources.values()
    assert [(source.format, source.id, source.records) for source in sources] == [
        ("json", "id", None),
        ("csv", "column_1", None),
        ("debezium", None, None),
        ("json", ["$partition", "$offset"], None),
        ("json", "id", "results"),
        ("avro", None, None),
    ]
    checked = shoal("check", "p.yaml", "--connect")
    registry.close()
    assert checked.code == 0, checked.out + checked.said
    assert f"{rig.name}.shuffle" in checked.out.partition("will create")[2]
    assert 'clusters gets {"x":' in checked.out
    assert f"{rig.name}.shuffle" not in rig.topics()


def test_check_names_a_missing_topic_and_a_bad_message(rig, shoal):
    rig.pipeline({"a": {"to": "m"}}, {"m": {"type": "clusters", "fields": ["x"]}})
    missing = shoal("check", rig.path, "--connect")
    assert missing.code == 2
    assert f"sources.a.topic: {rig.topic('a')} is missing" in missing.said
    rig.create("a")
    assert "no messages" in shoal("check", rig.path, "--connect").out
    rig.send("a", [{"x": 1}, {"x": "two"}])
    refused = shoal("check", rig.path, "--connect")
    assert refused.code == 1
    assert "partition 0 offset 1: REFUSED: x is not a finite number" in refused.out


def test_the_proposed_pipeline_runs_and_its_worker_explains(rig, shoal, monkeypatch):
    for short, rows in (
        ("a", PEOPLE),
        ("b", [{k.upper(): v for k, v in r.items()} for r in PEOPLE]),
    ):
        rig.create(short)
        rig.send(short, rows)
    topics = [f"--topic={rig.topic(short)}" for short in "ab"]
    proposed = shoal("init", *topics, "--kafka", rig.address, "--name", rig.name)
    rig.path.write_text(proposed.out + "http: 127.0.0.1:0\nhttp_token: secret\n")
    worker = rig.start()
    rig.wait(lambda: len(rig.table("entities.links")) == 2 * len(PEOPLE))
    monkeypatch.setenv("SHOAL_TOKEN", "secret")
    pair = [f"{rig.topic(short)}/r1" for short in "ab"]
    explained = shoal("explain", *pair, "--url", worker.url, "--model", "entities")
    assert "are one entity" in explained.out, explained.said
