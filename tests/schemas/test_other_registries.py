"""Keys that look framed, and registries that differ from Confluent's plain one."""

import hashlib
import json

import pytest

from shoal.schemas.errors import Unavailable
from tests.schemas.support import entities, fields, keyed, mapper, records, refusal, run
from tests.schemas.writers import avro_record, avro_writer, bare_avro

ROW = avro_record("Row", title="string")
LONGS = [number.to_bytes(8) for number in (3223091, 20000307, 36777523)]


def framed(schema_id, data):
    return b"\0" + schema_id.to_bytes(4) + data


def ids(source, value, *keys):
    return [id for id, _ in records(run(source, *(keyed(key, value) for key in keys)))]


@pytest.mark.parametrize("has_registry", [False, True])
def test_long_keys_are_not_taken_for_framed_json(registry, has_registry):
    for subject in ("in-value", "other-key"):
        registry.add(subject, {"schema": json.dumps({"title": subject}), "schemaType": "JSON"})
    source = mapper(entities(), registry if has_registry else None)
    assert ids(source, {"title": "a"}, *LONGS) == ["0x" + key.hex() for key in LONGS]


def test_a_framed_key_of_eight_bytes_is_told_from_a_long(registry):
    registry.add("other-key", {"schema": '"long"'})
    registry.add("in-key", {"schema": '"int"'})
    value = avro_writer(registry, ROW)({"title": "a"}).value()
    keys = [framed(schema_id, bare_avro("long", 10_000)) for schema_id in (1, 2)]
    assert ids(mapper(entities(), registry, format="avro"), value, *keys) == [
        "0x" + keys[0].hex(),
        "10000",
    ]


@pytest.mark.parametrize("status", [400, 404, 422, 500])
def test_no_key_or_value_holds_up_a_registry_that_answers(registry, status):
    value = avro_writer(registry, ROW)({"title": "a"}).value()
    odd = ("/schemas/guids/", "/schemas/ids/7")
    registry.quirk = lambda path: path.startswith(odd) and (status, {"error_code": status})
    source, digest = mapper(entities(), registry, format="avro"), hashlib.sha256().digest()
    keys = b"\1" + digest[1:], framed(7, digest[5:])
    assert ids(source, value, *keys) == ["0x" + key.hex() for key in keys]
    assert all("Schema Registry" in refusal(source, key).cause for key in keys)


def test_a_wrong_url_makes_no_dead_letter(registry):
    registry.quirk = lambda path: (404, {"error_code": 404})
    with pytest.raises(Unavailable, match="check the url"):
        run(mapper(entities(), registry, format="avro"), framed(1, b"\0"))


def test_protobuf_is_read_from_its_text(registry):
    inner = 'syntax = "proto3"; message Maker { string name = 1; }'
    outer = """syntax = "proto3"; import "maker.proto";
        message P { optional int32 n = 1; map<string, string> tags = 2; Maker maker = 3; }"""
    registry.add("maker", {"schema": inner, "schemaType": "PROTOBUF"})
    references = [{"name": "maker.proto", "subject": "maker", "version": 1}]
    registry.add("in-value", {"schema": outer, "schemaType": "PROTOBUF", "references": references})
    registry.quirk = lambda path: "format=" in path and (500, {})
    sent = framed(2, b"\0" + b"\x12\x06\x0a\x01a\x12\x01b" + b"\x1a\x03\x0a\x01m")
    source = mapper(entities(), registry, format="protobuf")
    assert fields(source, sent) == [{"tags_a": "b", "maker_name": "m"}]


def test_a_schema_and_its_references_are_found_in_their_subjects_context(registry):
    registry.add("part", {"schema": json.dumps(avro_record("Part", wrong="string"))})
    registry.add(":.eu:part", {"schema": json.dumps(avro_record("Part", right="string"))})
    references = [{"name": "Part", "subject": "part", "version": 1}]
    whole = {"schema": json.dumps(avro_record("Row", part="Part")), "references": references}
    registry.add(":.eu:in-value", whole, 9)
    registry.quirk = lambda path: (
        "/ids/9" in path and "subject=in-value" not in path and (404, {"error_code": 40403})
    )
    source = mapper(entities(), registry, format="avro")
    assert fields(source, framed(9, b"\2a")) == [{"part_right": "a"}]


def test_a_key_whose_schema_is_forbidden_is_a_dead_letter_and_never_another_id(registry):
    value = avro_writer(registry, ROW)({"title": "a"}).value()
    registry.quirk = lambda path: "/ids/7" in path and (403, {"error_code": 40301})
    source = mapper(entities(), registry, format="avro")
    assert "HTTP 403" in refusal(source, keyed(framed(7, b"\2a"), value)).cause
