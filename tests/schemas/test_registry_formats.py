"""Avro, Protobuf and JSON Schema, over HTTP and from files."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer

from shoal.schemas.errors import Unavailable, UsageError
from shoal.schemas.loading import parse_pipeline
from shoal.schemas.mapping import Mapper
from tests.schemas.support import (
    clusters,
    entities,
    fields,
    keyed,
    mapper,
    points,
    records,
    refusal,
    run,
)
from tests.schemas.writers import avro_record, avro_writer, bare_avro, confluent, proto_class

POINT = avro_record("Point", x="double")


def add_proto(registry, text, schema_id=7, **others):
    schema = {"schemaType": "PROTOBUF", "schema": f'syntax = "proto3"; {text}', **others}
    registry.add(f"subject-{schema_id}", schema, schema_id)


def test_protobuf_indexes_are_zigzag_varints(registry):
    add_proto(
        registry,
        "message A { int32 n = 1; message C { int32 c = 1; } } message B { string id = 1; }",
    )
    source = mapper(entities(), registry, format="protobuf")
    values = ["00 00000007 02 02 0a027331", "00 00000007 00 0805", "00 00000007 04 00 00 0806"]
    assert fields(source, *map(bytes.fromhex, values)) == [{"id": "s1"}, {"n": 5}, {"c": 6}]
    assert "indexes" in refusal(source, bytes.fromhex("00 00000007 02 04")).cause


@pytest.mark.parametrize("header", [False, True])
def test_a_protobuf_zero_is_not_missing(registry, tmp_path, header):
    text = 'syntax = "proto3"; message R { double temp = 1; optional double wind = 2; }'
    reading = proto_class(tmp_path, "R", r=text)
    sent = confluent(ProtobufSerializer, reading, registry.client(), header=header)(reading(temp=0))
    assert points(run(mapper(clusters("temp"), registry, format="protobuf"), sent)) == [[0.0]]
    assert refusal(mapper(clusters("wind"), registry, format="protobuf"), sent).field == "wind"


def test_protobuf_references_and_well_known_types(registry, tmp_path):
    order = proto_class(
        tmp_path,
        "Order",
        line="""syntax = "proto3";
            message Line { string sku = 1; } enum State { NEW = 0; PAID = 1; }""",
        order="""syntax = "proto3"; import "line.proto";
            import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
            message Order {
              repeated Line lines = 1; State state = 2; map<int32, string> notes = 3;
              google.protobuf.Timestamp at = 4; google.protobuf.Int64Value tip = 5;
              Order parent = 6;
            }""",
    )
    value = order(lines=[{"sku": "a"}, {"sku": "b"}], notes={1: "n"}, at={"seconds": 61})
    value.tip.value, value.parent.state = 0, 1
    expected = {"lines_sku": ["a", "b"], "state": "NEW", "notes_1": "n", "parent_state": "PAID"}
    expected |= {"at": "1970-01-01T00:01:01Z", "tip": 0}
    sent = confluent(ProtobufSerializer, order, registry.client())(value)
    assert fields(mapper(entities(), registry, format="protobuf"), sent) == [expected]
    local = mapper(entities(), format="protobuf", schema=str(tmp_path / "order.proto"))
    assert fields(local, value.SerializeToString(), sent) == [expected] * 2


def test_protobuf_text_with_references_and_built_in_imports(registry):
    add_proto(registry, "message Inner { int32 n = 1; }", 1)
    add_proto(
        registry,
        'import "lib/inner.proto"; import "confluent/type/decimal.proto"; '
        'import "google/type/latlng.proto"; '
        "message M { Inner a = 1; confluent.type.Decimal b = 2; google.type.LatLng c = 3; }",
        references=[{"name": "lib/inner.proto", "subject": "subject-1", "version": 1}],
    )
    value = bytes.fromhex("00 00000007 00 0a020803 1206 0a02f831 1802")
    assert fields(mapper(entities(), registry, format="protobuf"), value) == [
        {"a_n": 3, "b": -19.99}
    ]


def test_a_schema_is_found_by_the_guid_in_a_header(registry):
    sent = avro_writer(registry, POINT, header=True)({"x": 1.5})
    ((name, guid),) = sent.headers()
    assert (name, guid[0], len(guid), len(sent.value())) == ("__value_schema_id", 1, 17, 8)
    assert points(run(mapper(clusters("x"), registry, format="avro"), sent)) == [[1.5]]
    assert registry.requests[-1][0].startswith("/schemas/guids/")


def test_avro_schemas_evolve(registry):
    old = avro_writer(registry, avro_record("P", x="int", gone="string"))({"x": 1, "gone": "a"})
    new = avro_writer(registry, avro_record("P", added="boolean", x="double"))
    source = mapper(clusters("x"), registry, format="avro")
    mapped = run(source, old, new({"added": True, "x": 2.5}), old)
    assert points(mapped) == [[1], [2.5], [1]]
    assert mapped.notices == ["new field 'added' (boolean)"]
    registry.requests.clear()
    run(source, old)
    assert registry.requests == []


def test_avro_schemas_refer_to_others(registry):
    registry.add("point", {"schema": json.dumps(POINT | {"namespace": "geo"})})
    leg = avro_record("Leg", start="geo.Point", end=["null", "geo.Point"])
    references = [{"name": "geo.Point", "subject": "point", "version": 1}]
    registry.add("leg", {"schema": json.dumps(leg), "references": references})
    trip = json.dumps(avro_record("Trip", legs={"type": "array", "items": "Leg"}))
    write = avro_writer(registry, Schema(trip, "AVRO", [SchemaReference("Leg", "leg", 1)]))
    sent = write({"legs": [{"start": {"x": 1.0}, "end": {"x": 2.0}}]})
    source = mapper(clusters("x"), registry, format="avro", fields={"x": "legs[0].end.x"})
    assert points(run(source, sent)) == [[2]]


def test_framed_keys_name_records(registry):
    key = avro_writer(registry, avro_record("Key", id="long"), part="key")({"id": 17}).value()
    text = avro_writer(registry, "string", part="key")("abc").value()
    value = avro_writer(registry, POINT)({"x": 1.0}).value()
    sent = [keyed(key, value), keyed(key, None), keyed(text, value), keyed("plain", value)]
    mapped = run(mapper(entities(), registry, format="avro"), *sent)
    assert [name for name, _ in records(mapped)] == ["17", "17", "abc", "plain"]


def test_json_schemas_refer_to_others(registry, tmp_path):
    price = json.dumps({"type": "number", "minimum": 0})
    main = {"$id": "https://example.com/p.json", "properties": {"x": {"$ref": "price.json"}}}
    registry.add("price", {"schemaType": "JSON", "schema": price})
    references = [{"name": "price.json", "subject": "price", "version": 1}]
    registry.add("p", {"schemaType": "JSON", "schema": json.dumps(main), "references": references})
    (tmp_path / "price.json").write_text(price)
    (tmp_path / "p.json").write_text(json.dumps(main))
    for source in (
        mapper(clusters("x"), registry, validate=True),
        mapper(clusters("x"), schema=str(tmp_path / "p.json")),
    ):
        assert points(run(source, b'\0\0\0\0\2{"x":1}')) == [[1]]
        assert (
            refusal(source, b'\0\0\0\0\2{"x":-1}').cause == "x breaks its JSON Schema's `minimum`"
        )


def test_a_json_schema_fetches_nothing_by_url(registry, tmp_path):
    (tmp_path / "p.json").write_text(json.dumps({"$ref": f"{registry.url}/other.json"}))
    assert "refers" in refusal(mapper(entities(), schema=str(tmp_path / "p.json")), {"x": 1}).cause
    assert registry.requests == []


@pytest.mark.parametrize("status", [401, 404, 429, 500, 503])
def test_a_registry_that_is_down_makes_no_dead_letter(registry, status):
    sent = avro_writer(registry, POINT)({"x": 1.0})
    source = mapper(clusters("x"), registry, format="avro")
    registry.status = status
    with pytest.raises(Unavailable, match=str(status)):
        run(source, sent)
    registry.status = None
    assert points(run(source, sent)) == [[1]]


def test_a_registry_that_is_gone_makes_no_dead_letter(registry):
    source = mapper(clusters("x"), registry, format="avro")
    registry.close()
    with pytest.raises(Unavailable, match="cannot be reached"):
        run(source, b"\0\0\0\0\1")


def test_an_unknown_or_foreign_schema_is_refused_and_not_asked_for_again(registry):
    add_proto(registry, "message A {}")
    source = mapper(clusters("x"), registry, format="avro")
    mapped = run(source, *[b"\0\0\0\0\x63"] * 20, b"\0\0\0\0\7", '{"x":1}')
    assert len(registry.requests) == 3  # the unknown one also without its subject
    unknown, foreign, unframed = (refused.cause for refused in mapped.refusals[19:])
    assert "schema 99" in unknown
    assert "PROTOBUF, not AVRO" in foreign
    assert "names no schema" in unframed


@pytest.mark.parametrize(
    ("block", "sent"),
    [({"username": "u", "password": "p"}, "Basic dTpw"), ({"token": "t"}, "Bearer t")],
)
def test_credentials_reach_the_registry(registry, block, sent):
    written = {
        "name": "n",
        "schema_registry": {"url": registry.url, **block},
        "sources": {"s": {"topic": "t", "format": "avro", "to": "m"}},
        "models": {"m": entities()},
    }
    run(Mapper(parse_pipeline(written), "s"), b"\0\0\0\0\1")
    assert registry.requests[0][1] == sent


def local_avro(folder, schema):
    (folder / "a.avsc").write_text(json.dumps(schema))
    return mapper(entities(), format="avro", schema=str(folder / "a.avsc"))


def test_a_local_avro_schema_reads_bare_and_framed_records(tmp_path):
    bare = bare_avro(POINT, {"x": 1.0})
    source = local_avro(tmp_path, POINT)
    assert fields(source, bare, b"\0\0\0\0\1" + bare) == [{"x": 1.0}] * 2
    assert refusal(source, bare + b"!").reason == "decode"


def test_deep_avro_is_refused(tmp_path):
    source = local_avro(tmp_path, avro_record("Node", n="int", next=["null", "Node"]))
    assert fields(source, b"\2\2\4\0") == [{"n": 1, "next_n": 2}]
    assert refusal(source, b"\2\2" * 400_000 + b"\2\0").reason == "limit"


def test_unusable_schema_files_are_named(tmp_path):
    with pytest.raises(UsageError, match="not a valid Avro schema"):
        local_avro(tmp_path, {"type": "record"})
    with pytest.raises(UsageError, match="array of empty items"):
        local_avro(tmp_path, avro_record("R", a={"type": "array", "items": "null"}))
    for text, cause in [("message {", "does not compile"), ("message A {} message B {}", "A, B")]:
        (tmp_path / "a.proto").write_text(f'syntax = "proto3"; {text}')
        with pytest.raises(UsageError, match=cause):
            mapper(entities(), format="protobuf", schema=str(tmp_path / "a.proto"))


def test_another_protobuf_type_is_not_read_as_zeros(tmp_path):
    (tmp_path / "a.proto").write_text('syntax = "proto3"; message A { double x = 1; }')
    source = mapper(clusters("x"), format="protobuf", schema=str(tmp_path / "a.proto"))
    assert "none of the fields" in refusal(source, bytes.fromhex("0a027331")).cause
