import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from shoal.schemas.errors import UsageError
from shoal.schemas.loading import load_pipeline, parse_pipeline, pipeline_schema

GOOD = """
name: shop
sources:
  s:
    topic: in
    to: spots
models:
  spots:
    type: clusters
    fields: [x, y]
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "p.yaml").write_text(text)
        return load_pipeline(tmp_path / "p.yaml")

    return load


def in_source(line):
    return GOOD.replace("    to: spots", f"    to: spots\n    {line}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GOOD + "partitons: 2", "partitons: unknown key; did you mean 'partitions'?"),
        (GOOD + "partitions: 0", "partitions: must be from 1"),
        (GOOD + "partitions: many", "partitions: must be a whole number"),
        (GOOD + "http: 6066", "http: must be HOST:PORT"),
        (GOOD + "name: again", "line 11: the key 'name' is already given on line 2"),
        (GOOD + "    window: {duration: 10}", "models.spots.window.duration: 10 is not a number"),
        (GOOD + "    aliases: {z: [a]}", "models.spots.aliases.z: no such field"),
        (GOOD + "  a.b: {type: entities}", "models.a.b: cannot be part of a topic's name"),
        (GOOD + "  Spots: {type: entities}", "would collide"),
        (
            GOOD + "  e: {type: entities, fields: {a: txt}}",
            "models.e.fields.a: 'txt' is not allowed",
        ),
        (GOOD.replace("type: clusters", "type: cluster"), "did you mean 'clusters'?"),
        (GOOD.replace("to: spots", "to: spot"), "sources.s.to: there is no model 'spot'; did you"),
        (GOOD.replace("    topic: in\n", ""), "sources.s.topic: is needed"),
        (GOOD.replace("name: shop", "name: my shop"), "name: 'my shop' cannot start a topic"),
        (GOOD.replace("topic: in", "topic: shop.spots.events"), "this pipeline's own topics"),
        (GOOD.replace("topic: in", "topic: shop_dead-letters"), "this pipeline's own topics"),
        (in_source("format: jsno"), "sources.s.format: 'jsno' is not allowed; did you mean 'json'"),
        (in_source("format: avro"), "sources.s.format: needs a `schema` file"),
        (in_source("schema: none.json"), "sources.s.schema: there is no such file"),
        (in_source("columns: [a]"), "sources.s.columns: applies only to csv, tsv"),
        (in_source("fields: {xx: a}"), "sources.s.fields.xx: no model of this source has"),
        (in_source("fields: {x: $kye}"), "sources.s.fields.x: '$kye' is no path"),
        (in_source("fields: {x: {unit: kms}}"), "sources.s.fields.x.unit: 'kms' is not a known"),
        (in_source("fields: {x: {unit: m, to_unit: kg}}"), "x.to_unit: needs a `unit`"),
        (in_source("fields: {x: {format: dd.MM.yyyy}}"), "x.format: must be written in strptime"),
        (in_source("fields: {x: {timezone: Mars}}"), "x.timezone: must be an IANA name"),
        (in_source("fields: {x: {default: none}}"), "x.default: must be a number"),
        (in_source("where: {a: {over: 1}}"), "sources.s.where.a.over: unknown key"),
        (in_source("format: text\n    pattern: '(?P<a'"), "pattern: is not a valid regular"),
        (GOOD + "kafka: {a: '${UNSET_IN_TEST}'}", "kafka.a: the environment variable UNSET_IN"),
        (GOOD + "kafka: {a: '${file:none}'}", "kafka.a: cannot read the file none"),
        (GOOD + "kafka: {a: '${A'}", "kafka.a: write ${VAR}"),
        (GOOD + "kafka: !!python/object/apply:os.getcwd []", "not valid YAML"),
        (GOOD + "kafka: &a {b: *a}", "too large or too deep"),
        ("", "the pipeline: is empty"),
        ("[1]", "the pipeline: must be a block of keys"),
    ],
    ids=lambda value: value[-30:].strip(),
)
def test_a_fault_names_its_key(load, text, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        load(text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"none\.yaml: cannot be read"):
        load_pipeline(tmp_path / "none.yaml")


def test_substitution(load, tmp_path, monkeypatch):
    monkeypatch.setenv("COUNT", "8")
    monkeypatch.setenv("ODD", "a: ${COUNT}\nb")
    monkeypatch.setenv("BLANK", "")
    (tmp_path / "token").write_text("007\n")
    pipeline = load(
        GOOD + "partitions: ${COUNT}\nhttp_token: ${file:token}\n"
        "kafka:\n  a: ${BLANK:-localhost}:${NOT_SET:-9092}\n  b: ${ODD}\n  c: $${COUNT}"
    )
    assert (pipeline.partitions, pipeline.http_token) == (8, "007")
    assert pipeline.kafka == {"a": "localhost:9092", "b": "a: ${COUNT}\nb", "c": "${COUNT}"}


@pytest.mark.parametrize(
    "text",
    [
        GOOD + "partitions: ${S}",
        GOOD + "erase_within: ${S}",
        GOOD + "schema_registry:\n  url: ${S}",
        GOOD.replace("to: spots", "to: x${S}"),
        GOOD.replace("name: shop", "name: ${S}"),
        GOOD.replace("type: clusters", "type: ${S}"),
        in_source("format: ${S}"),
        in_source("schema: ${S}"),
        GOOD + "  e: {type: entities, fields: {a: text}, scope: '${S}', aliases: {zz: [a]}}",
        GOOD + "kafka: {sasl.password: [hunter2]}",
        GOOD + "kafka:\n  sasl.password: *hunter2",
        GOOD + "kafka:\n  sasl.password: !hunter2",
        GOOD + "kafka:\n  sasl.password: 'hunter2",
    ],
    ids=range(13),
)
def test_no_error_shows_a_secret(load, monkeypatch, text):
    monkeypatch.setenv("S", "hunter2 'Q\\")
    with pytest.raises(UsageError) as caught:
        load(text)
    assert "hunter2" not in str(caught.value)


def test_relative_paths_start_at_the_file(load, tmp_path):
    (tmp_path / "a.json").write_text("{}")
    pipeline = load(in_source("schema: a.json"))
    assert pipeline.sources["s"].schema == str(tmp_path / "a.json")
    assert pipeline.state_dir == str(tmp_path / "shoal-data")


def test_words_and_padded_numbers_stay_text(load):
    source = load(in_source("where: {country: [NO, 007, 2024-01-01], on: true}")).sources["s"]
    assert source.where == {"country": ["NO", "007", "2024-01-01"], "on": True}


def test_two_sources_may_read_one_topic(load):
    assert len(load(GOOD.replace("sources:", "sources:\n  t: {topic: in, to: spots}")).sources) == 2


def test_the_documented_pipeline_loads_and_fits_the_json_schema():
    page = (Path(__file__).parents[2] / "docs/pipeline.md").read_text()
    written = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    assert parse_pipeline(written).name == "shop"
    jsonschema.validate(written, pipeline_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(written | {"partitions": "many"}, pipeline_schema())
