"""What holds for every format."""

import random

import msgspec
import numpy as np
import pytest

from shoal.schemas import limits
from shoal.schemas.messages import PlainMessage
from tests.schemas.registry import LocalRegistry
from tests.schemas.support import (
    NOW_MS,
    clusters,
    entities,
    keyed,
    mapper,
    messages,
    points,
    records,
    refusal,
    run,
)
from tests.schemas.writers import PRODUCTS, every_format

KINDS = {"title": "text", "price": "number", "stock": "number", "made": "date"}
FORMATS = [
    *("json", "json in other case", "json envelope", "connect"),
    *("json schema", "json schema checked", "json schema by header", "json schema file"),
    *("csv", "csv with header", "csv with decimal commas", "tsv"),
    *("xml", "text pairs", "text pattern", "form"),
    *("avro", "avro by header", "avro file"),
    *("protobuf", "protobuf by header", "protobuf file", "protobuf descriptor set"),
    *("debezium", "debezium wrapped", "debezium flattened", "debezium avro"),
]
SPLICES = [b"\0", b"\xff", b'"', b"\n", b",", b"[", b"{", b"<", b"&", b"%", b"\\ud800", b"9" * 30]
SPLICES += [b"null", b"NaN", b"1e999", b"[]", b"{}", b"true", b"\xff" * 9 + b"\1", b"\r", b"\t"]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    registry = LocalRegistry()
    formats = every_format(registry, tmp_path_factory.mktemp("schemas"))
    assert list(formats) == FORMATS
    yield registry, formats
    registry.close()


@pytest.fixture(params=FORMATS)
def written(request, world):
    """A function from a model to a mapper, and the products as that format's messages."""
    registry, formats = world
    source, write = formats[request.param]

    def make(model):
        return mapper(model, registry, id="sku", **source)

    return make, messages(*map(write, PRODUCTS))


def damaged(samples, count, seed=1):
    draw = random.Random(seed)
    for _ in range(count):
        sample = draw.choice(samples)
        value = bytearray(sample.value())
        for _ in range(draw.choice((0, 1, 1, 1, 2, 5))):
            start = draw.randrange(len(value) + 1)
            noise = draw.choice((b"", draw.randbytes(1), draw.randbytes(6), draw.choice(SPLICES)))
            value[start : start + draw.choice((0, 1, 1, 4, 1000))] = noise
        key = draw.choice(
            (None, b"k", b'{"id":', b'{"id":[1]}', b"\0\0\0\0\1\2", draw.randbytes(3))
        )
        yield PlainMessage(bytes(value), key, sample.headers())


def test_the_same_records_give_the_same_rows(written):
    make, sent = written
    mapped = run(make(entities(KINDS)), *sent)
    assert mapped.refusals == []
    expected = [(p["sku"], {name: p[name] for name in KINDS}) for p in PRODUCTS]
    assert records(mapped) == expected
    assert msgspec.json.encode(records(mapped)[2][1]["price"]) == b"20"


def test_without_declared_kinds_the_rows_differ_only_in_how_numbers_are_typed(written, request):
    make, sent = written
    for (_, found), product in zip(records(run(make(entities()), *sent)), PRODUCTS, strict=True):
        assert found.keys() == KINDS.keys()
        assert found["title"] == product["title"]
        assert (float(found["price"]), int(found["stock"])) == (product["price"], product["stock"])
        if "[debezium]" not in request.node.name:  # with no schema, days are just a number
            assert found["made"] == product["made"]


def test_the_same_points_give_the_same_rows(written):
    make, sent = written
    mapped = run(make(clusters("price", "stock")), *sent)
    assert points(mapped) == [[p["price"], p["stock"]] for p in PRODUCTS]


def test_a_null_value_is_a_delete(written):
    (row,) = run(written[0](entities(KINDS)), keyed("007", None)).rows["m"].rows
    assert (row.fields, row.key) == (None, "007")


def test_an_empty_value_is_not_a_delete(written):
    assert refusal(written[0](entities(KINDS)), keyed("007", b"")).cause


def test_a_huge_message_is_refused(written):
    huge = b" " * limits.MAX_MESSAGE_BYTES + written[1][0].value()
    assert refusal(written[0](entities(KINDS)), huge).reason == "limit"


@pytest.mark.parametrize("model", [entities(), entities(KINDS), clusters("price", "stock")])
def test_any_bytes_give_rows_or_a_refusal_whatever_their_neighbours(written, model):
    make, sent = written
    batch = messages(*damaged(sent, 250))
    together = make(model).map(batch, 0, NOW_MS)
    single = make(model)
    alone = [single.map([message], 0, NOW_MS) for message in batch]

    assert together.refusals == [refusal for mapped in alone for refusal in mapped.refusals]
    assert listed(together) == [row for mapped in alone for row in listed(mapped)]
    assert listed(together)
    assert together.refusals
    for message, mapped in zip(batch, alone, strict=True):
        assert len(mapped.rows) + len(mapped.refusals) <= 1
        if not mapped.rows and not mapped.refusals:  # an envelope or a header with nothing in it
            assert single.decoder.unwrap(single.decoder.parse_all([message])[0]) in ([], [{}])
    assert not any("green" in refusal.cause for refusal in together.refusals)


def listed(mapped):
    rows = mapped.rows.get("m")
    if rows is None:
        return []
    if hasattr(rows, "values"):
        assert np.isfinite(rows.values).all()
        return list(zip(rows.offsets.tolist(), rows.values.tolist(), strict=True))
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(rows.rows), type=list) is not None
    assert all(None not in (row.fields or {}).values() for row in rows.rows)
    return [msgspec.json.encode(row, order="sorted") for row in rows.rows]
