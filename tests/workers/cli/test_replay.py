"""`shoal replay` and `shoal check`."""

import base64
from pathlib import Path

import pytest

from tests.workers.samples import latest, people, topic, two_blobs

START_S = 1_700_000_000
TIMED = {"type": "clusters", "fields": ["x", "y"], "window": {"duration": "100s", "time": "at"}}
COUNTED = {"type": "clusters", "fields": ["x"]}


@pytest.fixture
def pipeline(write):
    def pipeline(model, *names, **source):
        sources = {name: {"topic": name, "to": "m", **source} for name in names or ["a"]}
        return write("p.yaml", {"name": "t", "sources": sources, "models": {"m": model}})

    return pipeline


def timed(count, seconds):
    return [
        {**point, "at": START_S + row * seconds / count}
        for row, point in enumerate(two_blobs(count))
    ]


def test_files_merge_by_event_time(shoal, write, pipeline):
    write("dense.jsonl", timed(5000, 200)), write("sparse.jsonl", timed(2500, 600))
    files = ["a=sparse.jsonl", "a=dense.jsonl", "b=dense.jsonl"]
    assert shoal("replay", pipeline(TIMED, "a", "b", "unfed"), *files, "--out", "out").code == 0
    assert topic("t.dead-letters") == []
    seen = [snapshot["value"]["points_seen"] for snapshot in topic("t.m.clusters")]
    assert seen[0] == 250 + 250 + 42
    assert seen[-1] == 12_500


def test_a_late_point_is_a_dead_letter_in_a_file_of_any_size(shoal, write, pipeline):
    rows = timed(100, 100)
    write("a.jsonl", [*rows, rows[0], rows[-3]])
    shoal("replay", pipeline(TIMED), "a=a.jsonl", "--out", "out")
    (letter,) = topic("t.dead-letters")
    assert letter["headers"]["__connect.errors.exception.class.name"] == "late"
    assert letter["headers"]["__connect.errors.offset"] == "101"
    assert topic("t.m.clusters")[-1]["value"]["points_seen"] == 101


def test_dead_letters_hold_the_line_as_written(shoal, write, pipeline):
    write("a.jsonl", b'{"x":2}\n{"x": "two"}\n\xff\n{"x":3}\n')
    result = shoal("replay", pipeline(COUNTED), "a=a.jsonl", "--out", "out")
    text, binary = topic("t.dead-letters")
    assert (text["value"], text["headers"]["__shoal.field"]) == ('{"x": "two"}', "x")
    assert (base64.b64decode(binary["value"]), binary["encoding"]) == (b"\xff", "base64")
    assert topic("t.m.clusters")[-1]["value"]["points_seen"] == 2
    assert latest("t.metrics")["m"]["points"] == 2
    assert "row 2: x is not a finite number" in result.said


def test_records_without_ids_in_two_files_stay_apart(shoal, write, pipeline):
    write("1.jsonl", people(5)), write("2.jsonl", people(5, seed=1))
    shoal("replay", pipeline({"type": "entities"}), "a=1.jsonl", "a=2.jsonl", "--out", "out")
    assert len(latest("t.m.links")) == len(latest("t.m.entities")) == 10


def test_rulings_come_from_a_file_too(shoal, write, pipeline):
    write("a.jsonl", people(5))
    members = {"left": {"source": "a", "id": "1"}, "right": {"source": "a", "id": "2"}}
    write("rulings.jsonl", [{"type": "must-link", **members}])
    files = ["m.decisions=rulings.jsonl", "a=a.jsonl"]
    shoal("replay", pipeline({"type": "entities"}), *files, "--out", "out")
    links = latest("t.m.links")
    assert links["a/1"]["entity"] == links["a/2"]["entity"] != links["a/3"]["entity"]
    assert "must-link" in shoal("check", "p.yaml", files[0]).out


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", "X;Y\n1,5;0\n"), ("a.json", '{"data": [{"x": 1.5}]}'), ("a.xml", "<r x='1.5'/>")],
)
def test_an_export_need_not_have_the_topics_format(shoal, write, pipeline, name, text):
    assert '{"x":1.5}' in shoal("check", pipeline(COUNTED), f"a={write(name, text)}").out


def test_a_failed_run_leaves_the_last_results(shoal, write, pipeline):
    write("good.json", '[{"x": 1}]'), write("bad.json", '[{"x": 1}, {')
    shoal("replay", pipeline(COUNTED), "a=good.json", "--out", "out")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    assert shoal("replay", "p.yaml", "a=bad.json", "--out", "out").code == 2
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["a.jsonl", "--out", "out"], "write SOURCE=FILE"),
        (["aa=a.jsonl", "--out", "out"], "did you mean 'a'"),
        (["a=a.jsonl", "--out", "a.jsonl"], "--out: a.jsonl"),
        (["a=t.metrics.jsonl", "--out", "."], "would be overwritten"),
    ],
)
def test_bad_usage_exits_2(shoal, write, pipeline, arguments, cause):
    write("a.jsonl", [{"x": 1}]), write("t.metrics.jsonl", [{"x": 1}])
    result = shoal("replay", pipeline(COUNTED), *arguments)
    assert result.code == 2
    assert cause in result.said


def test_check_shows_what_each_message_becomes(shoal, write, pipeline):
    path = pipeline(COUNTED, where={"kind": "ride"})
    assert shoal("check", path).code == 0
    write("a.jsonl", [{"x": "2.5", "kind": "ride"}, {"x": 1}, {"x": None, "kind": "ride"}])
    result = shoal("check", path, "a=a.jsonl")
    assert result.code == 1
    for line in ('row 1: m gets {"x":2.5}', "row 2: gives no row", "row 3: REFUSED: x is missing"):
        assert line in result.out


def test_check_refuses_a_bad_pipeline(shoal, write, pipeline):
    result = shoal("check", pipeline(COUNTED, fromat="csv"))
    assert result.code == 2
    assert "sources.a.fromat" in result.said
    write("a.proto", "not a schema")
    assert shoal("check", pipeline(COUNTED, format="protobuf", schema="a.proto")).code == 2


def test_dates_in_json_are_read_as_in_a_table(shoal, write, pipeline):
    rows = [{"x": 1, "y": 2, "on": {"day": day}} for day in ("31/01/2024", "01/02/2024")]
    path = pipeline(TIMED, records="data", fields={"at": "on.day"})
    assert "at 2024-02-01" in shoal("check", path, f"a={write('a.json', {'data': rows})}").out


def test_a_list_written_with_commas_is_no_decimal(shoal, write, pipeline):
    path = pipeline({"type": "entities"}, format="csv", fields={"sizes": {"split": ","}})
    write("a.csv", 'kg,sizes\n1.250,"38,40"\n')
    assert '{"sizes":["38","40"],"kg":"1.250"}' in shoal("check", path, "a=a.csv").out


@pytest.mark.parametrize(
    ("source", "warning"),
    [
        ({"where": {"knid": "ride"}}, "no row passes `where`; check knid"),
        ({"fields": {"x": {"path": "z", "default": 0}}}, "no row has a value for x of m"),
    ],
)
def test_a_wrong_path_does_not_pass_in_silence(shoal, write, pipeline, source, warning):
    write("a.jsonl", [{"x": 1, "kind": "ride"}])
    assert warning in shoal("replay", pipeline(COUNTED, **source), "a=a.jsonl", "--out", "o").said


def test_a_path_must_be_among_the_columns(shoal, pipeline):
    path = pipeline(COUNTED, format="csv", columns=["sku", "x"], id="skuu")
    assert "sources.a.id: 'skuu' is not among the `columns`" in shoal("check", path).said


def test_a_label_names_its_row(shoal, write, pipeline):
    write("a.csv", "x\n1\nbad\n3\n")
    labelled = pipeline(COUNTED | {"labels": "all"}, format="csv")
    assert shoal("replay", labelled, "a=a.csv", "--out", "out").code == 0
    assert [line["key"] for line in topic("t.m.labels")] == ["0:1", "0:3"]
