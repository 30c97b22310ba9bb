import pytest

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
from tests.schemas.writers import avro_record, avro_writer

TIMES = {
    "day": ("Date", 19782),
    "ms": ("Timestamp", 1709210096789),
    "us": ("MicroTimestamp", 1709210096789012),
    "ns": ("NanoTimestamp", 1709210096789012345),
}
ROW = {"id": 1} | {name: value for name, (_, value) in TIMES.items()}
EXPECTED = {"day": "2024-02-29"} | dict.fromkeys(("ms", "us", "ns"), "2024-02-29T12:34:56.789Z")
DECIMAL = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}


def event(op, row):
    before, after = (row, None) if op == "d" else (None, row)
    return {"before": before, "after": after, "source": {"db": "shop"}, "op": op}


def wrapped(payload, columns):
    sides = [{"field": side, "type": "struct", "fields": columns} for side in ("before", "after")]
    return {"schema": {"type": "struct", "fields": sides}, "payload": payload}


def debezium(model, registry=None, **source):
    return mapper(model, registry, format="debezium", **source)


@pytest.mark.parametrize("op", "rcud")
def test_every_encoding_gives_the_same_records(registry, op):
    names = {name: f"io.debezium.time.{kind}" for name, (kind, _) in TIMES.items()}
    columns = [{"field": name, "name": kind} for name, kind in names.items()]
    types = {name: {"type": "long", "connect.name": kind} for name, kind in names.items()}
    row = avro_record("Row", id="int", **types)
    envelope = avro_record("Envelope", before=["null", row], after=["null", "Row"], op="string")
    with_schema = [
        wrapped(event(op, ROW), columns),
        avro_writer(registry, envelope)(event(op, ROW)),
    ]
    expected = ("1", None if op == "d" else EXPECTED)

    declared = debezium(entities(dict.fromkeys(TIMES, "date")), registry, id="id")
    assert records(run(declared, event(op, ROW), *with_schema)) == [expected] * 3
    assert records(run(debezium(entities(), registry, id="id"), *with_schema)) == [expected] * 2


def test_a_decimal_needs_its_scale():
    change = event("c", {"price": "+DE="})
    with_schema = wrapped(change, [{"field": "price", **DECIMAL}])
    assert points(run(debezium(clusters("price")), with_schema)) == [[-19.99]]
    scaled = debezium(clusters("price"), fields={"price": {"scale": 2}})
    assert points(run(scaled, change, with_schema)) == [[-19.99]] * 2
    for model in (clusters("price"), entities({"price": "number"})):
        assert "no scale is known" in refusal(debezium(model), change).cause


def test_a_decimal_may_carry_its_scale():
    change = event("c", {"price": {"scale": 2, "value": "+DE="}})
    column = {"field": "price", "name": "io.debezium.data.VariableScaleDecimal"}
    source = debezium(clusters("price"))
    assert points(run(source, wrapped(change, [column]))) == [[-19.99]]
    assert points(run(source, change)) == [[-19.99]]


@pytest.mark.parametrize(
    "placeholder",
    [
        "__debezium_unavailable_value",
        "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
        ["__debezium_unavailable_value"],
    ],
)
def test_an_unavailable_value_stays_as_it_was(placeholder):
    source = debezium(entities(), id="id", fields={"notes": {"default": "none yet"}})
    (row,) = run(source, event("u", {"id": 1, "a": "b", "notes": placeholder})).rows["m"].rows
    assert (row.fields, row.unchanged) == ({"a": "b"}, ("notes",))


def test_a_joined_field_with_an_unavailable_part_is_refused_rather_than_left_stale():
    source = debezium(entities(), id="id", fields={"text": ["title", "notes"]})
    row = {"id": 1, "title": "new", "notes": "__debezium_unavailable_value"}
    (refused,) = run(source, event("u", row)).refusals
    assert refused.cause == "text (at title + notes) was left out by Debezium as unchanged"


def test_the_primary_key_is_the_default_id():
    key = {"schema": {"type": "struct"}, "payload": {"shop": "a|b", "id": 7}}
    sent = [event("c", {"t": "x"}), event("d", None), None]
    mapped = run(debezium(entities()), *(keyed(key, value) for value in sent))
    assert records(mapped) == [("7|a\\|b", {"t": "x"}), ("7|a\\|b", None), ("7|a\\|b", None)]


def test_a_row_that_leaves_the_filter_is_deleted():
    source = debezium(entities(), id="id", where={"state": "on"})
    sent = [event("c", {"id": 1, "state": "on"}), event("u", {"id": 1, "state": "off"})]
    assert records(run(source, *sent)) == [("1", {"state": "on"}), ("1", None)]
    unknown = event("u", {"id": 1, "a": "b", "state": "__debezium_unavailable_value"})
    assert fields(source, unknown) == [{"a": "b"}]


def test_flattened_and_mongodb_events():
    source = debezium(entities(), id="id")
    assert records(run(source, {"id": 1, "t": "x", "__deleted": "true"})) == [("1", None)]
    assert fields(source, event("c", '{"id": 1, "t": "x"}')) == [{"t": "x"}]


def test_a_truncate_is_not_passed_over_in_silence():
    assert "truncates" in refusal(debezium(entities()), event("t", None)).cause
