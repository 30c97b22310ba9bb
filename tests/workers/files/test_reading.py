"""JSON, XML and binary files, and what all files share."""

import contextlib
import gzip
import json
import os
import random
import tracemalloc
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shoal.schemas.errors import UsageError
from shoal.schemas.limits import MAX_MESSAGE_BYTES
from shoal.workers.cli.support.inputs import open_undescribed
from tests.exports import WRITERS, export
from tests.workers.samples import numbered, people, read

ROWS = [{"a": "x"}, {"a": "y"}]


def options_of(arguments):
    return {"schema": arguments[1]} if arguments else {}


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"a":"x"}\r\n\r\n{"a":"y"}',
        '[{"a":"x"},{"a":"y"},]',
        '{\n"a":"x"\n}\n{\n"a":"y"\n}',
        '{"meta":{"columns":[{"n":1}]},"rows":[{"a":"x"},\n{"a":"y"}],"next":null}',
        '{"page":1,"items":[{"a":"x"}]}\n{"page":2,"items":[{"a":"y"}]}',
        '{"schema":null,"payload":{"a":"x"}}\n{"schema":null,"payload":{"a":"y"}}',
        '<?xml version="1.0"?>\n<all xmlns="urn:u"><r a="x"/><r><a>y</a></r></all>',
        "<rss><channel><title>t</title><item><a>x</a></item><item a='y'/></channel></rss>",
        "<r a='x'/>\n<r a='y'/>",
    ],
)
def test_shapes_of_json_and_xml(write, text):
    assert read(write("records", text)) == ROWS


def test_records_with_lists_of_objects_are_no_envelopes(write):
    orders = [{"id": number, "items": [{"a": 1}, {"a": 2}]} for number in (1, 2)]
    assert read(write("a.jsonl", orders)) == orders


@pytest.mark.parametrize("row", [{"x": 1, "y": 2, "tags": ROWS}, {"name": "n", "items": ROWS}])
def test_nor_are_they_without_ids(write, row):
    assert read(write("a.jsonl", [row, row])) == [row, row]


def test_no_list_is_passed_over_for_being_shorter(write):
    assert read(write("a.json", {"columns": ROWS * 2, "rows": ROWS})) == ROWS
    assert read(write("a.xml", "<all><b a='x'/><b a='x'/><c a='y'/></all>")) == [ROWS[0], *ROWS]
    with pytest.raises(UsageError, match=r"cats, dogs.*--records"):
        read(write("a.json", {"cats": ROWS, "dogs": ROWS[:1]}))


def test_json_values_may_straddle_blocks(write):
    rng = random.Random(0)
    rows = [{"n": rng.random(), "text": '\\"]}é' * rng.randrange(30)} for _ in range(6000)]
    rows[3000]["text"] = "long" * 200_000
    assert read(write("a.json", {"data": rows, "count": 1234567})) == rows


def test_half_a_surrogate_pair_spoils_only_its_record(write):
    bad, *rows = read(write("a.json", '{"data":[{"a":"\\ud83d"},{"a":"x"},{"a":"y"}]}'))
    assert "surrogate" in bad
    assert rows == ROWS


def test_a_bad_line_spoils_no_other(write):
    huge = json.dumps({"a": "z" * (MAX_MESSAGE_BYTES + 2**19)})
    rows = read(write("a.jsonl", f'{{"a":\n{{"a":"x"}}\n{huge}\n{{"a":"y"}}\n'))
    assert rows[1::2] == ROWS
    assert "not JSON" in rows[0]
    assert "over" in rows[2]


@pytest.mark.parametrize("first", ["[" * 400_000, '{"a":[', "[1,", "text"], ids=len)
def test_a_bad_first_line_is_only_a_bad_row(write, first):
    assert read(write("a.jsonl", f'{first}\n{{"a":"x"}}\n{{"a":"y"}}\n'))[1:] == ROWS


def test_an_xml_list_may_mix_elements(write):
    assert read(write("a.xml", "<all>" + "<book a='x'/><cd a='y'/>" * 2 + "</all>")) == ROWS * 2


def test_xml_entities_are_not_expanded(write):
    secret = write("secret.txt", "hidden")
    text = (
        f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]><a><r><b>&e;</b></r><r b="x"/></a>'
    )
    refused, good = read(write("a.xml", text))
    assert "never expanded" in refused
    assert good == {"b": "x"}


@pytest.mark.parametrize("format", ["Avro", "Parquet", "CSV, gzip"])
def test_a_pipe_gives_what_the_file_gives(tmp_path, monkeypatch, format):
    path, _ = export(tmp_path, "a", ROWS, format)
    out, into = os.pipe()
    os.write(into, path.read_bytes())
    os.close(into)
    with os.fdopen(out) as pipe:
        monkeypatch.setattr("sys.stdin", pipe)
        assert read("-") == ROWS


def test_parquet_times_in_nanoseconds(tmp_path):
    pq.write_table(pa.table({"at": pa.array([10**18 + 1], pa.timestamp("ns"))}), tmp_path / "a")
    assert read(tmp_path / "a") == [{"at": datetime(2001, 9, 9, 1, 46, 40)}]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '[{"a":1},\n{"a":2}\n{"a":3}]', "line 3 is not JSON"),
        ("a.json", '[{"a":1},\n{"a":', "line 2 is not JSON"),
        ("a.json", "[" * 100_000, "nesting"),
        ("a.xml", "<a>\n<r b='1'/>\n<r></a>", "line 3 is not well-formed"),
        ("a.csv.gz", gzip.compress(b"a,b\n1,2\n")[:-6], "ended"),
        ("a.xlsx", b"PK\x03\x04", "cannot be read as a workbook"),
        ("a.parquet", b"PAR1 and no more", "Parquet"),
        ("a.avro", b"Obj\x01\xff", "Avro"),
        ("a.pb", b"\x02\x08\x01", "--schema"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_damaged_file_is_named_with_the_cause(write, name, content, cause):
    with pytest.raises(UsageError, match=f"{name}: .*{cause}"):
        read(write(name, content))


@pytest.mark.parametrize("format", WRITERS)
def test_any_damage_gives_rows_or_a_message(tmp_path, format):
    path, arguments = export(tmp_path, "a", numbered(people(5)), format)
    intact, rng = path.read_bytes(), random.Random(0)
    assert len(read(path, **options_of(arguments))) == 5
    for _ in range(5 if arguments else 60):
        start = rng.randrange(len(intact))
        rest = intact[start + rng.choice((0, 1, 9, len(intact))) :]
        path.write_bytes(intact[:start] + rng.randbytes(rng.randrange(3)) + rest)
        with contextlib.suppress(UsageError):
            read(path, **options_of(arguments))


@pytest.mark.parametrize("format", ["CSV, gzip", "JSON Lines", "JSON envelope", "XML", "Avro"])
def test_memory_does_not_grow_with_the_file(tmp_path, format):
    def peak_bytes(count):
        path, _ = export(tmp_path, "a", [{"a": "x" * 150, "b": "y"}] * count, format)
        tracemalloc.start()
        assert sum(len(c.parsed) for c in open_undescribed(str(path), {}).chunks()) == count
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(32_000) < 1.5 * peak_bytes(8000)
