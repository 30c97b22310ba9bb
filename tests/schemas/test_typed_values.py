"""Values that a format wraps in a type of its own."""

import json

import pytest

from tests.schemas.support import clusters, entities, fields, mapper, points, records, run
from tests.schemas.writers import avro_record, bare_avro

OID = "65f1a2b3c4d5e6f708192a3b"


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ({"$oid": OID}, OID),
        ({"$numberLong": "9007199254740993"}, 9007199254740993),
        ({"$numberDecimal": "19.99"}, 19.99),
        ({"$date": 1709210096789}, "2024-02-29T12:34:56.789Z"),
        ({"$date": "2024-02-29T13:34:56+01:00"}, "2024-02-29T12:34:56Z"),
        ({"$date": {"$numberLong": "-86400000"}}, "1969-12-31"),
        ({"$binary": "AQI=", "$type": "00"}, "AQI="),
        ([{"$oid": OID}, {"$oid": OID[::-1]}], [OID, OID[::-1]]),
    ],
)
def test_mongodbs_wrappers(written, value):
    assert fields(mapper(entities()), {"a": written, "b": {"c": written}}, {"a": "plain"}) == [
        {"a": value, "b_c": value},
        {"a": "plain"},
    ]


def test_a_path_may_name_the_wrapper():
    mapped = run(mapper(entities(), id="_id.$oid"), {"_id": {"$oid": OID}, "t": "x"})
    assert records(mapped) == [(OID, {"t": "x"})]


def test_a_field_that_holds_an_object_is_not_missing():
    source = mapper(entities({"home": "address", "n": "number"}))
    sent = {"home": {"city": "Oslo", "street": "Elm 4"}, "n": {"$numberLong": "many"}}
    assert fields(source, sent) == [{"home": "Oslo Elm 4", "n": "many"}]


def test_googles_decimal_money_and_date(tmp_path):
    (schema := tmp_path / "p.proto").write_text("""syntax = "proto3";
        import "google/type/decimal.proto"; import "google/type/money.proto";
        import "google/type/date.proto";
        message P { google.type.Decimal d = 1; google.type.Money m = 2;
        google.type.Date on = 3; }""")
    money = b"\x0a\x03EUR\x10\x13\x18\x80\xe7\x88\xd8\x03"  # 19 units and 990,000,000 nanos
    sent = b"\x0a\x05\x0a\x032.5\x12\x0d" + money + b"\x1a\x05\x08\xe8\x0f\x10\x02"
    source = {"format": "protobuf", "schema": str(schema)}
    assert points(run(mapper(clusters("d", "m"), **source), sent)) == [[2.5, 19.99]]
    assert fields(mapper(entities(), **source), sent) == [
        {"d": 2.5, "m": 19.99, "m_currency_code": "EUR", "on": "2024-02"}
    ]


@pytest.mark.parametrize(
    ("base", "logical", "written", "value"),
    [
        ("bytes", "big-decimal", b"\x04\x07\xcf\x04", 19.99),
        ("int", "date", 2**31 - 1, "infinity"),
        ("long", "timestamp-micros", -(2**63), "-infinity"),
        ("long", "timestamp-nanos", 1709210096789012345, "2024-02-29T12:34:56.789Z"),
        ("int", "time-millis", 90_000_000, 90_000),
        ("string", "uuid", "none given", "none given"),
    ],
)
def test_avros_logical_types_never_lose_the_message(tmp_path, base, logical, written, value):
    schema = avro_record("Row", title="string", odd={"type": base, "logicalType": logical})
    (tmp_path / "row.avsc").write_text(json.dumps(schema))
    sent = bare_avro(avro_record("Row", title="string", odd=base), {"title": "a", "odd": written})
    source = mapper(entities(), format="avro", schema=str(tmp_path / "row.avsc"))
    assert fields(source, sent) == [{"title": "a", "odd": value}]


@pytest.mark.parametrize(
    ("request_", "parts"),
    [
        ("", {}),
        ("-", {"path": "-"}),
        (r"\x16\x03\x01 \"\xfc", {"path": r"\x16\x03\x01 \"\xfc"}),
        ("GET /old", {"method": "GET", "path": "/old"}),
        ("GET /a b HTTP/1.1", {"method": "GET", "path": "/a b", "protocol": "HTTP/1.1"}),
    ],
)
def test_an_access_log_may_have_any_request(request_, parts):
    line = f'192.0.2.1 - - [29/Feb/2024:12:00:00 +0000] "{request_}" 400 0 "-" "-"'
    wanted = dict.fromkeys(("method", "path", "protocol", "status"), "text")
    source = mapper(entities(wanted), format="text", pattern="access-log")
    assert fields(source, line) == [parts | {"status": "400"}]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ({"x": 10.75, "y": 59.91, "wkb": "AQE="}, [59.91, 10.75]),
        ({"type": "Point", "coordinates": [10.75, 59.91]}, [59.91, 10.75]),
        ({"near": "Oslo"}, "Oslo"),
    ],
)
def test_a_location_may_be_any_object(written, value):
    assert fields(mapper(entities({"at": "location"})), {"at": written}) == [{"at": value}]
