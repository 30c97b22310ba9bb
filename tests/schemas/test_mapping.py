import pytest

from shoal.schemas import limits
from shoal.schemas.loading import parse_pipeline
from shoal.schemas.mapping import Mapper
from shoal.schemas.rows import Decision, Member
from tests.schemas.support import (
    NOW_MS,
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

TIMED = clusters("x", window={"duration": "1m", "time": "at"})


def test_paths():
    value = {"a": {"b": 1}, "c.d": 2, "items": [{"n": 3, "tags": ["p", "q"]}, {"n": 4}], "g": [[5]]}
    rules = {"p": "a.b", "q": "c.d", "r": "items[1].n", "s": "items[*].n", "t": "items.n"}
    rules |= {"u": "items[0].tags[-1]", "v": "g[0][0]", "w": "items[9].n", "x": "A.B"}
    (found,) = fields(mapper(entities(), fields=rules), value)
    expected = {"p": 1, "q": 2, "r": 4, "s": [3, 4], "t": [3, 4], "u": "q", "v": 5, "x": 1}
    assert {name: found[name] for name in rules if name in found} == expected


def test_fields_map_by_name_or_alias_in_each_message():
    source = mapper(clusters("unit_price", aliases={"unit_price": ["cost"]}))
    sent = [{"Unit Price": 1}, {"unitPrice": 2}, {"unit": {"price": 3}}, {"COST": 4}]
    sent += [{"cost": 0, "UNIT-PRICE": 5}, {"unitPrice": 0, "unit_price": 6}]
    assert points(run(source, *sent)) == [[1], [2], [3], [4], [5], [6]]


def test_a_model_without_fields_takes_all_but_the_id():
    value = {"SKU": "1", "productName": "Tea", "maker": {"Name": "Acme"}, "none": None, "e": ""}
    source = mapper(entities(), id="sku", fields={"brand": "maker.name"})
    assert records(run(source, value)) == [("1", {"product_name": "Tea", "brand": "Acme"})]


def test_a_model_with_fields_takes_only_those():
    source = mapper(entities({"title": "text"}, scope="country"))
    value = {"title": "Tea", "Country": "NO", "email": "a@example.com"}
    assert fields(source, value) == [{"title": "Tea", "country": "NO"}]
    assert "none of the fields title" in refusal(source, {"name": "Tea"}).cause


def test_values_are_spelled_by_kind():
    kinds = {"n": "number", "d": "duration", "y": "date", "t": "date", "p": "location", "i": "text"}
    value = {"n": "$5", "d": "3:41", "y": 1999, "t": "2024-01-02T03:00+01:00", "i": 17.0}
    value["p"] = {"lng": 2, "Lat": "1.5"}
    expected = {"n": 5, "d": 221, "y": "1999", "t": "2024-01-02T02:00:00Z", "i": "17"}
    assert fields(mapper(entities(kinds)), value) == [expected | {"p": [1.5, 2]}]


def test_a_huge_integer_keeps_its_digits():
    sent = [{"id": 0.5, "n": 1}, {"id": 2**70 + 1, "n": 2**70 + 1}]
    assert records(run(mapper(entities(), id="id"), *sent))[1] == (
        str(2**70 + 1),
        {"n": str(2**70 + 1)},
    )


def test_defaults_fill_only_what_is_missing():
    rules = {"x": {"default": 7, "multiply": 2}, "city": {"default": "none"}}
    source = mapper(clusters("x", key="city"), fields=rules)
    mapped = run(source, {"x": 0, "city": 0}, {"x": None}, {"x": "", "city": ""}, {"x": "bad"})
    assert points(mapped) == [[0], [7], [7]]
    assert mapped.rows["m"].keys == ["0", "none", "none"]
    assert [refused.offset for refused in mapped.refusals] == [3]


def test_units():
    rules = {"a": {"unit": "ms"}, "b": {"unit": "mi", "to_unit": "km"}, "c": {"multiply": 0.01}}
    value = {"a": 221000, "b": "10", "c": 1999}
    expected = [221, pytest.approx(16.09344), 19.99]
    assert points(run(mapper(clusters(*rules), fields=rules), value)) == [expected]
    source = mapper(entities(), fields=rules)
    assert list(fields(source, value)[0].values()) == expected
    assert refusal(source, {"a": "long"}).field == "a"


def test_a_list_written_as_text():
    source = mapper(entities(), fields={"tags": {"split": ";"}})
    assert fields(source, {"tags": "a; b;"}, {"tags": ["a", "b"]}) == [{"tags": ["a", "b"]}] * 2


def test_an_ambiguous_comma_is_named():
    assert "`decimal`" in refusal(mapper(clusters("x")), {"x": "1,234"}).cause
    assert points(run(mapper(clusters("x"), decimal="."), {"x": "1,234"})) == [[1234]]
    assert points(run(mapper(clusters("x"), decimal=","), {"x": "1.234"})) == [[1234]]


@pytest.mark.parametrize(
    ("rule", "written"),
    [
        ({}, "2023-11-14T22:13:20Z"),
        ({}, "2023-11-14 22:13:20"),
        ({}, "2023-11-14T23:13:20.000+01:00"),
        ({}, 1_700_000_000),
        ({}, "1700000000000"),
        ({}, 1_700_000_000_000_000_000),
        ({"unit": "us"}, 1_700_000_000_000_000),
        ({"unit": "ms"}, "2023-11-14T22:13:20Z"),
        ({"timezone": "Europe/Oslo"}, "2023-11-14T23:13:20"),
        ({"format": "%d.%m.%Y %H:%M:%S", "timezone": "Europe/Oslo"}, "14.11.2023 23:13:20"),
    ],
)
def test_event_times(rule, written):
    mapped = run(mapper(TIMED, fields={"at": rule}), {"x": 1, "at": written})
    assert mapped.rows["m"].times_ms.tolist() == [1_700_000_000_000]


def test_a_unit_overrules_the_size_of_a_time():
    mapped = run(mapper(TIMED, fields={"at": {"unit": "ms"}}), {"x": 1, "at": 1500})
    assert mapped.rows["m"].times_ms.tolist() == [1500]


def test_a_time_far_ahead_is_refused():
    mapped = run(mapper(TIMED), *({"x": 1, "at": at} for at in (100, 4_000_000_000, 101)))
    assert mapped.rows["m"].times_ms.tolist() == [100_000, 101_000]
    assert [(r.offset, r.reason, r.field) for r in mapped.refusals] == [(1, "future", "at")]


def test_without_a_time_field_the_message_has_the_time():
    source = mapper(clusters("x", window={"duration": "1m"}))
    mapped = run(source, keyed(None, {"x": 1}, timestamp_ms=5), {"x": 1})
    assert mapped.rows["m"].times_ms.tolist() == [5, NOW_MS]


def test_values_from_the_key_headers_and_timestamp():
    rules = {"a": "$key.shop.id", "b": "$header.origin", "c": "$timestamp"}
    sent = keyed({"shop": {"id": 4}}, {}, headers=[("origin", b"web")], timestamp_ms=9)
    source = mapper(entities(), id=["$partition", "$offset"], fields=rules)
    assert records(run(source, sent)) == [("0|0", {"a": 4, "b": "web", "c": 9})]
    mapped = run(mapper(clusters("x", key="k"), fields={"k": "$key"}), keyed("oslo", {"x": 1}))
    assert mapped.rows["m"].keys == ["oslo"]


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("a", [0]),
        (5, [1, 2]),
        (True, [3]),
        (["a", "c"], [0, 4]),
        ({"not": ["a", 5]}, [3, 4, 5]),
        ({"min": 5, "max": 5}, [1, 2]),
        ({"exists": False}, [5]),
    ],
)
def test_filters(condition, kept):
    values = ["a", 5, "5.0", "TRUE", ["b", "c"], None]
    source = mapper(clusters("x"), where={"v": condition})
    mapped = run(source, *({"x": x, "v": v} for x, v in enumerate(values)))
    assert points(mapped) == [[x] for x in kept]


def test_a_filtered_row_is_no_dead_letter_and_a_delete_passes():
    source = mapper(entities({"t": "text"}), id="id", where={"type": "product"})
    mapped = run(source, {"type": "ping"}, keyed("1", None))
    assert (records(mapped), mapped.refusals) == ([(None, None)], [])


def test_records_without_ids_never_replace_each_other():
    one = {"t": "x"}
    sent = [one, one, keyed("page", [one, one]), keyed(b"\0\xff", one), keyed(b"\0\xfe", one)]
    ids = [name for name, _ in records(run(mapper(entities()), *sent))]
    assert ids == ["0:0", "0:1", "0:2", "0:2:1", "0x00ff", "0x00fe"]


def test_a_declared_id_must_be_there():
    assert refusal(mapper(entities(), id="sku"), keyed("k", {"t": "x"})).field == "sku"


def test_a_model_gets_all_of_a_message_or_none():
    models = {"c": clusters("x"), "e": entities({"t": "text"})}
    written = {"name": "n", "sources": {"s": {"topic": "t", "to": ["c", "e"]}}, "models": models}
    sent = [[{"x": 1, "t": "a"}, {"t": "b"}, {"t": "c"}], {"x": 2}, {"z": 0}]
    mapped = run(Mapper(parse_pipeline(written), "s"), *sent)
    assert mapped.rows["c"].values.tolist() == [[2]]
    assert [row.fields["t"] for row in mapped.rows["e"].rows] == ["a", "b", "c"]
    assert [(r.offset, r.model) for r in mapped.refusals] == [(0, "c"), (1, "e"), (2, None)]


def test_documents_from_a_file():
    mapped = mapper(entities()).map_documents([{"t": "a"}, {}, {"t": "b"}], 10, NOW_MS)
    assert records(mapped) == [("10", {"t": "a"}), ("12", {"t": "b"})]
    assert [refused.offset for refused in mapped.refusals] == [11]


def test_decisions():
    written = {
        "name": "n",
        "sources": {"s": {"topic": "t", "to": "m"}},
        "models": {"m": entities()},
    }
    sides = {"left": {"source": "a", "id": 1}, "right": {"source": "b", "id": "2"}}
    sent = [{"type": "must-link", **sides}, {"type": "link", **sides}, {"type": "forget"}]
    mapped = run(Mapper(parse_pipeline(written), "m.decisions"), *sent)
    assert mapped.rows["m"].rows == [Decision("must-link", Member("a", "1"), Member("b", "2"))]
    assert [refused.offset for refused in mapped.refusals] == [1, 2]


def test_a_new_or_retyped_field_is_told_once_and_stops_nothing():
    source = mapper(clusters("x"))
    assert run(source, {"x": 1, "a": 1}, {"x": 1.5, "a": None}).notices == []
    changed = [{"x": 1, "a": "one"}, {"x": 1, "b": {"c": True}}]
    mapped = run(source, *changed)
    assert len(points(mapped)) == 2
    assert mapped.notices == [
        "retyped field 'a': was number, now also text",
        "new field 'b.c' (boolean)",
    ]
    assert run(source, *changed).notices == []


def test_a_list_of_paths_is_joined():
    rules = {
        "name": ["first", "middle", "who.last"],
        "at": {"path": ["day", "hour"], "format": "%d.%m.%Y %H"},
    }
    source = mapper(entities(), fields=rules)
    assert fields(
        source,
        {"First": "Ann ", "middle": ["B", "C"], "who": {"last": "Lee"}, "n": 1},
        {"first": "Bo", "middle": "N/A", "day": "31.01.2024", "hour": 9},
        {"first": "", "n": 2},
    ) == [{"name": "Ann B C Lee", "n": 1}, {"name": "Bo", "at": "2024-01-31T09:00:00Z"}, {"n": 2}]
    assert source.view().paths["m"]["name"] == "first + middle + who.last"
    with pytest.raises(ValueError, match=r"fields\.name\.path: is an empty list"):
        mapper(entities(), fields={"name": []})


def test_the_view_shows_paths_and_kinds():
    source = mapper(clusters("x", "y"))
    run(source, {"X": 1, "at": "2024-01-01"})
    view = source.view()
    assert view.paths == {"m": {"x": "X", "y": None}}
    assert view.kinds == {"X": "number", "at": "date"}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ({}, '{"a":' * 40 + "1" + "}" * 40),
        ({}, '{"a":' + "[" * 40 + "1" + "]" * 40 + "}"),
        ({}, "[" * 100_000),
        ({}, {f"f{n}": 1 for n in range(limits.MAX_FIELDS + 1)}),
        ({}, {"f" * 1000: 1}),
        ({}, [{}] * (limits.MAX_RECORDS_PER_MESSAGE + 1)),
        ({}, {"a": "x" * limits.MAX_RECORD_BYTES}),
        ({}, keyed("k" * 1001, {"a": 1})),
        ({"id": "a"}, {"a": "k" * 1001, "b": 1}),
        ({"format": "xml"}, "<a>" * 50 + "</a>" * 50),
        ({"format": "xml"}, "<a>" * 5000 + "</a>" * 5000),
        ({"format": "form"}, "a=1&" * 3000),
        ({"format": "text"}, "a=" + "1" * limits.MAX_LINE_CHARS),
        ({"format": "csv"}, "a\n" * (limits.MAX_RECORDS_PER_MESSAGE + 2)),
    ],
    ids=range(14),
)
def test_limits(source, value):
    assert refusal(mapper(entities(), **source), value).reason == "limit"


def test_limits_apply_to_each_message_not_to_the_batch():
    sent = [{"x": n, f"only{n}": 1} for n in range(2500)]
    sent[1200] = {"x": 0} | {f"f{n}": 1 for n in range(2000)}
    mapped = run(mapper(clusters("x")), *sent)
    assert points(mapped) == [[n] for n in range(2500) if n != 1200]
    assert [refused.offset for refused in mapped.refusals] == [1200]
    assert len(mapped.notices) <= limits.MAX_FIELDS


@pytest.mark.parametrize("cell", [[1, 10**400], "1," + "[" * 200_000], ids=["huge", "deep"])
def test_a_vector_that_cannot_be_read_is_refused(cell):
    assert refusal(mapper({"type": "clusters", "fields": {"v": "vector"}}), {"v": cell})


def test_a_decimal_comma_rewrites_only_numbers():
    record = {"ip": "192.168.100.200", "version": "1.10", "price": "1.234,5"}
    assert fields(mapper(entities(), decimal=","), record) == [record | {"price": "1234.5"}]


@pytest.mark.parametrize(("kind", "text"), [("date", "20240131-0001"), ("duration", "221,000 ms")])
def test_what_only_looks_like_a_time_stays_as_written(kind, text):
    assert fields(mapper(entities({"a": kind})), {"a": text}) == [{"a": text}]


def test_categories_keep_their_names_around_a_refused_message():
    deep = '{"a":' * 40 + "1" + "}" * 40
    model = {"type": "clusters", "fields": {"x": "number", "c": "category"}}
    mapped = run(mapper(model), {"x": 1, "c": "red"}, deep, {"x": 2, "c": "blue"})
    assert set(mapped.rows["m"].names.values()) == {"red", "blue"}


def test_a_default_time_is_in_the_rules_zone():
    rule = {"timezone": "Europe/Berlin", "default": "2024-01-31 12:00"}
    mapped = run(mapper(TIMED, fields={"at": rule}), {"x": 1}, {"x": 1, "at": rule["default"]})
    assert mapped.rows["m"].times_ms.tolist() == [1_706_698_800_000] * 2
