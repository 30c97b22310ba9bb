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
LEFT_OUT = "__debezium_unavailable_value"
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


def test_a_placeholder_is_not_replaced_by_a_default_nor_clustered():
    source = debezium(entities(), id="id", fields={"notes": {"default": "none yet"}})
    (row,) = run(source, event("u", {"id": 1, "a": "b", "notes": LEFT_OUT})).rows["m"].rows
    assert (row.fields, row.unchanged) == ({"a": "b"}, ("notes",))
    for kind, cell in (("category", LEFT_OUT), ("vector", list(LEFT_OUT.encode()))):
        source = debezium({"type": "clusters", "fields": {"x": "number", "big": kind}})
        assert "left out by Debezium" in refusal(source, event("u", {"x": 1, "big": cell})).cause


@pytest.mark.parametrize(
    ("column", "written", "ids"),
    [
        (DECIMAL | {"parameters": {"scale": "0"}}, ["BNI="], ["1234"]),
        (
            DECIMAL,
            ["BWvHXi1jEAAB", "BWvHXi1jEAAC"],
            ["1000000000000000000.01", "1000000000000000000.02"],
        ),
        (
            {"name": "io.debezium.data.VariableScaleDecimal"},
            [{"scale": 0, "value": "BNI="}],
            ["1234"],
        ),
        ({}, [{"scale": 0, "value": "BNI="}], ["1234"]),
        ({"name": "io.debezium.time.Date"}, [19782], ["2024-02-29"]),
        (
            {"name": "io.debezium.time.MicroTimestamp"},
            [1709210096789000, 1709210096789001, 1709210096000001],
            [
                "2024-02-29T12:34:56.789Z",
                "2024-02-29T12:34:56.789001Z",
                "2024-02-29T12:34:56.000001Z",
            ],
        ),
    ],
)
def test_keys_are_read_with_their_schemas_and_never_rounded(column, written, ids):
    schema = {"type": "struct", "fields": [{"field": "id", **column}]}
    keys = [{"schema": schema, "payload": {"id": id}} if column else {"id": id} for id in written]
    mapped = run(debezium(entities()), *(keyed(key, event("c", {"t": "x"})) for key in keys))
    assert [id for id, _ in records(mapped)] == ids


def test_infinity_is_not_missing():
    column = {"field": "until", "name": "io.debezium.time.MicroTimestamp"}
    sent = wrapped(event("c", {"until": 2**63 - 1}), [column])
    assert fields(debezium(entities({"until": "date"})), sent) == [{"until": "infinity"}]


@pytest.mark.parametrize(
    "row",
    [
        {"op": "d", "source": "web", "title": "a"},
        {"op": "buy", "source": "web"},
        {"op": "d", "before": "old", "after": "new", "title": "a"},
    ],
)
def test_a_flattened_row_may_have_columns_named_as_an_envelopes_parts(row):
    assert fields(debezium(entities()), row, row | {"__deleted": "false"}) == [row] * 2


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


def test_clusters_pass_over_a_truncate():
    mapped = run(debezium(clusters("x")), event("t", None), event("c", {"x": 1}))
    assert (points(mapped), mapped.refusals) == ([[1]], [])


def test_a_filter_reads_decimals_and_dates_that_come_without_a_schema():
    rows = [{"price": price, "on": day} for price, day in (("B88=", 19782), ("ZA==", 19783))]
    sent = [event("c", row) for row in rows]  # 19.99 and 1.00
    for where in ({"price": {"min": 15}}, {"price": 19.99}, {"on": "2024-02-29"}):
        source = debezium(clusters("price"), fields={"price": {"scale": 2}}, where=where)
        assert points(run(source, *sent)) == [[19.99]]
    unknown = debezium(entities(), where={"price": {"min": 15}})
    assert "no scale is known" in refusal(unknown, sent[0]).cause
