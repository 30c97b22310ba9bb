"""JSON, CSV, XML, text and forms."""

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


def test_a_bad_value_costs_only_its_own_message():
    mapped = run(mapper(clusters("x")), {"x": 2}, {"x": "two"}, {"x": 3})
    assert points(mapped) == [[2], [3]]
    assert [(r.offset, r.field, r.reason) for r in mapped.refusals] == [(1, "x", "field")]
    assert "two" not in mapped.refusals[0].cause


def test_a_number_may_be_text():
    assert points(run(mapper(clusters("x")), {"x": "2.5"})) == [[2.5]]


@pytest.mark.parametrize(
    "x", ["null", "NaN", "1e999", "-Infinity", '"NaN"', '""', "true", "[1]", "{}", "9" * 400]
)
def test_what_is_no_number_is_never_zero(x):
    for value in (f'{{"x":{x}}}', '{"y":1}'):
        refused = refusal(mapper(clusters("x")), value)
        assert refused.field == "x"
        assert refused.cause.startswith("x ")


def test_nan_in_a_field_that_is_not_read_does_no_harm():
    assert points(run(mapper(clusters("x")), '{"x":1,"y":NaN}')) == [[1]]
    assert fields(mapper(entities()), '{"x":1,"y":NaN}') == [{"x": 1}]


def test_several_documents_need_an_array_or_a_line_each():
    values = ['{"x":1}{"x":2}', "", '{"x":3}\n{"x":4}\n', '[{"x":5},{"x":6}]', '{"x":7}']
    mapped = run(mapper(clusters("x")), *values)
    assert points(mapped) == [[3], [4], [5], [6], [7]]
    assert mapped.rows["m"].offsets.tolist() == [2, 2, 3, 3, 4]
    assert [refused.offset for refused in mapped.refusals] == [0, 1]


def test_json_may_have_a_byte_order_mark():
    assert points(run(mapper(clusters("x")), b'\xef\xbb\xbf{"x":1}')) == [[1]]


def test_only_a_null_value_deletes():
    values = [keyed("a", {"t": "x"}), keyed("a", None), keyed("a", None), keyed("a", "null")]
    mapped = run(mapper(entities()), *values)
    assert records(mapped) == [("a", {"t": "x"}), ("a", None), ("a", None)]
    assert [refused.offset for refused in mapped.refusals] == [3]


def test_a_null_value_is_nothing_to_clusters():
    mapped = run(mapper(clusters("x")), keyed("a", None))
    assert (mapped.rows, mapped.refusals) == ({}, [])


def test_a_field_called_payload_is_no_wrapper():
    value = {"schema": "v2", "payload": "text"}
    assert fields(mapper(entities()), value) == [value]


def test_an_envelope_may_be_empty_but_not_absent():
    source = mapper(entities(), records="data.items")
    assert fields(source, {"data": {"items": []}}) == []
    assert "data.items" in refusal(source, {"error": 500}).cause


def test_csv_keeps_text_as_text():
    value = b'\xef\xbb\xbfsku,title\r\n007,"Tea, green"\r\n\r\n'
    assert fields(mapper(entities(), format="csv"), value) == [
        {"sku": "007", "title": "Tea, green"}
    ]


def test_a_csv_header_is_not_remembered():
    source = mapper(entities(), format="csv")
    assert len(fields(source, "a,b\n1,2")) == 1
    assert "`columns`" in refusal(source, "3,4").cause


def test_with_columns_a_header_is_skipped():
    source = mapper(entities(), format="csv", columns=["sku", "unit_price"])
    assert fields(source, "SKU,Unit Price", "1,2") == [{"sku": "1", "unit_price": "2"}]
    assert fields(source, "unit_price,sku\n2,1") == [{"sku": "1", "unit_price": "2"}]
    assert "order" in refusal(source, "unit_price,sku").cause


@pytest.mark.parametrize("kind", ["csv", "tsv"])
def test_an_open_quote_does_not_swallow_the_next_message(kind):
    source = mapper(clusters("x"), format=kind, columns=["x", "y"], delimiter=",")
    mapped = run(source, '"1,2', '3",4', "5,6", "7,8,9")
    assert points(mapped) == [[5]]
    assert [refused.offset for refused in mapped.refusals] == [0, 1, 3]


def test_another_encoding_is_declared():
    value = "a\ncafé".encode("cp1252")
    assert "`encoding`" in refusal(mapper(entities(), format="csv"), value).cause
    assert fields(mapper(entities(), format="csv", encoding="cp1252"), value) == [{"a": "café"}]


def test_one_mapping_reads_one_xml_element_or_several():
    rules = {"tags": "tag", "first": "tag[0]"}
    source = mapper(entities({"tags": "list", "first": "text"}), format="xml", fields=rules)
    mapped = run(source, "<r><tag>jazz</tag></r>", "<r><tag>jazz</tag><tag>soul</tag></r>")
    assert [found for _, found in records(mapped)] == [
        {"tags": ["jazz"], "first": "jazz"},
        {"tags": ["jazz", "soul"], "first": "jazz"},
    ]
    assert mapped.notices == []


def test_xml_namespaces_encodings_and_attributes():
    value = (
        '<?xml version="1.0" encoding="ISO-8859-1"?><p:r xmlns:p="urn:p" xmlns="urn:d" id="4">'
        '<p:name>café <b>noir</b></p:name><price currency="EUR"> 3 </price><!-- no --></p:r>'
    ).encode("latin-1")
    rules = {"name": "name", "price": "price", "currency": "price.@currency"}
    source = mapper(entities(dict.fromkeys(rules, "text")), format="xml", id="@id", fields=rules)
    expected = {"name": "café noir", "price": "3", "currency": "EUR"}
    assert records(run(source, value)) == [("4", expected)]


def test_xml_entities_are_neither_fetched_nor_expanded(tmp_path, registry):
    (tmp_path / "private").write_text("hidden")
    source = mapper(entities(), format="xml")
    for entity in (f'SYSTEM "file://{tmp_path}/private"', f'SYSTEM "{registry.url}"', '"hidden"'):
        for body in ("<r><a>&e;</a></r>", '<r a="&e;"/>'):
            assert (
                "hidden" not in refusal(source, f"<!DOCTYPE r [<!ENTITY e {entity}>]>{body}").cause
            )
    assert fields(source, f'<!DOCTYPE r SYSTEM "{registry.url}"><r><a>1</a></r>') == [{"a": "1"}]
    assert registry.requests == []


@pytest.mark.parametrize("path", ["items.item", "reply.items.item"])
def test_records_in_an_xml_envelope(path):
    source = mapper(entities(), format="xml", records=path)
    one = "<item><a>1</a></item>"
    values = [f"<reply><items>{one * count}</items></reply>" for count in (0, 1, 2)]
    assert fields(source, *values) == [{"a": "1"}] * 3


def test_key_value_text():
    line = 'INFO user=ann msg="said \\"hi\\", a=b" tag=a, tag=b empty=\nuser=bob'
    assert fields(mapper(entities(), format="text"), line) == [
        {"user": "ann", "msg": 'said "hi", a=b', "tag": ["a", "b"]},
        {"user": "bob"},
    ]


def test_text_by_regular_expression():
    source = mapper(clusters("x"), format="text", pattern=r"(at|near) (?<x>\d+)")
    assert points(run(source, "at 4", "near 5\n")) == [[4], [5]]
    assert "`pattern`" in refusal(source, "at four").cause


def test_named_patterns():
    line = '10.0.0.1 - - [10/Oct/2000:13:55:36 -0700] "GET /a HTTP/1.0" 200 2326 "-" "curl/8"'
    rules = {"time": {"format": "%d/%b/%Y:%H:%M:%S %z"}}
    (found,) = fields(mapper(entities(), format="text", pattern="access-log", fields=rules), line)
    assert (found["time"], found["path"], found["agent"]) == (
        "2000-10-10T20:55:36Z",
        "/a",
        "curl/8",
    )
    line = '<34>1 2003-10-11T22:14:15.003Z box su - ID47 [a@1 b="c"] failed on /dev/pts/8'
    (found,) = fields(mapper(entities(), format="text", pattern="syslog"), line)
    assert (found["host"], found["message"]) == ("box", "failed on /dev/pts/8")


def test_forms():
    value = "/cgi-bin/add?q=blue+kettle%21&tag[]=a&tag%5B%5D=b&user[name]=ann"
    expected = {"q": "blue kettle!", "tag": ["a", "b"], "user_name": "ann"}
    assert fields(mapper(entities(), format="form"), value) == [expected]


def test_a_csv_message_whose_first_line_is_no_header_is_refused():
    source = mapper(entities(), format="csv")
    assert "`columns`" in refusal(source, "1,tea\n2,pot").cause
    assert "`delimiter`" in refusal(source, "a;b\n1;2").cause


def test_a_numeric_csv_column_that_turns_to_text_is_told_once():
    source = mapper(entities(), format="csv", columns=["a", "b"])
    assert run(source, "1,x", "N/A,2", ",y").notices == []
    assert run(source, "one,x").notices == ["retyped field 'a': was number, now also text"]
    assert run(source, "two,x").notices == []


@pytest.mark.parametrize(
    "line",
    [
        "title=Oak Stool, low price=3",
        "price=3 title=Oak Stool, low",
        "title='Oak Stool, low' price=3",
        *(f"title=Oak Stool, low{mark}price=3{mark}" for mark in (",", ";", "|", " ; ")),
    ],
)
def test_a_bare_value_runs_to_the_next_key(line):
    assert fields(mapper(entities(), format="text"), line) == [
        {"title": "Oak Stool, low", "price": "3"}
    ]


@pytest.mark.parametrize("end", ["", "\n"])
def test_a_stray_quote_in_tsv_swallows_no_rows(end):
    tsv = mapper(entities(), format="tsv", columns=["a", "b"])
    assert "stray quote" in refusal(tsv, f'1\t"12 inch\n2\tfoo\n3\tbar{end}').cause
    assert fields(tsv, '1\t"two\nlines"') == [{"a": "1", "b": "two\nlines"}]


def test_an_element_named_depth_is_not_blamed_on_nesting():
    assert refusal(mapper(entities(), format="xml"), "<r><depth>3</r>").reason == "decode"


def test_xml_records_may_be_written_as_a_list():
    items = mapper(entities(), format="xml", records="item[*]")
    assert fields(items, "<r/>", "<r><item><a>x</a></item></r>") == [{"a": "x"}]
