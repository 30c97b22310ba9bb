"""`shoal resolve` and `shoal explain`."""

import json
import os
import pty
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.exports import export
from tests.rig import SHOAL
from tests.workers.samples import groups, numbered, people

PEOPLE = people(40)


@pytest.fixture
def two_files(tmp_path):
    left, _ = export(tmp_path, "left", numbered(PEOPLE[:30], "sku"))
    right, _ = export(tmp_path, "right", numbered(PEOPLE[20:], "Ref", "x"), "JSON Lines")
    return left, right, "--id", "sku,ref", "--unique"


def test_files_may_differ_in_format_and_id(shoal, two_files):
    rows = shoal("resolve", *two_files).rows
    truth = [(("left", f"r{n + 1}"), n) for n in range(30)]
    truth += [(("right", f"x{n - 19}"), n) for n in range(20, 40)]
    assert groups(((source, id), entity) for source, id, entity in rows) == groups(truth)


def test_without_an_id_rows_are_numbered(shoal, tmp_path):
    rows = shoal("resolve", export(tmp_path, "a", PEOPLE)[0]).rows
    assert [id for _, id, _ in rows] == [str(number) for number in range(1, 41)]


def test_bad_rows_and_repeated_ids_are_printed_and_reported(shoal, write):
    text = "id,name\n1,Blue Kettle\n2,Oak,Stool\n,Desk fan\n1,Garden hose\n5,Wool hat\n"
    result = shoal("resolve", write("a.csv", text), "--id", "id")
    assert [(id, bool(entity)) for _, id, entity in result.rows] == [
        ("1", True),
        ("2", False),
        ("", False),
        ("1", True),
        ("5", True),
    ]
    assert result.rows[0][2] != result.rows[3][2]
    for cause in ("row 2: the row has 3 cell(s)", "row 3: the id, id, is missing", "repeat the id"):
        assert cause in result.said


def test_change_events_update_and_delete(shoal, write):
    rows = numbered(PEOPLE[:10])
    events = [{"op": "c", "after": row} for row in rows]
    events += [{"op": "d", "before": rows[0]}, None, {"op": "u", "after": rows[1] | PEOPLE[2]}]
    entities = {id: entity for _, id, entity in shoal("resolve", write("a.jsonl", events)).rows}
    assert list(entities) == [row["id"] for row in rows[1:]]
    assert entities["r2"] == entities["r3"]


def test_printed_cells_are_never_formulas(shoal, write):
    ids = ["=1+1", "+a", "-a", "@a", " =a", "a;=b", "a\r=b", "-7", "a-b"]
    path = write("@a.jsonl", [{"id": id, **row} for id, row in zip(ids, PEOPLE, strict=False)])
    rows = shoal("resolve", path).rows
    safe = ["'=1+1", "'+a", "'-a", "'@a", "' =a", "a;'=b", "a\r'=b", "-7", "a-b"]
    assert [row[:2] for row in rows] == [["'@a", id] for id in safe]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.csv"], "missing.csv: No such file"),
        (["a.csv", "--id", "skuu"], "did you mean 'sku'"),
        (["a.csv", "b/a.csv"], "both be the source a"),
        (["b"], "Is a directory"),
        (["a.csv", "--format", "xml"], "not XML"),
    ],
)
def test_bad_usage_exits_2(shoal, write, arguments, cause):
    write("a.csv", "sku,name\n1,x\n"), write("b/a.csv", "sku,name\n1,x\n")
    result = shoal("resolve", *arguments)
    assert (result.code, result.out) == (2, "")
    assert cause in result.said


@pytest.mark.parametrize("format", ["CSV, gzip", "Parquet"])
def test_standard_input_in_an_ascii_locale(tmp_path, format):
    content = export(tmp_path, "a", numbered(PEOPLE, prefix="é"), format)[0].read_bytes()
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run([*SHOAL, "resolve", "-"], input=content, capture_output=True, env=locale)
    assert done.stdout.decode().splitlines()[-1].startswith("stdin,é40,"), done.stderr


def test_a_terminal_gets_a_progress_bar(two_files):
    ours, theirs = pty.openpty()
    terminal = os.environ | {"TERM": "xterm"}
    done = subprocess.run(
        [*SHOAL, "resolve", *two_files], stdout=subprocess.PIPE, stderr=theirs, env=terminal
    )
    assert b"50 rows" in os.read(ours, 2**16)
    assert len(done.stdout.splitlines()) == 51
    os.close(ours), os.close(theirs)


def test_explain_files(shoal, two_files):
    files, options = two_files[:2], two_files[2:]
    same = shoal("explain", *files, "left/r21", "right/x1", *options)
    assert "left/r21 and right/x1 are one entity" in same.out
    assert PEOPLE[20]["name"] in same.out
    other = shoal("explain", *files, "left/r1", "right/x1", *options, "--json")
    assert json.loads(other.out)["matched"] is False
    missing = shoal("explain", *files, "left/r1", "right/nobody", *options)
    assert missing.code == 2
    assert "no record right/nobody" in missing.said


@pytest.fixture
def worker(shoal, two_files):
    """Answers as a worker does, with a real explanation."""
    body = shoal("explain", *two_files[:2], "left/r21", "right/x1", *two_files[2:], "--json").out

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            asked = (url.path, parse_qs(url.query))
            if self.headers["Authorization"] != "Bearer secret":
                status, answer = 401, "{}"
            elif asked == ("/api/models/m/explain", {"left": ["a/1&2"], "right": ["b/x/y"]}):
                status, answer = 200, body
            else:
                status, answer = 404, '{"error": "No such record."}'
            self.send_response(status)
            self.end_headers()
            self.wfile.write(answer.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield ["--url", f"http://127.0.0.1:{server.server_port}", "--model", "m"]
        server.shutdown()


def test_explain_asks_a_worker(shoal, worker, monkeypatch):
    monkeypatch.delenv("SHOAL_TOKEN", raising=False)
    assert "SHOAL_TOKEN" in shoal("explain", "a/1&2", "b/x/y", *worker).said
    monkeypatch.setenv("SHOAL_TOKEN", "secret")
    assert "are one entity" in shoal("explain", "a/1&2", "b/x/y", *worker).out
    assert "404: No such record." in shoal("explain", "a/1", "b/2", *worker).said


def test_stray_quotes_do_not_join_tab_separated_rows(shoal, write):
    path = write("a.tsv", 'id\ttitle\tyear\n1\tOak\t1977\n2\t"Heroes\t1977\n3\tSingle 7"\t1980\n')
    result = shoal("resolve", path)
    assert result.code == 2
    assert "line 3: a stray quote joins rows" in result.said
